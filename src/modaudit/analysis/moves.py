"""How decisions move from one wording of a policy to another."""

from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.performance import difference, measure, one_answer_warning
from modaudit.stats import difference_interval, log_odds, paired_permutation_test, proportion_interval
from modaudit.stats.means import mean_interval

FLAGGED, CLEARED, RELABELLED = "newly flagged", "no longer flagged", "relabelled"
NO_VERDICT, SAME = "no verdict", "same"
CHANGES = (FLAGGED, CLEARED, RELABELLED, NO_VERDICT, SAME)
_OUTCOME = ["label", "flagged", "score"]


def moves(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """A system's two decisions on each post, the changed ones first. `effect` is against the gold label."""
    both = before[["dataset", "sample", "system", "id", "cluster", "gold", "threshold", *_OUTCOME]].merge(
        after[["id", *_OUTCOME]], on="id", suffixes=("_before", "_after")
    )
    was, now = (both[f"flagged_{when}"].fillna(False).astype(bool) for when in ("before", "after"))
    unscored = both.flagged_before.isna() | both.flagged_after.isna()
    change = np.select(
        [unscored, now & ~was, was & ~now, was & (both.label_before != both.label_after)],
        [NO_VERDICT, FLAGGED, CLEARED, RELABELLED],
        SAME,
    )
    judged = np.isin(change, [FLAGGED, CLEARED]) & both.gold.notna()
    effect = np.where(judged, np.where(now == both.gold.fillna(False), "fixed", "broken"), "")
    both = both.assign(change=change, effect=effect)
    return both.sort_values("change", key=lambda names: names.map(CHANGES.index), kind="stable")


def movement(moved: pd.DataFrame, seed: int) -> dict[str, Any]:
    """A table's row for one set of `moves`, on the posts with both verdicts. It needs no gold labels."""
    rows = moved[moved.change != NO_VERDICT]
    was, now = rows.flagged_before.astype(bool), rows.flagged_after.astype(bool)
    arrays = (np.zeros(len(rows), bool), now, was)  # The flag rate ignores the gold label.
    shift = log_odds(rows.score_after) - log_odds(rows.score_before)
    known = ~np.isnan(shift)
    return {
        "scored": len(rows),
        "unscored": len(moved) - len(rows),
        **{name.replace(" ", "_"): int((rows.change == name).sum()) for name in CHANGES[:3]},
        "flipped": proportion_interval(was != now, clusters=rows.cluster, seed=seed),
        "flag_rate_change": difference_interval("flag_rate", *arrays, clusters=rows.cluster, seed=seed),
        "flag_rate_p": paired_permutation_test("flag_rate", *arrays, clusters=rows.cluster, seed=seed),
        "log_odds_shift": mean_interval(shift[known], clusters=rows.cluster[known], seed=seed),
    }


def accuracy_change(moved: pd.DataFrame, seed: int) -> dict[str, Any]:
    """A table's row for one set of `moves`, on the labelled posts with both verdicts."""
    rows = moved[moved.change != NO_VERDICT].assign(status="ok")
    before, after = rows.assign(flagged=rows.flagged_before), rows.assign(flagged=rows.flagged_after)
    change = difference("f1", after, before, seed)
    warnings = {"before": one_answer_warning(before), "after": one_answer_warning(after)}
    return {
        "labelled": change["shared_posts"],
        **{name: int((rows.effect == name).sum()) for name in ("fixed", "broken")},
        "f1_before": measure("f1", before, seed),
        "f1_after": measure("f1", after, seed),
        "flag_everything_f1": measure("f1", rows.assign(flagged=True), seed),
        "f1_change": change["difference"],
        "p": change["p"],
        "warning": " and ".join(f"{warning} {when}" for when, warning in warnings.items() if warning),
    }
