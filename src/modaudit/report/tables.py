"""Tables for the eye, and for other programs."""

import re
from collections.abc import Iterable, Sequence
from html import escape

import pandas as pd
from pandas.io.formats.style import Styler

from modaudit.stats import Estimate

POST_TEXT = "text"
"""The column that holds a post. It may be harmful, so it is hidden until clicked."""
SAVED_AS = "saved_as"
"""In an output's metadata: its files within the report, less their suffix."""
_ROWS_SHOWN = 80
_PARTS = {"estimate": "", "low": "_low", "high": "_high", "method": "_method"}


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """A column of estimates becomes four: the value, its bounds and the interval's method."""
    columns = {}
    for name, cells in table.items():
        if any(isinstance(cell, Estimate) for cell in cells):
            for field, suffix in _PARTS.items():
                columns[f"{name}{suffix}"] = [getattr(cell, field, None) for cell in cells]
        else:
            columns[str(name)] = list(cells)
    return pd.DataFrame(columns, dtype=object)  # So that counts stay whole beside a missing one.


def table_html(table: pd.DataFrame, caption: str) -> str:
    caption = with_methods(table, caption)
    if len(table) > _ROWS_SHOWN:
        caption += f" The first {_ROWS_SHOWN} of {len(table):,} rows; the CSV file has them all."
    rows = table.head(_ROWS_SHOWN).itertuples(index=False)
    return rows_html(table.columns, (list(map(_cell, table.columns, row)) for row in rows), caption)


def rows_html(names: Iterable[object], rows: Iterable[Sequence[str]], caption: str) -> str:
    """A captioned table. The cells are HTML already; the names and the caption are plain text."""
    html = styled(names, rows).format_index(escape="html", axis="columns").to_html(exclude_styles=True)
    compact = re.sub(r"\n *(?=</?t)| (?=>)", "", html).strip()
    # The class keeps JupyterLab from reading dollar signs as mathematics.
    return (
        f'<div class="result tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>'
        f'<div style="overflow-x:auto">{compact}</div></div>'
    )


def styled(names: Iterable[object], rows: Iterable[Sequence[str]]) -> Styler:
    """The rows under the columns' names in words, with no index."""
    header = [str(name).replace("_", " ") for name in names]
    return pd.DataFrame(rows, columns=header, dtype=object).style.hide()


def with_methods(table: pd.DataFrame, caption: str) -> str:
    estimates = [cell for cell in table.to_numpy().flat if isinstance(cell, Estimate)]
    methods = sorted({estimate.method for estimate in estimates} - {"undefined"})
    return f"{caption} Intervals: {'; '.join(methods)}." if methods else caption


def cell_text(value: object) -> str:
    if value is None or value is pd.NA:
        return ""
    if isinstance(value, float):
        return "undefined" if pd.isna(value) else f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:z,.2f}"
    return str(value)


def _cell(column: object, value: object) -> str:
    if isinstance(value, Estimate):
        point, _, interval = str(value).partition(" ")
        return f'{point}<br><small style="white-space:nowrap">{interval}</small>' if interval else point
    text = escape(cell_text(value))
    return f"<details><summary>show</summary>{text}</details>" if column == POST_TEXT and text else text
