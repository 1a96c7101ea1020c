"""Telling the rows that close a table with a total from tasks."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean

Row = Mapping[str, str]

TITLE = re.compile(
    r"\W*(?:grand |sub-?)?(?:totals?|sum|count|average|mean|summe|gesamt(?:summe|ergebnis)?|somme|suma|totale|totaal"
    r"|итого|合計|合计|总计|합계)\b(?: general| général| rows| tasks)?(?:[\s:(]+\d+(?: \w+)?)?\W*",
    re.IGNORECASE,
)
FIGURE = re.compile(r"[^\w-]*(-?[\d.,\s]*\d)\W*(?:rows|tasks|items)?")
CLOSE = 0.01
"""A total may be this far from the sum of the rounded numbers that are shown."""


def count_totals(rows: Sequence[Row], input: str) -> int:
    """Count the last rows that hold a title such as "Total", and otherwise only figures about the rows above."""
    titled = 0
    while titled < len(rows) - 1 and _title_column(rows[-1 - titled], input) is not None:
        titled += 1
    # The first of those may be tasks.
    for count in range(min(titled, 5), 0, -1):
        if all(_sums_up(row, rows[:-count], input) for row in rows[-count:]):
            return count
    return 0


def _title_column(row: Row, input: str) -> str | None:
    filled = [input] if row.get(input) else [column for column, cell in row.items() if cell]
    return next((column for column in filled if len(row[column]) < 40 and TITLE.fullmatch(row[column])), None)


def _sums_up(row: Row, above: Sequence[Row], input: str) -> bool:
    title = _title_column(row, input)
    figures = {column: cell for column, cell in row.items() if column != title and cell.strip("-\u2013\u2014")}
    return all(_is_figure(cell, [other.get(column, "") for other in above]) for column, cell in figures.items())


def _is_figure(cell: str, above: Sequence[str]) -> bool:
    """Return whether the cell is the sum, the mean or the count of those above, or a number under words."""
    if cell.upper().startswith(("=SUM", "=COUNT", "=AVERAGE")):
        return True
    filled = list(filter(None, above))
    for thousands, point in (",.", ".,"):
        if (figure := _read_figure(cell, thousands, point)) is None:
            continue
        numbers = [number for other in filled if (number := _read_figure(other, thousands, point)) is not None]
        if not numbers:
            return True
        # A task's own answer is often near the mean, so that counts only if no row above has it.
        means = [] if cell in filled else [fmean(numbers)]
        if figure == len(filled) or any(math.isclose(figure, total, rel_tol=CLOSE) for total in [sum(numbers), *means]):
            return True
    return False


def _read_figure(cell: str, thousands: str, point: str) -> float | None:
    found = FIGURE.fullmatch(cell) if len(cell) < 40 else None
    with suppress(ValueError):
        return float("".join(found[1].split()).replace(thousands, "").replace(point, ".")) if found else None
    return None
