"""Finding the rows of a task source, and which of its columns make each input."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evogate.core.errors import InputError
from evogate.core.options import FileOptions
from evogate.core.paths import user_path
from evogate.core.placeholders import check_form, check_names, list_placeholders
from evogate.core.text import column_key
from evogate.envs.inputs import WHOLE, Inputs
from evogate.envs.taskfiles import chats, sheets
from evogate.envs.taskfiles.frames import list_rows
from evogate.envs.taskfiles.literals import read_literal
from evogate.envs.taskfiles.sheets import Record

TaskSource = str | Path | Iterable[Mapping[str, object]] | Any
"""A file, an environment's spec, a data frame or data set, or any iterable of dicts."""
TEMPLATE = "The input template"
NOT_INPUTS = ("split",)


class Table(NamedTuple):
    name: str
    records: list[Record]
    inputs: Inputs
    system: str = ""
    """The system message that all of a chat file's conversations share."""


def read_table(
    source: TaskSource, options: FileOptions, needs_answer: bool, prompts: Sequence[str], note: sheets.Note
) -> Table:
    """Read a source's records. A column that a placeholder in one of the ``prompts`` names is part of the input."""
    answer, template = column_key(options.answer_column), options.input_template or ""
    named = list(dict.fromkeys(map(column_key, options.input_column)))
    if options.input_template is not None:
        check_form(template, TEMPLATE)
        if not list_placeholders(template):
            raise InputError(f"{TEMPLATE}, line 1: it names no column. Write one as {{name}}.")
        if unused := [column for column in named if column not in list_placeholders(template)]:
            raise InputError(f"{TEMPLATE} lacks {{{unused[0]}}}. Add that, or leave its --input-column out.")
    if answer in (named or ([] if template else [WHOLE])):
        raise InputError("The input and the answer must be different columns.")
    wanted = [key for prompt in prompts for key in list_placeholders(prompt) if key not in (answer, *NOT_INPUTS)]
    name, read = _open(source, options.encoding, note)
    ways = [[column] for column in list_placeholders(template)] or [[WHOLE], *([column] for column in wanted)]
    ways = [[*way, answer] if needs_answer else way for way in ([named] if named and not template else ways)]
    records, found = _read_first(read, ways if named or template else [*ways, [chats.COLUMN]], template)
    if not records:
        raise InputError(f"{name} has a header and no tasks. Add at least 10.")

    system: str | None = ""
    if found[0] == chats.COLUMN and not template and (not named or _holds_chats(records)):
        (records, system), named = _read_chats(records, answer), [WHOLE]
    columns = sheets.list_columns(records)
    check_names(template, TEMPLATE, [column for column in columns if column != answer])
    named = list_placeholders(template) or named or [column for column in columns if column == WHOLE]
    added = (
        [] if template else [column for column in dict.fromkeys(wanted) if column in columns and column not in named]
    )
    inputs = Inputs(
        columns=(*named, *added), template=template, on_demand=tuple(added if named else ()), with_system=system is None
    )
    return Table(name, records, inputs, system or "")


Read = Callable[[Sequence[str]], list[Record]]


def _open(source: TaskSource, encoding: str | None, note: sheets.Note) -> tuple[str, Read]:
    if isinstance(source, str | Path):
        path = user_path(source).absolute()
        return str(path), partial(sheets.read_records, path, encoding=encoding, note=note)
    return "the task list", partial(sheets.from_objects, "the task list", list_rows(source))


def _read_first(read: Read, ways: Sequence[Sequence[str]], template: str) -> tuple[list[Record], Sequence[str]]:
    """Return the records under the first of those lists of columns that the source has, and that list."""
    errors: list[sheets.MissingColumns] = []
    for needed in ways:
        if errors and not {*map(column_key, errors[0].found)} & set(needed):  # which spares reading it again
            continue
        try:
            return read(needed), needed
        except sheets.MissingColumns as error:
            errors.append(error)
    check_names(template, TEMPLATE, list(map(column_key, errors[0].found)))
    raise InputError(f"{errors[0]} Rename them, or name yours with --input-column and --answer-column.") from errors[0]


def _holds_chats(records: Sequence[Record]) -> bool:
    messages = read_literal(records[0].cells.get(chats.COLUMN, ""))
    return isinstance(messages, list) and all(isinstance(own, dict) and "role" in own for own in messages)


def _read_chats(records: Sequence[Record], answer: str) -> tuple[list[Record], str | None]:
    """The last reply is the answer, unless a column has that. A system message that varies is part of the input."""
    read = [chats.read_chat(read_literal(record.cells.get(chats.COLUMN, "")), record.place) for record in records]
    varies = len({chat.system for chat in read}) > 1
    changed = []
    for record, chat in zip(records, read, strict=True):
        cells = {column: cell for column, cell in record.cells.items() if column != chats.COLUMN}
        cells |= {WHOLE: chat.input(with_system=varies), answer: cells.get(answer) or chat.reply or ""}
        changed.append(record._replace(cells=cells))
    return changed, None if varies else read[0].system
