from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import f1_score, matthews_corrcoef

from modaudit.analysis.chance import gate
from modaudit.analysis.claims.table import claims
from modaudit.analysis.large import models
from modaudit.analysis.large.contrasts import Choice, contrasts, untestable
from modaudit.analysis.large.sources import Source
from modaudit.analysis.large.verdicts import judge, papers_prevalence, subset_table

POSTS = 1200
GOLD = np.arange(POSTS) % 2 == 0


def rater(rng, recall, alarms):
    return rng.random(POSTS) < np.where(GOLD, recall, alarms)


def rows(system, condition, flagged, score=np.nan):
    table = pd.DataFrame({"id": [f"{at:04}" for at in range(POSTS)], "gold": GOLD, "score": score})
    status = np.where(np.isnan(flagged.astype(float)), "unparsed", "ok")
    named = {"dataset": "made up", "subset": "", "system": system, "condition": condition}
    return table.assign(cluster=table.id, flagged=flagged == 1, status=status, **named)


def source(*tables):
    decisions = pd.concat(tables, ignore_index=True)
    return Source.of(decisions, {name: name for name in decisions.system}, pd.DataFrame(), seed=0, draws=600)


def levels(labels, full, count=6):
    rng = np.random.default_rng(0)
    both = {"labels": labels, "full": full}
    return [rows(f"m{at}", name, rater(rng, *rates)) for at in range(count) for name, rates in both.items()]


def contrast(claim, name="incivility", **changes):
    found = next(each for each in contrasts() if (each.claim, each.source) == (claim, name))
    return found.model_copy(update=changes)


def test_every_claim_has_a_contrast_or_a_reason_and_keeps_its_range():
    known = claims()
    assert set(known) < set(untestable())
    for each in contrasts():
        assert each.differs and all(each.under(name) != each for name in each.checks)
        assert each.claim == "NDI" or each.holds == (known[each.claim].low, known[each.claim].high)


@pytest.mark.parametrize("claim", ["M4", "M5", "M6"])
def test_a_planted_effect_is_found_and_so_is_its_opposite(claim):
    worse, better = (0.8, 0.4), (0.8, 0.1)
    assert judge(source(*levels(worse, better)), contrast(claim)).verdict == "supported"
    assert judge(source(*levels(better, worse)), contrast(claim)).verdict == "not supported"


@pytest.mark.parametrize("claim", ["M4", "M5", "M6"])
def test_flags_that_ignore_the_post_get_no_verdict(claim):
    result = judge(source(*levels((0.6, 0.6), (0.2, 0.2))), contrast(claim))
    assert result.verdict == "inconclusive" and "chance" in result.why


def test_a_gain_in_f1_from_blind_extra_flags_falls_to_the_placebo():
    result = judge(source(*levels((0.3, 0), (0.65, 0.5))), contrast("M5", checks={}))
    assert result.outcome.estimate.low > 0
    assert result.verdict == "inconclusive" and "placebo" in result.why


def test_one_model_above_chance_among_coins_decides_nothing():
    tables = [*levels((0.8, 0.4), (0.8, 0.1), count=1), *levels((0.5, 0.5), (0.5, 0.5))[2:]]
    assert judge(source(*tables), contrast("M5")).why == "Moved by: without m0; without the family m0."


def test_reweighting_reverses_a_lead_that_rests_on_recall():
    deployed = rows("deployed", "baseline", rater(np.random.default_rng(1), 0.5, 0.005))
    made, plain = source(*levels((0.9, 0.2), (0.9, 0.2)), deployed), contrast("M2", "toxifrench", checks={})
    assert (judge(made, plain).verdict, judge(made, plain, 0.024).verdict) == ("supported", "not supported")


