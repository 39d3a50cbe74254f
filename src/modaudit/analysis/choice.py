"""Which system to use on a sample, where it is weakest, and how many labels would settle what is open."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from modaudit.analysis import pairs
from modaudit.analysis.chance import gate
from modaudit.analysis.levels import richest
from modaudit.analysis.performance import (
    NEARLY_ALL,
    SIGNIFICANT,
    category_recall,
    cells,
    labelled,
    measure,
    one_answer_warning,
    scored,
    smallest_margin,
)
from modaudit.analysis.setups import SETUP
from modaudit.methods.categories import has_own_thresholds
from modaudit.stats import Estimate, metric_bounds, metric_value, posts_needed

MARGIN = 0.05
"""A gap in F1, or half an interval's width, that is taken to be too small to matter."""
WORSE, BETTER, LEVEL, OPEN = "worse", "better", f"within {MARGIN:g}", "not shown to be worse"
_METHODS = ("baseline", "instructions", "summary", "prompt", "imported")
"""Those of notebook 09's pairs, so that a comparison has the same corrected p there."""
_FURTHER = ("examples", "nearest", "policy-change", "llama-guard", "shieldstral", "classifier")
_GAPS = (MARGIN, 0.02, 0.01)
_FEW = 5


@dataclass(frozen=True, eq=False)
class Choice:
    sample: str
    systems: pd.DataFrame
    """A row for each setup, the leader first, with how the others stand to it."""
    decisions: pd.DataFrame
    """The leader's."""
    beats_chance: bool

    @property
    def has_labels(self) -> bool:
        """Of both kinds, without which no system can be chosen."""
        return bool(labelled(self.decisions).gold.nunique() == 2)

    @property
    def leader(self) -> Any:
        return self.systems.iloc[0]


def choices(decisions: pd.DataFrame, seed: int) -> list[Choice]:
    """The leader has the highest F1 among the setups that give nearly every post a verdict.

    A policy is taken at its fullest level, whatever the others score. Tests are corrected over all pairs,
    which allows for the leader having been picked on these posts.
    """
    main, further = (richest(decisions[decisions.method.isin(each)]) for each in (_METHODS, _FURTHER))
    among = pairs.all_pairs(pd.concat([main, further]))
    is_further = [bool({*pair.posts[["method", "method_other"]].iloc[0]} & {*_FURTHER}) for pair in among]
    tests = {}
    for side in (False, True):
        family = [pair for pair, flag in zip(among, is_further, strict=True) if flag == side]
        for pair, row in zip(family, pairs.differences(family, seed).itertuples(), strict=True):
            tests[row.sample, row.first, row.second] = pair, row
    found = []
    for key, rows in cells(pd.concat([main, further]), ["sample"]):
        if (rows.method == "baseline").all():
            continue
        setups = sorted((own for _, own in cells(rows, SETUP)), key=_rank, reverse=True)
        table = [_row(own, rows, seed) | _standing(setups[0], own, tests, seed) for own in setups]
        found.append(Choice(key["sample"], pd.DataFrame(table), setups[0], gate(setups, seed)[0][1]))
    return found


def weakest_category(choice: Choice, seed: int) -> Any:
    """The row of `category_recall` with the lowest recall, if there are two categories of some size."""
    table = category_recall(choice.decisions, seed)
    rows = [row for row in table.itertuples() if row.posts >= _FEW]
    return min(rows, key=lambda row: row.recall.estimate) if len(rows) > 1 else None


def weakest_group(rates: pd.DataFrame) -> Any:
    """Of one setup's `groups.error_rates`, the row with most errors, first among those shown to have more."""
    rows = [row for row in rates.itertuples() if row.safe + row.unsafe >= _FEW]
    return max(rows, key=lambda row: ("more" in row.stands_out, row.error_rate.estimate), default=None)


