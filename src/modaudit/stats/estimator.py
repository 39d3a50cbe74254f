"""The one interval: the Bayesian bootstrap over posts or clusters, with a worst-case prior.

The sources are Rubin (1981) for the bootstrap, Walley (1996) for the prior, and Kish (1965) for the effective
number of clusters. docs/statistics.md gives the method and its simulated coverage.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Required, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from modaudit.stats.arrays import Seed, as_weights, check_count, check_fraction, divide
from modaudit.stats.design import Design, batches, distinct, effective_units


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, the posts behind it and the interval's method. NaN means undefined."""

    estimate: float
    low: float
    high: float
    n: int
    method: str

    def __neg__(self) -> "Estimate":
        """A difference, taken the other way round."""
        return Estimate(-self.estimate, -self.high, -self.low, self.n, self.method)

    def exp(self) -> "Estimate":
        """A ratio, from its logarithm."""
        estimate, low, high = np.exp([self.estimate, self.low, self.high]).tolist()
        return Estimate(estimate, low, high, self.n, self.method)

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        """A format such as `.3f` or `.1%` applies to all three numbers."""
        if math.isnan(self.estimate):
            return "undefined"
        values = (self.estimate, self.low, self.high)
        estimate, low, high = (format(value, spec or f"z.{_decimals(values)}f") for value in values)
        return f"{estimate} (no interval)" if math.isnan(self.low) else f"{estimate} ({low} to {high})"


def _decimals(values: tuple[float, ...]) -> int:
    """Two, or where that would hide a small value, enough for two digits of the largest."""
    sizes = [
        size for value in values if (size := round(abs(value), 9)) > 0
    ]  # Below that lies rounding error.
    return 1 - math.floor(math.log10(max(sizes))) if sizes and sizes[0] < 0.01 and max(sizes) < 0.1 else 2


def undefined(n: int) -> Estimate:
    return Estimate(math.nan, math.nan, math.nan, n, "undefined")


PRIOR = 0.5
TIE = 1e-12  # Values closer than this differ only by rounding errors.
_FEW_KINDS = 32  # of post, as in a table of counts
_LONGEST_TAIL = 10  # p is continued below the draws' resolution by at most this many factors of e.

