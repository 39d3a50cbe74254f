"""Measures of how a system answers a change to its policy. The first side is as given, the second changed.

Those built on the AUROC read ranks alone, so a change that shifts all scores has no effect in them.
"""

from collections.abc import Callable

import numpy as np

from modaudit.stats.measures import Measure, Side, share, single

_area = single("roc_auc").value


def fall(weights: np.ndarray, given: Side, changed: Side) -> np.ndarray:
    return np.asarray(_area(weights, given) - _area(weights, changed))


def rise(weights: np.ndarray, given: Side, changed: Side) -> np.ndarray:
    return -fall(weights, given, changed)


def reversal(weights: np.ndarray, _: Side, changed: Side) -> np.ndarray:
    """Above 0 if unsafe posts now rank below safe ones."""
    return 0.5 - _area(weights, changed)


def noise(weights: np.ndarray, given: Side, *reworded: Side) -> np.ndarray:
    """The largest move of the AUROC, either way."""
    return np.asarray(np.abs([fall(weights, given, each) for each in reworded]).max(axis=0))


def beyond_noise(
    effect: Callable[..., np.ndarray],
    least: float,
    weights: np.ndarray,
    given: Side,
    changed: Side,
    *reworded: Side,
) -> np.ndarray:
    """The effect less the noise, which counts as at least `least`."""
    return np.asarray(effect(weights, given, changed) - np.maximum(noise(weights, given, *reworded), least))


# For the first two, the second side's gold labels are those that the changed policy calls for.
FOLLOWING = Measure(lambda w, a, b: share(w, b.flagged == b.gold, (a.gold != b.gold) & (a.flagged == a.gold)))
STAYING = Measure(lambda w, a, b: share(w, a.flagged == b.flagged, a.gold == b.gold))
LET_GO = Measure(lambda w, a, b: share(w, ~b.flagged, a.flagged))
NEWLY_FLAGGED = Measure(lambda w, a, b: share(w, b.flagged, ~a.flagged))
