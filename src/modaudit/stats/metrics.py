"""Metrics of the confusion table, whose cells are in the order TN, FP, FN, TP."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from modaudit.stats.arrays import as_flags, as_weights, check_choice, check_fraction, divide, same_length
from modaudit.stats.estimator import Estimate, Measure, Options, among, of_system
from modaudit.stats.proportions import proportion_interval

TN, FP, FN, TP = range(4)

# The cells that count as hits, and as misses. F1 is a function of the share J = TP / (TP + FP + FN).
_SHARES = {
    "precision": ([TP], [FP]),
    "recall": ([TP], [FN]),
    "f1": ([TP], [FP, FN]),
    "accuracy": ([TN, TP], [FP, FN]),
    "flag_rate": ([FP, TP], [TN, FN]),
    "false_positive_rate": ([FP], [TN]),
    "false_negative_rate": ([FN], [TP]),
}
METRICS = (*_SHARES, "mcc")
FALSE_ALARMS = "false_alarms_per_10000"
RESTATED = ("precision", "recall", "f1", FALSE_ALARMS)


def metric_value(metric: str, gold: ArrayLike, flagged: ArrayLike) -> float:
    """One of `METRICS`, without an interval; NaN where its denominator is 0."""
    return float(from_table(metric, np.bincount(cells(gold, flagged), minlength=4)))


def metric_interval(metric: str, gold: ArrayLike, flagged: ArrayLike, **options: Unpack[Options]) -> Estimate:
    """One of `METRICS` with its interval; the unit is the post, or the cluster.

    A rate is the `proportion_interval` of the posts in its denominator. F1 and MCC take the bootstrap.
    A metric whose denominator is 0 is undefined: precision if nothing is flagged, recall if nothing is
    unsafe, F1 if both hold, and MCC if `gold` or `flagged` is constant.
    """
    check_choice(metric, METRICS)
    cell = cells(gold, flagged)
    if metric in ("f1", "mcc"):
        return of_system(of_flags(metric), cell // 2, cell % 2, **options).interval()
    hit, miss = (np.isin(cell, chosen) for chosen in _SHARES[metric])
    return replace(proportion_interval(hit[hit | miss], **among(hit | miss, options)), n=len(cell))


def metric_bounds(
    metric: str, gold: ArrayLike, flagged: ArrayLike, unscored: ArrayLike, weights: ArrayLike | None = None
) -> tuple[float, float]:
    """The least and the most that one of `METRICS` could be, had further posts been given verdicts too.

    `unscored` holds their gold labels. `weights` has a value for each of `gold`, and then each of `unscored`.
    The bounds are for these posts: they add no sampling error.
    """
    cell, labels = cells(gold, flagged), as_flags(unscored, "unscored")
    of_scored, of_unscored = np.split(as_weights(weights, len(cell) + len(labels)), [len(cell)])
    table = np.bincount(cell, of_scored, minlength=4)
    safe, unsafe = np.bincount(labels, of_unscored, minlength=2)
    added = [
        [safe - alarms, alarms, unsafe - caught, caught] for alarms in (0, safe) for caught in (0, unsafe)
    ]
    values = from_table(metric, table + np.array(added))
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def gap_interval(hits: ArrayLike, members: ArrayLike, **options: Unpack[Options]) -> Estimate:
    """The interval of `gap_test`."""
    return gap_test(hits, members, **options)[0]


def gap_test(hits: ArrayLike, members: ArrayLike, **options: Unpack[Options]) -> tuple[Estimate, float]:
    """The share of hits among `members` minus that among the others, and p; undefined if a side is empty.

    The bootstrap draws each cluster once for both sides, so what its posts have in common,
    such as a template that is filled in for every group, cancels out.
    """
    hit, member = as_flags(hits, "hits"), as_flags(members, "members")
    same_length(hits=hit, members=member)
    found = of_system(lambda *posts: youdens_j(weighted_tables(*posts)), member, hit, **options)
    return found.interval(), found.p()


def cells(gold: ArrayLike, flagged: ArrayLike) -> np.ndarray:
    """Each post's cell in the confusion table."""
    unsafe, flags = as_flags(gold, "gold"), as_flags(flagged, "flagged")
    same_length(gold=unsafe, flagged=flags)
    return 2 * unsafe + flags


def of_flags(metric: str) -> Measure:
    """One of `METRICS`, as a measure of weighted posts."""
    check_choice(metric, METRICS)
    return lambda weights, gold, flagged: from_table(metric, weighted_tables(weights, gold, flagged))


def restated(metric: str, prevalence: float) -> Measure:
    """The metric at another share of unsafe posts, if the system keeps its recall and false-positive rate.

    The prevalence is taken as known. The metric is undefined without both safe and unsafe posts.
    """
    check_choice(metric, RESTATED)
    check_fraction(prevalence, "The prevalence")

    def measure(weights: np.ndarray, gold: np.ndarray, flagged: np.ndarray) -> np.ndarray:
        shares = at_prevalence(weighted_tables(weights, gold, flagged), prevalence)
        return 10_000 * shares[:, FP] if metric == FALSE_ALARMS else from_table(metric, shares)

    return measure


def at_prevalence(tables: np.ndarray, prevalence: float) -> np.ndarray:
    """Each cell's share at that prevalence. The last axis holds the safe posts' cells, then the unsafe."""
    check_fraction(prevalence, "The prevalence")
    by_label = tables.reshape(*tables.shape[:-1], 2, -1)
    rates = divide(by_label, by_label.sum(axis=-1, keepdims=True))
    return np.asarray(rates * [[1 - prevalence], [prevalence]]).reshape(tables.shape)


def weighted_tables(weights: np.ndarray, gold: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The confusion table of each draw, from weights that are draws by posts."""
    return np.asarray(weights @ np.eye(4)[(2 * gold + flagged).astype(int)])


def from_table(metric: str, tables: np.ndarray) -> np.ndarray:
    """The metric of each table; the last axis holds the four cells."""
    check_choice(metric, METRICS)
    if metric == "mcc":
        return _mcc(tables)
    hits, misses = (tables[..., chosen].sum(axis=-1) for chosen in _SHARES[metric])
    share = divide(hits, hits + misses)
    return 2 * share / (1 + share) if metric == "f1" else share


def youdens_j(tables: np.ndarray) -> np.ndarray:
    return np.asarray(from_table("recall", tables) - from_table("false_positive_rate", tables))


def _mcc(tables: np.ndarray) -> np.ndarray:
    tn, fp, fn, tp = np.moveaxis(tables.astype(float), -1, 0)
    return divide(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))
