"""Reading CSV, TSV, JSON, JSON Lines and xlsx files into records of text. No value is ever retyped."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from evogate.core.errors import InputError
from evogate.core.values import storable

MAX_FILE_MB = 200
MAX_CELL_CHARS = 1_000_000
MAX_COLUMNS = 16_384
MAX_NESTING = 50
HEADER_WITHIN = 30
"""Titles and notes may fill this many rows above the header."""
SEPARATORS = ",;\t|"


class Record(NamedTuple):
    place: str
    """Where a person finds it, such as ``tasks.csv, row 12``."""
    cells: dict[str, str]
    """By `column_key`."""
    separator: str = ""


def column_key(name: str) -> str:
    return "_".join(name.replace("\ufeff", "").casefold().split())


def read_text(path: Path, encoding: str | None = None, max_mb: int = MAX_FILE_MB) -> str:
    data = _read_bytes(path, max_mb)
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} as text ({error}). Save it as UTF-8.") from error


def _read_bytes(path: Path, max_mb: int = MAX_FILE_MB) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_mb * 2**20 + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > max_mb * 2**20:
        raise InputError(f"{path} is larger than the limit of {max_mb} MB. Use a smaller file.")
    return data


def read_records(path: Path, needed: Sequence[str], encoding: str | None) -> list[Record]:
    """The file's records. The header is the first row that names all the needed columns."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, needed)
    if suffix in (".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{suffix} files cannot be read. Save {path.name} as CSV or xlsx.")
    text = read_text(path, encoding)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return from_objects(path.name, _json_objects(path.name, text), needed)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    readings = [_delimited(path.name, text, separator) for separator in SEPARATORS]
    heads = [list(itertools.islice(rows(False), HEADER_WITHIN)) for rows in readings]
    index, above = _headers(path.name, heads, needed)[0]
    return list(
        _records(path.name, itertools.islice(enumerate(readings[index](True), 1), above, None), SEPARATORS[index])
    )


def _workbook(path: Path, needed: Sequence[str]) -> list[Record]:
    from evogate.envs.workbook import visible_sheets

    titles, sheets = visible_sheets(path, _read_bytes(path), MAX_FILE_MB)
    (index, above), *others = _headers(path.name, [rows[:HEADER_WITHIN] for rows in sheets], needed)
    if others:
        raise InputError(
            f"{path.name} has tasks on the sheets '{titles[index]}' and '{titles[others[0][0]]}'. "
            "Put them on one sheet, with a split column if you like, or hide the other."
        )
    return list(_records(path.name, itertools.islice(enumerate(sheets[index], 1), above, None)))


Rows = Callable[[bool], Iterator[list[str]]]
"""One way to read a file as a table. The argument says whether to refuse malformed rows."""


def _delimited(name: str, text: str, separator: str) -> Rows:
    def rows(strict: bool) -> Iterator[list[str]]:
        number = 0
        lines = io.StringIO(text, newline=None)
        # Tab-separated files are often written without quoting, so a cell may begin with a quote of its own.
        unquoted = separator == "\t" and re.search(r'(?m)(?:^|\t)"[^"\t\n]*"[^"\t\r\n]', text)
        quote = None if unquoted else '"'
        try:
            for row in csv.reader(
                lines, delimiter=separator, quotechar=quote, skipinitialspace=separator != "\t", strict=strict
            ):
                if separator == "\t" and any(_swallowed_rows(cell, len(row)) for cell in row):
                    raise csv.Error("a quoted cell runs over what look like further rows")
                number += 1
                yield row
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"{name}, row {number + 1}: {error}. Check its quotation marks: a cell that starts with one "
                    "must end with one, and those inside it are doubled."
                ) from error

    return rows


def _swallowed_rows(cell: str, columns: int) -> bool:
    lines = cell.split("\n")
    return len(lines) > 1 and "\t" in lines[0] and all(line.count("\t") == columns - 1 for line in lines[1:-1])


def _headers(name: str, heads: Sequence[list[list[str]]], needed: Sequence[str]) -> list[tuple[int, int]]:
    """Which of the tables' first rows hold a header, each with the number of rows above it."""
    found: dict[int, int] = {}
    for index, head in enumerate(heads):
        for above, row in enumerate(head):
            if set(needed) <= set(map(column_key, row)):
                found.setdefault(index, above)
    if found:
        return list(found.items())
    filled = [[cell.strip() for cell in row if cell.strip()] for head in heads for row in head]
    named = [row for row in filled if set(needed) & set(map(column_key, row))]
    firsts = [next((row for row in head if sum(map(bool, row)) > 1), []) for head in heads]
    raise _missing(name, needed, max(named or firsts or [[]], key=len))


def _records(name: str, rows: Iterator[tuple[int, list[str]]], separator: str = "") -> Iterator[Record]:
    header = [column_key(cell) for cell in next(rows)[1]]
    while not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{name} is past the limit of {MAX_COLUMNS:,} columns. Keep those that the tasks need.")
    if twice := next((column for column, count in Counter(header).items() if column and count > 1), None):
        raise InputError(f"{name} has two columns named '{twice}'. Rename one.")
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or list(map(column_key, cells[: len(header)])) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{name}, row {number} has more cells than the header's {len(header)}. "
                "Put quotation marks around a cell that holds the separator, or name the further column."
            )
        yield Record(f"{name}, row {number}", dict(zip(header, cells, strict=False)), separator)


class _Number(str):
    """A JSON number as it was written."""


def _json_objects(name: str, text: str) -> list[object]:
    """The items of a list, of an object that holds one list, or of a series of objects."""
    decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)
    values: list[Any] = []
    position, visible = 0, re.compile(r"[^\s\ufeff]")
    try:
        while start := visible.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON or JSON Lines ({error}). Mend it.") from error
    if len(values) == 1:
        inside = values[0].values() if isinstance(values[0], dict) else values
        lists = [value for value in inside if isinstance(value, list)]
        if len(lists) == 1:
            return lists[0]
    return values


def from_objects(name: str, objects: Iterable[object], needed: Sequence[str]) -> list[Record]:
    records = []
    for number, item in enumerate(objects, 1):
        place = f"{name}, item {number}"
        if not isinstance(item, Mapping):
            raise InputError(f"{place} is not an object with the keys {' and '.join(needed)}.")
        cells = {column_key(str(key)): _as_text(value) for key, value in item.items()}
        if any(cells.values()):
            records.append(Record(place, cells))
    columns = list(dict.fromkeys(column for record in records for column in record.cells))
    if not set(needed) <= set(columns):
        raise _missing(name, needed, columns)
    return records


def _as_text(value: object) -> str:
    if isinstance(value, bool | list | dict):
        value = _as_json(value)
    missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")  # as pandas has them too
    return "" if missing else storable(str(value)).strip()


def _as_json(value: object, depth: int = 0) -> str:
    if depth > MAX_NESTING:
        raise InputError(f"A task is nested past the limit of {MAX_NESTING} levels. Flatten it.")
    if isinstance(value, list):
        return "[" + ", ".join(_as_json(item, depth + 1) for item in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(str(k))}: {_as_json(v, depth + 1)}" for k, v in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False, default=str)


def _missing(name: str, needed: Sequence[str], found: Sequence[str]) -> InputError:
    missing = [column for column in needed if column not in map(column_key, found)]
    shown = ", ".join(f"{column:.40}" for column in found[:12]) or "none"
    return InputError(
        f"{name} has no column {' or '.join(map(repr, missing or needed))}. Its columns: {shown}. "
        "Rename them, or name yours with --input-column and --answer-column."
    )
