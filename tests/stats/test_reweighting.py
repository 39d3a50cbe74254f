"""The paired AUROC and the interval that refits, against values found in other ways."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from modaudit.errors import InputError
from modaudit.stats import agreement_value, measures
from modaudit.stats.measures import Side
from modaudit.stats.reweighting import Compared, of_sides, reweighted, roc_area_difference
from modaudit.stats.thresholds import best_threshold, refitted_thresholds

RNG = np.random.default_rng(0)
GOLD = RNG.random(1500) < 0.4
SHARED = RNG.normal(size=len(GOLD))
A, B = (np.round(skill * GOLD + SHARED + RNG.normal(size=len(GOLD)), 1) for skill in (1.6, 1.2))


def side(scores, cut=0.5, gold=GOLD):
    return Side(gold, scores > cut, scores)


def test_the_roc_area_difference_has_delongs_interval():
    wins = [np.sign(each[GOLD, None] - each[~GOLD]) / 2 for each in (A, B)]
    gap = wins[0] - wins[1]
    error = math.sqrt(sum(gap.mean(axis=axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1)))
    found = roc_area_difference(GOLD, A, B, seed=0)
    assert found.estimate == pytest.approx(roc_auc_score(GOLD, A) - roc_auc_score(GOLD, B))
    assert (found.low, found.high) == pytest.approx(norm.interval(0.95, found.estimate, error), abs=0.002)


def test_copies_of_a_post_in_one_cluster_add_nothing():
    arrays = GOLD[:200], A[:200], B[:200]
    once = roc_area_difference(*arrays, seed=0)
    copies = (np.repeat(each, 4) for each in arrays)
    found = roc_area_difference(*copies, clusters=np.arange(800) // 4, seed=0)
    assert (found.estimate, found.low, found.high) == pytest.approx(
        (once.estimate, once.low, once.high), abs=0.005
    )


def test_too_little_data_is_said_to_be_so():
    assert str(roc_area_difference([1, 1], [1, 2], [2, 1], seed=0)) == "undefined"
    assert str(roc_area_difference([], [], [], seed=0)) == "undefined"
    few = roc_area_difference(GOLD, A, B, clusters=np.arange(len(GOLD)) % 3, seed=0, draws=200)
    assert str(few).endswith("(no interval)")
    with pytest.raises(InputError, match="both safe and unsafe"):
        refitted_thresholds([1, 1], [0.2, 0.4], seed=0)


@pytest.mark.parametrize("clusters", [12, 300])
def test_p_agrees_with_the_interval(clusters):
    sides = [side(each[:300], gold=GOLD[:300]) for each in (A, B)]
    found = of_sides(measures.difference("f1"), *sides, clusters=np.arange(300) % clusters, seed=0)
    interval = found.interval()
    for end, outwards in ((interval.low, -1e-9), (interval.high, 1e-9)):
        assert found.p(end + outwards) <= 0.05 < found.p(end - outwards)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=12))
def test_the_best_threshold_is_the_middle_one_of_the_best_cuts(posts):
    gold, scores = map(np.array, zip((True, 3), (False, 4), *posts, strict=True))
    values = np.unique(scores)
    cuts = (values[:-1] + values[1:]) / 2
    gains = np.round([(scores[gold] > cut).mean() - (scores[~gold] > cut).mean() for cut in cuts], 9)
    best = cuts[gains == gains.max()]
    assert best_threshold(gold, scores) == best[len(best) // 2]


def test_a_threshold_for_f1_is_the_best_at_that_prevalence():
    gold, scores = GOLD[:80], A[:80]
    weights = np.where(gold, 0.1 / gold.sum(), 0.9 / (~gold).sum())
    best = max(f1_score(gold, scores > cut, sample_weight=weights) for cut in np.unique(scores))
    assert f1_score(gold, scores > best_threshold(gold, scores, 0.1), sample_weight=weights) == pytest.approx(
        best
    )


def test_only_refitting_covers_the_flag_rate_that_the_procedure_gives():
    rng, gold, few = np.random.default_rng(1), np.arange(200) % 2 == 0, np.arange(12) % 2 == 0
    covered = []
    for seed in range(60):
        development, scores = few + rng.normal(size=12), gold + rng.normal(size=200)
        flagged = scores > best_threshold(few, development)
        refits = refitted_thresholds(few, development, seed=seed, draws=200)
        found = [
            of_sides(
                measures.single("flag_rate"), Side(gold, flagged, scores, cuts), seed=0, draws=200
            ).interval()
            for cuts in (refits, None)
        ]
        covered.append([each.low < 0.5 < each.high for each in found])  # By symmetry, its mean is 0.5.
    refitted, fixed = np.mean(covered, axis=0)
    assert refitted >= 0.92
    assert fixed < 0.6


def test_a_comparison_counts_by_its_posts_and_a_post_once():
    measure, posts = measures.difference("informedness"), np.arange(300)
    whole, part = ([side(each[:size], gold=GOLD[:size]) for each in (A, B)] for size in (300, 100))
    gaps = [
        balanced_accuracy_score(a.gold, a.flagged, adjusted=True)
        - balanced_accuracy_score(b.gold, b.flagged, adjusted=True)
        for a, b in (whole, part)
    ]
    both = reweighted(measure, [Compared(posts, whole), Compared(posts[:100], part)], posts, seed=0)
    assert both.estimate == pytest.approx(np.average(gaps, weights=[3, 1]))
    once, often = (
        reweighted(measure, [Compared(posts, whole)] * times, posts, seed=0).interval() for times in (1, 5)
    )
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_models_that_differ_widen_the_interval():
    posts, measure = np.arange(len(GOLD)), measures.single("flag_rate")
    fixed, drawn = (
        reweighted(
            measure,
            [Compared(posts, [side(A, cut)], (str(cut),) * named) for cut in (0, 2)],
            posts,
            seed=0,
            draws=400,
        ).interval()
        for named in (0, 1)
    )
    assert drawn.estimate == fixed.estimate
    assert drawn.high - drawn.low > 4 * (fixed.high - fixed.low)


def test_agreement_on_labels_is_gwets_ac1():
    labels = np.random.default_rng(0).integers(4, size=(4, 200))
    labels[1, :120] = labels[0, :120]
    sides = [Side(GOLD[:200], each > 0, each, labels=np.maximum(each - 1, 0)) for each in labels]
    (gain,) = measures.label_agreement_gain(np.ones((1, 200)), *sides)
    assert gain == pytest.approx(agreement_value("ac1", labels[:2].T) - agreement_value("ac1", labels[2:].T))


def test_many_posts_that_share_weights_get_the_interval_of_a_weight_each():
    gold, first, second = (np.tile(each, 2) for each in (GOLD, A, B))
    cuts = np.resize([0.4, 0.5, 0.6, 0.75], 100)  # Some equal a score.
    sides, measure = (
        (Side(gold, first > 0.5, first, cuts), side(second, gold=gold)),
        measures.difference("f1"),
    )
    shared, each = (
        of_sides(own, *sides, seed=0, draws=8_000).interval()
        for own in (measure, replace(measure, of_flags=False))
    )
    assert (shared.estimate, shared.n) == (each.estimate, each.n)
    assert (shared.low, shared.high) == pytest.approx((each.low, each.high), abs=0.001)
    assert shared.low != each.low
