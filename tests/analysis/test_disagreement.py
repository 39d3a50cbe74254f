"""Known answers on decision tables small enough to check by hand."""

import math

import numpy as np
import pandas as pd
import pytest

from modaudit import stats
from modaudit.analysis import disagreement, pairs, scores
from modaudit.analysis.comparisons import compare, overview
from modaudit.analysis.performance import against_baseline
from modaudit.report.plots.disagreement import against_null
from modaudit.report.plots.scores import calibration_curves
from modaudit.report.plots.style import looks


def flags(text):
    return pd.array([{"1": True, "0": False, "?": None}[mark] for mark in text], dtype="boolean")


def table(gold, runs, sample="s", **columns):
    """`runs` maps "system condition" to one mark a post: 1 flagged, 0 not, ? no verdict."""
    ids = [f"p{at}" for at in range(len(gold))]
    posts = pd.DataFrame({"id": ids, "gold": flags(gold), "cluster": ids, "categories": "", "score": np.nan})
    parts = []
    for name, marks in runs.items():
        system, condition = name.split()
        method = condition if condition in ("summary", "baseline") else "instructions"
        origin = {"system": system, "model": system.split("-")[0], "method": method, "condition": condition}
        status = ["unparsed" if mark == "?" else "ok" for mark in marks]
        parts.append(
            posts.assign(**columns).head(len(marks)).assign(**origin, flagged=flags(marks), status=status)
        )
    return pd.concat(parts, ignore_index=True).assign(dataset=sample, sample=sample)


def across_models(decisions):
    return compare(decisions, "models", "system", ["condition"])


def test_a_comparison_keeps_the_posts_that_all_scored_whatever_the_order_of_rows():
    decisions = table("1100", {"a full": "1?00", "b full": "011?", "a labels": "1111"})
    (only,) = across_models(decisions.iloc[[0, 1, 2, 3, 7, 6, 5, 4, 8, 9, 10, 11]])
    assert (only.within, only.conditions, list(only.posts.id)) == ("full", ["a", "b"], ["p0", "p2"])
    assert only.table().tolist() == [[True, False], [False, True]]


def test_a_short_run_is_named_and_does_not_shrink_the_rest():
    runs = {"a full": "110011", "b full": "100011", "short full": "11", "mute full": "??????"}
    row = overview(across_models(table("110000", runs))).iloc[0]
    assert (row.conditions, row.shared_posts, row.too_few_verdicts) == ("a, b", 6, "short, mute")


def test_two_conditions_are_compared_however_uneven():
    (only,) = across_models(table("110000", {"a full": "110011", "short full": "11"}))
    assert len(only.posts) == 2


def test_any_column_can_vary():
    (only,) = compare(table("10", {"a full": "10", "a summary": "11"}), "methods", "method", ["system"])
    assert (only.within, only.conditions) == ("a", ["instructions", "summary"])


def test_ndi_by_gold_label_discounts_being_right_together():
    # Within each gold label the two err independently. Over all posts, they differ on 6 of 16, not 8.
    runs = {"a full": "1111" * 3 + "0000" + "0000" * 3 + "1111", "b full": "1110" * 4 + "0001" * 4}
    tests = disagreement.shuffle(across_models(table("1" * 16 + "0" * 16, runs)), 0)
    plain, by_gold = (disagreement.ndi_table(tests, null).iloc[0] for null in ("plain", "by gold label"))
    assert (plain.observed, plain.expected, plain.ndi.estimate) == pytest.approx((3 / 8, 1 / 2, 3 / 4))
    assert (by_gold.ndi.estimate, by_gold.movable) == (pytest.approx(1), 32)


def test_ndi_moves_whole_clusters_and_needs_no_gold_labels():
    decisions = table("?????", {"a full": "11001", "b full": "11000"}, cluster=list("xxyyz"))
    (test,) = disagreement.shuffle(across_models(decisions), 0)
    values, _ = test.distribution
    assert test.result.movable == 4
    assert values == pytest.approx([1 / 2.6, 5 / 2.6])  # x and y stay or swap; unrelated posts differ on 2.6


