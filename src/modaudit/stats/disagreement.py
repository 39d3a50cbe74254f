"""NDI, the normalised disagreement index. The definition is this project's own: see docs/statistics.md."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from modaudit.errors import InputError
from modaudit.stats.agreement import imaginary_ratings, votes
from modaudit.stats.arrays import Seed, as_groups, as_ratings, divide
from modaudit.stats.bootstrap import smoothed_interval
from modaudit.stats.design import Design, batches
from modaudit.stats.estimate import Estimate, undefined


@dataclass(frozen=True)
class Disagreement:
    """NDI, which is `observed / expected`, with its permutation test.

    `movable` counts the posts that a shuffle can move; the others pull the index towards 1.
    `null` holds the index of every shuffle.
    """

    index: Estimate
    p: float
    observed: float
    expected: float
    movable: int
    null: np.ndarray = field(repr=False, compare=False)


def ndi(
    labels: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    seed: Seed,
    shuffles: int = 10_000,
    draws: int = 4_000,
    level: float = 0.95,
) -> Disagreement:
    """How much conditions disagree, relative to unrelated ones with the same label rates.

    `labels` is posts by conditions, with none missing. 0 means identical decisions, 1 no more alike than
    chance. The null shuffles each condition's labels within strata; with clusters it exchanges whole
    clusters that have the same size and strata. A small p says that the conditions are more alike than that.
    The interval is a smoothed bootstrap of posts, or clusters.
    The index and p are undefined if the null expects no disagreement, or if no post can be moved.
    """
    codes, blocks = _arranged(labels, clusters, strata)
    if not len(codes):
        return Disagreement(undefined(0), math.nan, math.nan, math.nan, 0, np.empty(0))
    terms, movable = _terms(codes, _cells(blocks)), _movable(blocks)
    observed, expected = terms.mean(axis=0).tolist()
    if not (expected and movable):
        return Disagreement(undefined(len(codes)), math.nan, observed, expected, movable, np.empty(0))
    rng, design = np.random.default_rng(seed), Design.of(len(codes), clusters)
    index = smoothed_interval(
        _ratio,
        terms,
        _imaginary_terms(codes),
        design,
        limits=(0, math.inf),
        seed=rng,
        draws=draws,
        level=level,
    )
    shuffled = _shuffled_disagreements(codes, blocks, rng, shuffles)
    p = (1 + np.count_nonzero(shuffled <= _disagreements(list(codes.T)))) / (1 + shuffles)
    pairs = len(codes) * math.comb(codes.shape[1], 2)
    return Disagreement(index, float(p), observed, expected, movable, shuffled / pairs / expected)


def ndi_value(
    labels: ArrayLike, *, clusters: ArrayLike | None = None, strata: ArrayLike | None = None
) -> float:
    """The estimate of `ndi`, without the interval or the test."""
    codes, blocks = _arranged(labels, clusters, strata)
    return float(_ratio(_terms(codes, _cells(blocks)).sum(axis=0))) if _movable(blocks) else math.nan


def _arranged(
    labels: ArrayLike, clusters: ArrayLike | None, strata: ArrayLike | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The labels as numbers, and blocks of post numbers whose rows are units that may change places."""
    codes = as_ratings(labels)
    if (codes < 0).any():
        raise InputError(
            f"The post at position {np.argwhere(codes < 0)[0, 0]} lacks a label. "
            "Keep the posts that every condition labelled."
        )
    stratum = np.zeros(len(codes), int) if strata is None else as_groups(strata, "strata", len(codes))[0]
    design = Design.of(len(codes), clusters)
    if not design.clustered:
        return codes, [np.flatnonzero(stratum == number)[:, None] for number in np.unique(stratum)]
    ordered = np.lexsort([stratum, design.unit_of_post])
    alike = defaultdict(list)
    for cluster in np.split(ordered, np.cumsum(np.bincount(design.unit_of_post))[:-1]):
        alike[stratum[cluster].tobytes()].append(cluster)
    return codes, [np.array(block) for block in alike.values()]


def _movable(blocks: list[np.ndarray]) -> int:
    return sum(block.size for block in blocks if len(block) > 1)


def _cells(blocks: list[np.ndarray]) -> np.ndarray:
    """Number each post's cell: the posts whose label a shuffle can hand to it, a column of its block."""
    cell, used = np.empty(sum(block.size for block in blocks), int), 0
    for block in blocks:
        cell[block] = used + np.arange(block.shape[1])
        used += block.shape[1]
    return cell


def _terms(codes: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Each post's part in the observed and in the expected disagreement."""
    chosen = votes(codes, codes.max() + 1)
    counts = np.zeros((cell.max() + 1, *chosen.shape[1:]))
    np.add.at(counts, cell, chosen.astype(float))
    return _linearised(chosen, (counts / np.bincount(cell)[:, None, None])[cell])


def _imaginary_terms(codes: np.ndarray) -> np.ndarray:
    categories = codes.max() + 1
    rates = votes(codes, categories).mean(axis=0, keepdims=True)
    return _linearised(votes(imaginary_ratings(codes.shape[1], categories), categories), rates)


def _linearised(chosen: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The expectation is quadratic in the label rates. Its tangent has the same mean, and is a sum over
    posts, so reweighting posts also carries the uncertainty of those rates."""
    expected = 2 * _unlike(chosen, rates) - _unlike(rates, rates)
    return np.column_stack([_unlike(chosen, chosen), expected])


def _unlike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that two different conditions disagree, one labelling as in `first`, one as in `second`."""
    conditions = first.shape[1]
    matches = (first.sum(axis=1) * second.sum(axis=1)).sum(axis=1) - (first * second).sum(axis=(1, 2))
    return 1 - matches / (conditions * (conditions - 1))


def _ratio(sums: np.ndarray) -> np.ndarray:
    return divide(sums[..., 0], sums[..., 1])


def _shuffled_disagreements(
    codes: np.ndarray, blocks: list[np.ndarray], rng: np.random.Generator, shuffles: int
) -> np.ndarray:
    """The number of disagreeing pairs in each shuffle. Whole numbers, so that ties are exact."""
    compact = codes.astype(np.min_scalar_type(codes.max()))
    totals = np.zeros(max(0, shuffles), int)
    for block in blocks:
        # Only relative order matters, so the first condition stays where it is.
        fixed, *others = (compact[block, condition] for condition in range(codes.shape[1]))
        for batch in batches(shuffles, block.size * 8):
            order = np.tile(np.arange(len(block)), (len(totals[batch]), 1))
            moved = [other.take(rng.permuted(order, axis=1, out=order), axis=0) for other in others]
            totals[batch] += _disagreements([fixed.ravel(), *(m.reshape(len(order), -1) for m in moved)])
    return totals


def _disagreements(conditions: list[np.ndarray]) -> np.ndarray:
    """How many pairs of labels differ, summed over the last axis, which holds the posts."""
    unlike = np.zeros(conditions[-1].shape, np.min_scalar_type(math.comb(len(conditions), 2)))
    for first, second in combinations(conditions, 2):
        unlike += (first != second).view(np.uint8)
    return unlike.sum(axis=-1, dtype=int)
