"""The chance gate: which setups are shown, each by itself, to tell unsafe posts from safe ones."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from modaudit.analysis.fits import has_scores, side
from modaudit.analysis.performance import SIGNIFICANT, cells, labelled
from modaudit.analysis.setups import SETUP
from modaudit.analysis.wording import listed, setup, spanned
from modaudit.stats import Estimate, score_interval

BAR = 0.525
"""For verdicts without scores, this AUROC is a recall 0.05 above the false-positive rate."""
# A large table is copied several times, so its other columns stay behind.
_USED = ["status", "flagged", "gold", "score", "cluster", "threshold", "category_thresholds", "fit"]


def gate(setups: Sequence[pd.DataFrame], seed: int) -> list[tuple[Estimate, bool]]:
    """Each setup's AUROC, and whether its whole interval lies above `BAR`.

    Among many coins one would pass by luck. So none does unless some setup also passes after Bonferroni's
    correction for their number.
    """
    areas = [_area(rows, seed, 1 - SIGNIFICANT) for rows in setups]
    clear = [rows for rows, area in zip(setups, areas, strict=True) if area.low > BAR]
    is_real = any(_area(rows, seed, 1 - SIGNIFICANT / len(setups)).low > BAR for rows in clear)
    return [(area, is_real and area.low > BAR) for area in areas]


def above_chance(decisions: pd.DataFrame, keys: Sequence[str], seed: int) -> pd.DataFrame:
    """The decisions of the setups that pass the gate. `keys` tell setups apart."""
    setups = [rows for _, rows in cells(decisions, keys)]
    passing = [rows for rows, (_, passes) in zip(setups, gate(setups, seed), strict=True) if passes]
    return pd.concat([decisions[:0], *passing]).sort_index()


def gate_table(decisions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each setup that has verdicts on labelled posts."""
    setups = list(cells(labelled(decisions.filter([*SETUP, *_USED])), SETUP))
    return pd.DataFrame(
        key
        | {"posts": len(rows), "ranked_by": "scores" if has_scores(rows) else "verdicts"}
        | {"roc_auc": area, "beats_chance": passes}
        for (key, rows), (area, passes) in zip(setups, gate([rows for _, rows in setups], seed), strict=True)
    )


def gate_findings(table: pd.DataFrame) -> Iterator[str]:
    """`table` is a `gate_table`."""
    if passing := [row for row in table.itertuples() if row.beats_chance]:
        yield f"Where a setup is shown to beat chance, its AUROC is {spanned(passing, 'roc_auc', setup)}."
    if never := [key["system"] for key, rows in cells(table, ["system"]) if not rows.beats_chance.any()]:
        names = listed(never, most=8)
        yield f"No AUROC is clearly above chance, allowing for the number of setups, for {names}."


def _area(decisions: pd.DataFrame, seed: int, level: float) -> Estimate:
    rows = labelled(decisions)
    own = side(rows)
    return _interval(
        own.gold.tobytes(), own.scores.tobytes(), pd.factorize(rows.cluster)[0].tobytes(), seed, level
    )


@lru_cache(maxsize=256)  # Several claims judge the same setups.
def _interval(gold: bytes, scores: bytes, clusters: bytes, seed: int, level: float) -> Estimate:
    arrays = np.frombuffer(gold, bool), np.frombuffer(scores)
    return score_interval(
        "roc_auc", *arrays, clusters=np.frombuffer(clusters, np.intp), seed=seed, level=level
    )
