"""A table under our names for its columns, with its values mapped as the user says."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from modaudit.errors import InputError
from modaudit.files.headers import normalised
from modaudit.files.tables import MissingColumnError, read_table
from modaudit.files.values import are_scores, classes, mapped, one_label


class Columns(BaseModel):
    """The options of every command that reads a table, and the `columns` of a study file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = None
    text: str | None = None
    system: str | None = None
    label: tuple[str, ...] = ()
    """Several are categories, or with `share` raters."""
    prediction: tuple[str, ...] = ()
    """Several are systems."""
    score: tuple[str, ...] = ()
    category_scores: tuple[str, ...] = ()
    """Columns, the start that their names share, or `CATEGORY=COLUMN`."""
    positive: tuple[str, ...] = ()
    """Values that mean unsafe. `COLUMN=VALUE` holds in one column only."""
    negative: tuple[str, ...] = ()
    share: float | None = Field(None, gt=0, le=1)
    """A post is unsafe if at least this share of its raters say so."""
    threshold: float | None = Field(None, allow_inf_nan=False)
    """A score above it flags its post."""
    sheet: str | None = None


AS_FOUND = Columns()
RATING = "rating of "
OF_A_DECISION = re.compile(
    r"system|condition|prediction|predicted_category|score([_.].+)?|seconds|cost|class of .+"
)
"""The columns that tell of a system's decision on a post, and not of the post."""


def read_columns(
    path: Path,
    columns: Columns,
    required: Sequence[str],
    optional: Sequence[str] = (),
    with_ratings: bool = False,
) -> pd.DataFrame:
    """`read_table`, with the columns that the user named as `id`, `text`, `system` and `label`.

    Named columns also stay under their own names. Labels and predictions that `columns` maps become
    `unsafe` and `safe`; other cells stay as typed. `class of NAME` keeps what a mapped prediction said.
    `with_ratings` adds each mapped column of labels, as `rating of NAME`.
    """
    roles = {role: normalised(name) for role in ("id", "text", "system") if (name := getattr(columns, role))}
    labels, predictions, scores = (
        _distinct(names, path) for names in (columns.label, columns.prediction, columns.score)
    )
    settled = {*roles, *(role for role in ("label", "prediction", "score") if getattr(columns, role))}
    named = list(dict.fromkeys([*roles.values(), *labels, *predictions, *scores]))
    required, optional = (
        [name for name in names if name not in settled and name not in named]
        for names in (required, optional)
    )
    try:
        table = read_table(
            path, [*named, *required], optional, sheet=columns.sheet, ids=roles.get("id", "id")
        )
    except MissingColumnError as error:
        remedy = f" Or name yours with {' '.join(error.options)}." * bool(error.options)
        raise MissingColumnError(f"{error}{remedy}") from None
    labels = labels or [name for name in ["label"] if name in table and name in (*required, *optional)]
    verdicts = [
        name
        for name in predictions or ["prediction"]
        if name in table and not are_scores(table[name], columns.threshold, is_named=bool(predictions))
    ]
    cells = mapped(table, labels, verdicts, columns.positive, columns.negative, columns.share, path)
    gold = one_label(cells[labels], table[labels], columns.share, path) if labels else {}
    if "categories" in table:
        gold.pop("categories", None)
    renamed = {role: table[name] for role, name in roles.items()}
    decided = dict(cells[verdicts].items())
    if "prediction" in settled | {*required, *optional} and (columns.positive or columns.negative):
        decided |= {f"class of {name}": classes(cells[name], table[name]) for name in verdicts}
    if with_ratings:
        gold |= {f"{RATING}{name}": cells[name] for name in labels}
    return table.assign(**decided | renamed | gold)


def read_with_one_of(
    path: Path,
    columns: Columns,
    anchors: Sequence[str],
    optional: Sequence[str],
    required: Sequence[str] = (),
) -> pd.DataFrame:
    """`read_columns`, for a table that needs only one of the `anchors`."""
    errors = []
    for anchor in anchors:
        try:
            others = [
                name for name in dict.fromkeys([*optional, *anchors]) if name not in (anchor, *required)
            ]
            return read_columns(path, columns, list(dict.fromkeys([anchor, *required])), others)
        except MissingColumnError as error:
            errors.append(error)
    raise errors[0]


def under(table: pd.DataFrame, option: str) -> list[str]:
    """The columns that one of `category_scores` stands for."""
    name = normalised(option.rpartition("=")[2])
    return [name] if name in table else [each for each in table if each.startswith((f"{name}.", f"{name}_"))]


def _distinct(names: Sequence[str], path: Path) -> list[str]:
    keys = [normalised(name) for name in names]
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(f"{path}: a column's name is empty or given twice in {list(names)}. Name each once.")
    return keys
