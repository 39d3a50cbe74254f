"""Each rater's own verdicts, from the columns that together make a table's gold label."""

from pathlib import Path

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.columns import RATING, Columns, read_columns
from modaudit.files.values import BETWEEN_RATERS, are_scores, read_flags
from modaudit.inputs.predictions.reading import check_same_for_every_system


def read_raters(path: Path, columns: Columns) -> pd.DataFrame:
    """The file's rows by raters, indexed by row number and id. A column of shares names no rater.

    A cell may hold several ratings, as in Label Studio's export. They are then told apart by their order.
    """
    table = read_columns(path, columns, [], ["id", "label", "prediction"], with_ratings=True)
    raters = {}
    for column in table.columns[table.columns.str.startswith(RATING)]:
        name = column.removeprefix(RATING)
        if not are_scores(table[column], None, is_named=True):
            parts = table[column].str.split(BETWEEN_RATERS, expand=True).fillna("")
            for at, (_, cells) in enumerate(parts.items(), 1):
                raters[f"{name} {at}" if parts.shape[1] > 1 else name] = read_flags(cells, name, path)
    ids = table["id"].str.strip() if "id" in table else "row-" + table.index.astype(str)
    return pd.DataFrame(raters, table.index).set_axis(pd.MultiIndex.from_arrays([table.index, ids]))


def raters_of(predictions: pd.DataFrame, path: Path, columns: Columns) -> pd.DataFrame:
    """Posts by raters, indexed by group and id. `predictions` came from that file, by `read_predictions`."""
    rows = read_raters(path, columns).droplevel(1).loc[predictions.index]
    if not (rows.count(axis="columns") > 1).any():
        raise InputError(
            f"{path}: no post has the verdicts of two raters. Name each rater's column with --label COLUMN."
        )
    for rater, cells in rows.items():
        own = predictions[["group", "id"]].assign(rating=cells.array)
        check_same_for_every_system(own[~own.index.duplicated()], "rating", f"rating by {rater}", path)
    return rows.set_axis(pd.MultiIndex.from_frame(predictions[["group", "id"]])).groupby(level=[0, 1]).first()