def test_ndi_findings_count_the_clear_comparisons_and_own_up_to_undefined_ones():
    alike = table("10" * 10, {"a full": "10" * 10, "b full": "10" * 10})
    stuck = table("10", {"a full": "11", "b full": "11"}, sample="t")
    tests = disagreement.shuffle(across_models(pd.concat([alike, stuck])), 0)
    (found,) = disagreement.ndi_findings(disagreement.ndi_table(tests, "plain"))
    (undefined,) = disagreement.ndi_findings(disagreement.ndi_table(tests, "by gold label"))
    assert (
        "models, decisions are more alike than chance (" in found
        and "is 0.00" in found
        and "undefined" in undefined
    )
    notes = [text.get_text() for axes in against_null(tests).axes for text in axes.texts]
    assert notes == [f"{tests[0].result.index.n} posts", "undefined", "undefined", "undefined"]


def test_pairs_are_tested_on_shared_posts_and_corrected_together():
    runs = {"a full": "11110000", "b full": "1000111?", "c full": "11110000"}
    gaps = pairs.differences(pairs.all_pairs(table("11110000", runs)), 0)
    assert list(gaps.shared_posts) == [7, 8, 7]
    assert [gap.estimate for gap in gaps.difference] == pytest.approx([3 / 4, 0, -3 / 4])
    assert list(gaps.mcnemar_p) == pytest.approx([2 / 2**6, 1, 2 / 2**6])
    assert list(gaps.mcnemar_p_holm) == pytest.approx([6 / 2**6, 1, 6 / 2**6])


def test_a_pair_with_the_baseline_has_the_same_p_in_both_tables():
    runs = {
        "k baseline": "10001100" * 3,
        "a full": "11110000" * 3,
        "b full": "11100000" * 3,
        "c full": "1" * 24,
    }
    decisions = table("11110000" * 3, runs)
    models, baseline = (decisions[(decisions.method == "baseline") == side] for side in (False, True))
    alone = against_baseline(models, baseline, "f1", 0)
    among = pairs.differences(pairs.all_pairs(decisions), 0).query("second == 'k: baseline'")
    assert alone[["difference", "p", "p_holm"]].equals(
        among[["difference", "p", "p_holm"]].reset_index(drop=True)
    )
    assert (alone.p < alone.p_holm).any()


def test_mcnemar_is_withheld_where_posts_are_not_independent():
    decisions = table("1100", {"a full": "1100", "b full": "0011"}, cluster=list("xxyz"))
    assert pairs.differences(pairs.all_pairs(decisions), 0).mcnemar_p.isna().all()


@pytest.mark.parametrize(("repeats", "shown"), [(2, False), (200, True)])
def test_identical_systems_are_equivalent_only_on_enough_posts(repeats, shown):
    twins = pairs.all_pairs(table("1100" * repeats, dict.fromkeys(["a full", "b full"], "1110" * repeats)))
    row = pairs.equivalences(twins, 0.05, 0).iloc[0]
    assert row.equivalent == (row.smallest_margin < 0.05) == shown
    assert pairs.sample_sizes(twins).posts_needed[0] == math.inf


def test_a_gap_in_recall_takes_more_posts_when_unsafe_ones_are_rare():
    found = pairs.all_pairs(table("11110000", {"a full": "11110000", "b full": "11000000"}))
    sizes = pairs.sample_sizes(found)
    row = sizes.iloc[0]
    assert row.prevalence == 0.5
    assert row.at_paper_prevalence / row.posts_needed == pytest.approx(0.5 / 0.024, rel=0.2)
    *_, last = pairs.pair_findings(pairs.differences(found, 0), pairs.equivalences(found, 0.05, 0), sizes)
    assert f"roughly {row.posts_needed} posts" in last


def test_scores_are_measured_beside_a_constant():
    decisions = table("1100?", {"a full": "10100"}, score=[0.9, 0.3, 0.7, 0.1, 0.5])
    row = scores.score_quality(decisions, 0).iloc[0]
    measured = [row[metric].estimate for metric in stats.SCORE_METRICS]
    assert measured == pytest.approx([3 / 4, (1 + 2 / 3) / 2, (0.01 + 0.49 + 0.49 + 0.01) / 4])
    assert (row.posts, row.constant_average_precision, row.constant_brier) == (4, 1 / 2, 1 / 4)
    curve = calibration_curves(scores.reliability(decisions, 0), looks(decisions.system)).axes[0].lines[1]
    assert curve.get_xydata().tolist() == [[0.1, 0], [0.3, 1], [0.7, 0], [0.9, 1]]