def test_a_lead_over_a_badly_cut_score_goes_when_the_threshold_is_tuned():
    scores = 1 / (1 + np.exp(3 - 3 * GOLD + np.random.default_rng(1).normal(size=POSTS)))
    made = source(*levels((0.85, 0.15), (0.85, 0.15)), rows("deployed", "baseline", scores > 0.6, scores))
    tuned = {"tuned": contrast("M2", "toxifrench").checks["a tuned threshold"]}
    result = judge(made, contrast("M2", "toxifrench", checks=tuned))
    assert result.outcome.estimate.low > 0.2 and result.outcome.checks[-1].estimate.high < 0
    assert result.why == "Moved by: tuned."


def test_a_lead_is_given_within_each_subset():
    rng, tables, expected = np.random.default_rng(4), [], {}
    for language, recall in {"EN": 0.9, "AR": 0.3}.items():
        ours = [rows(f"m{at}", "zero-shot", rater(rng, 0.9, 0.1)) for at in range(3)]
        theirs = rows("Perspective 0.55", "baseline", rater(rng, recall, 0.1))
        tables += [each.assign(subset=language, id=language + each.id) for each in (*ours, theirs)]
        mean = np.mean([f1_score(GOLD, each.flagged) for each in ours])
        expected[language] = mean - f1_score(GOLD, theirs.flagged)
    found = subset_table(replace(source(*tables), name="textclass"), "M2")
    assert {row.subset: row.value.estimate for row in found.itertuples()} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("column", "metric"), [("kendall_tau", f1_score), ("tau_by_mcc", matthews_corrcoef)])
def test_rankings_are_compared_by_either_metric(column, metric):
    rng = np.random.default_rng(5)
    rates = [(0.95, 0.3), (0.9, 0.1), (0.7, 0.05), (0.5, 0.01), (0.8, 0.4), (0.4, 0.1)]
    tables = [rows(f"m{at}", "full", rater(rng, *each)) for at, each in enumerate(rates)]
    weights = np.where(GOLD, papers_prevalence(), 1 - papers_prevalence())
    both = [[metric(GOLD, each.flagged, sample_weight=w) for each in tables] for w in (None, weights)]
    found = models.rank_changes(models.rankings([replace(source(*tables), name="incivility")]))
    assert found[column].item() == pytest.approx(kendalltau(*both).statistic)


def test_groups_are_compared_by_their_means():
    rng = np.random.default_rng(2)
    tables = [
        rows(name, "full", rater(rng, rate, 1 - rate))
        for name, rate in {"a": 0.6, "b": 0.8, "gpt": 0.9}.items()
    ]
    f1 = [2 * (each.flagged & GOLD).sum() / (each.flagged.sum() + GOLD.sum()) for each in tables]
    result = judge(source(*tables), contrast("M3", checks={}))
    assert result.outcome.estimate.estimate == pytest.approx((f1[0] + f1[1]) / 2 - f1[2], abs=1e-5)
    assert [each.estimate for *_, each in result.models] == pytest.approx(
        [f1[0] - f1[2], f1[1] - f1[2]], abs=1e-5
    )


def test_the_gate_is_that_of_the_claims_table():
    rng = np.random.default_rng(3)
    tables = [
        rows(f"m{at}", "full", rater(rng, 0.5 + edge, 0.5)) for at, edge in enumerate([0, 0.04, 0.2, 0.4])
    ]
    theirs = [passes for _, passes in gate(tables, seed=0)]
    passing = source(*tables).above_chance
    assert [("", (f"m{at}", "full")) in passing for at in range(4)] == theirs == [False, False, True, True]


def test_an_unparsed_answer_is_left_out_and_both_numbers_are_shown():
    flags = np.where(GOLD & (np.arange(POSTS) < POSTS / 2), np.nan, GOLD)
    row = models.unparsed([source(rows("m", "full", flags))]).iloc[0]
    assert (row.unparsed, row.f1_without_them, row.f1_with_them_as_safe) == (300, 1, pytest.approx(2 / 3))


def test_a_choice_names_systems_by_pattern():
    subset = source(*levels((0.8, 0.1), (0.8, 0.1), count=3)).subsets[0]
    assert subset.chosen(Choice(condition="full", systems="[01]", but="0")) == [("m1", "full")]
