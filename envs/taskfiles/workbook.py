"""An xlsx file's cells, as the spreadsheet shows them."""

import io
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.datetime import to_excel
from openpyxl.utils.escape import unescape

from evogate.core.errors import InputError, describe
from evogate.envs.taskfiles.number_formats import format_number, format_text

SHORT_DATE = 14
REGIONAL_DATES = {SHORT_DATE, 22, *range(27, 37), *range(50, 59)}
"""The built-in formats that follow the region of whoever opens the file, so the file does not say how they look."""
ISO_DATE = "yyyy-mm-dd"
LONG_DATES = ("[$-f800]", "[$-x-sysdate]")
BUILT_IN = {44: '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', 47: "mm:ss.0"}
"""Those that openpyxl lists without their semicolons or colon."""


def read_sheets(path: Path, data: bytes, max_mb: int, max_cells: int) -> tuple[list[str], list[list[list[str]]]]:
    """Return the titles of the visible sheets, and their rows."""
    too_large = InputError(f"{path} is past the limit of {max_mb} MB unpacked or {max_cells:,} cells. Save it as CSV.")
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > max_mb * 2**20:
            raise too_large
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InputError(f"{path} is not a readable xlsx file ({describe(error)}). Save it again.") from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if sum(sheet.max_row * sheet.max_column for sheet in sheets) > max_cells:
        raise too_large
    return [sheet.title for sheet in sheets], [_read_rows(sheet) for sheet in sheets]


def _read_rows(sheet: Any) -> list[list[str]]:
    rows = [[_format_cell(cell) for cell in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a cell merged downward holds for each of its rows
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _format_cell(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    built_in = cell._style.numFmtId if cell.has_style else 0
    code = BUILT_IN.get(built_in, cell.number_format)
    if isinstance(value, str):
        return format_text(unescape(value), code)
    number: float = value if isinstance(value, int | float) else to_excel(value)  # type: ignore[no-untyped-call]
    if built_in in REGIONAL_DATES:
        code = ISO_DATE if built_in == SHORT_DATE or number % 1 == 0 else f"[<1]h:mm;{ISO_DATE} h:mm"
    elif code.lower().startswith(LONG_DATES):
        code = "dddd, mmmm d, yyyy"
    try:
        return format_number(number, code)
    except (ArithmeticError, ValueError) as error:
        raise InputError(
            f"The cell {cell.coordinate} of the sheet {cell.parent.title!r} holds {number}, which its format "
            f"{code!r:.60} cannot show. Mend the one or the other."
        ) from error