Statistic = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From weights (draws by rows) and rows (rows by columns), one value for each draw. NaN means undefined."""


class Options(TypedDict, total=False):
    """The keyword arguments of every function that gives an interval. `bootstrap` describes them."""

    seed: Required[Seed]
    clusters: ArrayLike | None
    strata: ArrayLike | None
    weights: ArrayLike | None
    draws: int | None
    level: float


def among(chosen: np.ndarray, options: Options) -> Options:
    """The options for an interval on the `chosen` posts alone."""
    design = Design.of(len(chosen), options.get("clusters"), options.get("strata"))
    unit, weights = design.unit_of_post[chosen], as_weights(options.get("weights"), len(chosen))[chosen]
    return {**options, "clusters": unit, "strata": design.stratum_of_unit[unit], "weights": weights}


@dataclass(frozen=True, eq=False)
class Draws:
    """An estimate with its sorted bootstrap draws, one set for each end of the interval."""

    estimate: float
    lows: np.ndarray
    highs: np.ndarray
    posts: int
    units: float
    """The effective number of clusters, or the number of posts."""
    method: str
    level: float

    def __neg__(self) -> "Draws":
        return replace(self, estimate=0 - self.estimate, lows=-self.highs[::-1], highs=-self.lows[::-1])

    def interval(self, level: float | None = None) -> Estimate:
        """The estimate with its interval. There is none on about five units or fewer, or if no draw moves."""
        if math.isnan(self.estimate):
            return undefined(self.posts)
        low = high = math.nan
        rank = int(tail(level or self.level, self.units) * (len(self.lows) + 1)) if len(self.lows) else 0
        if rank and not math.isclose(self.lows[0], self.highs[-1]):
            low, high = min(self.estimate, self.lows[rank - 1]), max(self.estimate, self.highs[-rank])
        return Estimate(self.estimate, float(low), float(high), self.posts, self.method)

    def p(self, null: float = 0) -> float:
        """The two-sided p, which is at most 0.05 just when the 95% interval leaves out `null`."""
        if math.isnan(self.interval(0.95).low):
            return math.nan
        if abs(self.estimate - null) < TIE:
            return 1.0
        margins = self.lows - null if self.estimate > null else null - self.highs[::-1]
        reach = special.ndtri(min(_share_beyond(margins), 0.5)) / _understatement(self.units)
        return float(2 * special.stdtr(self.units - 1, reach))


def bootstrap(
    statistic: Statistic,
    posts: ArrayLike,
    unseen: ArrayLike,
    *,
    gold_column: int | None = None,
    clusters: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    seed: Seed,
    draws: int | None = None,
    level: float = 0.95,
    prior: float = PRIOR,
) -> Draws:
    """Bootstrap any statistic of weighted posts. The unit is the post, or the cluster.

    Args:
        statistic: What to estimate. Posts with equal rows reach it as one row, with their total weight, so a
            statistic of counts costs the same on any number of posts.
        posts: Numbers, with a row for each post. The order of the rows does not matter.
        unseen: Rows that a further post could have. Each end of the interval gets a `prior` share of one
            further cluster, made of the row that moves that end furthest out.
        gold_column: The column of gold labels, if any. The further cluster is then as large as a cluster's
            share of the posts with its label.
        clusters, strata: A name for each post. Each stratum keeps its total weight.
        weights: How many posts of the population each post stands for.
        draws: By default 10,000 for a statistic of counts, and otherwise 2,000.
    """
    check_fraction(level, "level")
    table = np.asarray(posts, dtype=float)
    design = Design.of(len(table), clusters, strata)
    method, none = design.describe("Bayesian bootstrap"), np.empty(0)
    if not design.posts:
        return Draws(math.nan, none, none, 0, 0, method, level)
    extremes = np.asarray(unseen, dtype=float).reshape(-1, table.shape[1])
    if np.ptp(stands_for := as_weights(weights, design.posts)):
        extremes = np.column_stack([extremes, _unseen_weights(table, stands_for, extremes, gold_column)])
        table = np.column_stack([table, stands_for])
        statistic = partial(_by_last_column, statistic)
    kinds, kind_of_post = distinct(table)
    totals = np.bincount(kind_of_post).astype(float)
    estimate = float(_values(statistic, totals[None], kinds)[0])
    units = effective_units(np.bincount(design.unit_of_post))
    if math.isnan(estimate) or units < 2:
        return Draws(estimate, none, none, design.posts, units, method, level)

    sizes = np.full(len(extremes), design.posts / design.units)
    if gold_column is not None:
        sizes = design.cluster_sizes(table[:, gold_column], extremes[:, gold_column])
    trials = np.hstack([np.tile(totals, (len(extremes), 1)), prior * np.diag(sizes)])
    pushed = np.nan_to_num(_values(statistic, trials, np.vstack([kinds, extremes])), nan=estimate)
    ends = [(np.vstack([kinds, extremes[end]]), sizes[end]) for end in (pushed.argmin(), pushed.argmax())]

    # Units that hold the same posts are drawn as one, in an order that depends only on what they hold.
    _, example, counts = np.unique(design.contents(kind_of_post), return_index=True, return_counts=True)
    held = sparse.csr_array((np.ones(design.posts), (design.unit_of_post, kind_of_post)))[example]
    if draws is None:
        draws = 10_000 if len(kinds) <= _FEW_KINDS else 2_000
    check_count(draws, "The number of draws")
    rng, values = np.random.default_rng(seed), np.empty((len(ends), draws))
    for batch in batches(draws, max(held.shape)):
        drawn = _unit_weights(counts, design.stratum_of_unit[example], batch.stop - batch.start, rng) @ held
        further = rng.standard_gamma(prior, (len(drawn), 1))
        for end, (rows, size) in enumerate(ends):
            values[end, batch] = _values(statistic, np.hstack([drawn, further * size]), rows)
    is_defined = ~np.isnan(values).any(axis=0)
    lows, highs = np.sort(values[:, is_defined]) if 2 * is_defined.sum() >= draws else (none, none)
    return Draws(estimate, lows, highs, design.posts, units, method, level)


def ratio_of_totals(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A statistic for `bootstrap`: the total of the first column, divided by that of the second."""
    return divide(*(weights @ rows[:, :2]).T)


