"""Long and wide files of predictions, as one row for each system and post."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from modaudit.errors import InputError
from modaudit.files.columns import OF_A_DECISION, Columns, read_columns, read_with_one_of
from modaudit.files.headers import header_of, normalised
from modaudit.files.tables import MissingColumnError
from modaudit.files.values import are_scores, is_missing, numbers
from modaudit.inputs.predictions.categories import category_cells

USUAL_THRESHOLD = 0.5
_KNOWN = ["id", "system", "prediction", "score", "label"]

log = logging.getLogger(__name__)


def read_long(
    path: Path, columns: Columns, required: Sequence[str] = (), will_fit: bool = False
) -> pd.DataFrame:
    """The file's columns as text, with `id`, `system`, `prediction` and numbers `score` and `threshold`.

    A system that gives only scores gets its predictions from them; only then has it a `threshold`.
    `category_scores` holds dictionaries. A system with no other score gets the highest of each.
    The index keeps the rows' numbers, so it repeats for a wide file.
    With `will_fit`, the caller replaces the usual threshold, so scores may be on any scale.
    """
    anchors = (
        ["score"] if columns.score else ["prediction"] if columns.prediction else ["prediction", "score"]
    )
    known = _KNOWN if "label" in required else _KNOWN[:-1]
    try:
        table = read_with_one_of(path, columns, anchors, known, required).apply(tidy)
        categories = category_cells(table, columns, path)
    except MissingColumnError as error:
        try:
            table = read_columns(path, columns, required, [each for each in known if each not in required])
        except InputError:
            raise error from None
        if not (categories := category_cells(table := table.apply(tidy), columns, path)):
            raise
    needed = bool(columns.category_scores or columns.threshold is not None) or "prediction" not in table
    each = pd.DataFrame(
        {name: _scores(cells, needed, path) for name, cells in categories.items()}, table.index
    )
    if "score" in map(normalised, columns.category_scores):
        table = table.drop(columns="score", errors="ignore")
    systems, said = list(_systems(table, columns, path)), table.filter(regex="^class of ")
    table = table.drop(columns=said.columns)
    if "id" not in table:
        if "system" in table and len(systems) == 1 and table["system"].nunique() > 1:
            raise InputError(f"{path}: no column gives the posts' id. Name yours with --id COLUMN.")
        table["id"] = [f"row-{number}" for number in table.index]
    if len(systems) > 1:  # A wide file's seconds or cost could be any system's.
        of_one = [
            name for name in table if OF_A_DECISION.fullmatch(name) and name not in (*required, "condition")
        ]
        table = table.drop(columns=of_one)
    parts = []
    for name, prediction, score in systems:
        is_named = bool(columns.score) or score.name != "score"
        part = table.assign(prediction=prediction, score=_scores(score, is_named, path))
        if categories:
            has_own = part["score"].notna().groupby(part.get("system", np.zeros(len(part)))).transform("any")
            part["score"] = part["score"].where(has_own, each.max(axis=1))
        part["category_scores"] = [
            {name: score for name, score in zip(categories, row, strict=True) if not math.isnan(score)}
            for row in each.to_numpy().tolist()
        ]
        if (
            classes := said.get(f"class of {prediction.name}")
        ) is not None and "predicted_category" not in part:
            part["predicted_category"] = classes
        parts.append(part if "system" in table and len(systems) == 1 else part.assign(system=name))
    return _thresholded(pd.concat(parts), columns.threshold, will_fit, path)


def tidy(column: pd.Series) -> pd.Series:
    """With single spaces, and one way to store an accent."""
    if not column.str.contains("[^!-~]").any():  # Ids and numbers, of which there may be millions.
        return column
    distinct = pd.Series(column.unique(), dtype=str)
    tidied = distinct.str.normalize("NFC").str.split().str.join(" ")
    return column.map(dict(zip(distinct, tidied, strict=True))).astype(str)


def _systems(table: pd.DataFrame, columns: Columns, path: Path) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """Each system's name, and its cells of predictions and of scores."""
    predictions, scores = list(columns.prediction), list(columns.score)
    if predictions and scores and len(predictions) != len(scores):
        raise InputError(
            f"{path}: {len(predictions)} predictions cannot be paired with {len(scores)} scores. "
            "Give each --prediction its --score, in the same order, or name every system with --prediction."
        )
    count, empty = max(len(predictions), len(scores), 1), pd.Series("", table.index, dtype=str)
    for at in range(count):
        names = [
            given[at] if given else role if role in table and count == 1 else None
            for role, given in (("prediction", predictions), ("score", scores))
        ]
        prediction, score = (table[normalised(name)] if name else empty for name in names)
        if are_scores(prediction, columns.threshold, is_named=bool(predictions)):
            prediction, score = empty, prediction
        name = " ".join((names[0] or names[1] or "").split())
        is_anonymous = count == 1 and (not name or header_of([name], ["prediction", "score"]).found)
        yield Path(path.name.removesuffix(".gz")).stem if is_anonymous else name, prediction, score


def _scores(cells: pd.Series, is_named: bool, path: Path) -> pd.Series | float:
    """A column's name may be `score` by chance, so one that holds something else does not stop the run."""
    values = numbers(cells)
    if unreadable := [cell for cell in cells[values.isna()].unique() if not is_missing(cell)]:
        found = (
            f"{path}, row {(cells == unreadable[0]).idxmax()}: the score {unreadable[0][:60]!r} is no number"
        )
        if is_named:
            raise InputError(f"{found}. Mend it, or leave the cell empty if there is no score.")
        log.warning(f"{found}, so none is used.")
        return np.nan
    return values


def _thresholded(table: pd.DataFrame, threshold: float | None, will_fit: bool, path: Path) -> pd.DataFrame:
    systems = table["system"].to_numpy()
    is_empty = table["prediction"].isin([cell for cell in table["prediction"].unique() if is_missing(cell)])
    applies = table["score"].notna().groupby(systems).transform("any")
    if threshold is None:
        applies &= is_empty.groupby(systems).transform("all")
        for system, scores in table["score"][applies].groupby(systems[applies]) if not will_fit else ():
            if not scores.dropna().between(0, 1).all():
                raise InputError(
                    f"{path}: the scores of {system!r} run from {scores.min():g} to {scores.max():g}. "
                    "Say above which a post is flagged, with --threshold NUMBER."
                )
            log.warning(f"{path}: {system!r} flags a post that scores above 0.5. --threshold changes that.")
    elif not applies.any():
        raise InputError(f"{path}: there are no scores to put --threshold on. Name them with --score COLUMN.")
    cut = USUAL_THRESHOLD if threshold is None else threshold
    verdicts = np.select([table["score"].isna(), table["score"] > cut], ["", "unsafe"], "safe")
    return table.assign(
        prediction=np.where(applies, verdicts, table["prediction"]), threshold=np.where(applies, cut, np.nan)
    )
