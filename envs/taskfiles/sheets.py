"""Reading CSV, TSV, JSON, JSON Lines, xlsx and Parquet files into records of text. No value is ever retyped."""

import gzip
import itertools
import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from evogate.core.errors import InputError
from evogate.core.text import column_key
from evogate.core.values import storable
from evogate.envs.protocol import SPLIT_NAMES, Split
from evogate.envs.scorers import folded
from evogate.envs.taskfiles import delimited
from evogate.envs.taskfiles.totals import count_totals

MAX_FILE_MB = 200
MAX_CELLS = 20_000_000
MAX_CELL_CHARS = 1_000_000
MAX_COLUMNS = 16_384
MAX_NESTING = 50
HEADER_WITHIN = 30
"""Titles and notes may fill this many rows above the header."""
SEPARATORS = ",;\t|"
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "mac-roman"),
)
"""Those that editors and spreadsheets save. With UTF-7, HZ or ISO-2022 among them, plain ASCII could be misread."""

Note = Callable[[str], None]
"""Tells the user something about a file."""
log_note: Note = logging.getLogger("evogate").warning
"""For where there is no watcher. Python prints it on standard error, unless the program has set up logging."""


class Record(NamedTuple):
    """One row of a task file."""

    place: str
    """Where a person finds it, such as ``tasks.csv, row 12``."""
    cells: dict[str, str]
    """By `column_key`."""
    separator: str = ""


class MissingColumns(InputError):
    """A table lacks a needed column. The caller adds the next step, which depends on its options."""

    def __init__(self, message: str, found: Sequence[str]) -> None:
        super().__init__(message)
        self.found = found


def list_columns(records: Iterable[Record]) -> list[str]:
    """Return each column that any of the records has, in their order."""
    return list(dict.fromkeys(column for record in records for column in record.cells))


def read_split(record: Record) -> Split:
    """Return the split that a record names, or raise `InputError`."""
    if folded(name := record.cells.get("split", "")) not in SPLIT_NAMES:
        raise InputError(
            f"{record.place} has the split {name!r:.40}. Give every task one of evolve, validate and test."
        )
    return SPLIT_NAMES[folded(name)]


def read_text(path: Path, encoding: str | None = None, max_mb: int = MAX_FILE_MB, note: Note = log_note) -> str:
    """Return a file's text, unpacked if it is a .gz file. Without an ``encoding``, that is guessed."""
    data = _read_bytes(path, max_mb)
    found = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    found = found or "utf-8"
    try:
        text = data.decode(found).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} as text ({error}). Save it as UTF-8.") from error
    if not encoding and not found.lower().startswith("utf") and (odd := re.search(r"[^\x00-\x7f]", text)):
        note(
            f"{path.name} is not UTF-8. Its encoding is guessed to be {found}, which reads "
            f"{text[max(0, odd.start() - 10) : odd.end() + 15]!r}. If that is wrong, save the file as UTF-8, or name "
            "a task file's encoding with --encoding."
        )
    return text


def _read_bytes(path: Path, max_mb: int = MAX_FILE_MB) -> bytes:
    packed = path.suffix.lower() == ".gz"
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            data = file.read(max_mb * 2**20 + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path} ({error}). Copy or pack it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > max_mb * 2**20:
        unpacked = " once unpacked" if packed else ""
        raise InputError(f"{path} is larger than the limit of {max_mb} MB{unpacked}. Use a smaller file.")
    return data


