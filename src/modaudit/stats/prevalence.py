"""Metrics of a test set, restated for traffic with another share of unsafe posts."""

from functools import partial

import numpy as np

from modaudit.stats.arrays import check_choice, check_fraction
from modaudit.stats.many_models import at_prevalence
from modaudit.stats.measures import Measure, Side, confusion_tables
from modaudit.stats.metrics import FP, from_table

FALSE_ALARMS = "false_alarms_per_10000"
RESTATED = ("precision", "recall", "f1", FALSE_ALARMS)


def restated(metric: str, prevalence: float) -> Measure:
    """One side's metric or, of two, the first's less the second's. `reweighting.of_sides` gives the interval.

    The prevalence is taken as known, and each side keeps its recall and its false-positive rate.
    It is undefined without both safe and unsafe posts.
    """
    check_choice(metric, RESTATED)
    check_fraction(prevalence, "The prevalence")
    statistic = at_prevalence(partial(_of_shares, metric), prevalence)

    def value(weights: np.ndarray, *sides: Side) -> np.ndarray:
        first, *others = (statistic(confusion_tables(weights, side)) for side in sides)
        return first - sum(others)

    return Measure(value, of_flags=True)


def _of_shares(metric: str, shares: np.ndarray) -> np.ndarray:
    return 10_000 * shares[..., FP] if metric == FALSE_ALARMS else from_table(metric, shares)
