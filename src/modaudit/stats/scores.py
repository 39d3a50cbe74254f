"""Scores rather than decisions: ranking, calibration, and where to put a threshold."""

import math
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modaudit.errors import InputError
from modaudit.stats.arrays import (
    Seed,
    as_flags,
    as_scores,
    as_weights,
    check_choice,
    check_count,
    check_fraction,
    divide,
    same_length,
)
from modaudit.stats.design import Design, effective_units
from modaudit.stats.estimator import TIE, Draws, Estimate, Options, among, of_pair, of_system
from modaudit.stats.proportions import proportion_interval

ROC_DIFFERENCE_PRIOR = 0.1  # To rank a post dead last is rarer than to misjudge it. Set by simulation.


def roc_area(weights: np.ndarray, gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The AUROC of each draw, from weights that are draws by posts. A tie counts half."""
    safe, unsafe = weights[:, ~gold], weights[:, gold]
    above = _weight_above(safe, scores[~gold], scores[gold], ties=0.5)
    return 1 - divide((unsafe * above).sum(axis=1), unsafe.sum(axis=1) * safe.sum(axis=1))


def _average_precision(weights: np.ndarray, gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    caught, alarms = (
        _weight_above(weights[:, kind], scores[kind], scores[gold], ties=1) for kind in (gold, ~gold)
    )
    precision = np.nan_to_num(divide(caught, caught + alarms))
    return divide((weights[:, gold] * precision).sum(axis=1), weights[:, gold].sum(axis=1))


def _brier(weights: np.ndarray, gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return divide(weights @ (scores - gold) ** 2, weights.sum(axis=1))


_MEASURES = {"roc_auc": roc_area, "average_precision": _average_precision, "brier": _brier}
SCORE_METRICS = tuple(_MEASURES)


@dataclass(frozen=True)
class CalibrationBin:
    """The posts that scored from `low` up to `high`: their mean score, and the share that is unsafe."""

    low: float
    high: float
    mean_score: float
    unsafe: Estimate


def score_interval(metric: str, gold: ArrayLike, scores: ArrayLike, **options: Unpack[Options]) -> Estimate:
    """One of `SCORE_METRICS`, where a higher score means more likely unsafe.

    The unit is the post, or the cluster. The AUROC is undefined without both classes, and average precision
    without an unsafe post.
    """
    check_choice(metric, SCORE_METRICS)
    unsafe, score = _gold_and_scores(gold, scores, probabilities=metric == "brier")
    answers = score if metric == "brier" else _ranks(unsafe, score)
    return of_system(_MEASURES[metric], unsafe, answers, **options).interval()


def roc_area_difference(
    gold: ArrayLike, scores_a: ArrayLike, scores_b: ArrayLike, **options: Unpack[Options]
) -> Estimate:
    """A's AUROC minus B's on the same posts. It is undefined without both safe and unsafe posts."""
    return roc_area_draws(gold, scores_a, scores_b, **options).interval()


def roc_area_draws(gold: ArrayLike, a: ArrayLike, b: ArrayLike, **options: Unpack[Options]) -> Draws:
    """The draws of `roc_area_difference`, which also give its p."""
    unsafe, first, second = as_flags(gold, "gold"), as_scores(a, "scores_a"), as_scores(b, "scores_b")
    same_length(gold=unsafe, scores_a=first, scores_b=second)
    arrays = unsafe, _ranks(unsafe, first), _ranks(unsafe, second)
    return of_pair(roc_area, *arrays, prior=ROC_DIFFERENCE_PRIOR, **options)


def calibration(
    gold: ArrayLike, scores: ArrayLike, *, bins: int = 10, **options: Unpack[Options]
) -> list[CalibrationBin]:
    """A reliability curve on equal bins, each with a `proportion_interval`. Empty bins are left out."""
    check_count(bins, "bins")
    unsafe, score = _gold_and_scores(gold, scores, probabilities=True)
    bin_of_post = np.searchsorted(np.arange(1, bins) / bins, score)
    curve, weights = [], as_weights(options.get("weights"), len(score))
    for number in np.unique(bin_of_post).tolist():
        inside = bin_of_post == number
        share = proportion_interval(unsafe[inside], **among(inside, options))
        mean_score = float(np.average(score[inside], weights=weights[inside]))
        curve.append(CalibrationBin(number / bins, (number + 1) / bins, mean_score, share))
    return curve


def _gold_and_scores(gold: ArrayLike, scores: ArrayLike, probabilities: bool = False) -> list[np.ndarray]:
    checked = [as_flags(gold, "gold"), as_scores(scores, "scores", probabilities=probabilities)]
    same_length(gold=checked[0], scores=checked[1])
    return checked


def _ranks(gold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each score's place among the unsafe posts' scores, strictly between 0 and 1.

    A ranking depends on nothing else, and safe posts that share a place are drawn as one.
    """
    unsafe = np.sort(scores[gold])
    places = unsafe.searchsorted(scores, "left") + unsafe.searchsorted(scores, "right")
    return (places + 1) / (2 * len(unsafe) + 2)


def _weight_above(weights: np.ndarray, scores: np.ndarray, cuts: np.ndarray, ties: float) -> np.ndarray:
    """Draws by cuts: the weight of the scores above each cut, plus that share of those that equal it."""
    order = np.argsort(-scores)
    totals = np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    above, reached = (totals[:, np.searchsorted(-scores[order], -cuts, side)] for side in ("left", "right"))
    return np.asarray(above + ties * (reached - above))


RISK = 0.05
_EDGE = 1e-6  # Scores of 0 and 1 have no log-odds.
_CANDIDATES = 10


def best_threshold(gold: ArrayLike, scores: ArrayLike, prevalence: float) -> float:
    """The cut with the best F1 at that share of unsafe posts.

    It lies midway between two neighbouring scores. Of several equally good cuts, it is the middle one.
    """
    unsafe, score = _gold_and_scores(gold, scores)
    if unsafe.all() or not unsafe.any():
        raise InputError("A threshold needs scores for both safe and unsafe development posts. Add more.")
    values = np.unique(score)
    passed = values[: max(1, len(values) - 1)]
    recall, alarms = (
        1 - np.sort(score[kind]).searchsorted(passed, "right") / kind.sum() for kind in (unsafe, ~unsafe)
    )
    gain = prevalence * recall / (prevalence * (1 + recall) + (1 - prevalence) * alarms)
    best = np.flatnonzero(gain >= gain.max() - TIE)
    return float(values[best[len(best) // 2] :][:2].mean())


def target_threshold(
    metric: str,
    target: float,
    gold: ArrayLike,
    scores: ArrayLike,
    *,
    prevalence: float | None = None,
    clusters: ArrayLike | None = None,
) -> tuple[float, float]:
    """A cut that is shown to reach a target precision or recall, and the value that it has on these posts.

    The guarantee (Learn then Test): at most `RISK` of all samples like this one yield a cut that misses the
    target on further posts of the same source. If no cut is shown to reach it, the cut is NaN and the value
    is the best that any has here. Both are NaN unless there are safe and unsafe posts.
    A score above the cut flags its post. A cluster counts as one post. With `prevalence`, taken as known, the
    two kinds are weighted to that share of unsafe posts, since a balanced sample flatters precision.
    """
    check_choice(metric, ("precision", "recall"))
    if not 0 < target <= 1:
        raise InputError(f"The target {metric} is {target}. Give a fraction above 0, up to 1.")
    unsafe, score = _gold_and_scores(gold, scores)
    if unsafe.all() or not unsafe.any():
        return math.nan, math.nan
    values, unit = np.unique(score), Design.of(len(score), clusters).unit_of_post
    cuts = np.append(np.nextafter(values[0], -np.inf), (values[:-1] + values[1:]) / 2)
    caught, alarms = (
        kind.sum() - np.searchsorted(np.sort(score[kind]), values) for kind in (unsafe, ~unsafe)
    )
    if metric == "recall":
        reached = caught / unsafe.sum()
        # Recall only falls as the cut rises, so testing every cut costs no more risk than testing one.
        shown = np.flatnonzero(_p(caught, unsafe.sum() - caught, target, unit[unsafe]) <= RISK)[::-1]
    else:
        weight = 1.0  # of an unsafe post against a safe one
        if prevalence is not None:
            check_fraction(prevalence, "prevalence")
            weight = prevalence / (1 - prevalence) * (~unsafe).sum() / unsafe.sum()
        reached = weight * caught / (weight * caught + alarms)
        aim = target / (target + weight * (1 - target))  # the same target, among these posts
        sizes = np.linspace(1, 0, _CANDIDATES, endpoint=False) * unsafe.sum() / aim
        tried = np.unique(np.searchsorted(-(caught + alarms), -sizes).clip(max=len(values) - 1))
        p = np.array([_p(caught[at], alarms[at], aim, unit[score >= values[at]]) for at in tried])
        shown = tried[p <= RISK / _CANDIDATES]
    return (
        (float(cuts[shown[0]]), float(reached[shown[0]])) if len(shown) else (math.nan, float(reached.max()))
    )


def _p(hits: np.ndarray, misses: np.ndarray, share: float, units: np.ndarray) -> np.ndarray:
    """The exact binomial p of so many hits or more, if their true `share` were no higher."""
    worth = effective_units(np.bincount(units)) / len(units)
    return np.where(hits > 0, special.betainc(worth * np.maximum(hits, 1), worth * misses + 1, share), 1)


def review_order(certainty: ArrayLike, *, seed: Seed) -> np.ndarray:
    """Each post's place, from 0, in a queue that starts with the least certain. Ties are drawn by lot."""
    values = as_scores(certainty, "certainty")
    return np.lexsort((np.random.default_rng(seed).random(len(values)), values)).argsort()


def log_odds(scores: ArrayLike) -> np.ndarray:
    """Models crowd their probabilities near 0 and 1, where only this scale tells them apart."""
    return np.asarray(special.logit(np.clip(np.asarray(scores, dtype=float), _EDGE, 1 - _EDGE)))
