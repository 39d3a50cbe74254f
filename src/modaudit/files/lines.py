"""Files with one JSON object a line, read a line at a time."""

import codecs
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from modaudit.errors import InputError
from modaudit.files.text import MEGABYTE, read_text

MAX_LINE_MEGABYTES = 20
_MAX_UTF16_MEGABYTES = 200

Row = TypeVar("Row", bound=BaseModel)


def read_json_lines(path: Path, schema: type[Row]) -> Iterator[Row]:
    """Blank lines are passed over. Any other line that does not fit the schema is an error."""
    for number, line in enumerate(_lines(path), 1):
        if line.strip():
            yield _parsed(line, schema.model_validate, f"{path}, line {number}")


def _parsed(line: bytes, validate: Callable[[Any], Row], place: str) -> Row:
    try:
        return validate(json.loads(line))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the line"
        raise InputError(f"{place}: {field}: {first['msg']}. Check that this is the right file.") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{place}: not one whole JSON object in UTF-8, of at most {MAX_LINE_MEGABYTES} MB. "
            "Mend or delete the line."
        ) from None


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            if file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # As PowerShell redirects.
                yield from read_text(path, _MAX_UTF16_MEGABYTES).encode().splitlines()
            else:
                yield from iter(lambda: file.readline(MAX_LINE_MEGABYTES * MEGABYTE), b"")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
