"""What a test set's results would be in production, where unsafe posts are rarer."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import combinations
from typing import Any

import pandas as pd

from modaudit.analysis.comparisons import one_condition_each
from modaudit.analysis.fits import side
from modaudit.analysis.performance import cells, labelled, measure, paired
from modaudit.analysis.setups import SETUP, deployable, named
from modaudit.stats import Estimate, holm
from modaudit.stats.estimate import undefined
from modaudit.stats.prevalence import FALSE_ALARMS, RESTATED, restated
from modaudit.stats.reweighting import of_sides


def restated_metrics(decisions: pd.DataFrame, prevalence: float, seed: int) -> dict[str, Estimate]:
    """Of one setup. Clusters are resampled, and a fitted threshold is fitted again."""
    if (rows := labelled(decisions)).empty:
        return dict.fromkeys(RESTATED, undefined(0))
    own = side(rows)
    return {
        metric: of_sides(restated(metric, prevalence), own, clusters=rows.cluster, seed=seed).interval()
        for metric in RESTATED
    }


def restated_rows(table: pd.DataFrame, prevalence: float, seed: int) -> Iterator[dict[str, Any]]:
    """As `scoring.metric_rows`."""
    for (group, system), rows in table.groupby(["group", "system"]):
        for metric, estimate in restated_metrics(rows, prevalence, seed).items():
            row = {"group": group, "system": system, "metric": metric, **asdict(estimate)}
            row |= {"left_out": len(rows) - estimate.n, "at_prevalence": prevalence}
            yield row | ({"flag_everything": _flag_everything(prevalence)} if metric == "f1" else {})


def restated_differences(table: pd.DataFrame, prevalence: float, seed: int) -> list[dict[str, Any]]:
    """As `scoring.difference_rows`."""
    rows = []
    for group, members in table.groupby("group"):
        for (a, first), (b, second) in combinations(members.groupby("system"), 2):
            both = paired(first, second)
            for metric in RESTATED:
                gap, p = _gap(metric, both, prevalence, seed)
                rows.append({"group": group, "a": a, "b": b, "metric": metric, **asdict(gap), "p": p})
    tests = pd.DataFrame(rows)
    tests = tests.assign(p_holm=tests.groupby("metric").p.transform(holm), at_prevalence=prevalence)
    return tests.to_dict("records")


def in_production(decisions: pd.DataFrame, prevalences: Mapping[str, float], seed: int) -> pd.DataFrame:
    """Of the data sets that have a prevalence: a row a system and method, under its fullest policy."""
    table, chosen = [], deployable(decisions[decisions.dataset.isin(list(prevalences))])
    for key, rows in cells(labelled(one_condition_each(chosen)), SETUP):
        prevalence = prevalences[rows.dataset.iloc[0]]
        table.append(
            key
            | {"unsafe_as_tested": rows.gold.mean(), "f1_as_tested": measure("f1", rows, seed)}
            | {"prevalence": prevalence, **restated_metrics(rows, prevalence, seed)}
            | {"flag_everything_f1": _flag_everything(prevalence)}
        )
    return pd.DataFrame(table)


def production_findings(table: pd.DataFrame) -> Iterator[str]:
    """For each sample, of the setup with the best restated F1. `table` comes from `in_production`."""
    for key, rows in cells(table, ["sample"]):
        if defined := [row for row in rows.itertuples() if row.f1.estimate > 0]:
            best: Any = max(defined, key=lambda row: row.f1.estimate)
            yield (
                f"Were {best.prevalence:.1%} of {key['sample']} unsafe instead of "
                f"{best.unsafe_as_tested:.1%}, the best F1 of {len(rows)} would be {best.f1:.2f}, by "
                f"{named(best)}, with {getattr(best, FALSE_ALARMS):,.0f} false alarms per 10,000 posts. "
                f"As tested, its F1 is {best.f1_as_tested:.2f}."
            )


def _gap(metric: str, both: pd.DataFrame, prevalence: float, seed: int) -> tuple[Estimate, float]:
    if both.empty:
        return undefined(0), float("nan")
    sides = side(both), side(both, "_other")
    found = of_sides(restated(metric, prevalence), *sides, clusters=both.cluster, seed=seed, draws=4_000)
    return found.interval(), found.p()


def _flag_everything(prevalence: float) -> float:
    return 2 * prevalence / (1 + prevalence)
