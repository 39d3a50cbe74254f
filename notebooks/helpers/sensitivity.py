"""Notebook 10's conclusions, and their values under other thresholds and without each unit."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.claims.definitions import Claim
from modaudit.analysis.claims.evidence import Evidence
from modaudit.analysis.claims.metrics import METRICS
from modaudit.analysis.performance import (
    bounds,
    cells,
    has_scores,
    is_oversampled,
    labelled,
    measure,
    sampling_weights,
    scored,
)
from modaudit.analysis.setups import SETUP, most_detailed
from modaudit.analysis.wording import listed
from modaudit.stats import Estimate, leave_one_out

MOST_UNITS = 2_000
"""With more posts or clusters than this, one hardly counts, and leaving out each would take minutes."""
_DECIMALS = 12  # So that an exact tie has no sign.


def name(evidence: Evidence) -> dict[str, str]:
    """Return the columns that name a conclusion: its `id`, its statement and its `data`."""
    details = ", ".join(filter(None, [evidence.labels, evidence.model]))
    data = f"{evidence.data} ({details})" if details else evidence.data
    return {"id": evidence.claim.id, "conclusion": evidence.claim.statement, "data": data}


def panel(claim: Claim) -> dict[str, Any]:
    """Return the columns from which a figure titles a conclusion's panel and shades where it holds."""
    return {
        "conclusion": claim.statement,
        "claim": f"{fill(claim.statement, 46)}\n({fill(claim.measure, 46)})",
        "holds_above": claim.holds[0],
        "holds_below": claim.holds[1],
        "is_ratio": METRICS[claim.metric].is_ratio,
    }


def over_baseline(decisions: pd.DataFrame, method: str, statement: str) -> Iterator[Evidence]:
    """Yield each data set's evidence that the models of a method beat the baseline on Youden's J."""
    claim = _claim(method, statement, "Youden's J minus the baseline's", "youden")
    for key, rows in cells(decisions, ["dataset"]):
        models, baseline = rows[rows.method == method], rows[rows.method == "baseline"]
        if len(models) and len(baseline):
            yield Evidence(claim, _as_sides(most_detailed(models), baseline), key["dataset"])


def leader(decisions: pd.DataFrame) -> Iterator[Evidence]:
    """Yield each sample's evidence that the best F1 beats the next. A lone setup is judged by its MCC."""
    for key, rows in cells(decisions, ["sample"]):
        setups = [own for _, own in rows.groupby(SETUP) if len(labelled(own))]
        setups = sorted(setups, key=_f1_at_worst, reverse=True)[:2]
        title = "{system} ({condition})" if rows.condition.nunique() > 1 else "{system}"
        names = [title.format_map(own.iloc[0]) for own in setups]
        if len(setups) == 2:
            statement = f"{names[0]} beats the runner-up, {names[1]}"
            claim = _claim("leader", statement, "its F1 minus the other's", "f1")
            yield Evidence(
                claim, _as_sides(*setups), key["sample"], unsafe_share=_population_share(setups[0])
            )
        elif setups:
            statement = f"The flags of {names[0]} go with the gold labels"
            claim = _claim("leader", statement, "MCC", "mcc", second="")
            yield _LoneSetup(
                claim, _as_sides(*setups), key["sample"], unsafe_share=_population_share(setups[0])
            )


def movable_thresholds(decisions: pd.DataFrame) -> pd.Series:
    """Return each decision's threshold, or NaN unless its setup cuts a probability at one value.

    A file may give scores and flags alone. Its threshold lies halfway between its passed and flagged scores.
    """
    thresholds = pd.Series(np.nan, decisions.index)
    for _, rows in cells(scored(decisions), SETUP):
        implied = (rows.score[~rows.flagged].max() + rows.score[rows.flagged].min()) / 2
        own = rows.threshold.fillna(implied)
        if has_scores(rows) and rows.score.between(0, 1).all() and own.between(0, 1).all():
            thresholds[rows.index] = own
    return thresholds


