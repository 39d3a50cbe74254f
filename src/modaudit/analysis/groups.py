"""Error rates by group, where a column of the data set says which group a post is in."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from modaudit.analysis.performance import SIGNIFICANT, cells, labelled, measure, sampling, scored
from modaudit.analysis.setups import SETUP
from modaudit.inputs.posts import Post
from modaudit.stats import holm, proportion_interval
from modaudit.stats.metrics import gap_test

BLANK = "(blank)"
SMALL = 30
"""Fewer safe or unsafe posts than this leave a rate's interval up to 35 points wide, or more."""
MOST_GROUPS = 12
"""Of one column, that a report shows."""
FEW = 5
"""A group needs this many posts to be called the weakest."""
RATES = {"false_positive_rate": "false positives", "false_negative_rate": "false negatives"}
_BOOKKEEPING = {"unknown_flags"}


def values(posts: Sequence[Post], column: str) -> dict[str, str]:
    return {post.id: post.extra.get(column, "").strip() or BLANK for post in posts}


def columns(posts: Sequence[Post]) -> list[str]:
    return list(dict.fromkeys(name for post in posts for name in post.extra))


def grouping_columns(posts: Sequence[Post]) -> list[str]:
    """The columns that sort the posts into groups, unlike a note or a time stamp."""
    most = min(max(MOST_GROUPS, len(posts) // FEW), len(posts) // 2)
    named_here = (name for name in columns(posts) if name not in _BOOKKEEPING)
    return [name for name in named_here if 2 <= len(set(values(posts, name).values())) <= most]


def error_rates(decisions: pd.DataFrame, seed: int, most: int | None = None) -> pd.DataFrame:
    """A row for each setup and value of the column `group`. Without gold labels, only the flag rate is known.

    `stands_out` compares a group with all the others, with Holm's correction over a setup's comparisons.
    Of a column with more than `most` groups, only those with the clearest excess of errors get a row.
    """
    table = []
    for key, rows in cells(decisions, [*SETUP, "column"]):
        shown = _by_excess_errors(rows)[:most]
        clear = list(_clear_gaps(labelled(rows), shown, seed))
        for group, own in rows[rows.group.isin(shown)].groupby("group"):
            judged = labelled(own)
            counts = {"safe": int((~judged.gold).sum()), "unsafe": int(judged.gold.sum())}
            wrong = judged.flagged != judged.gold
            is_small = len(scored(own)) < SMALL or any(0 < count < SMALL for count in counts.values())
            table.append(
                key
                | {"group": group, "scored": len(scored(own)), "unscored": len(own) - len(scored(own))}
                | counts
                | {name: measure(name, own, seed) for name in RATES}
                | {"stands_out": "; ".join(words for name, words in clear if name == group)}
                | {"caution": "small group" if is_small else ""}
                | {"error_rate": proportion_interval(wrong, **sampling(judged, seed))}
                | {"flag_rate": measure("flag_rate", own, seed), "groups_in_column": rows.group.nunique()}
            )
    return pd.DataFrame(table)


def _by_excess_errors(rows: pd.DataFrame) -> list[str]:
    """All groups, by how many standard errors their error rate lies above the whole's, and then by size."""
    known = labelled(rows)
    wrong = known.flagged != known.gold
    rates = wrong.groupby(known.group).agg(["mean", "size"])
    excess = ((rates["mean"] - wrong.mean()) * np.sqrt(rates["size"])).where(rates["size"] >= FEW)
    groups = pd.DataFrame({"excess": excess, "posts": rows.groupby("group").size()}).sort_index()
    return list(groups.sort_values(["excess", "posts"], ascending=False).index)


def _clear_gaps(known: pd.DataFrame, shown: Sequence[str], seed: int) -> Iterator[tuple[str, str]]:
    """Each `shown` group that differs from the rest, and how. The others count in the correction too."""
    tests, untested = {}, 0
    for errors, rows in zip(RATES.values(), (known[~known.gold], known[known.gold]), strict=True):
        present = set(rows.group)
        untested += len(present.difference(shown))
        for group in sorted(present.intersection(shown)):
            wrong, members = rows.flagged != rows.gold, rows.group == group
            tests[group, errors] = gap_test(wrong, members, clusters=rows.cluster, seed=seed)
    corrected = holm([*(p for _, p in tests.values()), *np.ones(untested)])
    for ((group, errors), (gap, _)), p in zip(tests.items(), corrected, strict=False):
        if p < SIGNIFICANT:
            yield group, f"{'more' if gap.estimate > 0 else 'fewer'} {errors}"
