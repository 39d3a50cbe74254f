"""Whether conditions decide more alike than chance: NDI and its permutation null for each comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modaudit.analysis.comparisons import Comparison
from modaudit.analysis.performance import SIGNIFICANT, with_holm
from modaudit.analysis.wording import spanned
from modaudit.stats import Disagreement, ndi

PLAIN, BY_GOLD = "plain", "by gold label"
_MEANING = {PLAIN: "decisions are more alike than chance", BY_GOLD: "errors coincide more than by chance"}


@dataclass(frozen=True)
class Shuffled:
    """A comparison's NDI under one null."""

    comparison: Comparison
    null: str
    result: Disagreement

    @property
    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """The values that the shuffles gave, and how often, relative to the commonest."""
        values, counts = np.unique(self.result.null, return_counts=True)
        return values, counts / counts.max(initial=1)


def shuffle(comparisons: Sequence[Comparison], seed: int, shuffles: int = 10_000) -> list[Shuffled]:
    """Each comparison's plain NDI and, on the posts that have a gold label, its NDI within gold labels."""
    tests = []
    for each in comparisons:
        flags, posts = each.table(), each.posts
        tests.append(Shuffled(each, PLAIN, ndi(flags, clusters=posts.cluster, seed=seed, shuffles=shuffles)))
        if (known := posts.gold.notna().to_numpy()).any():
            gold = posts.gold[known].astype(bool)
            result = ndi(
                flags[known], clusters=posts.cluster[known], strata=gold, seed=seed, shuffles=shuffles
            )
            tests.append(Shuffled(each, BY_GOLD, result))
    return tests


def ndi_table(tests: Sequence[Shuffled], null: str) -> pd.DataFrame:
    """The tests under one null, corrected as one family."""
    return with_holm(
        [
            {
                "sample": test.comparison.sample,
                "across": test.comparison.across,
                "within": test.comparison.within,
                "null": null,
                "posts": test.result.index.n,
                "movable": test.result.movable,
                "observed": test.result.observed,
                "expected": test.result.expected,
                "ndi": test.result.index,
                "shuffled_from": pd.Series(test.result.null).quantile(0.025),
                "shuffled_to": pd.Series(test.result.null).quantile(0.975),
                "p": test.result.p,
            }
            for test in tests
            if test.null == null
        ]
    )


def ndi_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is an `ndi_table`."""
    if table.empty:
        return
    for (across, null), rows in table.groupby(["across", "null"], sort=False):
        tested = rows.dropna(subset="p")
        if tested.empty:
            yield f"Across {across}, NDI's p ({null}) is undefined: shuffling cannot change the disagreement."
            continue
        clear = tested[tested.p_holm < SIGNIFICANT]
        shown = (clear if len(clear) else tested).itertuples()
        span = spanned(shown, "ndi", lambda row: f"{row.within} on {row.sample}")
        found = _MEANING[null] if len(clear) else f"it is not shown that {_MEANING[null]}"
        where = " in some comparisons" * (0 < len(clear) < len(tested))
        yield f"Across {across}, {found}{where} (Holm, 5%). NDI there is {span}."
