"""NDI, the normalised disagreement index. The definition is this project's own: see docs/statistics.md."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from modaudit.errors import InputError
from modaudit.stats.agreement import imaginary_ratings, votes
from modaudit.stats.arrays import Seed, as_groups, as_ratings, divide
from modaudit.stats.bootstrap import smoothed_interval
from modaudit.stats.design import Design
from modaudit.stats.estimate import Estimate, undefined
from modaudit.stats.shuffling import cells_of, disagreements, exchangeable_blocks, shuffled_disagreements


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
    The interval, a smoothed bootstrap of posts or clusters, is for the index in an unlimited sample.
    Where few units can change places the index is pulled towards 1, and lies off the interval's centre.
    The index and p are undefined if the null expects no disagreement, or if no post can be moved.
    """
    codes, stratum, design = _checked(labels, clusters, strata)
    if not len(codes):
        return Disagreement(undefined(0), math.nan, math.nan, math.nan, 0, np.empty(0))
    blocks = exchangeable_blocks(stratum, design)
    cell = cells_of(blocks)
    (observed, expected), movable = _observed_and_expected(codes, cell), int(_movable(cell).sum())
    if not (expected and movable):
        return Disagreement(undefined(len(codes)), math.nan, observed, expected, movable, np.empty(0))
    rng = np.random.default_rng(seed)
    index = _around(
        observed / expected, _interval(codes, cell, stratum, design, rng, draws, level), len(codes)
    )
    shuffled = shuffled_disagreements(codes, blocks, rng, shuffles)
    p = (1 + np.count_nonzero(shuffled <= disagreements(list(codes.T)))) / (1 + shuffles)
    pairs = len(codes) * math.comb(codes.shape[1], 2)
    return Disagreement(index, float(p), observed, expected, movable, shuffled / pairs / expected)


def ndi_value(
    labels: ArrayLike, *, clusters: ArrayLike | None = None, strata: ArrayLike | None = None
) -> float:
    """The estimate of `ndi`, without the interval or the test."""
    codes, stratum, design = _checked(labels, clusters, strata)
    cell = cells_of(exchangeable_blocks(stratum, design))
    return float(divide(*_observed_and_expected(codes, cell))) if _movable(cell).any() else math.nan


def _checked(
    labels: ArrayLike, clusters: ArrayLike | None, strata: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, Design]:
    codes = as_ratings(labels)
    if (codes < 0).any():
        raise InputError(
            f"The post at position {np.argwhere(codes < 0)[0, 0]} lacks a label. "
            "Keep the posts that every condition labelled."
        )
    stratum = np.zeros(len(codes), int) if strata is None else as_groups(strata, "strata", len(codes))[0]
    return codes, stratum, Design.of(len(codes), clusters)


def _movable(cell: np.ndarray) -> np.ndarray:
    return np.bincount(cell)[cell] > 1


def _observed_and_expected(codes: np.ndarray, cell: np.ndarray) -> tuple[float, float]:
    chosen = votes(codes, codes.max() + 1)
    rates = _rates(chosen, cell)
    return float(_unlike(chosen, chosen).mean()), float(_unlike(rates, rates)[cell].mean())


def _interval(
    codes: np.ndarray,
    cell: np.ndarray,
    stratum: np.ndarray,
    design: Design,
    seed: Seed,
    draws: int,
    level: float,
) -> Estimate:
    chosen, movable = votes(codes, codes.max() + 1), _movable(cell)
    terms = _unbiased_terms(chosen[movable], np.unique(cell[movable], return_inverse=True)[1])
    imaginary = votes(imaginary_ratings(*chosen.shape[1:]), chosen.shape[2])
    return smoothed_interval(
        lambda sums: divide(sums[..., 0], sums[..., 1]),
        terms,
        np.vstack([_tangent_terms(imaginary, rates[None]) for rates in _rates(chosen, stratum)]),
        Design.of(len(terms), design.unit_of_post[movable]),
        limits=(0, math.inf),
        seed=seed,
        draws=draws,
        level=level,
    )


def _around(index: float, interval: Estimate, posts: int) -> Estimate:
    low, high = float(np.minimum(interval.low, index)), float(np.maximum(interval.high, index))
    return replace(interval, estimate=index, low=low, high=high, n=posts)


def _tangent_terms(chosen: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each post's part in the observed and the expected disagreement.

    The expectation is quadratic in the label rates. Its tangent has the same mean and is a sum over posts,
    so reweighting posts also carries the uncertainty of those rates.
    """
    return np.column_stack([_unlike(chosen, chosen), 2 * _unlike(chosen, rates) - _unlike(rates, rates)])


def _unbiased_terms(chosen: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """One time in k, a shuffle of k posts pairs a post with itself. Take that part out of the expectation."""
    observed, expected = _tangent_terms(chosen, _rates(chosen, cell)[cell]).T
    size = np.bincount(cell)[cell]
    in_cell = (np.bincount(cell, observed)[cell]) / size
    return np.column_stack([observed, (size * expected - 2 * observed + in_cell) / (size - 1)])


def _rates(chosen: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Groups by conditions by categories: how often each condition gives each label."""
    counts = np.zeros((group.max() + 1, *chosen.shape[1:]))
    np.add.at(counts, group, chosen.astype(float))
    return counts / np.bincount(group)[:, None, None]


def _unlike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The chance that two different conditions disagree, one labelling as in `first`, one as in `second`."""
    conditions = first.shape[1]
    matches = (first.sum(axis=1) * second.sum(axis=1)).sum(axis=1) - (first * second).sum(axis=(1, 2))
    return 1 - matches / (conditions * (conditions - 1))
