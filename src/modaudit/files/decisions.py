"""The decision table, with one row for each post, system and condition: its columns, and its file."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import parquet
from scipy.special import logit

from modaudit.errors import InputError
from modaudit.files.writing import replacing

FORMAT_VERSION = 2
"""Format 2 may hold the weights of a sample."""
BASELINE = "baseline"
"""The method and the condition of a platform's own labels, or of the keyword filter."""
WHOLE, WITHOUT = "whole policy", "without "
"""The condition of an ablation that leaves nothing out, and how the others begin."""
AS_GIVEN = ("prompt", "imported")
"""The methods of systems that a team already runs, whose instructions we did not write."""
UNSAFE = "unsafe"
"""The label of a flagged post whose category is not known."""

ORIGIN_COLUMNS = ["dataset", "sample", "system", "model", "method", "condition"]
OUTCOME_TYPES = {
    "id": "str",
    "label": "str",
    "flagged": "boolean",
    "score": "float64",
    "status": "str",
    "confidence": "Int64",
    "cut": "bool",
    "prompt_tokens": "int64",
    "output_tokens": "int64",
    "seconds": "float64",
    "problem": "str",
}
POST_COLUMNS = ["subset", "cluster", "gold", "undecided", "categories", "characters", "images"]
CATEGORY_COLUMNS = ["category_scores", "category_thresholds"]
COLUMNS = [*ORIGIN_COLUMNS, *OUTCOME_TYPES, "threshold", *POST_COLUMNS]
COLUMNS += ["violation", "cost", *CATEGORY_COLUMNS, "cached_tokens"]
SAMPLING_WEIGHT = "sampling_weight"
"""A further column in a study that oversamples unsafe posts: how many posts each one stands for."""

_STAMP = "modaudit_decisions"
_EDGE = 1e-6


def write_decisions(decisions: pd.DataFrame, path: Path) -> None:
    """Write a decision table to `path` as Parquet, stamped with the version of its format."""
    stamped = decisions.copy(deep=False)
    stamped.attrs = {_STAMP: FORMAT_VERSION}
    with replacing(path) as scratch:
        stamped.to_parquet(scratch, index=False)


def read_decisions(path: str | Path) -> pd.DataFrame:
    """Return the decision table in a `decisions.parquet` that this or an earlier release wrote."""
    try:
        decisions = pd.read_parquet(path)
    except (OSError, ValueError):
        raise InputError(f"{path} is missing or is not a Parquet file. Run the study again.") from None
    if decisions.attrs.get(_STAMP) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} is not a decision table of format 1 to {FORMAT_VERSION}. Upgrade modaudit.")
    return decisions


def is_decision_table(path: Path) -> bool:
    """Return whether the file has a decision table's stamp. A pipe, which reads only once, is not opened."""
    try:
        stamps = parquet.read_metadata(path).metadata if path.is_file() else None
    except (OSError, ValueError):
        return False
    return _STAMP.encode() in b"".join((stamps or {}).values())


def to_cell(values: Mapping[str, float]) -> str | None:
    """Return numbers by category as the JSON object that `CATEGORY_COLUMNS` hold, or None if empty."""
    return json.dumps(values, ensure_ascii=False) if values else None


def from_cell(cell: object) -> dict[str, float]:
    """Return the numbers by category in a cell of `CATEGORY_COLUMNS`. An empty cell has none."""
    return json.loads(cell) if isinstance(cell, str) else {}


def has_own_thresholds(rows: pd.DataFrame) -> bool:
    """Return whether any row was decided by a threshold for each category, and so not by one cut."""
    return "category_thresholds" in rows and bool(rows.category_thresholds.notna().any())


def margin(scores: Mapping[str, float], thresholds: Mapping[str, float]) -> float:
    """Return how far category scores must move to turn the decision: in log-odds, for probabilities."""
    pairs = np.array([(score, thresholds[name]) for name, score in scores.items()])
    if all(0 <= score <= 1 for score in scores.values()):
        pairs = logit(pairs.clip(_EDGE, 1 - _EDGE))
    return abs(float((pairs[:, 0] - pairs[:, 1]).max()))


def no_verdict(decisions: pd.DataFrame) -> str:
    """Return the statuses and a remedy if no row of the table is `ok`, and otherwise nothing."""
    counts = decisions.status.value_counts()
    if counts.empty or "ok" in counts:
        return ""
    listed = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    causes = [f"Most often: {cause.rstrip('.')}." for cause in decisions.problem.mode()[:1]]
    return " ".join(
        [f"no post has a verdict ({listed}).", *causes, "Check the posts, the model and its settings."]
    )
