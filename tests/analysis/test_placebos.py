"""What has no effect gets no verdict, and a planted effect gets its own."""

import numpy as np
import pytest

from modaudit.analysis import chance
from modaudit.analysis.claims import moderationbench
from modaudit.analysis.claims.table import claims_table

from .scripted import AT, GOLD, POSTS, fitted, run, scores, study, together
from .test_claims import LABELS, criteria

VERDICTS = {"supported", "not supported"}


def instructed(*runs):
    platform = run("platform", "baseline", GOLD & (AT < 20), "baseline")
    return claims_table(moderationbench.instructions(together(*runs, platform), study())).set_index("id")


@pytest.mark.parametrize("seed", range(2))
def test_coins_get_no_verdict_whatever_their_rates(seed):
    rng = np.random.default_rng(seed)
    rates = {"labels": 0.5, "full": 0.1}
    table = instructed(
        *(run(name, level, rng.random(POSTS) < rate) for name in "ab" for level, rate in rates.items())
    )
    assert table.ours["M4"].high < 1 and table.ours["M6"].low > 0 and table.ours["M2"].estimate > 0
    assert not VERDICTS & set(table.verdict)


def test_flags_shuffled_among_posts_get_no_verdict_though_the_scores_stay():
    rng = np.random.default_rng(0)
    real = [
        run(name, level, scores(rng, *kind))
        for name in "ab"
        for level, kind in {"labels": (1.5, 1.5), "full": (4, 0)}.items()
    ]
    assert set(instructed(*real).verdict[["M2", "M4", "M5"]]) == {"supported"}
    shuffled = (rows.assign(flagged=rng.permutation(rows.flagged.to_numpy(bool))) for rows in real)
    assert not VERDICTS & set(instructed(*shuffled).verdict)


@pytest.mark.parametrize("rate", [0.5, 0.1])
def test_coins_under_criteria_bear_out_no_claim_about_criteria(rate):
    rng = np.random.default_rng(0)
    table = criteria({name: rng.random(POSTS) < rate for name in LABELS}, LABELS)
    assert set(table.verdict["D2":]) == {"inconclusive"}
    assert table.ours["D3"].low < 0 < table.ours["D3"].high


def test_a_level_that_only_shifts_the_scores_gets_no_verdict_and_the_threshold_is_named():
    table = instructed(fitted(np.random.default_rng(0), {"labels": (2, 1.5), "full": (2, -1.5)}, 100))
    assert table.ours["M4"].high < 1
    assert (table.verdict["M4"], table.verdict["M5"]) == ("inconclusive", "inconclusive")
    assert table.moved_by["M4"].startswith("a threshold for each condition: ")


def test_a_planted_gain_in_skill_is_found_wherever_the_threshold_falls():
    row = instructed(fitted(np.random.default_rng(0), {"labels": (1, 1.5), "full": (2, -3)}, 12)).loc["M5"]
    assert (row.verdict, row.measure) == ("supported", "AUROC, full policy less labels alone")


def test_the_best_of_twelve_coins_seldom_passes_the_gate():
    rng = np.random.default_rng(0)
    coins = [run(str(at), "full", rng.random(60) < 0.5, gold=GOLD[:60]) for at in range(60)]
    passed = [any(ok for _, ok in chance.gate(coins[at : at + 12], 0)) for at in range(0, 60, 12)]
    assert not any(passed)


def test_a_lucky_coin_passes_alone_but_not_among_many():
    lucky, dull = (run("a", "full", GOLD ^ (errors > AT)) for errors in (168, 200))
    assert chance.gate([lucky], 0)[0][1]
    assert not any(passes for _, passes in chance.gate([lucky, *[dull] * 11], 0))
