"""Writing files whole or not at all, with text that stays text."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from modaudit.errors import InputError
from modaudit.files.cells import Row, as_text

# Text that already has apostrophes there gets one more, so that reading can always take one away.
_FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|\t)")
_NEGATIVE_NUMBER = re.compile(r"-([1-9][0-9]{0,8}|(0|[1-9][0-9]{0,8})\.[0-9]+)")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has ended well."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another place.") from None


def check_writable(path: Path) -> None:
    """For use before long work whose result goes to `path`."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: no file can be written there. Choose another place.")


def write_csv(table: pd.DataFrame, path: Path, for_excel: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    `for_excel` adds the byte-order mark without which Excel garbles accents.
    """
    # `DataFrame.map` would turn a column of counts into floats if one were missing.
    rows = [list(map(_guarded, row)) for row in table.astype(object).to_numpy()]
    safe = pd.DataFrame(rows, columns=list(map(_guarded, table.columns)), dtype=object)
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False, lineterminator="\n", encoding="utf-8-sig" if for_excel else "utf-8")


def write_json(content: object, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def unguarded(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def unguarded_rows(rows: list[Row]) -> list[Row]:
    """A file with a formula left bare is not from `write_csv`, and its apostrophes are its own."""
    guarded = [cell.startswith("'") for _, cells in rows for cell in cells if _needs_guard(cell)]
    if not guarded or not all(guarded):
        return rows
    return [(number, list(map(unguarded, cells))) for number, cells in rows]


def _needs_guard(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def _guarded(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = as_text(cell)  # A bare carriage return would start a new row, and what follows it a new cell.
    return f"'{text}" if _needs_guard(text) else text
