"""An xlsx file's cells, as the spreadsheet shows them."""

import datetime
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from evogate.core.errors import InputError, describe

MAX_CELLS = 20_000_000


def visible_sheets(path: Path, data: bytes, max_mb: int) -> tuple[list[str], list[list[list[str]]]]:
    """The sheets' titles, and their rows."""
    too_large = InputError(f"{path} is past the limit of {max_mb} MB unpacked or {MAX_CELLS:,} cells. Save it as CSV.")
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > max_mb * 2**20:
            raise too_large
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise InputError(f"{path} is not a readable xlsx file ({describe(error)}). Save it again.") from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if sum(sheet.max_row * sheet.max_column for sheet in sheets) > MAX_CELLS:
        raise too_large
    return [sheet.title for sheet in sheets], [_rows(sheet) for sheet in sheets]


def _rows(sheet: Any) -> list[list[str]]:
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a cell merged downward holds for each of its rows
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _shown(cell: Any) -> str:
    """Follows the formats that keep zeros, such as those of 007 and 1.10."""
    if cell.data_type == "e":  # an error, such as #N/A
        return ""
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) in (int, float):
        if zeros := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format):
            whole, decimals, percent = len(zeros[1]), len(zeros[2] or ""), zeros[3]
            width = whole + decimals + bool(decimals)
            return f"{value * (100 if percent else 1):0{width}.{decimals}f}{percent}"
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    return "" if value is None else str(value)
