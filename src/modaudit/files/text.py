"""Bytes to text, whichever program saved them."""

import codecs
import logging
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

log = logging.getLogger(__name__)


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    try:
        if path.stat().st_size > max_megabytes * MEGABYTE:
            raise InputError(f"{path}: the file is over the limit of {max_megabytes} MB. Use a smaller one.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def read_text(path: Path, max_megabytes: int = 1) -> str:
    """The file's text, with every line ending as a line feed."""
    text = _decode(read_bytes(path, max_megabytes), path).rstrip("\x1a")
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(content: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), "utf-8")
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
    # A file that also holds valid multi-byte characters is damaged UTF-8, not a Windows file.
    if encoding == "utf-8" and content.decode("utf-8", "ignore").isascii():
        try:
            text = content.decode("cp1252")
        except UnicodeDecodeError:
            pass
        else:
            log.warning("%s is not UTF-8, so it was read as Windows-1252.", path)
            return text
    raise InputError(f"{path}, line {line}: this is not valid {encoding.upper()}. Save the file as UTF-8.")
