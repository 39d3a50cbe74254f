"""The one estimator of `score`, `check` and the first screen: plain, weighted, or restated at a prevalence.

It also holds their rule that what is missing never flatters a system. A label is unresolved if it is
undecided, or if it is blank and the labelled posts are no random sample. docs/statistics.md has the method.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.analysis import weighted
from modaudit.analysis.performance import measure, paired_test, sampling_weights
from modaudit.analysis.setups import SETUP
from modaudit.errors import InputError
from modaudit.inputs.predictions.weights import is_weighted
from modaudit.stats.metrics import RESTATED, of_flags, restated

OF_FLAGS = {*stats.METRICS, *RESTATED}
_FALSE_ALARM_RATE = 0.01  # at which a random sample is taken for a selected one


@dataclass(frozen=True)
class Measurement(stats.Estimate):
    """An estimate, with a two-sided `p` if it is a difference, and a standard error if it is weighted."""

    p: float = math.nan
    se: float | None = None

    def fields(self) -> dict[str, Any]:
        """Return what every row of a command's output has: `estimate`, `low`, `high`, `n` and `method`."""
        return {name: value for name, value in asdict(self).items() if name not in ("p", "se")}


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates metrics from the rows of a table that has been through `with_unresolved`.

    By default each labelled post counts once. With a `prevalence`, a system keeps its recall and its
    false-positive rate at that share of unsafe posts. With `posts`, a weighted table's row for each post by
    id, the labelled posts stand for a population.
    """

    seed: int
    prevalence: float | None = None
    posts: pd.DataFrame | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, seed: int, prevalence: float | None = None) -> "Estimator":
        """Return the estimator that honours the table's weights, if it has any."""
        if not is_weighted(table):
            return cls(seed, prevalence)
        if prevalence:
            raise InputError("Weighted labels estimate the prevalence themselves. Leave out --prevalence.")
        return cls(seed, posts=table.drop_duplicates("id").set_index("id").sort_index())

    def estimate(self, metric: str, rows: pd.DataFrame) -> Measurement:
        """Estimate one system's metric. If labels were selected, the interval holds all that it could be."""
        if self.posts is None:
            found = Measurement(**asdict(measure(metric, rows, self.seed, self.prevalence)))
        elif metric == "flag_rate" and "drawn_from" in rows and (rows.status == "ok").all():
            rate = float(rows.flagged.mean())  # The table holds the whole population.
            found = Measurement(rate, rate, rate, len(rows), "all posts", se=0.0)
        else:  # The prevalence needs no decisions.
            judged = rows.assign(flagged=False, status="ok") if metric == "prevalence" else rows
            found = self._weighted(self.posts, metric, judged, [""])
        if rows.selected.any() and metric in OF_FLAGS - {"flag_rate"}:
            least, most = self.bounds(metric, rows)
            if least < found.low or found.high < most:
                low, high = float(np.minimum(found.low, least)), float(np.maximum(found.high, most))
                return replace(found, low=low, high=high, method="bounds, as labels were selected")
        return found

    def difference(self, metric: str, both: pd.DataFrame, level: float = 0.95) -> Measurement:
        """Test the first system's metric minus the second's, on `paired` posts that both were asked about."""
        if self.posts is not None:
            return self._weighted(self.posts, metric, both, ["", "_other"], level)
        known = complete(both.assign(gold=False) if metric == "flag_rate" else both)
        test = paired_test(metric, known, self.seed, level, self.prevalence)
        return Measurement(**asdict(test["difference"]), p=test["p"])

    def value(self, metric: str, rows: pd.DataFrame, gold: np.ndarray, flagged: np.ndarray) -> float:
        """Compute the metric of these labels and flags, one for each of the rows, without an interval."""
        weights = (rows.weight if is_weighted(rows) else sampling_weights(rows)).to_numpy(float)
        statistic = restated(metric, self.prevalence) if self.prevalence else of_flags(metric)
        return float(statistic(weights[None], gold, flagged)[0])

    def flag_everything_f1(self, rows: pd.DataFrame) -> float:
        """Compute the F1 of flagging every labelled post that the system decided."""
        known = rows[(rows.status == "ok") & rows.gold.notna()]
        return self.value("f1", known, known.gold.to_numpy(bool), np.ones(len(known)))

    def bounds(self, metric: str, rows: pd.DataFrame) -> tuple[float, float]:
        """Return the least and the most that missing decisions and unresolved labels could make a metric."""
        if metric != "flag_rate" or is_weighted(rows):
            rows = rows[rows.gold.notna() | rows.unresolved]
        gold, own, nothing = rows.gold.astype(float).to_numpy(), decided(rows), np.full(len(rows), np.nan)
        cases = [(labels, flags) for labels, flags, _ in worst_cases(gold, own, nothing)]
        cases += [(labels, flags) for labels, _, flags in worst_cases(gold, nothing, own)]
        cases += [(np.nan_to_num(gold, nan=each), np.nan_to_num(own, nan=each)) for each in (0, 1)]
        values = [self.value(metric, rows, *case) for case in cases]
        return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def _weighted(
        self, posts: pd.DataFrame, metric: str, rows: pd.DataFrame, suffixes: list[str], level: float = 0.95
    ) -> Measurement:
        places = posts.index.get_indexer(pd.Index(rows.id))
        gold = posts.gold.astype(float).to_numpy(copy=True)
        if (rows.unresolved & rows.gold.notna()).any():  # They are filled in, so all count as sampled.
            gold[posts.unresolved.to_numpy()] = 0
        gold[places] = rows.gold.astype(float)
        flags = np.full((len(suffixes), len(gold)), np.nan)
        for bit, suffix in enumerate(suffixes):
            given = decided(rows, suffix)
            # An unlabelled post's flags only place the pseudo-counts. Without any, it could be of each kind.
            flags[bit, places] = np.where(np.isnan(given) & np.isnan(gold[places]), places >> bit & 1, given)
        if "drawn_from" in posts:
            totals = weighted.stratified_totals(gold, list(flags), posts.drawn_from, seed=self.seed)
        else:
            totals = weighted.weighted_totals(gold, list(flags), posts.weight, seed=self.seed)
        interval = asdict(totals.interval(metric, level))
        return Measurement(**interval, p=totals.p(metric), se=totals.standard_error(metric))