def still_open(choice: Choice) -> Iterator[str]:
    """What more labels, drawn like these, would settle."""
    for row in choice.systems[choice.systems.standing == OPEN].itertuples():
        if math.isnan(row.more_labels):
            yield f"These posts are too few to say how many labels would tell it from {row.name}."
        else:
            yield (
                f"About {_rounded(row.more_labels)} more labelled posts would show a gap in F1 of "
                f"{row.gap:g} from {row.name}, if there is one (80% power for one planned test)."
            )
    reach = max((each.high - each.low) / 2 for each in (choice.leader.precision, choice.leader.recall))
    if reach > MARGIN:
        more = choice.leader.labelled * ((reach / MARGIN) ** 2 - 1)
        share = ", with development posts in proportion," * _is_fitted(choice.decisions)
        yield f"About {_rounded(more)} more{share} would give its precision and recall to within {MARGIN:g}."


def _rank(rows: pd.DataFrame) -> tuple[bool, float]:
    known = labelled(rows)
    f1 = metric_value("f1", known.gold, known.flagged)
    return len(scored(rows)) >= NEARLY_ALL * len(rows), -1 if math.isnan(f1) else f1


def _row(rows: pd.DataFrame, sample: pd.DataFrame, seed: int) -> dict[str, Any]:
    first, known = rows.iloc[0], labelled(rows)
    is_alone = len(sample.loc[sample.system == first.system, SETUP].drop_duplicates()) == 1
    setup = ", ".join(dict.fromkeys([first.method, first.condition])).removeprefix("imported, ")
    unscored = rows.gold[rows.status != "ok"].dropna()
    return (
        {"sample": first["sample"], "name": first.system if is_alone else f"{first.system} ({setup})"}
        | {"threshold": flagged_by(rows), "labelled": len(known), "unsafe": int(known.gold.sum())}
        | {metric: measure(metric, rows, seed) for metric in ("precision", "recall", "f1", "flag_rate")}
        | {"flag_everything_f1": metric_value("f1", known.gold, known.gold | True)}
        | {"no_verdict": len(rows) - len(scored(rows)), "warning": one_answer_warning(rows)}
        | {"least_recall": metric_bounds("recall", known.gold, known.flagged, unscored)[0]}
    )


def flagged_by(rows: pd.DataFrame) -> str:
    cuts = rows.threshold.dropna().unique()
    if len(cuts) != 1 or has_own_thresholds(rows):
        return "a threshold for each category" if len(cuts) else "its own decisions"
    return f"scores above {cuts[0]:.6g}" + ", fitted on development posts" * _is_fitted(rows)


def _is_fitted(rows: pd.DataFrame) -> bool:
    return "fit" in rows and bool(rows.fit.notna().any())


def _standing(leader: pd.DataFrame, rows: pd.DataFrame, tests: dict[Any, Any], seed: int) -> dict[str, Any]:
    """This setup's F1 less the leader's, on the posts that both scored."""
    row: dict[str, Any] = {"standing": "", "difference": None}
    row |= dict.fromkeys(("p_holm", "gap", "more_labels"), math.nan)
    if rows is leader:
        return row
    sample = rows["sample"].iloc[0]
    own, other = (f"{each.system.iloc[0]}: {each.condition.iloc[0]}" for each in (rows, leader))
    if (found := tests.get((sample, own, other)) or tests.get((sample, other, own))) is None:
        return row | {"standing": "no labelled post in common"}
    pair, test = found
    gap: Estimate = test.difference
    if test.first != own:
        gap = -gap
    row |= {"difference": gap, "p_holm": test.p_holm}
    if test.p_holm < SIGNIFICANT:
        return row | {"standing": WORSE if gap.estimate < 0 else BETTER}
    if smallest_margin("f1", pair.posts, seed) < MARGIN:
        return row | {"standing": LEVEL}
    for size in _GAPS:  # These posts may already be enough for a wide gap, and have shown none.
        more = posts_needed("f1", *pair.arrays, gap=size, clusters=pair.posts.cluster) - len(pair.posts)
        if 0 < more < math.inf:
            return row | {"standing": OPEN, "gap": size, "more_labels": more}
    return row | {"standing": OPEN}


def _rounded(count: float) -> str:
    return f"{float(f'{math.ceil(count):.2g}'):,.0f}"
