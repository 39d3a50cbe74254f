"""Two systems at a time: do they differ, are they equivalent, and how many posts would tell?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from modaudit.analysis.performance import SIGNIFICANT, cells, paired, paired_test, smallest_margin
from modaudit.analysis.wording import shown_for
from modaudit.stats import holm, mcnemar_test, posts_needed
from modaudit.stats.arrays import check_fraction
from modaudit.study.decisions import BASELINE

PAPER_PREVALENCE = 0.024  # ModerationBench's random subset: 24 unsafe posts of 988.


@dataclass(frozen=True, eq=False)
class Pair:
    """`key` starts a table's row. `posts` holds the labelled posts that both systems scored."""

    key: dict[str, object]
    posts: pd.DataFrame

    @property
    def arrays(self) -> tuple[pd.Series, pd.Series, pd.Series]:
        return self.posts.gold, self.posts.flagged, self.posts.flagged_other


def all_pairs(decisions: pd.DataFrame) -> list[Pair]:
    """Every two systems, each under one condition, that share a labelled post of a sample.

    The baseline comes second, as in `against_baseline`.
    """
    pairs = []
    for sample, rows in decisions.groupby("sample", sort=False):
        in_order = sorted(cells(rows), key=lambda cell: cell[0]["condition"] == BASELINE)
        systems = {f"{key['system']}: {key['condition']}": own for key, own in in_order}
        for first, second in combinations(systems, 2):
            if len(both := paired(systems[first], systems[second])):
                key = {"sample": sample, "first": first, "second": second, "shared_posts": len(both)}
                pairs.append(Pair(key, both))
    return pairs


def differences(pairs: Sequence[Pair], seed: int) -> pd.DataFrame:
    """The first's F1 less the second's with its p, and McNemar's test of accuracy on independent posts.

    Pairs with the baseline are a Holm family of their own, so that each has the p of `against_baseline`.
    """
    if not pairs:
        return pd.DataFrame()
    table = pd.DataFrame(
        pair.key
        | {"clusters": pair.posts.cluster.nunique()}
        | {
            "family": "against the baseline"
            if pair.posts.method_other.iloc[0] == BASELINE
            else "among models"
        }
        | paired_test("f1", pair.posts, seed)
        for pair in pairs
    )
    mcnemar = [mcnemar_test(*pair.arrays) if pair.posts.cluster.is_unique else math.nan for pair in pairs]
    corrected = table.p.groupby(table.family).transform(holm)
    return table.assign(p_holm=corrected, mcnemar_p=mcnemar, mcnemar_p_holm=holm(mcnemar))


def equivalences(pairs: Sequence[Pair], margin: float, seed: int) -> pd.DataFrame:
    """Whether the data rule out a gap in F1 of `margin`, and the smallest gap that they do rule out."""
    check_fraction(margin, "margin")
    return pd.DataFrame(
        pair.key | {"margin": margin, "smallest_margin": smallest, "equivalent": smallest < margin}
        for pair in pairs
        for smallest in [smallest_margin("f1", pair.posts, seed)]
    )


def sample_sizes(pairs: Sequence[Pair], gap: float | None = None) -> pd.DataFrame:
    """The posts that would show a `gap` in F1, or else the observed one. NaN where that cannot be told."""
    table = []
    for pair in pairs:
        row = pair.key | {"prevalence": float(pair.posts.gold.mean()), "gap": gap or "as observed"}
        for column, share in (("posts_needed", None), ("at_paper_prevalence", PAPER_PREVALENCE)):
            posts = posts_needed("f1", *pair.arrays, gap=gap, prevalence=share, clusters=pair.posts.cluster)
            row[column] = int(posts) if math.isfinite(posts) else posts
        table.append(row)
    return pd.DataFrame(table, dtype=object)  # So that counts stay whole beside an infinite one.


def pair_findings(gaps: pd.DataFrame, equivalent: pd.DataFrame, sizes: pd.DataFrame) -> Iterator[str]:
    """The arguments are `differences`, `equivalences` and `sample_sizes` of the same pairs."""
    if gaps.empty or not gaps.p.count():
        return
    pair = "{0.first} against {0.second} on {0.sample}"
    apart = (f"{pair.format(r)} by {r.difference}" for r in gaps.itertuples() if r.p_holm < SIGNIFICANT)
    yield f"{shown_for('F1 differs', apart, 'pair')} (Holm, 5%)."
    alike = (pair.format(row) for row in equivalent.itertuples() if row.equivalent)
    yield f"{shown_for(f'the gap in F1 is below {equivalent.margin.iloc[0]:g}', alike, 'pair')}."
    if equivalent.smallest_margin.count():
        yield f"The smallest gap in F1 that any pair rules out is {equivalent.smallest_margin.min():.2f}."
    needed = sizes[["posts_needed", "at_paper_prevalence"]].astype(float).dropna()
    if len(needed) and all(map(math.isfinite, medians := needed.median())):
        (here, rare), gap = medians, sizes.gap.iloc[0]
        opening = (
            "If the observed gaps are real" if isinstance(gap, str) else f"To show a gap in F1 of {gap:g}"
        )
        yield (
            f"{opening}, one planned test of the median pair needs roughly {here:,.0f} "
            f"posts at its own prevalence, and {rare:,.0f} at the paper's {PAPER_PREVALENCE:.1%}."
        )