def tail(level: float, units: float) -> float:
    """The share of the draws beyond each end: a percentile, moved out to where a t interval would put it."""
    return float(special.ndtr(-special.stdtrit(units - 1, (1 + level) / 2) * _understatement(units)))


def _share_beyond(margins: np.ndarray) -> float:
    """The share of sorted draws at or below 0. An exponential tail continues them, so that p can be small."""
    outermost = margins[: len(margins) // 100 + 2]
    decay = np.fmin(max(margins[0], 0) / max(np.mean(outermost[-1] - outermost), TIE), _LONGEST_TAIL)
    return float((1 + np.sum(margins <= 0)) / (1 + len(margins)) * np.exp(-decay))


def _understatement(units: float) -> float:
    """The factor by which Dirichlet weights understate a standard error."""
    return math.sqrt((units + 1) / (units - 1))


def _unit_weights(
    counts: np.ndarray, stratum: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws by kinds of unit, with a mean of 1 for each unit."""
    if not stratum.any():
        return rng.standard_gamma(counts, (draws, len(counts)))
    sizes = np.bincount(stratum, counts)
    # Within small strata, plain Dirichlet weights would lose up to two thirds of the variance.
    weights = rng.standard_gamma(counts * np.maximum(1 - 2 / sizes, 0.1)[stratum], (draws, len(counts)))
    members = sparse.csr_array((np.ones(len(counts)), (np.arange(len(counts)), stratum)))
    return np.asarray(weights * (sizes / (weights @ members))[:, stratum])


def _unseen_weights(
    posts: np.ndarray, weights: np.ndarray, unseen: np.ndarray, gold_column: int | None
) -> np.ndarray:
    """If the gold label sets each weight, that of the row's label. Otherwise that of a random post."""
    typical = np.full(len(unseen), np.average(weights, weights=weights))
    if gold_column is None:
        return typical
    labels, their_weights = distinct(np.column_stack([posts[:, gold_column], weights]))[0].T
    by_label = dict(zip(labels, their_weights, strict=True))
    if len(by_label) < len(labels):
        return typical
    return np.array([by_label.get(label, typical[0]) for label in unseen[:, gold_column]])


def _by_last_column(statistic: Statistic, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The statistic of rows whose last column is their sampling weight."""
    return statistic(weights * rows[:, -1], rows[:, :-1])


def _values(statistic: Statistic, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        values = statistic(weights, rows)
    return np.where(np.abs(values) < TIE, 0.0, values)  # An exact tie has no sign.


Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From weights (draws by posts), gold labels and a system's answers (from 0 to 1), a value for each draw."""


def of_system(measure: Measure, gold: np.ndarray, answers: np.ndarray, **options: Any) -> Draws:
    """The draws of one system's measure. The `options` are those of `bootstrap`."""

    def statistic(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return measure(weights, rows[:, 0] == 1, rows[:, 1])

    unseen = list(product((0, 1), repeat=2))
    return bootstrap(statistic, np.column_stack([gold, answers]), unseen, gold_column=0, **options)


def of_pair(measure: Measure, gold: np.ndarray, a: np.ndarray, b: np.ndarray, **options: Any) -> Draws:
    """The draws of A's measure minus B's on the same posts. Swapping A and B changes only the sign."""

    def statistic(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        first, second = (measure(weights, rows[:, 0] == 1, answers) for answers in rows[:, 1:].T)
        return np.asarray(first - second)

    def lead(first: np.ndarray, second: np.ndarray) -> Draws:
        posts, unseen = np.column_stack([gold, first, second]), list(product((0, 1), repeat=3))
        return bootstrap(statistic, posts, unseen, gold_column=0, **options)

    with np.errstate(divide="ignore", invalid="ignore"):
        stands_for = as_weights(options.get("weights"), len(gold))
        gap = statistic(stands_for[None], np.column_stack([gold, a, b]).astype(float))[0]
    if not abs(gap) < TIE:
        return -lead(b, a) if gap < 0 else lead(a, b)
    # Neither is ahead, so the draws of both orders are pooled.
    forward, backward = lead(a, b), -lead(b, a)
    lows, highs = np.sort(np.hstack([[forward.lows, forward.highs], [backward.lows, backward.highs]]))
    return replace(forward, lows=lows, highs=highs)
