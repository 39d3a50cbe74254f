"""What calamine leaves out of an .xlsx file: errors, formulas without a value, and leading zeros."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from modaudit.files.cells import as_text, check_cells

_CELL = re.compile(rb'<(?:\w+:)?c\b([^>]*?)\br="([A-Z]+)(\d+)"([^>]*)(?<!/)>(.*?)</(?:\w+:)?c>', re.DOTALL)
_STYLE = re.compile(rb'\bs="(\d+)"')
_VALUE, _FORMULA = (re.compile(rb"<(?:\w+:)?%b\b[^>]*(?<!/)>([^<]+)" % tag) for tag in (b"v", b"f"))

Cells = dict[tuple[int, int], str]


def cells_as_shown(archive: ZipFile, path: Path) -> dict[str, Cells]:
    """By sheet, the text of such cells. Refuses a sheet that is too large before memory is taken for it."""
    members = set(archive.namelist())
    if "xl/workbook.xml" not in members:
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): "xl/" + link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links}
    digits = _padded_styles(archive.read("xl/styles.xml")) if "xl/styles.xml" in members else {}
    book, sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")), {}
    # XlsxWriter, which pandas prefers, stores 0 for every formula and asks Excel to compute them on opening.
    no_value = ("", "0") if book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None else ("",)
    for sheet in book.iterfind(".//{*}sheet"):
        file = files.get(next((value for key, value in sheet.items() if key.endswith("}id")), None), "")
        if file in members and sheet.get("state", "visible") == "visible":
            name = sheet.get("name", "")
            sheets[name] = _cells(archive.read(file), digits, no_value, f"{path}, sheet {name!r}")
    return sheets


def _padded_styles(styles: bytes) -> dict[int, int]:
    """For each style with a format such as 000, the number of digits that it shows."""
    root = ElementTree.fromstring(styles)
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    formats = [codes.get(style.get("numFmtId"), "") for style in root.iterfind("{*}cellXfs/*")]
    return {at: len(code) for at, code in enumerate(formats) if set(code) == {"0"}}


def _cells(sheet: bytes, digits: dict[int, int], no_value: tuple[str, ...], place: str) -> Cells:
    cells, height, width = {}, 0, 0
    for match in _CELL.finditer(sheet):
        before, letters, number, after, content = match.groups()
        row, column = int(number), 0
        for letter in letters:
            column = column * 26 + letter - ord("@")
        height, width = max(height, row), max(width, column)
        if text := _shown(before + after, content, digits, no_value):
            cells[row - 1, column - 1] = text
    check_cells(height * width, place)
    return cells


def _shown(
    attributes: bytes, content: bytes, digits: dict[int, int], no_value: tuple[str, ...]
) -> str | None:
    if b't="s"' in attributes:
        return None
    value = found[1].decode() if (found := _VALUE.search(content)) else ""
    is_error, is_empty = b't="e"' in attributes, value in no_value and b't="str"' not in attributes
    # A post that starts with = is taken for a formula, which then has no value or an unknown name.
    if (is_empty or (is_error and value == "#NAME?")) and (formula := _FORMULA.search(content)):
        return as_text("=" + html.unescape(formula[1].decode()))
    if is_error:
        return value
    style = _STYLE.search(attributes) if digits and value.isdigit() and len(value) < 16 else None
    return value.zfill(digits[int(style[1])]) if style and int(style[1]) in digits else None