def read_records(path: Path, needed: Sequence[str], encoding: str | None, note: Note = log_note) -> list[Record]:
    """Return the file's records. The header is the first row that names all needed columns, the input's first."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{suffix} files cannot be read. Save {path.name} as CSV or xlsx.")
    if suffix in (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"):
        raise InputError(f"{suffix} files cannot be read. Unpack {path.name}, and name the task file in it.")
    if suffix in (".json", ".jsonl", ".ndjson"):
        text = read_text(path, encoding, note=note)
        return from_objects(path.name, _json_objects(path.name, text, needed[0]), needed)
    if suffix == ".parquet":
        from evogate.envs.taskfiles.parquet import read_rows

        return from_objects(path.name, read_rows(path, _read_bytes(path), MAX_FILE_MB, MAX_CELLS), needed)
    if suffix in (".xlsx", ".xlsm"):
        records = _read_workbook(path, needed)
    else:
        records = _read_table(path.name, read_text(path, encoding, note=note), needed, note)
    kept = len(records) - count_totals([record.cells for record in records], needed[0])
    for record in records[kept:]:
        note(f"{record.place} sums up the rows above it. It is no task, and is left out.")
    return records[:kept]


def _read_table(name: str, text: str, needed: Sequence[str], note: Note) -> list[Record]:
    tables = [delimited.Table(name, text, separator, MAX_CELL_CHARS) for separator in SEPARATORS]
    index, above = _find_headers(name, [reading.head(HEADER_WITHIN) for reading in tables], needed)[0]
    return list(_make_records(name, enumerate(tables[index].rows(above, note), above + 1), SEPARATORS[index]))


def _read_workbook(path: Path, needed: Sequence[str]) -> list[Record]:
    from evogate.envs.taskfiles.workbook import read_sheets

    titles, sheets = read_sheets(path, _read_bytes(path), MAX_FILE_MB, MAX_CELLS)
    (index, above), *others = _find_headers(path.name, [rows[:HEADER_WITHIN] for rows in sheets], needed)
    if others:
        raise InputError(
            f"{path.name} has tasks on the sheets '{titles[index]}' and '{titles[others[0][0]]}'. "
            "Put them on one sheet, with a split column if you like, or hide the other."
        )
    return list(_make_records(path.name, itertools.islice(enumerate(sheets[index], 1), above, None)))


def _find_headers(name: str, heads: Sequence[list[list[str]]], needed: Sequence[str]) -> list[tuple[int, int]]:
    """Return which of the tables' first rows hold a header, each with the number of rows above it."""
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
    raise _report_missing(name, needed, max(named or firsts or [[]], key=len))


def _make_records(name: str, rows: Iterator[tuple[int, list[str]]], separator: str = "") -> Iterator[Record]:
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


def _json_objects(name: str, text: str, input: str) -> list[object]:
    """Return the items of a list, of an object that holds one list of objects, or of a series of objects."""
    decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)
    values: list[Any] = []
    position, visible = 0, re.compile(r"[^\s\ufeff]")
    try:
        while start := visible.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON or JSON Lines ({error}). Mend it.") from error
    if len(values) == 1 and isinstance(values[0], list):
        return values[0]
    if len(values) == 1 and isinstance(values[0], dict):
        lists = [value for value in values[0].values() if isinstance(value, list)]
        tables = [value for value in lists if value and isinstance(value[0], dict)]
        is_task = any(column_key(key) == input and isinstance(value, str) for key, value in values[0].items())
        if len(tables) == 1 and not is_task:
            return tables[0]
    return values


def from_objects(name: str, objects: Iterable[object], needed: Sequence[str]) -> list[Record]:
    """Return a record for each mapping that is not empty. ``name`` stands for their source in messages."""
    records = []
    for number, item in enumerate(objects, 1):
        place = f"{name}, item {number}"
        if not isinstance(item, Mapping):
            raise InputError(f"{place} is not an object with the keys {' and '.join(needed)}.")
        cells = {column_key(str(key)): _as_text(value) for key, value in item.items()}
        if any(cells.values()):
            records.append(Record(place, cells))
    if not set(needed) <= set(columns := list_columns(records)):
        raise _report_missing(name, needed, columns)
    return records


def _as_text(value: object) -> str:
    if isinstance(value, bool | list | tuple | dict) or _is_array(value):
        value = _as_json(value)
    missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")  # as pandas has them too
    return "" if missing else storable(str(value)).strip()


def _is_array(value: object) -> bool:
    """Return whether it is an array, as a data frame's cells may be."""
    return bool(getattr(value, "ndim", 0))


def _as_json(value: Any, depth: int = 0) -> str:
    if depth > MAX_NESTING:
        raise InputError(f"A task is nested past the limit of {MAX_NESTING} levels. Flatten it.")
    if hasattr(value, "tolist"):  # an array, or one of its numbers
        value = value.tolist()
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_as_json(item, depth + 1) for item in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(str(k))}: {_as_json(v, depth + 1)}" for k, v in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False, default=str)


def _report_missing(name: str, needed: Sequence[str], found: Sequence[str]) -> InputError:
    """Return the error for a table that has only the ``found`` columns."""
    missing = [column for column in needed if column not in map(column_key, found)]
    shown = ", ".join(f"{column:.40}" for column in found[:12]) or "none"
    lacked = " or ".join(map(repr, missing or needed))
    return MissingColumns(f"{name} has no column {lacked}. Its columns: {shown}.", found)
