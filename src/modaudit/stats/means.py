"""Means of measured amounts, such as seconds and tokens, and ratios of them."""

import numpy as np
from numpy.typing import ArrayLike

from modaudit.stats.arrays import Seed, divide, same_length
from modaudit.stats.bootstrap import percentile_interval, resampled_sums
from modaudit.stats.design import Design
from modaudit.stats.estimate import Estimate, undefined


def mean_interval(
    amounts: ArrayLike,
    per: ArrayLike | None = None,
    *,
    clusters: ArrayLike | None = None,
    seed: Seed,
    draws: int = 2_000,
    level: float = 0.95,
) -> Estimate:
    """The mean amount a post or, with `per`, the ratio of two totals over the same posts.

    Posts, or whole clusters, are resampled. It is undefined if the divisor is 0, and has no interval if
    every draw gives the same value.
    """
    top = np.asarray(amounts, dtype=float)
    bottom = np.ones_like(top) if per is None else np.asarray(per, dtype=float)
    same_length(amounts=top, per=bottom)
    if not bottom.sum():
        return undefined(len(top))
    design = Design.of(len(top), clusters)
    drawn = divide(*resampled_sums(np.column_stack([top, bottom]), design, seed, draws).T)
    # Rounding errors must not pass for an interval.
    return percentile_interval(float(top.sum() / bottom.sum()), drawn.round(12), design, level)
