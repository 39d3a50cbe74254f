"""Intervals for a share of posts: Wilson's for a plain proportion, and otherwise the bootstrap."""

from collections.abc import Collection, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from modaudit.stats.arrays import as_flags, as_groups, as_weights, check_fraction, same_length
from modaudit.stats.design import Design, effective_units
from modaudit.stats.estimator import Estimate, Options, among, bootstrap, ratio_of_totals, undefined

_FEWEST_UNITS = 10  # On fewer, the bootstrap is wider than if each cluster were a single post.


def proportion_interval(hits: ArrayLike, **options: Unpack[Options]) -> Estimate:
    """The share of `hits` that are true; undefined when there are no posts.

    Independent posts get Wilson's interval, and clusters, strata or unequal weights the bootstrap. Fewer
    than ten effective clusters get Wilson's too, with each cluster counted as one post.
    """
    hit, level = as_flags(hits, "hits"), options.get("level", 0.95)
    check_fraction(level, "level")
    design = Design.of(len(hit), options.get("clusters"), options.get("strata"))
    if not design.posts:
        return undefined(0)
    weights = as_weights(options.get("weights"), design.posts)
    weights = weights / weights.max()
    units = effective_units(np.bincount(design.unit_of_post, weights))
    if (design.clustered or design.strata > 1 or np.ptp(weights)) and units >= _FEWEST_UNITS:
        posts = np.column_stack([hit, np.ones(len(hit))])
        return bootstrap(ratio_of_totals, posts, [[0, 1], [1, 1]], **options).interval()
    from statsmodels.stats.proportion import proportion_confint  # Slow to load.

    share = float(np.average(hit, weights=weights))
    method = "Wilson by cluster" if design.clustered else "Wilson"
    low, high = proportion_confint(share * units, units, alpha=1 - level, method="wilson")
    # Rounding could leave a share of 0 or 1 outside.
    return Estimate(share, min(share, float(low)), max(share, float(high)), design.posts, method)


def recall_by_category(
    categories: ArrayLike, flagged: ArrayLike, **options: Unpack[Options]
) -> dict[str, Estimate]:
    """The share flagged within each category, as `proportion_interval` gives it.

    Pass the unsafe posts only, and a post with two categories twice.
    """
    hit = as_flags(flagged, "flagged")
    category, names = as_groups(categories, "categories", len(hit))
    members = {str(name): category == number for number, name in enumerate(names)}
    return {name: proportion_interval(hit[own], **among(own, options)) for name, own in members.items()}


def category_accuracy(
    categories: Sequence[Collection[str]], labels: Sequence[str], **options: Unpack[Options]
) -> Estimate:
    """The share of posts whose label is one of their gold `categories`, as `proportion_interval` gives it.

    Pass the unsafe posts that were flagged: a miss counts against recall, not here.
    """
    same_length(categories=categories, labels=labels)
    right = np.array([label in own for label, own in zip(labels, categories, strict=True)], dtype=bool)
    return proportion_interval(right, **options)
