"""The gap between a rate in one group of posts and that in the rest."""

import math

import numpy as np
from numpy.typing import ArrayLike

from modaudit.stats.arrays import Seed, as_flags, same_length
from modaudit.stats.design import Design
from modaudit.stats.estimate import Estimate, undefined
from modaudit.stats.proportions import proportion_interval


def gap_interval(
    hits: ArrayLike, members: ArrayLike, *, clusters: ArrayLike | None = None, seed: Seed, level: float = 0.95
) -> Estimate:
    """The share of hits among `members` less that among the others; undefined if either side is empty.

    Newcombe's method joins the two intervals of `proportion_interval`. It takes the sides as independent,
    which errs towards a wider interval where a cluster of like posts has some on each.
    """
    hit, member = as_flags(hits, "hits"), as_flags(members, "members")
    same_length(hits=hit, members=member)
    if member.all() or not member.any():
        return undefined(len(hit))
    unit: np.ndarray = Design.of(len(hit), clusters).unit_of_post
    own, rest = (
        proportion_interval(hit[side], clusters=unit[side], seed=seed, level=level)
        for side in (member, ~member)
    )
    gap = own.estimate - rest.estimate
    low = gap - math.hypot(own.estimate - own.low, rest.high - rest.estimate)
    high = gap + math.hypot(own.high - own.estimate, rest.estimate - rest.low)
    return Estimate(gap, low, high, len(hit), "Newcombe")
