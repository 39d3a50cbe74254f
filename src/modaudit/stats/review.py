"""Where to put a threshold for a target, and which posts to hand to people."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modaudit.errors import InputError
from modaudit.stats.arrays import Seed, as_flags, as_scores, check_choice, same_length

_EDGE = 1e-6  # Scores of 0 and 1 have no log-odds.
_ROUNDING = 1e-12


def target_threshold(
    metric: str, target: float, gold: ArrayLike, scores: ArrayLike, *, prevalence: float | None = None
) -> tuple[float, float]:
    """The cut that reaches a target precision or recall at least cost to the other, and the value reached.

    A score above the cut flags its post. If no cut reaches the target, it is NaN and the value is the best
    that any gives. Both are NaN unless there are safe and unsafe posts. With `prevalence`, the two kinds are
    weighted to that share of unsafe posts, since precision on a balanced sample flatters a rare class.
    """
    check_choice(metric, ("precision", "recall"))
    if not 0 < target <= 1:
        raise InputError(f"The target {metric} is {target}. Give a fraction above 0, up to 1.")
    unsafe, score = as_flags(gold, "gold"), as_scores(scores, "scores")
    same_length(gold=unsafe, scores=score)
    if unsafe.all() or not unsafe.any():
        return math.nan, math.nan
    values = np.unique(score)
    cuts = np.append(np.nextafter(values[0], -np.inf), (values[:-1] + values[1:]) / 2)
    recall, false_alarms = (
        1 - np.searchsorted(np.sort(score[kind]), values) / kind.sum() for kind in (unsafe, ~unsafe)
    )
    share = unsafe.mean() if prevalence is None else prevalence
    precision = share * recall / (share * recall + (1 - share) * false_alarms)
    aimed, other = (precision, recall) if metric == "precision" else (recall, precision)
    enough = np.flatnonzero(aimed >= target - _ROUNDING)
    if not len(enough):
        return math.nan, float(aimed.max())
    best = max(enough, key=lambda at: (other[at], aimed[at]))
    return float(cuts[best]), float(aimed[best])


def review_order(certainty: ArrayLike, *, seed: Seed) -> np.ndarray:
    """Each post's place, from 0, in a queue that starts with the least certain. Ties are drawn by lot."""
    values = as_scores(certainty, "certainty")
    return np.lexsort((np.random.default_rng(seed).random(len(values)), values)).argsort()


def log_odds(scores: ArrayLike) -> np.ndarray:
    """Models crowd their probabilities near 0 and 1, where only this scale tells them apart."""
    return np.asarray(special.logit(np.clip(np.asarray(scores, dtype=float), _EDGE, 1 - _EDGE)))
