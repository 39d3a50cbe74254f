"""What more of the policy does to a model's decisions (ModerationBench 4.2)."""

from collections.abc import Iterator

import pandas as pd

from modaudit.analysis.performance import cells, difference, labelled, scored, with_holm
from modaudit.policy import LEVELS
from modaudit.stats import logistic_effects

_SIGNIFICANT = 0.05


def richest(decisions: pd.DataFrame) -> pd.DataFrame:
    """Each system's decisions at the fullest level that it was given. Other conditions pass through."""
    rank = decisions.condition.map({level: at for at, level in enumerate(LEVELS)}).fillna(0)
    highest = rank.groupby([decisions["sample"], decisions.system, decisions.method]).transform("max")
    return decisions[rank == highest]


def full_against_labels(decisions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The change in F1 from the labels alone to the full policy, on the same posts."""
    return with_holm(
        [
            key | difference("f1", rows[rows.condition == "full"], rows[rows.condition == "labels"], seed)
            for key, rows in cells(decisions, ["sample", "system"])
            if {"full", "labels"} <= set(rows.condition)
        ]
    )


def part_effects(decisions: pd.DataFrame) -> pd.DataFrame:
    """What the rationale and the details each multiply the odds of a flag by, and of a right decision."""
    table = []
    for key, rows in cells(decisions, ["sample", "system"]):
        if not set(LEVELS) <= set(rows.condition):
            continue
        verdicts, known = scored(rows), labelled(rows)
        for outcome, used, happened in (
            ("flagged", verdicts, verdicts.flagged),
            ("right", known, known.flagged == known.gold),
        ):
            parts = {
                part: used.condition.isin([f"labels+{part}", "full"]) for part in ("rationale", "details")
            }
            for part, effect in logistic_effects(happened, parts, clusters=used.cluster).items():
                table.append(
                    key | {"outcome": outcome, "part": part, "odds_ratio": effect.odds_ratio, "p": effect.p}
                )
    return with_holm(table)


def chance_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is a `performance` table of the models, with MCC."""
    for sample, rows in table.groupby("sample", sort=False):
        above = [row for row in rows.itertuples() if row.mcc.low > 0]
        if not above:
            yield f"On {sample}, none of {len(rows)} systems has an MCC interval above 0."
            continue
        best = max(above, key=lambda row: row.mcc.estimate)
        yield (
            f"On {sample}, {len(above)} of {len(rows)} systems have an MCC interval above 0. The highest is "
            f"{best.system} ({best.condition}) with {best.mcc} on {best.scored} posts; its F1 is {best.f1}, "
            f"where flagging everything gives {best.flag_everything_f1.estimate:.2f}."
        )


def difference_finding(table: pd.DataFrame, comparison: str) -> Iterator[str]:
    """`table` holds paired differences in F1, and `comparison` says of what."""
    tested = table.dropna(subset="p_holm") if len(table) else table
    if len(tested):
        clear = [row.difference.estimate for row in tested.itertuples() if row.p_holm < _SIGNIFICANT]
        higher, lower = sum(change > 0 for change in clear), sum(change < 0 for change in clear)
        yield (
            f"{comparison}, F1 is higher in {higher} of {len(tested)} comparisons, lower in {lower} and not "
            f"shown to differ in {len(tested) - higher - lower} (paired tests with Holm's correction, at 5%)."
        )


def failure_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is a `performance` table of the models."""
    stuck = table[table.warning.str.startswith("flags")]
    if len(stuck):
        yield (
            f"In {len(stuck)} of {len(table)} rows a system gives one verdict to at least 95% of posts "
            f"({', '.join(stuck.system.unique())}). Its F1 there reflects the share of unsafe posts, not skill."
        )
    if unscored := table.unscored.sum():
        yield (
            f"{unscored} of {unscored + table.scored.sum()} requests gave no verdict "
            f"({', '.join(table[table.unscored > 0].system.unique())}). None of them is counted as safe."
        )
