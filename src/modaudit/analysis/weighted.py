"""Metrics, differences and the choice of a system, for the population behind a weighted table."""

import logging
import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis import choice
from modaudit.analysis.performance import NEARLY_ALL, SIGNIFICANT
from modaudit.analysis.setups import with_setup_names
from modaudit.stats import Estimate, weighted

COMPARED = ("precision", "recall", "f1", "accuracy")

log = logging.getLogger(__name__)


class Population:
    """The posts of a weighted table. A system is given as its `flags`, with NaN for no verdict."""

    def __init__(self, table: pd.DataFrame, seed: int) -> None:
        posts = table.drop_duplicates("id").sort_values("id")
        self.ids, self.gold, self._seed = pd.Index(posts.id), posts.gold.astype(float).to_numpy(), seed
        self.is_whole = "drawn_from" in table
        self._design = posts["drawn_from" if self.is_whole else "weight"].to_numpy()

    def flags(self, rows: pd.DataFrame) -> np.ndarray:
        flags = np.full(len(self.ids), np.nan)
        flags[self.ids.get_indexer(rows.id)] = rows.flagged.astype(float).where(rows.status == "ok")
        return flags

    def totals(self, *flags: np.ndarray) -> weighted.Totals:
        estimator = weighted.stratified_totals if self.is_whole else weighted.weighted_totals
        return estimator(self.gold, flags, self._design, seed=self._seed)

    def among(self, rows: pd.DataFrame) -> weighted.Totals:
        """For the prevalence among these posts, whether or not they have a verdict."""
        return self.totals(self.flags(rows.assign(flagged=False, status="ok")))

    def metrics(self, flags: np.ndarray) -> dict[str, dict[str, Any]]:
        """Each of `METRICS`, with its standard error. A whole file's flag rate needs no labels."""
        totals = self.totals(flags)
        found = {name: _with_error(totals, weighted.metric(name)) for name in stats.METRICS}
        if self.is_whole and len(given := flags[~np.isnan(flags)]):
            rate = float(given.mean())
            found["flag_rate"] = {"value": Estimate(rate, rate, rate, len(given), "all posts"), "se": 0.0}
        share = float(weighted.prevalence(totals.estimate))
        found["f1"]["flag_everything"] = 2 * share / (1 + share)
        return found


def metric_rows(table: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    """`left_out` counts the labelled posts on which a system has no verdict."""
    population = Population(table, seed)
    if table.score.count() or "predicted_category" in table:
        log.warning("Metrics of scores and categories, such as roc_auc, use no weights, and are left out.")
    for group, members in table.groupby("group"):
        share = _with_error(among := population.among(members), weighted.prevalence)
        for system, rows in members.groupby("system"):
            found = {"prevalence": share} | population.metrics(flags := population.flags(rows))
            unjudged = among.labelled - int((~np.isnan(flags + population.gold)).sum())
            for metric, cells in found.items():
                row = {"group": group, "system": system, "metric": metric, **asdict(cells["value"])}
                row["left_out"] = unjudged * (metric != "prevalence")
                yield row | {name: cell for name, cell in cells.items() if name != "value"}


def difference_rows(table: pd.DataFrame, seed: int) -> list[dict[str, Any]]:
    """As `scoring.difference_rows`."""
    population, rows = Population(table, seed), []
    for group, members in table.groupby("group"):
        systems = {name: population.flags(own) for name, own in members.groupby("system")}
        for a, b in combinations(systems, 2):
            totals = population.totals(systems[a], systems[b])
            for metric in COMPARED:
                gap = weighted.metric_difference(metric)
                row = {"group": group, "a": a, "b": b, "metric": metric, **asdict(totals.interval(gap))}
                rows.append(row | {"se": totals.standard_error(gap), "p": totals.p(gap)})
    tests = pd.DataFrame(rows)
    return tests.assign(p_holm=tests.groupby("metric").p.transform(stats.holm)).to_dict("records")


def best_system(decisions: pd.DataFrame, seed: int) -> tuple[choice.Choice, list[str]]:
    """As `choice.choices`, for one data set, and what a reader must know of the weights."""
    table = with_setup_names(decisions)
    population, systems = Population(table, seed), dict(iter(table.groupby("name", sort=False)))
    flags = {name: population.flags(rows) for name, rows in systems.items()}
    rows = [_system_row(population, own, flags[name]) for name, own in systems.items()]
    rows.sort(
        key=lambda row: (
            row["no_verdict"] > (1 - NEARLY_ALL) * len(population.ids),
            -np.nan_to_num(row["f1"].estimate, nan=-1),
        )
    )
    names = [row["name"] for row in rows]
    leader, gap = names[0], weighted.metric_difference("f1")
    pairs = {pair: population.totals(*map(flags.__getitem__, pair)) for pair in combinations(names, 2)}
    corrected = dict(zip(pairs, stats.holm([each.p(gap) for each in pairs.values()]), strict=True))
    for row in rows[1:]:
        totals, p = pairs[leader, row["name"]], corrected[leader, row["name"]]
        found, close = -totals.interval(gap), totals.interval(gap, 1 - 2 * SIGNIFICANT)
        standing = choice.LEVEL if max(-close.low, close.high) < choice.MARGIN else choice.OPEN
        if p < SIGNIFICANT:
            standing = choice.WORSE if found.estimate < 0 else choice.BETTER
        row |= {"standing": standing, "difference": found, "p_holm": p}
    skill = population.totals(flags[leader]).interval(weighted.metric("mcc"), 1 - SIGNIFICANT / len(rows))
    counted = systems[leader].drop(columns="weight")  # It only tells whether there are labels of both kinds.
    whole = (
        f"all {len(population.ids):,} posts" if population.is_whole else "the posts that they were drawn from"
    )
    remarks = [
        f"The labels are weighted to {whole}, of which "
        f"{population.among(table).interval(weighted.prevalence):.2%} are unsafe.",
        "The weakest category and group, and the labels still needed, are left out: they do not use weights.",
    ]
    return choice.Choice(rows[0]["sample"], pd.DataFrame(rows), counted, skill.low > 0), remarks


def _system_row(population: Population, rows: pd.DataFrame, flags: np.ndarray) -> dict[str, Any]:
    found, gold = population.metrics(flags), population.gold[~np.isnan(flags + population.gold)]
    as_missed = population.totals(np.nan_to_num(flags)).estimate
    return (
        {"sample": rows.dataset.iloc[0], "name": rows.name.iloc[0], "threshold": choice.flagged_by(rows)}
        | {"labelled": len(gold), "unsafe": int(gold.sum())}
        | {metric: found[metric]["value"] for metric in ("precision", "recall", "f1", "flag_rate")}
        | {"flag_everything_f1": found["f1"]["flag_everything"], "no_verdict": int(np.isnan(flags).sum())}
        | {"warning": {0: "flags none", 1: "flags all"}.get(found["flag_rate"]["value"].estimate, "")}
        | {"least_recall": float(weighted.metric("recall")(as_missed))}
        | {"standing": "", "difference": None, "p_holm": math.nan}
    )


def _with_error(totals: weighted.Totals, statistic: weighted.Statistic) -> dict[str, Any]:
    return {"value": totals.interval(statistic), "se": totals.standard_error(statistic)}
