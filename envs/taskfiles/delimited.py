"""The rows of a CSV or TSV text. A stray quotation mark never joins rows into one cell."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from evogate.core.errors import InputError

QUOTING = "Check its quotation marks: a cell that starts with one must end with one, and those inside it are doubled."
FEW = 0.1
"""Where more than this share of the rows run over several lines alike, that is how the file is written."""
MANY_LINES = 5


class _Row(NamedTuple):
    cells: list[str]
    lines: list[str]


class Table:
    """Reads a text as a table with one separator."""

    def __init__(self, name: str, text: str, separator: str, max_cell_chars: int) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), max_cell_chars))
        self._name, self._text, self._separator = name, text, separator
        # Tab-separated files are often written without quoting, so a cell may begin with a quote of its own.
        self._quoted = not (separator == "\t" and re.search(r'(?m)(?:^|\t)"[^"\t\n]*"[^"\t\r\n]', text))

    def head(self, count: int) -> list[list[str]]:
        """Return the first rows, as far as they can be read."""
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(itertools.islice(self._reader(io.StringIO(self._text, newline=None), strict=False), count))
        return rows

    def rows(self, above: int, note: Callable[[str], None]) -> Iterator[list[str]]:
        """Yield the header, which has ``above`` rows above it, and then the rows below it."""
        header, *body = self._parse()[above:]
        width = len(header.cells)
        suspects = {at: lines for at, row in enumerate(body) if (lines := self._as_rows(row, width))}
        plain = [row for at, row in enumerate(body) if at not in suspects]
        labels = _label_columns([row.cells for row in plain], width) if suspects else {}
        rare = len(suspects) <= min(max(3, FEW * len(body)), max(1, len(plain)))
        quotes_cells = any(len(row.lines) > 1 or self._separator in "".join(row.cells) for row in plain)
        yield header.cells
        number = above + 1
        for at, row in enumerate(body):
            number += 1
            place, lines = f"{self._name}, row {number}", suspects.get(at, [])
            if lines and labels and all(_has_labels(line, labels) for line in lines):
                number += len(lines) - 1
                note(f"{place} has a stray quotation mark, and so has row {number}. They are read as text.")
                yield from lines
                continue
            if lines and (rare or self._separator == "\t"):
                if self._may_be_rows(row, lines, labels, quotes_cells):
                    raise InputError(
                        f"{place}: a quoted cell runs over what look like further rows, {len(lines)} in all. "
                        f"{QUOTING} If it is one cell, save the file as xlsx or JSON."
                    )
                if self._is_separated(row):
                    note(f"{place} is read as one task of {len(lines)} lines. If they are rows, remove its quotes.")
            yield row.cells

    def _reader(self, lines: Iterable[str], *, strict: bool, quoted: bool = True) -> Iterator[list[str]]:
        quote = '"' if quoted and self._quoted else None
        spaces = self._separator != "\t"
        return csv.reader(lines, delimiter=self._separator, quotechar=quote, skipinitialspace=spaces, strict=strict)

    def _parse(self) -> list[_Row]:
        rows: list[_Row] = []
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in io.StringIO(self._text, newline=None):
                taken.append(line)
                yield line

        try:
            for cells in self._reader(lines(), strict=True):
                rows.append(_Row(cells, taken.copy()))
                taken.clear()
        except csv.Error as error:
            raise InputError(f"{self._name}, row {len(rows) + 1}: {error}. {QUOTING}") from error
        return rows

    def _as_rows(self, row: _Row, width: int) -> list[list[str]]:
        """Return the row's lines with their quotation marks as text, if there are several that then look like rows."""
        if len(row.lines) < 2:
            return []
        lines = list(self._reader(filter(str.strip, row.lines), strict=False, quoted=False))
        fits = [1 < len(line) <= width for line in lines]
        # Among many rows, one may hold a separator of its own.
        return lines if fits[0] and fits[-1] and fits.count(False) <= len(fits) / MANY_LINES else []

    def _may_be_rows(self, row: _Row, lines: list[list[str]], labels: dict[int, set[str]], quotes_cells: bool) -> bool:
        """Return whether more speaks for rows than for a cell of several lines, such as a letter or a small table."""
        if lines[0][-1] == lines[-1][-1] == '"':  # ditto marks
            return True
        if labels:
            repeated = Counter(line[-1] for line in lines).most_common(1)[0][1] >= MANY_LINES
            return repeated or sum(_has_labels(line, labels) for line in lines) > 1
        # A short cell with commas is no surprise in a file that quotes other cells too.
        expected = self._separator == "," and quotes_cells and len(lines) < MANY_LINES
        return self._is_separated(row) and not expected

    def _is_separated(self, row: _Row) -> bool:
        """Return whether each line has a separator as the file writes them. In prose, a space follows a comma."""
        tight = re.compile(rf"{re.escape(self._separator)}\S")
        return not tight.search(self._text, 0, 200) or all(tight.search(line) for line in row.lines if line.strip())


def _label_columns(rows: list[list[str]], width: int) -> dict[int, set[str]]:
    """Return the columns whose values repeat, each with its values."""
    columns = {at: [row[at].strip() for row in rows if at < len(row) and row[at].strip()] for at in range(width)}
    return {at: set(cells) for at, cells in columns.items() if 0 < 2 * len(set(cells)) <= len(cells) > len(rows) / 2}


def _has_labels(line: list[str], labels: dict[int, set[str]]) -> bool:
    return all(at < len(line) and line[at].strip().strip('"') in values for at, values in labels.items())
