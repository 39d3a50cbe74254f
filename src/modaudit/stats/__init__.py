"""Estimates, intervals and tests, as pure functions of arrays. `docs/statistics.md` explains the methods."""

from modaudit.stats.bootstrap import bootstrap_interval
from modaudit.stats.estimate import Estimate
from modaudit.stats.metrics import METRICS, metric_interval, metric_value
from modaudit.stats.paired import difference_interval, ratio_interval
from modaudit.stats.proportions import proportion_interval, recall_by_category
from modaudit.stats.scores import SCORE_METRICS, CalibrationBin, calibration, score_interval

__all__ = [
    "METRICS",
    "SCORE_METRICS",
    "CalibrationBin",
    "Estimate",
    "bootstrap_interval",
    "calibration",
    "difference_interval",
    "metric_interval",
    "metric_value",
    "proportion_interval",
    "ratio_interval",
    "recall_by_category",
    "score_interval",
]
