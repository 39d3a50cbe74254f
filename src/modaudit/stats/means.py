"""Means of measured amounts, such as seconds and tokens, and any statistic that takes no weights."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from modaudit.errors import InputError
from modaudit.stats.arrays import as_columns, same_length
from modaudit.stats.design import Design, distinct, effective_units
from modaudit.stats.estimator import Estimate, Options, bootstrap, ratio_of_totals, undefined

_MOST_CANDIDATES = 500  # for the worst case. Each costs a call of the statistic.


def mean_interval(amounts: ArrayLike, per: ArrayLike | None = None, **options: Unpack[Options]) -> Estimate:
    """The mean amount for a post or, with `per`, the ratio of two totals over the same posts.

    An amount has no limits, so the worst case is a further post, or cluster, like the most extreme one seen.
    It is undefined if the divisor is 0, and has no interval if every draw gives the same value.
    """
    top = np.asarray(amounts, dtype=float)
    bottom = np.ones_like(top) if per is None else np.asarray(per, dtype=float)
    same_length(amounts=top, per=bottom)
    if not bottom.sum():
        return undefined(len(top))
    posts, design = np.column_stack([top, bottom]), Design.of(len(top), options.get("clusters"))
    sizes = np.bincount(design.unit_of_post)
    means = np.column_stack([np.bincount(design.unit_of_post, column) / sizes for column in posts.T])
    excess = means[:, 0] - means[:, 1] * top.sum() / bottom.sum()
    # Large clusters decide a mean, so the further one is as large as a typical post's cluster.
    unseen = means[np.lexsort([means[:, 1], excess])[[0, -1]]] * design.units / effective_units(sizes)
    return bootstrap(ratio_of_totals, posts, unseen, **options).interval()


def bootstrap_interval(
    statistic: Callable[..., float], *arrays: ArrayLike, **options: Unpack[Options]
) -> Estimate:
    """An interval for `statistic(*arrays)`, where each array has one row for each post.

    Each draw's weights are rounded to whole copies of the rows, which stay paired. The worst case is a
    further post, or cluster, like one of those seen, so it cannot allow for an event that none of them shows.
    Draws on which the statistic is NaN are left out. There is no interval if most are, or if all agree.
    """
    if options.get("weights") is not None:
        raise InputError("Whole copies of rows cannot honour `weights`. Pass them as one of the arrays.")
    columns = as_columns(arrays)
    if not (posts := len(columns[0])):
        return undefined(0)
    traits = (trait for column in columns for trait in column.reshape(posts, -1).T)
    codes = [
        pd.factorize(each.astype(str) if each.dtype == object else each, sort=True)[0] for each in traits
    ]
    kind = distinct(np.column_stack(codes))[1]
    example = np.unique(kind, return_index=True)[1]

    def of_copies(weights: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        # Rounding up from 0.6 gives the worst case's weight of 0.5 a copy.
        reached = np.floor(posts * weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True) + 0.4)
        rows = example[kinds[:, 0].astype(int)]
        samples = (rows.repeat(copies) for copies in np.diff(reached, prepend=0).astype(int))
        return np.array([statistic(*(column[rows] for column in columns)) for rows in samples], dtype=float)

    options.setdefault("draws", 2_000)  # Each draw calls the statistic, even on a table of counts.
    unseen = np.unique(np.linspace(0, kind.max(), _MOST_CANDIDATES).round())
    return bootstrap(of_copies, kind[:, None], unseen, **options).interval()
