"""Spreadsheets. A formula gives the value that was last saved with it."""

import io
from collections.abc import Iterator

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from flowpen.parsers.office import check_archive, is_old_format
from flowpen.parsers.sections import Grid


def read(data: bytes) -> Iterator[Grid]:
    return (Grid(rows, name) for name, rows in _sheets(data))


def cells(data: bytes) -> list[list[str]]:
    """Of the first sheet."""
    return next((rows for _, rows in _sheets(data)), [])


def _sheets(data: bytes) -> Iterator[tuple[str, list[list[str]]]]:
    if not is_old_format(data):
        check_archive(data)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                yield about.name, _cells(book.get_sheet_by_name(about.name, load_merged_cells=True))


def _cells(sheet: CalamineSheet) -> list[list[str]]:
    rows = [list(map(_written, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged down several rows holds for each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    return rows


def _written(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    # Spreadsheets show 15 digits, which hides the noise of binary fractions.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
