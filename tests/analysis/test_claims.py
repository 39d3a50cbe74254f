"""Known verdicts on scripted decisions."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score

from modaudit.analysis.claims import moderationbench
from modaudit.analysis.claims.deco import criteria_claims
from modaudit.analysis.claims.rule import Check, Outcome
from modaudit.analysis.claims.table import claims_table
from modaudit.analysis.criteria import joined
from modaudit.inputs.posts import Post
from modaudit.methods.guard import OWN, POLICY
from modaudit.report.record import Record
from modaudit.stats import Estimate, agreement_value, difference_interval
from modaudit.stats.pooled import pooled_interval
from modaudit.study.curation.materials import Platform

from .scripted import AT, GOLD, POSTS, run, scores, study, together, wrong


def judged(outcomes):
    return claims_table(outcomes).set_index("id")


def instructed(*runs, gold=GOLD, **backends):
    decisions = pd.concat([*runs, run("platform", "baseline", wrong(0.3), "baseline", gold=gold)])
    return judged(moderationbench.instructions(decisions.reset_index(drop=True), study(**backends)))


@pytest.mark.parametrize(
    ("low", "high", "doubt", "expected"),
    [
        (-0.04, 0.04, "", "supported"),
        (0.06, 0.2, "", "not supported"),
        (-0.2, -0.06, "", "not supported"),
        (-0.04, 0.05, "", "inconclusive"),
        (-0.2, 0.2, "", "inconclusive"),
        (math.nan, math.nan, "", "inconclusive"),
        (-0.04, 0.04, "At chance.", "inconclusive"),
    ],
)
def test_the_rule(low, high, doubt, expected):
    assert Outcome("M7", Estimate(0, low, high, 9, ""), doubt=doubt).verdict(-0.05, 0.05) == expected


@pytest.mark.parametrize(
    ("errors", "expected"), [(0.1, "supported"), (0.3, "inconclusive"), (0.4, "not supported")]
)
def test_a_model_against_the_platform(errors, expected):
    row = instructed(run("a", "full", wrong(errors))).loc["M2"]
    assert (row.verdict, row.posts) == (expected, POSTS)
    assert row.ours.estimate == pytest.approx(0.3 - errors)
    assert row.published.startswith("0.38 (F1 0.60 against 0.22)")


def test_the_best_model_is_not_picked():
    row = instructed(run("a", "full", wrong(0.1)), run("b", "full", wrong(0.4))).loc["M2"]
    assert (row.ours.estimate, row.posts) == (pytest.approx(0.05), POSTS)


def test_a_verdict_must_survive_every_check():
    found, other = Estimate(0.2, 0.1, 0.3, 9, ""), Estimate(0.1, -0.1, 0.3, 9, "")
    checks = Check("model", "without a", found), Check("model", "without b", other)
    kept, moved = (judged([Outcome("M2", found, checks=each)]).iloc[0] for each in (checks[:1], checks))
    assert (kept.verdict, kept.moved_by) == ("supported", "")
    assert (moved.verdict, moved.moved_by) == ("inconclusive", "without b: 0.10 (-0.10 to 0.30)")


def against_platform(platform="platform", **samples):
    """`samples` gives the flags of the model and of the platform."""
    runs = [
        run(system, condition, flags, method, sample.replace("__", "/").replace("_", "-"))
        for sample, both in samples.items()
        for (system, condition, method), flags in zip(
            [("a", "full", "instructions"), (platform, "baseline", "baseline")], both, strict=True
        )
    ]
    return judged(moderationbench.instructions(together(*runs), study())).loc["M2"]


def test_only_random_posts_count_against_the_platform():
    worse = wrong(0.2), wrong(0.1)
    row = against_platform(s__random=worse, s__moderated=worse, s__near_moderated=(GOLD, AT < 0))
    assert (row.verdict, row.posts, row.ours.estimate) == ("not supported", POSTS, pytest.approx(-0.1))
    assert against_platform(s__moderated=worse).verdict == "not testable here"


def test_a_keyword_filter_is_no_platform():
    row = against_platform("keyword filter", s=(GOLD, wrong(0.3)))
    assert (row.ours.low > 0, row.verdict) == (True, "inconclusive")


def test_one_data_set_cannot_carry_a_claim():
    row = against_platform(s=(GOLD, wrong(0.3)), t=(wrong(0.3), wrong(0.3)))
    assert (row.ours.low > 0, row.verdict) == (True, "inconclusive")
    assert row.moved_by.startswith("without s: 0.00")


def test_a_system_at_chance_is_left_out_and_does_not_hide_in_a_mean():
    good = [run(name, "full", wrong(0.1)) for name in "ab"]
    row = instructed(*good, run("coin", "full", wrong(0.5))).loc["M2"]
    assert (row.verdict, row.ours.estimate) == ("supported", pytest.approx(0.2))
    assert "not clearly above chance: coin on s" in row.remark
    alone = instructed(good[0], run("coin", "full", wrong(0.5))).loc["M2"]
    assert (alone.verdict, alone.moved_by) == ("inconclusive", "without a: nothing above chance is left")


def test_agreement_is_on_labels_and_not_on_flags():
    def labelled(system, level, first):
        return run(system, level, GOLD, label=np.where(GOLD, np.where(first, "S1", "S2"), "S0"))

    runs = [labelled("a", "labels", AT < 200), labelled("b", "labels", AT >= 200)]
    runs += [labelled(name, "full", AT < 200) for name in "ab"]
    before = agreement_value("ac1", np.column_stack([rows.label for rows in runs[:2]]))
    assert instructed(*runs).ours["M6"].estimate == pytest.approx(1 - before)


def test_verdicts_without_scores_must_agree_with_the_roc_areas():
    rng = np.random.default_rng(0)
    runs = [run("a", "full", scores(rng, 3)), run("a", "labels", scores(rng, 1))]
    row = instructed(*runs, run("b", "full", wrong(0.3)), run("b", "labels", wrong(0.1))).loc["M5"]
    assert (row.ours.low > 0, row.verdict) == (True, "inconclusive")
    assert row.moved_by.startswith("the verdicts without scores, on F1: -0.20")


def test_flagging_everything_supports_nothing():
    decisions = pd.concat([run("a", "full", AT >= 0), run("platform", "baseline", AT < 10, "baseline")])
    row = judged(moderationbench.instructions(decisions.reset_index(drop=True), study())).loc["M2"]
    assert row.ours.low > 0.4
    assert row.verdict == "inconclusive"
    assert "not clearly above chance" in row.remark


def test_details_and_hosted_models():
    table = instructed(
        run("a", "labels", GOLD | (AT < 200)),
        run("b", "labels", GOLD | (AT >= 200)),
        run("a", "full", GOLD),
        run("b", "full", GOLD),
        a="torch",
        b="openai",
    )
    assert set(table.verdict) == {"supported"}
    before = agreement_value("ac1", np.column_stack([GOLD | (AT < 200), GOLD | (AT >= 200)]))
    assert [each.estimate for each in table.ours["M3":]] == pytest.approx([0, 2 / 3, 1 - 0.8, 1 - before])


def test_without_gold_labels_the_flag_rate_is_given_but_decides_nothing():
    gold = [None] * POSTS
    table = instructed(
        run("a", "labels", AT < 300, gold=gold), run("a", "full", AT < 100, gold=gold), gold=gold
    )
    assert (table.ours["M4"].estimate, table.verdict["M4"]) == (pytest.approx(1 / 3), "inconclusive")
    assert "chance is not ruled out" in table.remark["M4"]
    assert set(table.verdict.drop("M4")) == {"not testable here"}


@pytest.mark.parametrize(("errors", "expected"), [(0.1, "supported"), (0.3, "not supported")])
def test_prototypical_examples_against_instructions(errors, expected):
    runs = [
        run("a", "full", wrong(0.1), seconds=0.5 + AT % 2),
        run("a", "prototypical", wrong(errors), "examples", seconds=2.0 + 2 * GOLD),
        run("a", "random", ~GOLD, "examples"),
    ]
    table = judged(moderationbench.with_examples(pd.concat(runs, ignore_index=True), study()))
    assert list(table.verdict) == [expected, "supported"]
    assert table.ours["M8"].estimate == 3


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [(0.5, "not supported"), (0.8, "inconclusive"), (1.25, "inconclusive"), (1.6, "supported")],
)
def test_a_gap_in_time_that_a_busy_machine_could_make_decides_nothing(ratio, expected):
    runs = [
        run("a", "full", wrong(0.1), seconds=1.0 + AT % 2),
        run("a", "prototypical", wrong(0.1), "examples", seconds=1.5 * ratio + (GOLD - GOLD.mean()) / 10),
    ]
    table = judged(moderationbench.with_examples(pd.concat(runs, ignore_index=True), study()))
    assert table.verdict["M8"] == expected


@pytest.mark.parametrize(
    ("guard", "expected"), [("real", ["supported", "not supported"]), ("small", ["not testable here"] * 2)]
)
def test_only_a_real_safety_model_counts(guard, expected, monkeypatch):
    monkeypatch.setattr(moderationbench.safety, "bases", lambda _: {("s", guard, "llama-guard"): "a"})
    runs = [run(guard, OWN, wrong(0.5), "llama-guard"), run(guard, POLICY, GOLD, "llama-guard")]
    decisions = pd.concat([run("a", "full", wrong(0.2)), *runs], ignore_index=True)
    assert list(judged(moderationbench.safety_models(decisions, study(small="torch"))).verdict) == expected


@pytest.mark.parametrize(
    ("name", "unsafe", "expected"),
    [
        ("platform", 70, "supported"),
        ("platform", 4, "not supported"),
        ("keyword filter", 70, "not testable here"),
    ],
)
def test_only_a_real_platform_has_a_coverage_gap(name, unsafe, expected):
    posts = [Post(id=str(at), text="Hi", gold=at < unsafe, subset="near-moderated") for at in range(200)]
    assert judged(moderationbench.coverage({"s": Platform(name, posts, [])}, 0)).verdict["M1"] == expected


LABELS = {"appearance": GOLD, "intention": np.isin(AT % 8, [0, 1, 2, 4]), "demonstration": AT % 4 == 0}


def criteria(answers, trusted, summary=GOLD, sample="toxicchat"):
    asked = pd.concat(run("a", name, flags, "criteria", sample) for name, flags in answers.items())
    labels = pd.concat(
        asked[asked.condition == name][["dataset", "id", "cluster"]].assign(
            reference="people" if name in trusted else "model",
            kind="trusted" if name in trusted else "derived",
            criterion=name,
            label=flags,
        )
        for name, flags in LABELS.items()
    )
    decisions = pd.concat([asked, run("a", "summary", summary, "summary", sample)], ignore_index=True)
    return judged(criteria_claims(decisions, joined(asked, labels), 0))


def test_a_model_that_ignores_the_criterion_bears_deco_out():
    table = criteria(dict.fromkeys(LABELS, GOLD), LABELS)
    assert set(table.verdict) == {"supported"}
    assert [each.estimate for each in table.ours] == pytest.approx([-1 / 4, -5 / 12, 1 / 2, -5 / 6])


def test_the_fall_in_accuracy_is_a_claim_about_toxicchat():
    assert criteria(dict.fromkeys(LABELS, GOLD), LABELS, sample="s").verdict["D1"] == "not testable here"


def test_a_model_that_follows_the_criterion_does_not():
    table = criteria(LABELS, LABELS, summary=wrong(0.2))
    assert list(table.verdict) == ["not supported", "inconclusive", "not supported", "inconclusive"]


def test_a_model_at_chance_says_nothing_of_deco():
    assert set(criteria(dict.fromkeys(LABELS, GOLD), LABELS, summary=wrong(0.5)).verdict) == {"inconclusive"}


def test_chance_is_judged_on_all_posts_and_not_only_on_those_whose_labels_differ():
    differ = LABELS["appearance"] != LABELS["intention"]
    table = criteria(dict.fromkeys(LABELS, GOLD), ["appearance", "intention"], summary=differ == GOLD)
    assert table.verdict["D3"] == "inconclusive"


def test_derived_labels_decide_nothing():
    blind = dict.fromkeys(LABELS, GOLD)
    assert list(criteria(blind, ["appearance", "intention"]).verdict) == [
        *["supported"] * 3,
        "not testable here",
    ]
    assert set(criteria(blind, []).verdict) == {"not testable here"}


def comparison(first, other, gold=GOLD, sample="s"):
    return run("a", "full", first, gold=gold, sample=sample).assign(gold_other=gold, flagged_other=other)


def test_one_comparison_is_an_ordinary_paired_difference_however_often_it_is_repeated():
    first, other = np.random.default_rng(0).random((2, POSTS)) < 0.3 + 0.4 * GOLD
    plain = difference_interval("f1", GOLD, first, other, seed=0)
    for times in (1, 5):
        found = pooled_interval("f1", [comparison(first, other)] * times, "difference", seed=0)
        assert found.estimate == pytest.approx(f1_score(GOLD, first) - f1_score(GOLD, other))
        assert (found.low, found.high, found.n) == pytest.approx((plain.low, plain.high, POSTS), abs=0.006)
    skill = pooled_interval("informedness", [comparison(first, other)], "first", seed=0)
    assert skill.estimate == pytest.approx(balanced_accuracy_score(GOLD, first, adjusted=True))


def test_flagging_a_whole_data_set_is_no_skill():
    rare, common = (
        comparison(AT < 0, AT < 0, AT < 40, "rare"),
        comparison(AT >= 0, AT >= 0, AT >= 40, "common"),
    )
    found = pooled_interval("informedness", [rare, common], "first", seed=0)
    assert (found.estimate, found.n) == (0, 2 * POSTS)


def test_outcomes_survive_their_record_and_the_whole_table_has_every_claim(tmp_path):
    found = Estimate(2.0, math.nan, math.inf, 5, "none")
    Record(claims=[Outcome("M8", found, checks=(Check("model", "without a", found),))]).write(
        tmp_path, "page"
    )
    table = claims_table(Record.read(tmp_path, "page").claims, whole=True).set_index("id")
    assert (str(table.ours["M8"]), table.verdict["M8"]) == ("2.00 (no interval)", "inconclusive")
    assert list(table.verdict.drop("M8")) == ["not testable here"] * 13
    assert table.remark["D4"].startswith("Needs verdicts under both criteria")
