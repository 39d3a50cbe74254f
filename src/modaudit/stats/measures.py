"""Measures of weighted posts. Each takes weights (draws by posts) and sides, and gives a value a draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modaudit.stats.arrays import divide
from modaudit.stats.metrics import from_table


@dataclass(frozen=True, eq=False)
class Side:
    """One system on some posts. Without scores, its flags serve as `scores`.

    `thresholds` come from `refitted_thresholds`; a measure then gets `flagged` as draws by posts.
    `labels` number the violation that each post has if it is flagged, from 0.
    """

    gold: np.ndarray
    flagged: np.ndarray
    scores: np.ndarray
    thresholds: np.ndarray | None = None
    labels: np.ndarray | None = None


@dataclass(frozen=True)
class Measure:
    """Over several comparisons, the mean of `value` or, with `per`, the ratio of the two means.

    `unseen` is the weight of the imaginary cluster that widens each end of its interval.
    A measure `of_flags` reads only the sides' flags and gold labels.
    """

    value: Callable[..., np.ndarray]
    per: Callable[..., np.ndarray] | None = None
    unseen: float = 0.5
    of_flags: bool = False


def single(metric: str) -> Measure:
    """`metric` is one of `METRICS`, `informedness` or `roc_auc`, here and below."""
    return Measure(lambda weights, side: _metric(metric, weights, side), of_flags=metric != "roc_auc")


def difference(metric: str) -> Measure:
    unseen = 0.1 if metric == "roc_auc" else 0.5  # To rank a post dead last is rarer than to misjudge it.
    return Measure(
        lambda weights, a, b: _metric(metric, weights, a) - _metric(metric, weights, b),
        None,
        unseen,
        of_flags=metric != "roc_auc",
    )


def ratio(metric: str) -> Measure:
    return Measure(
        lambda weights, a, _: _metric(metric, weights, a), lambda weights, _, b: _metric(metric, weights, b)
    )


def spa(weights: np.ndarray, a: Side, b: Side) -> np.ndarray:
    return share(weights, (a.flagged == a.gold) & (b.flagged == b.gold), a.gold == b.gold)


def dpa(weights: np.ndarray, a: Side, b: Side) -> np.ndarray:
    return share(weights, (a.flagged == a.gold) & (b.flagged == b.gold), a.gold != b.gold)


def excess_collapse(weights: np.ndarray, a: Side, b: Side) -> np.ndarray:
    """Where two criteria's labels differ, the share with one decision for both, less what chance would give.

    Chance is two unrelated decisions, each with its criterion's flag rate over all posts.
    """
    first, second = (_metric("flag_rate", weights, side) for side in (a, b))
    chance = first * second + (1 - first) * (1 - second)
    return np.asarray(share(weights, a.flagged == b.flagged, a.gold != b.gold) - chance)


def label_agreement_gain(weights: np.ndarray, a: Side, b: Side, a_before: Side, b_before: Side) -> np.ndarray:
    """Gwet's AC1 between two systems' labels, less that before. Both count the labels of all four sides."""
    violations = 1 + max(
        np.max(side.labels) for side in (a, b, a_before, b_before) if side.labels is not None
    )
    return np.asarray(_ac1(weights, a, b, violations) - _ac1(weights, a_before, b_before, violations))


def confusion_tables(weights: np.ndarray, side: Side) -> np.ndarray:
    """Draws by the four cells."""
    kinds = np.column_stack([~side.gold, side.gold]).astype(float)
    by_flag = [_sums(weights, each, kinds) for each in (~side.flagged, side.flagged)]
    return np.stack(by_flag, -1).reshape(-1, 4)


def _ac1(weights: np.ndarray, a: Side, b: Side, violations: int) -> np.ndarray:
    assert a.labels is not None and b.labels is not None
    total, kinds = weights.sum(axis=1), np.eye(violations)
    agreeing = _total(weights, (a.flagged == b.flagged) & (~a.flagged | (a.labels == b.labels)))
    given = _sums(weights, a.flagged, kinds[a.labels]) + _sums(weights, b.flagged, kinds[b.labels])
    rates = divide(given, 2 * total[:, None])
    chance = (1 - (rates**2).sum(axis=1) - (1 - rates.sum(axis=1)) ** 2) / violations
    return divide(divide(agreeing, total) - chance, 1 - chance)


def _metric(metric: str, weights: np.ndarray, side: Side) -> np.ndarray:
    if metric == "roc_auc":
        return _roc_area(weights, side)
    tables = confusion_tables(weights, side)
    if metric == "informedness":
        return np.asarray(from_table("recall", tables) - from_table("false_positive_rate", tables))
    return from_table(metric, tables)


def _roc_area(weights: np.ndarray, side: Side) -> np.ndarray:
    safe = np.flatnonzero(~side.gold)
    safe = safe[np.argsort(side.scores[safe])]
    below = np.pad(np.cumsum(weights[:, safe], axis=1), ((0, 0), (1, 0)))
    ordered, own, unsafe = side.scores[safe], side.scores[side.gold], weights[:, side.gold]
    beaten = below[:, ordered.searchsorted(own, "left")] + below[:, ordered.searchsorted(own, "right")]
    return divide((unsafe * beaten).sum(axis=1) / 2, unsafe.sum(axis=1) * below[:, -1])


def share(weights: np.ndarray, hits: np.ndarray, among: np.ndarray) -> np.ndarray:
    return divide(_total(weights, hits & among), _total(weights, among))


def _total(weights: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return _sums(weights, chosen, np.ones((weights.shape[1], 1)))[:, 0]


def _sums(weights: np.ndarray, chosen: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of each column, over the chosen posts. If all draws choose alike, one product does it."""
    return np.asarray(
        weights @ (columns * chosen[:, None]) if chosen.ndim == 1 else (weights * chosen) @ columns
    )