def left_out(
    kind: str,
    statistic: Callable[[np.ndarray], float],
    units: pd.Series,
    holds: tuple[float, float] = (0, math.inf),
) -> Iterator[dict[str, Any]]:
    """Yield `stats.leave_one_out` as a table's row, or nothing if no unit can be left out.

    Args:
        kind: What a unit is, such as "model".
        statistic: The result, from the index of the rows of `units` that are kept.
        units: Each row's unit.
        holds: The range in which the conclusion holds. A sign changes if the value enters or leaves it.
    """
    if not 1 < units.nunique() <= MOST_UNITS:
        return
    result = leave_one_out(
        lambda kept: round(statistic(kept), _DECIMALS),
        units.index.to_numpy(),
        units=units.to_numpy(),
        conclusion=lambda value: holds[0] < value < holds[1],
    )
    if len(result.undefined) < len(result.without):
        yield {
            "left_out": kind,
            "units": len(result.without),
            "value": result.estimate,
            "lowest": result.low,
            "highest": result.high,
            "moved_most_by": result.most_influential or "",
            "sign_changes": len(result.flips),
            "undefined": len(result.undefined),
            "flips_without": listed(map(str, result.flips)),
        }


def without_models(evidence: Evidence) -> Iterator[dict[str, Any]]:
    """Yield the `left_out` row of a conclusion without each model. The baseline always stays."""
    models = evidence.compared.model[evidence.compared.method != "baseline"].unique()
    units = pd.Series(models, index=models)
    return left_out("model", lambda kept: evidence.value_among(set(kept)), units, evidence.claim.holds)


def without_posts(evidence: Evidence, kind: str, units: pd.Series) -> Iterator[dict[str, Any]]:
    """Yield the `left_out` row of a conclusion without each group of posts.

    `units` names the groups, and has the index of `evidence.posts`. A post may be in several or, with an
    empty name, in none. It is left out with any of its groups.
    """
    units, size = units[units.fillna("") != ""], len(evidence.posts)
    memberships = np.bincount(units.index, minlength=size)

    def statistic(kept: np.ndarray) -> float:
        weights = np.bincount(kept, minlength=size) == memberships
        return float(evidence.values(weights[None].astype(float))[0])

    return left_out(kind, statistic, units, evidence.claim.holds)


def without_sources(
    kind: str, sources: Sequence[str], evidence_without: Callable[[str], Iterable[Evidence]]
) -> Iterator[dict[str, Any]]:
    """Yield each conclusion's `left_out` row without each source of its labels, such as a factor.

    `evidence_without` finds the evidence with the labels that lack one source or, given "", that lack none.
    """
    found = {source: list(evidence_without(source)) for source in ["", *sources]}

    def statistic(whole: Evidence, kept: np.ndarray) -> float:
        missing = next((source for source in sources if source not in kept), "")
        return next((each.value() for each in found[missing] if name(each) == name(whole)), math.nan)

    for whole in found[""]:
        rows = left_out(kind, partial(statistic, whole), pd.Series(sources, sources), whole.claim.holds)
        yield from (name(whole) | row for row in rows)


class _LoneSetup(Evidence):
    """One setup's MCC, with the interval that other tables print."""

    def estimate(self, seed: int, draws: int = 0) -> Estimate:
        return measure("mcc", self.decisions, seed)


def _f1_at_worst(rows: pd.DataFrame) -> float:
    """As on the first screen, a system must not lead by giving no decision where it would err."""
    return float(np.nan_to_num(bounds("f1", rows)[0]))


def _population_share(rows: pd.DataFrame) -> float | None:
    """The unsafe share of the posts that a sample stands for, or None unless it oversamples unsafe ones."""
    known = rows.dropna(subset="gold")
    if not is_oversampled(known):
        return None
    return float(np.average(known.gold.astype(bool), weights=sampling_weights(known)))


def _claim(key: str, statement: str, what: str, metric: str, second: str = "is_second") -> Claim:
    """A conclusion that no paper draws, and that holds above 0."""
    sides = {"first": "is_first", "second": second, "holds": (0, math.inf)}
    unpublished = {"paper": "", "value": (), "needs": ""}
    return Claim.model_validate(
        {"id": key, "statement": statement, "measure": what, "metric": metric} | sides | unpublished
    )


def _as_sides(*sides: pd.DataFrame) -> pd.DataFrame:
    """The decisions of one or two sides, with the columns that `Evidence` adds."""
    rows = pd.concat(own.assign(is_first=at == 0, is_second=at == 1) for at, own in enumerate(sides))
    return rows.assign(base="", criterion="", truth=rows.gold).reset_index(drop=True)
