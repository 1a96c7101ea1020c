"""Finding the options of multiple-choice questions among a file's columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from evogate.core.errors import InputError
from evogate.envs.scorers.options import split_at_marks
from evogate.envs.taskfiles.literals import read_literal, read_texts
from evogate.envs.taskfiles.sheets import MAX_CELL_CHARS, Record

LISTING = re.compile(r"(answer_?|mc_)?(choices|options)|endings|candidates")
SPREAD = re.compile(r"((?:option|opt|op|choice|ending|sol)[_-]?)([a-z]|\d\d?)|(answer[_-]?|)([a-z])")
LETTERED = re.compile(r"(?:^|(?<=[\s,;|]))\(?([A-Za-z]) ?[).:]\s*")
SEPARATORS = "\n|;,"


class Option(NamedTuple):
    """One option of a multiple-choice question."""

    text: str
    label: str = ""
    """What the file calls it, if anything."""


class OptionColumns(NamedTuple):
    """Columns that may hold options, and the options in them."""

    names: list[str]
    rows: list[list[Option]]
    """Each record's options. An open question has none."""
    certain: bool
    """Whether the columns can hold nothing but options."""


def find_option_columns(records: Sequence[Record], columns: Sequence[str]) -> Iterator[OptionColumns]:
    """Yield each column, or series of columns, that may hold options."""
    for column in filter(LISTING.fullmatch, columns):
        cells = [record.cells.get(column, "") for record in records]
        if max(map(len, cells)) > MAX_CELL_CHARS:
            raise InputError(f"A cell of the column {column!r} is past the limit of {MAX_CELL_CHARS:,} characters.")
        listed = [_read_listed(read_literal(cell)) if cell else [] for cell in cells]
        if any(listed):
            if None in listed:
                raise InputError(
                    f"{records[listed.index(None)].place}: the options in {column!r} are no list. "
                    'Write them as ["one", "another"].'
                )
            yield OptionColumns([column], [_without_letters(row or []) for row in listed], True)
        elif typed := _read_typed(cells):
            yield OptionColumns([column], typed, False)
    for names, labels in _find_series(columns):
        texts = ([record.cells.get(name, "") for name in names] for record in records)
        rows = [_without_letters(list(map(Option, row, labels))) for row in texts]
        yield OptionColumns(names, rows, len(names[0]) > len("op1"))


def _read_listed(value: object) -> list[Option] | None:
    """Read a list of texts, texts by their labels, or objects with a text and a label, by row or by column."""
    labels: object = None
    if isinstance(value, list) and value and all(isinstance(item, dict) and "text" in item for item in value):
        value, labels = [item["text"] for item in value], [item.get("label") for item in value]
    elif isinstance(value, dict) and "text" in value:
        value, labels = value["text"], value.get("label")
    elif isinstance(value, dict) and all(len(key) <= 3 for key in value):
        value, labels = list(value.values()), list(value)
    texts, names = read_texts(value), read_texts(labels)
    if texts is None or (names and len(names) != len(texts)):
        return None
    return list(map(Option, texts, names)) if names else list(map(Option, texts))


def _read_typed(cells: Sequence[str]) -> list[list[Option]]:
    """Read options as a person types them in one cell: each after its letter, or with a separator between them."""
    lettered = [_split_at_letters(cell) for cell in cells]
    if any(lettered) and all(len(row) > 1 for row, cell in zip(lettered, cells, strict=True) if cell):
        return lettered
    for separator in SEPARATORS:
        counts = {cell.count(separator) for cell in cells if cell}
        # An option may hold a comma of its own, and its row then has more than the others.
        if counts and 0 not in counts and (separator != "," or len(counts) == 1):
            return [[Option(text.strip()) for text in cell.split(separator)] if cell else [] for cell in cells]
    return []


def _split_at_letters(cell: str) -> list[Option]:
    marks: list[re.Match[str]] = []
    for mark in LETTERED.finditer(cell):
        if ascii_uppercase.find(mark[1].upper()) == len(marks) and (marks or mark.start() == 0):
            marks.append(mark)
    return [Option(text.strip().rstrip(",;| "), letter) for letter, text in split_at_marks(cell, marks)]


def _find_series(columns: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield columns such as ``option_a``, with their letters. A number is no label: ``choice1`` may be 0."""
    by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for found in filter(None, map(SPREAD.fullmatch, columns)):
        by_prefix[found[1] or found[3]][(found[2] or found[4]).upper()] = found[0]
    for named in by_prefix.values():
        numbers = [str(number) for number in range(100)]
        for order in (ascii_uppercase, numbers, numbers[1:]):
            count = next((at for at, key in enumerate(order) if key not in named), len(order))
            if count > 1:
                keys = order[:count]
                yield [named[key] for key in keys], [key if key.isalpha() else "" for key in keys]
                break


def _without_letters(options: list[Option]) -> list[Option]:
    """Drop empty options at the end, and read ``(A) red`` as the option ``red`` that has the label A."""
    while options and not options[-1].text:
        options = options[:-1]
    marks = [mark for option in options if (mark := LETTERED.match(option.text))]
    if len(options) < 2 or [mark[1].upper() for mark in marks] != list(ascii_uppercase[: len(options)]):
        return options
    return [Option(mark.string[mark.end() :], mark[1].upper()) for mark in marks]
