"""Excel and OpenDocument workbooks."""

import io
import zipfile
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from modaudit.errors import InputError
from modaudit.files.cells import Grid, as_text, check_cells, check_unpacked, filled
from modaudit.files.xlsx import Cells, cells_as_shown

ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def workbook_grids(content: bytes, path: Path) -> list[Grid]:
    """One for each sheet that is not hidden."""
    try:
        shown = {}
        if content.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_unpacked(sum(member.file_size for member in archive.infolist()), path)
                shown = cells_as_shown(archive, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return [
            _grid(book.get_sheet_by_name(sheet.name), shown.get(sheet.name, {}), path)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except PasswordError:
        raise InputError(f"{path}: the workbook has a password. Save a copy without one.") from None
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in calamine is no Exception.
        raise InputError(
            f"{path}: not a workbook, or one that is damaged or has a password. Unpack it if it is an "
            "archive, or save the table again as .xlsx or CSV."
        ) from None


def _grid(sheet: CalamineSheet, shown: Cells, path: Path) -> Grid:
    corners = [sheet.end or (0, 0), *shown]
    height, width = (max(sides) + 1 for sides in zip(*corners, strict=True))
    check_cells(height * width, path)
    rows = [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)] if sheet.end else []
    rows = [row + [""] * (width - len(row)) for row in rows + [[]] * (height - len(rows))]
    for (row, column), text in shown.items():
        rows[row][column] = text
    # A cell merged downwards holds for each of its rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in rows[top + 1 : bottom + 1]:
            if column < width and any(cells):
                cells[column] = rows[top][column]
    return Grid(filled(enumerate(rows, 1)), sheet.name, has_titles=True)
