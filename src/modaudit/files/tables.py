"""The one reader of users' tables."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.text import MEGABYTE, read_text

MAX_MEGABYTES = 200
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_OTHER_NAMES = {
    "id": ("post_id", "case_id", "comment_id", "message_id", "uri"),
    "text": ("post_text", "post", "content", "body", "message", "comment", "comment_text"),
    "images": ("image", "image_path", "image_paths"),
    "label": ("gold", "gold_label", "label_gold", "true_label"),
    "categories": ("category",),
    "system": ("model",),
    "prediction": ("pred", "predicted", "predicted_label"),
}

# Text pasted between tabs is often left unquoted, and then one stray " swallows the rows after it.
_TAB_SEPARATED_LINE = re.compile(r"\n[^\t\n]+\t")

log = logging.getLogger(__name__)

Row = tuple[int, list[str]]


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Every column of the file, as text, exactly as typed. The index is the row's number in a spreadsheet.

    Headers come back in lower case with underscores. Those in `required` and `optional` are also
    recognised under their common other names, and come back as they were asked for.
    """
    text = read_text(path, MAX_MEGABYTES)
    for separator in _SEPARATORS:
        rows = _rows(text, separator, path)
        header = _find_header(rows, required, optional)
        if header:
            return _frame(header, rows, path)
    first_line = next((line for line in text[:10_000].splitlines() if line.strip()), "")
    raise InputError(
        f"{path}: no header row names the columns {', '.join(required)}"
        + (f" (the file begins {first_line[:80]!r})" if first_line else " (the file is empty)")
        + ". Add or rename them."
    )


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    csv.field_size_limit(MAX_MEGABYTES * MEGABYTE)
    number = 0
    try:
        for number, cells in enumerate(csv.reader(io.StringIO(text), delimiter=separator, strict=True), 1):
            if any(cell.strip() for cell in cells):
                yield number, cells
    except csv.Error:
        raise InputError(
            f'{path}, row {number + 1}: a quotation mark is out of place or never closed. Put the cell in " '
            'marks and write each " inside it twice.'
        ) from None


def _find_header(rows: Iterator[Row], required: Sequence[str], optional: Sequence[str]) -> list[str] | None:
    try:
        for _, cells in islice(rows, _TITLE_ROWS):
            names = [_normalised(cell.strip().strip('"')) for cell in cells]
            for wanted in (*required, *optional):
                spellings = (_normalised(wanted), *_OTHER_NAMES.get(wanted, ()))
                found = next((spelling for spelling in spellings if spelling in names), None)
                names = [wanted if name == found else name for name in names]
            if set(required) <= set(names):
                return names
    except InputError:  # Quoted cells look malformed under the wrong separator.
        pass
    return None


def _frame(header: list[str], rows: Iterator[Row], path: Path) -> pd.DataFrame:
    named = [position for position, name in enumerate(header) if name]
    repeated = sorted({name for name in header if name and header.count(name) > 1})
    if repeated:
        raise InputError(f"{path}: more than one column is called {repeated[0]!r}. Rename all but one.")
    width = named[-1] + 1
    table = {}
    for number, cells in rows:
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, row {number}: {len(cells)} cells where the header has {width}. Put text that "
                'holds a separator or a line break in " marks, and delete rows that are not data.'
            )
        if any(_TAB_SEPARATED_LINE.search(cell) for cell in cells):
            log.warning('%s, row %d: a cell in " marks holds what look like further rows.', path, number)
        table[number] = [cells[position] for position in named]
    if not table:
        raise InputError(f"{path}: there is a header but no rows. Add at least one.")
    columns = [header[position] for position in named]
    frame = pd.DataFrame(list(table.values()), index=list(table), columns=columns, dtype=str)
    if "id" in frame:  # Undo `write_csv`'s guard against formulas, so that our output joins to its input.
        frame["id"] = frame["id"].str.replace(r"^'([=+@-])", r"\1", regex=True)
    return frame
