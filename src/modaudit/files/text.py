"""Bytes to text, whichever program saved them."""

import codecs
import logging
import re
from pathlib import Path

from modaudit.errors import InputError

MEGABYTE = 2**20
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNMARKED = ((re.compile(rb"([^\0]\0){4}"), "utf-16-le"), (re.compile(rb"(\0[^\0]){4}"), "utf-16-be"))
_FENCED = re.compile(r"\s*```\w*\n(.*\n)```\s*", re.DOTALL)

log = logging.getLogger(__name__)


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    limit = max_megabytes * MEGABYTE
    try:
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                content = file.read(limit + 1)  # A pipe has no size.
            if len(content) <= limit:
                return content
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path}: cannot be read ({cause}). Check the path.") from None
    raise InputError(f"{path}: the file is over the limit of {max_megabytes} MB. Use a smaller one.")


def read_text(path: Path, max_megabytes: int = 1) -> str:
    """The file's text, with every line ending as a line feed."""
    return decoded(read_bytes(path, max_megabytes), path)


def decoded(content: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    encoding = encoding or next((name for start, name in _UNMARKED if start.match(content)), "utf-8")
    # Some exports pad a text with NUL, but no text has other control bytes beside it.
    is_binary = encoding == "utf-8" and b"\0" in content and re.search(rb"[\x01-\x08]", content)
    if is_binary or content.startswith(b"%PDF-"):
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    text = _decode(content, encoding, path).rstrip("\x1a").lstrip("\ufeff")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def unfenced(text: str) -> str:
    """Without the code fence that came along from a chat or a README. Lines keep their numbers."""
    fenced = _FENCED.fullmatch(text)
    return "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1] if fenced else text


def _decode(content: bytes, encoding: str, path: Path) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    if encoding == "utf-8" and _is_western(content):
        log.warning("%s is not UTF-8, so it was read as Windows-1252.", path)
        return content.decode("cp1252")
    raise InputError(
        f"{path}, line {line}: this is not valid {encoding.upper()}, and its encoding cannot be told. "
        'Save the file as UTF-8 (in Excel, "CSV UTF-8").'
    )


def _is_western(content: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, so look for the signs of something else."""
    if not content.decode("utf-8", "ignore").isascii():  # damaged UTF-8
        return False
    # Bytes that it lacks, and the accents of an old Mac, which would be capitals inside a word.
    if re.search(rb"[\x81\x8d\x8f\x90\x9d]|[a-z][\x87\x88\x8a\x8e\x9f]", content):
        return False
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", content)]
    return sum(run for run in runs if run > 2) < sum(runs) / 3  # Other scripts fill whole words.
