"""How decisions move when a policy is revised, or loses a section."""

from typing import Any

import numpy as np
import pandas as pd

from modaudit.analysis.performance import (
    cells,
    labelled,
    measure,
    one_answer_warning,
    paired,
    paired_test,
    sampling,
    with_holm,
)
from modaudit.files.decisions import SAMPLING_WEIGHT, WHOLE, WITHOUT
from modaudit.stats import log_odds, proportion_interval
from modaudit.stats.means import mean_interval

FLAGGED, CLEARED, RELABELLED = "newly flagged", "no longer flagged", "relabelled"
NO_VERDICT, SAME = "no verdict", "same"
CHANGES = (FLAGGED, CLEARED, RELABELLED, NO_VERDICT, SAME)
_OUTCOME = ["label", "flagged", "score"]


def moves(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """A system's two decisions on each post, the changed ones first. `effect` is against the gold label."""
    post = ["dataset", "sample", "system", "id", "cluster", "gold", "threshold"]
    post += [SAMPLING_WEIGHT] if SAMPLING_WEIGHT in before else []
    both = paired(before[post + _OUTCOME], after[["id", *_OUTCOME]], "asked")
    both.columns = post + [f"{name}_{when}" for when in ("before", "after") for name in _OUTCOME]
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
    """Return a table's row for one set of `moves`: the flips, and then the change in F1.

    It rests on the posts with both verdicts. Only the columns from `labelled` on need gold labels.
    """
    rows = moved[moved.change != NO_VERDICT]
    after = rows.assign(status="ok", flagged=rows.flagged_after, flagged_other=rows.flagged_before)
    before = after.assign(flagged=rows.flagged_before)
    rate, change = paired_test("flag_rate", after, seed), paired_test("f1", labelled(after), seed)
    flipped = rows.flagged_after != rows.flagged_before
    shift = log_odds(rows.score_after) - log_odds(rows.score_before)
    known = ~np.isnan(shift)
    warnings = {"before": one_answer_warning(before), "after": one_answer_warning(after)}
    return {
        "scored": len(rows),
        "unscored": len(moved) - len(rows),
        **{name.replace(" ", "_"): int((rows.change == name).sum()) for name in CHANGES[:3]},
        "flipped": proportion_interval(flipped, **sampling(rows, seed)),
        "flag_rate_change": rate["difference"],
        "flag_rate_p": rate["p"],
        "log_odds_shift": mean_interval(shift[known], **sampling(rows[known], seed)),
        "labelled": len(labelled(after)),
        **{name: int((rows.effect == name).sum()) for name in ("fixed", "broken")},
        "f1_before": measure("f1", before, seed),
        "f1_after": measure("f1", after, seed),
        "flag_everything_f1": measure("f1", after.assign(flagged=True), seed),
        "f1_change": change["difference"],
        "p": change["p"],
        "warning": " and ".join(f"{warning} {when}" for when, warning in warnings.items() if warning),
    }


def revision_effects(moved: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return for each sample and system of some `moves` how many decisions flip, and the change in F1."""
    return with_holm([key | movement(rows, seed) for key, rows in cells(moved, ["sample", "system"])])


def ablation_ranking(decisions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """For each system, the sections by the share of decisions that flip without them, then by score shift."""
    tables = []
    for key, rows in cells(decisions[decisions.method == "ablation"], ["sample", "system"]):
        whole, table = rows[rows.condition == WHOLE], []
        for condition, left in rows[rows.condition != WHOLE].groupby("condition", sort=False):
            moved, section = moves(whole, left), str(condition).removeprefix(WITHOUT)
            table.append(key | {"section": section} | movement(moved, seed))
        table.sort(key=lambda row: [-_size(row[name].estimate) for name in ("flipped", "log_odds_shift")])
        ranked = with_holm(table)
        shares = pd.Series([_size(each.estimate) for each in ranked.flipped])
        ranked.insert(2, "rank", shares.rank(method="min", ascending=False).astype(int))
        tables.append(ranked)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _size(value: float) -> float:
    return float(np.nan_to_num(abs(value)))
