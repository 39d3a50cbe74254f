"""The human baseline: a system takes each rater's seat, and both are held to the majority of the others.

`ratings` is posts by raters, indexed by post id, and true for unsafe. Raters are taken as fixed, and clusters
of posts are resampled.
"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.comparison import Comparison
from modaudit.analysis.estimator import Estimator, complete
from modaudit.analysis.performance import SIGNIFICANT, measure
from modaudit.analysis.scoring import one_minus
from modaudit.stats import Estimate, holm

TYPICAL = "typical rater"


def majority_of_others(ratings: np.ndarray) -> np.ndarray:
    """For each rating (1, 0 or NaN), return the other raters' majority, or NaN if they are tied or absent.

    A majority that included the rater would flatter them. A tie depends on the others alone, so leaving it
    out favours neither the rater nor a system that takes their seat.
    """
    votes = 2 * ratings - 1
    lead = np.nansum(votes, axis=1, keepdims=True) - votes
    return np.where(np.abs(lead) > 0, lead > 0, np.nan)


def against_raters(
    decisions: pd.DataFrame, ratings: pd.DataFrame, metric: str, seed: int
) -> list[dict[str, Any]]:
    """Test one system's metric minus the typical rater's, which pools all ratings, and minus each rater's.

    The single raters are corrected as one family. Tests hold with missing decisions at their worst.
    """
    votes = ratings.astype(float).reindex(decisions.id).to_numpy()
    others = majority_of_others(votes)
    seat, post = np.nonzero(~np.isnan(others.T))
    # A row for each rating, as from `paired`: the rater is the other system, and the rest give the label.
    seats = decisions.iloc[post].reset_index(drop=True).assign(status_other="ok", unresolved=False)
    seats = seats.assign(gold=others[post, seat] == 1, flagged_other=votes[post, seat] == 1)
    estimator = Estimator(seed)
    rows: list[dict[str, Any]] = []
    for rater, own in [(TYPICAL, seats), *seats.groupby(ratings.columns[seat], sort=False)]:
        known, gap = complete(own), Comparison(estimator, metric, own).overall
        flags = {"system_value": known.flagged, "rater_value": known.flagged_other}
        flags["flag_everything"] = pd.Series(True, known.index)
        gold = known.gold.to_numpy()
        values = {name: estimator.value(metric, known, gold, each.to_numpy()) for name, each in flags.items()}
        difference = Estimate(gap.estimate, gap.low, gap.high, known.id.nunique(), gap.method)
        rows.append({"rater": rater, **values, "difference": difference, "p": gap.p})
    for row, p in zip(rows, [rows[0]["p"], *holm([row["p"] for row in rows[1:]])], strict=True):
        direction = "worse" if row["difference"].estimate < 0 else "better"
        row |= {"p_holm": p, "outcome": direction if p <= SIGNIFICANT else "not shown to differ"}
    return rows


def error_rates(decisions: pd.DataFrame, ratings: pd.DataFrame, seed: int) -> dict[str, Estimate]:
    """Estimate one system's error rate against all raters' majority, on unanimous and on disputed posts.

    Posts with a tie or with a single rating are left out.
    """
    rated = ratings[ratings.count(axis="columns") > 1].astype(float)
    share = decisions.id.map(rated.mean(axis="columns")).astype(float)
    rows = decisions.assign(gold=share > 0.5)
    kinds = {"unanimous": share.isin([0, 1]), "disputed": share.between(0, 1, "neither") & (share != 0.5)}
    return {
        f"errors_on_{kind}": one_minus(measure("accuracy", rows[own], seed)) for kind, own in kinds.items()
    }


def ceiling_rows(table: pd.DataFrame, ratings: pd.DataFrame, seed: int) -> Iterator[dict[str, Any]]:
    """Yield the rows of `modaudit score --ceiling`. Here `ratings` is indexed by group and id."""
    for (group, system), rows in table.groupby(["group", "system"]):
        own, key = ratings.loc[[group]].droplevel("group"), {"group": group, "system": system}
        for metric in ("f1", "accuracy"):
            for row in against_raters(rows, own, metric, seed):
                start = {"rater": row.pop("rater"), "metric": f"{metric}_difference"}
                yield key | start | asdict(row.pop("difference")) | row
        for name, estimate in error_rates(rows, own, seed).items():
            yield key | {"rater": "majority", "metric": name} | asdict(estimate)