def decided(rows: pd.DataFrame, suffix: str = "") -> np.ndarray:
    """Return the flags as 1 and 0, with NaN where there is no decision."""
    return rows[f"flagged{suffix}"].astype(float).where(rows[f"status{suffix}"] == "ok").to_numpy()


def complete(both: pd.DataFrame) -> pd.DataFrame:
    """Return the `paired` posts that have a gold label and two decisions."""
    rows = both[(both.status == "ok") & (both.status_other == "ok") & both.gold.notna()]
    return rows.astype(dict.fromkeys(["gold", "flagged", "flagged_other"], bool))


def worst_cases(
    gold: np.ndarray, own: np.ndarray, rival: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the ways to fill in the NaNs of the three arrays that can be the worst for `own`.

    Its missing decisions are wrong and the rival's are right. A missing label sides with the rival. Where
    the two agree, it could hurt either way, so each is given.
    """
    ours, theirs = np.nan_to_num(own, nan=0.5), np.nan_to_num(rival, nan=0.5)
    for if_flagged, if_passed in product((0, 1), repeat=2):
        guess = np.where(ours == theirs, np.where(ours == 1, if_flagged, if_passed), theirs > ours)
        labels = np.where(np.isnan(gold), guess, gold)
        yield labels, np.where(np.isnan(own), 1 - labels, own), np.where(np.isnan(rival), labels, rival)


def with_unresolved(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """Add two columns to a decision table, judging the posts of each value of the column `by` apart.

    `selected` marks the blank labels that cannot be left out, and `unresolved` those and the undecided ones.
    In a weighted table, the design accounts for the posts that were not drawn.
    """
    table = table.reset_index(drop=True).assign(selected=False)
    is_undecided = table.gold.isna() & table.get("undecided", False)
    is_drawn = table.weight.notna() if is_weighted(table) else pd.Series(True, table.index)
    is_blank = is_drawn & table.gold.isna() & ~is_undecided
    for _, rows in table[is_drawn].groupby(by):
        if not _could_be_random(rows, is_blank[rows.index]):
            table.loc[rows.index, "selected"] = is_blank[rows.index]
    table["unresolved"] = table.selected | (is_undecided & is_drawn)
    if "drawn_from" in table:  # Once they are filled in, they share their stratum with its labelled posts.
        posts = table.drop_duplicates("id")
        shares = (posts.gold.notna() | posts.unresolved).groupby(posts.drawn_from).mean()
        table["weight"] = (1 / table.drawn_from.map(shares)).where(is_drawn)
    return table


def label_remark(rows: pd.DataFrame) -> str:
    """Return a sentence on the unresolved labels among these decisions, or nothing if there are none."""
    posts, parts = rows.drop_duplicates("id"), []
    if undecided := int((posts.unresolved & ~posts.selected).sum()):
        parts.append(f"the labels of {undecided:,} posts are undecided")
    if selected := int(posts.selected.sum()):
        parts.append(
            f"{selected:,} posts have no label, and the labelled ones are not a random sample, since the "
            "systems decide them differently"
        )
    return f"{'; '.join(parts).capitalize()}." if parts else ""


def _could_be_random(rows: pd.DataFrame, is_blank: pd.Series) -> bool:
    """Whether posts with and without a label get alike flags, scores and disagreements between systems."""
    if is_blank.all() or not is_blank.any():
        return True
    from scipy.stats import fisher_exact, ks_2samp  # Slow to load.

    setups = rows.groupby([name for name in SETUP if name in rows]).ngroup()
    wide = rows.assign(flagged=decided(rows), setup=setups).drop_duplicates(["id", "setup"])
    flags, scores = (wide.pivot(index="id", columns="setup", values=each) for each in ("flagged", "score"))
    flags[-1] = (flags.max(axis=1) > flags.min(axis=1)).astype(float).where(flags.notna().all(axis=1))
    blank = flags.index.isin(rows.id[is_blank])
    p = [
        fisher_exact([[(own[part] == flag).sum() for flag in (0, 1)] for part in (blank, ~blank)]).pvalue
        for _, own in flags.items()
    ]
    samples = ((own[blank].dropna(), own[~blank].dropna()) for _, own in scores.items())
    p += [ks_2samp(*pair, method="asymp").pvalue for pair in samples if min(map(len, pair)) > 1]
    return bool(min(p) * len(p) > _FALSE_ALARM_RATE)
