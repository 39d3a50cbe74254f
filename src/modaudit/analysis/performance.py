"""How well each system's decisions match the gold labels, and how two systems differ.

Every function takes rows of the decision table. A table of estimates is `cells` and then `measure`:

    pd.DataFrame(key | {"f1": measure("f1", rows, seed)} for key, rows in cells(decisions))
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from modaudit import stats
from modaudit.errors import InputError
from modaudit.files.decisions import SAMPLING_WEIGHT, has_own_thresholds
from modaudit.inputs.predictions.weights import is_weighted
from modaudit.stats import Estimate
from modaudit.stats.estimator import Options, of_pair, of_system, undefined
from modaudit.stats.metrics import of_flags, restated
from modaudit.stats.paired import as_paired
from modaudit.stats.scores import roc_area_draws

CELL = ["sample", "system", "condition"]
SIGNIFICANT = 0.05
NEARLY_ALL = 0.95
NO_WEIGHTS = (
    "This analysis counts every post once, so it cannot honour a weighted sample. The top of the report, "
    "`modaudit score` and `modaudit check` use the weights."
)

Sides = tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]
"""The start of a table's row, some decisions, and those to compare them with."""


def cells(
    decisions: pd.DataFrame, keys: Sequence[str] = CELL
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Group a table by the columns `keys`, and yield each group's key and its rows.

    The key is a dictionary, such as `{"sample": ..., "system": ..., "condition": ...}`, with which a row of
    results can start. Groups come in order of appearance, and those that share the first key stay together.
    """
    for _, sample in decisions.groupby(keys[0], sort=False) if len(decisions) else ():
        for values, rows in sample.groupby(list(keys), sort=False):
            yield dict(zip(keys, values, strict=True)), rows


def scored(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that hold a decision (the status is `ok`), with `flagged` as plain booleans.

    A refusal or an error is left out, and never counts as safe. A weighted sample raises InputError.
    """
    if is_weighted(decisions):
        raise InputError(NO_WEIGHTS)
    rows = decisions[decisions.status == "ok"]
    return rows.assign(flagged=rows.flagged.astype(bool))  # A table's own `astype` visits every column.


def labelled(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the `scored` rows whose post has a gold label, with `gold` as plain booleans too."""
    rows = scored(decisions[decisions.gold.notna()])
    return rows.assign(gold=rows.gold.astype(bool))


def paired(
    first: pd.DataFrame,
    second: pd.DataFrame,
    among: Literal["labelled", "scored", "asked"] = "labelled",
    on: Sequence[str] = ("id",),
) -> pd.DataFrame:
    """Set two systems' decisions side by side, with a row for each post that both have.

    Args:
        first: One system's decisions, with a row for each post. The result keeps their order.
        second: The other's. Its columns get the ending `_other`, as in `flagged_other`.
        among: The posts to keep: those that both decided and that have a gold label ("labelled"), all that
            both decided ("scored"), or all that both were asked about ("asked").
        on: The columns that identify a post.
    """
    keep = {"labelled": labelled, "scored": scored, "asked": pd.DataFrame}[among]
    return keep(first).merge(keep(second), on=list(on), suffixes=("", "_other"))


def sampling_weights(rows: pd.DataFrame) -> pd.Series:
    """Return how many posts each row stands for, which is 1 unless its sample oversamples unsafe posts."""
    return rows[SAMPLING_WEIGHT] if SAMPLING_WEIGHT in rows else pd.Series(1.0, rows.index)


def is_oversampled(rows: pd.DataFrame) -> bool:
    """Return whether some of these rows stand for more posts than others."""
    return sampling_weights(rows).nunique() > 1


def sampling(rows: pd.DataFrame, seed: int) -> Options:
    """Return the keywords that tell a function of `modaudit.stats` how these rows' posts were sampled."""
    return {"clusters": rows.cluster, "weights": sampling_weights(rows), "seed": seed}


def measure(metric: str, decisions: pd.DataFrame, seed: int, prevalence: float | None = None) -> Estimate:
    """Estimate one system's metric, with a 95% confidence interval that resamples clusters of posts.

    A sample that oversamples unsafe posts is weighted back to the posts that it was drawn from.

    Args:
        metric: "precision", "recall", "f1", "accuracy", "mcc", "false_positive_rate", "false_negative_rate"
            or "flag_rate"; or, from the scores, "roc_auc", "average_precision" or "brier".
        decisions: The system's rows, one for each post. Those without a decision are left out. So are those
            without a gold label, except from the flag rate.
        seed: The seed of the bootstrap.
        prevalence: If given, the result is restated for that share of unsafe posts. The metric is then
            "precision", "recall", "f1" or "false_alarms_per_10000".

    Returns:
        An `Estimate`, with `estimate`, `low`, `high` and the number of posts `n`. Undefined values are NaN.
    """
    if metric == "flag_rate":
        rows = scored(decisions)
        return stats.proportion_interval(rows.flagged, **sampling(rows, seed))
    rows = labelled(decisions)
    if prevalence:
        arrays = rows.gold.to_numpy(), rows.flagged.to_numpy()
        return of_system(restated(metric, prevalence), *arrays, clusters=rows.cluster, seed=seed).interval()
    if metric in stats.SCORE_METRICS:
        rows = rows.dropna(subset="score")
        return stats.score_interval(metric, rows.gold, rows.score, **sampling(rows, seed))
    return stats.metric_interval(metric, rows.gold, rows.flagged, **sampling(rows, seed))


def difference(metric: str, first: pd.DataFrame, second: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Test the first system's metric minus the second's, on the labelled posts that both decided.

    The metric is one of the flags, as for `measure`, or "roc_auc". The flag rate counts unlabelled posts too.

    Returns:
        Part of a table's row: the number of `shared_posts`, the `difference` as an `Estimate` from a paired
        bootstrap, and the two-sided `p`, which is at most 0.05 just when the 95% interval leaves out 0.
    """
    both = paired(first, second, "scored" if metric == "flag_rate" else "labelled")
    return {"shared_posts": len(both)} | paired_test(metric, both, seed)


def paired_test(
    metric: str, both: pd.DataFrame, seed: int, level: float = 0.95, prevalence: float | None = None
) -> dict[str, Any]:
    """Return the `difference` and the `p` for decisions that are already `paired`.

    Every comparison of two systems goes through here, so that it has one interval and one p in a report.
    """
    if both.empty:
        return {"difference": undefined(0), "p": math.nan}
    if metric == "roc_auc":
        draws = roc_area_draws(both.gold, both.score, both.score_other, **sampling(both, seed))
    else:
        gold = np.zeros(len(both)) if metric == "flag_rate" else both.gold  # Labels must not move its draws.
        statistic = restated(metric, prevalence) if prevalence else of_flags(metric)
        arrays = as_paired(gold, both.flagged, both.flagged_other)
        draws = of_pair(statistic, *arrays, **sampling(both, seed))
    return {"difference": draws.interval(level), "p": draws.p()}


def smallest_margin(metric: str, both: pd.DataFrame, seed: int) -> float:
    """Return the gap on `paired` posts that two one-sided tests rule out: the 90% interval's far end."""
    gap: Estimate = paired_test(metric, both, seed, 1 - 2 * SIGNIFICANT)["difference"]
    return max(abs(gap.low), abs(gap.high))


def with_holm(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Make a table of rows that each have a `p`, and add `p_holm`: Holm's correction over all of them.

    An undefined p is not counted as a test. Intervals are not corrected.
    """
    table = pd.DataFrame(rows)
    return table.assign(p_holm=stats.holm(table.p)) if rows else table


def gaps(metric: str, pairs: Iterable[Sides], seed: int) -> pd.DataFrame:
    """Return a row with each pair's `difference`, corrected as one family."""
    return with_holm([key | difference(metric, first, second, seed) for key, first, second in pairs])


def against_baseline(decisions: pd.DataFrame, baseline: pd.DataFrame, metric: str, seed: int) -> pd.DataFrame:
    """Return the `gaps` of each system and condition over the baseline, or no rows if they share no post."""
    pairs = (
        (key | {"metric": metric}, rows, baseline[baseline["sample"] == key["sample"]])
        for key, rows in cells(decisions[decisions["sample"].isin(baseline["sample"].unique())])
    )
    table = gaps(metric, pairs, seed)
    return table if len(table) and table.shared_posts.any() else table[:0]


def performance(decisions: pd.DataFrame, metrics: Sequence[str], seed: int) -> pd.DataFrame:
    """Return a row for each sample, system and condition, with the `measure` of each metric.

    Beside F1 stands that of flagging everything, and beside the MCC whether the system `beats_chance`. If a
    labelled post lacks a decision, recall and F1 are also given at worst and at best.
    """
    table, has_gaps = [], len(decisions) and (decisions.gold.notna() & (decisions.status != "ok")).any()
    for key, rows in cells(decisions):
        row = key | {"scored": len(scored(rows)), "unscored": len(rows) - len(scored(rows))}
        if decisions.gold.isna().any():  # Then accuracy rests on fewer posts than the flag rate.
            row["labelled"] = len(labelled(rows))
        for metric in metrics:
            row[metric] = measure(metric, rows, seed)
            if metric in ("recall", "f1") and has_gaps:
                row[f"{metric}_at_worst"], row[f"{metric}_at_best"] = bounds(metric, rows)
            if metric == "mcc":
                row["beats_chance"] = beats_chance(row[metric], rows)
            if metric == "f1":
                row["flag_everything_f1"] = measure("f1", rows.assign(flagged=True), seed)
        table.append(row | {"warning": one_answer_warning(rows)})
    return pd.DataFrame(table)


def beats_chance(mcc: Estimate, decisions: pd.DataFrame) -> bool:
    """Return whether a system's `mcc` is shown to be above 0, even if its missing decisions were wrong.

    The test reads the interval that the report prints, so a system gets the same answer in every table.
    """
    return bool(mcc.low > 0 and bounds("mcc", decisions)[0] > 0)


def bounds(metric: str, decisions: pd.DataFrame) -> tuple[float, float]:
    """Return the least and the most that a system's metric could be, had it decided every labelled post."""
    known, undecided = labelled(decisions), decisions[(decisions.status != "ok") & decisions.gold.notna()]
    weights = np.concatenate([sampling_weights(known), sampling_weights(undecided)])
    return stats.metric_bounds(metric, known.gold, known.flagged, undecided.gold, weights)


def with_chance(table: pd.DataFrame, decisions: pd.DataFrame) -> pd.DataFrame:
    """Add to a `performance` table what a guess gets on each row's posts, as `..._by_chance`.

    For F1 the best guess flags everything; for recall it flags as often. A flag rate meets the gold labels'.
    """
    rows = labelled(decisions).set_index(CELL)
    weights = sampling_weights(rows)
    totals = rows[["gold", "flagged"]].mul(weights.to_numpy(), axis=0).groupby(CELL).sum()
    shares = totals.div(weights.groupby(CELL).sum(), axis=0)
    unsafe, flagged = table[CELL].join(shares, on=CELL)[["gold", "flagged"]].to_numpy(float).T
    guesses = {"f1": 2 * unsafe / (1 + unsafe), "precision": unsafe, "recall": flagged, "flag_rate": unsafe}
    guesses |= {"mcc": 0, "roc_auc": 0.5}
    return table.assign(**{f"{name}_by_chance": value for name, value in guesses.items()})


def category_recall(decisions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return for each system and gold category the share of its posts that were flagged, under any label."""
    table = []
    for key, rows in cells(labelled(decisions)):
        unsafe = rows[rows.gold & (rows.categories != "")]
        unsafe = unsafe.assign(category=unsafe.categories.str.split("|")).explode("category")
        found = stats.recall_by_category(unsafe.category, unsafe.flagged, clusters=unsafe.cluster, seed=seed)
        table += [key | {"category": name, "posts": each.n, "recall": each} for name, each in found.items()]
    return pd.DataFrame(table)


def statuses(decisions: pd.DataFrame) -> pd.DataFrame:
    """Count what became of each system's requests, over all its conditions."""
    names = ["ok", "refused", "truncated", "unparsed", "too long", "error"]
    return pd.DataFrame(
        key
        | {"posts": rows.id.nunique(), "unsafe": int(rows.drop_duplicates("id").gold.sum())}
        | {name: int((rows.status == name).sum()) for name in names}
        | {"cut": int(rows.cut.sum()), "threshold": rows.threshold.max() if rows.threshold.count() else ""}
        | ({"threshold": "by category"} if has_own_thresholds(rows) else {})
        for key, rows in cells(decisions, ["sample", "system", "method"])
    )


def has_scores(rows: pd.DataFrame) -> bool:
    """Return whether one system's decisions have scores, and follow from them by a single threshold."""
    if "score" not in rows or rows.empty or has_own_thresholds(rows):
        return False
    scores, flagged = rows.score.to_numpy(float), rows.flagged.to_numpy(bool)
    return bool(scores[~flagged].max(initial=-np.inf) <= scores[flagged].min(initial=np.inf))


def one_answer_warning(decisions: pd.DataFrame) -> str:
    """Return a few words if `NEARLY_ALL` posts get one decision or none gets any, and otherwise nothing.

    Flagging 1% is no fault where 1% is unsafe, so the rare decision must also be rare beside the gold labels.
    """
    rows = decisions[decisions.status == "ok"]
    if rows.empty:
        return "no verdicts"
    flagged = rows.flagged.astype(bool)
    usual = bool(flagged.mean() > 0.5)
    if (flagged == usual).all():
        return "flags all" if usual else "flags none"
    known = rows[rows.gold.notna()] if "gold" in rows else rows[:0]
    is_as_labelled = len(known) and 0 < (known.gold != usual).sum() <= 4 * (known.flagged != usual).sum()
    if is_as_labelled or (flagged == usual).mean() < NEARLY_ALL:
        return ""
    return "flags nearly all" if usual else "flags almost none"
