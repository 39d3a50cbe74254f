"""A logistic model for repeated decisions on the same posts."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modaudit.errors import InputError
from modaudit.stats.arrays import as_flags, as_groups, as_scores, check_fraction, same_length
from modaudit.stats.bootstrap import critical_value
from modaudit.stats.estimate import Estimate, undefined

_CERTAIN = 1e-7  # a fitted probability this close to 0 or 1 means that a coefficient ran off to infinity


@dataclass(frozen=True)
class Effect:
    """What one unit of a factor multiplies the odds by, with a two-sided p."""

    odds_ratio: Estimate
    p: float


def logistic_effects(
    outcome: ArrayLike, factors: Mapping[str, ArrayLike], *, clusters: ArrayLike, level: float = 0.95
) -> dict[str, Effect]:
    """Regress a yes-or-no outcome on numeric factors and an intercept, with one row a decision.

    `clusters` names the independent unit of each row: its post, or its post's cluster. Nothing is drawn:
    the fit is statsmodels', with cluster-robust errors and t on one less than the number of clusters.
    Every effect is undefined if the model cannot be fitted: one cluster, a constant outcome, collinear
    factors, or factors that predict some outcomes perfectly.
    """
    check_fraction(level, "level")
    if not factors:
        raise InputError("The model has no factors. Name at least one.")
    happened = as_flags(outcome, "outcome")
    columns = {name: as_scores(values, name) for name, values in factors.items()}
    same_length(**{"the outcome": happened, **columns})
    cluster, names = as_groups(clusters, "clusters", len(happened))
    fit = _fit(happened, np.column_stack([np.ones(len(happened)), *columns.values()]), cluster)
    if fit is None:
        return dict.fromkeys(factors, Effect(undefined(len(happened)), math.nan))
    return {
        name: _effect(slope, error, len(names) - 1, len(happened), level)
        for name, slope, error in zip(factors, *fit, strict=True)
    }


def _fit(
    outcome: np.ndarray, matrix: np.ndarray, cluster: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The slopes and their standard errors, or None if the data do not determine them."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    determined = len(matrix) > matrix.shape[1] and np.linalg.matrix_rank(matrix) == matrix.shape[1]
    if not determined or not cluster.any() or outcome.all() or not outcome.any():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of separation, which is tested for below
        model = GLM(outcome.astype(float), matrix, family=Binomial())
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": cluster})
        if not (np.abs(fit.fittedvalues - 0.5) < 0.5 - _CERTAIN).all():
            return None
        return np.asarray(fit.params)[1:], np.asarray(fit.bse)[1:]


def _effect(slope: float, error: float, freedom: int, rows: int, level: float) -> Effect:
    method = "logistic, robust by cluster"
    if not error > _CERTAIN:  # a factor that never changed a decision leaves no variance to estimate
        return Effect(Estimate(math.exp(slope), math.nan, math.nan, rows, method), math.nan)
    reach = critical_value(level, freedom) * error
    with np.errstate(over="ignore"):
        estimate, low, high = np.exp([slope, slope - reach, slope + reach]).tolist()
    p = 2 * special.stdtr(freedom, -abs(slope) / error)
    return Effect(Estimate(estimate, low, high, rows, method), float(p))
