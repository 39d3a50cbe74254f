"""Results on the claims, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from modaudit.analysis.claims.definitions import Claim, claims
from modaudit.analysis.claims.standard import UNTESTABLE, Result

_MOST_NAMED = 4


def claims_table(results: Sequence[Result], ids: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each result on these claims, or on all 14. A claim without one gets a row too."""
    table = []
    for claim in (claims()[key] for key in ids or claims()):
        own = [result for result in results if result.claim == claim.id]
        for result in own or [Result(claim.id, remark=f"Needs {claim.needs}.")]:
            table.append(_row(claim, result))
    return pd.DataFrame(table, dtype=object)  # So that counts stay whole beside a missing one.


def models_table(results: Iterable[Result]) -> pd.DataFrame:
    """Each model's own value on each claim and data set, and how many of its setups there beat chance."""
    return pd.DataFrame(
        {"id": result.claim, "data": result.data, "labels": result.labels} | asdict(model)
        for result in results
        for model in result.models
    )


def _row(claim: Claim, result: Result) -> dict[str, Any]:
    setups = sum(each.setups for each in result.models)
    above_chance = sum(each.above_chance for each in result.models)
    remarks = [result.remark]
    if result.posts_needed:
        remarks.insert(0, f"There are too few posts: 80% power would take about {result.posts_needed:,}.")
    if setups and not above_chance and result.verdict != UNTESTABLE:
        remarks.insert(0, "No setup is shown to beat chance, so this result says nothing about skill.")
    return {
        "id": claim.id,
        "paper": claim.paper,
        "claim": claim.statement,
        "measure": claim.measure,
        "holds_if": claim.holds_if,
        "published": claim.published,
        "data": result.data,
        "labels": result.labels,
        "model": result.model,
        "beside": result.is_beside,
        "closeness": result.closeness,
        "ours": result.estimate,
        "at_own_share": result.at_own_share,
        "posts": result.estimate.n if result.estimate else None,
        "verdict": result.verdict,
        "size": result.size,
        "power": result.power,
        "posts_needed": result.posts_needed,
        "each_model": each_model({each.model: each.value for each in result.models}),
        "above_chance": f"{above_chance} of {setups} setups" if setups else "",
        "remark": " ".join(filter(None, remarks)),
    }


def each_model(by_model: Mapping[str, float | None]) -> str:
    """Return each model's own value as a table's cell, or their range if there are many."""
    values = {model: value for model, value in by_model.items() if value is not None and pd.notna(value)}
    if len(values) > _MOST_NAMED:
        return f"{min(values.values()):z.2f} to {max(values.values()):z.2f} for {len(values)} models"
    return "; ".join(f"{model}: {value:z.2f}" for model, value in values.items())
