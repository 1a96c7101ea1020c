"""Answers as evaluation sets give them: one of several options, one of several accepted texts, or true or false."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from evogate.core import usercode
from evogate.core.errors import InputError
from evogate.envs.protocol import Task
from evogate.envs.taskfiles.literals import read_literal, read_texts
from evogate.envs.taskfiles.multiple_choice import add_options
from evogate.envs.taskfiles.option_columns import Option, OptionColumns, find_option_columns
from evogate.envs.taskfiles.sheets import Record, list_columns

ALIAS_COLUMNS = (
    *("aliases", "answer_aliases", "accepted_answers", "acceptable_answers", "alternative_answers"),
    *("correct_answers", "gold_answers", "golden_answers"),
)
"""Beside the answer's column, these hold further right answers."""
PLURAL_COLUMNS = ("answers", "targets", "references", "possible_answers", *ALIAS_COLUMNS)
"""As the answer's column, these hold lists of which any one item is right."""
SCORED_OPTIONS = "target_scores"
"""As the answer's column, this maps each option to 1 if it is right and else to 0, as BIG-bench does."""
YES_AND_NO = {"true": "yes", "false": "no"}


class Answers(NamedTuple):
    """The tasks with their answers read, and what else the reading found."""

    tasks: list[Task]
    columns: Sequence[str] = ()
    """Those that were used, besides the input and the answer."""
    labels: Sequence[str] = ()
    """What the agent is to be offered, even if it is no task's answer."""
    aliases: Sequence[tuple[Task, str]] = ()
    """A task and its place for each further answer that the file gives."""
    notes: Sequence[str] = ()


def read_answers(
    tasks: list[Task], records: Sequence[Record], inputs: Sequence[str], answer: str, scorer: str | None
) -> Answers:
    """Read each task's options or accepted answers. The tasks come with their cells as the file has them."""
    places = [record.place for record in records]
    columns = [column for column in list_columns(records) if column not in (*inputs, answer)]
    if not any(task.answer_text for task in tasks):
        return Answers(tasks)
    candidates = find_option_columns(records, columns)
    if answer == SCORED_OPTIONS and not usercode.is_function(scorer):
        tasks, rows = _read_scored_options(tasks, places)
        candidates = iter([OptionColumns([answer], rows, certain=True)])
    for found in candidates:
        if chosen := add_options(tasks, places, found, scorer):
            return Answers(chosen.tasks, found.names, chosen.labels, notes=[chosen.note])
    if usercode.is_function(scorer):  # The user's scorer takes an answer as it is.
        return Answers(tasks)

    used = [column for column in columns if column in ALIAS_COLUMNS]
    read, aliases = [], []
    for task, (place, cells, _) in zip(tasks, records, strict=True):
        texts = _read_accepted(task.answer_text, plural=answer in PLURAL_COLUMNS and scorer != "set")
        for column in used:
            texts += _read_accepted(cells.get(column, ""), plural=True)
        if not task.answer_text and not any(texts):  # a judge does without
            read.append(task)
            continue
        if not any(texts):
            raise InputError(f"{place} has an empty list of answers. Fill it in, or delete the row.")
        first, *others = dict.fromkeys(filter(None, texts))
        unchanged = first == task.answer_text and not others
        read.append(task if unchanged else task.model_copy(update={"answer": first, "alternatives": tuple(others)}))
        aliases += [(task.model_copy(update={"answer": other}), place) for other in others]
    if not aliases and all(task.answer_text.lower() in YES_AND_NO for task in read):
        return Answers(
            [task.model_copy(update={"alternatives": (YES_AND_NO[task.answer_text.lower()],)}) for task in read]
        )
    notes = []
    if aliases:
        notes.append(f"{sum(bool(task.alternatives) for task in read)} tasks have several answers. Any one is right.")
    return Answers(read, used, aliases=aliases, notes=notes)


def _read_accepted(cell: str, *, plural: bool) -> list[str]:
    """Return the right answers in a cell. Without a sign that it holds several, a list or an object is one value."""
    value = read_literal(cell)
    if isinstance(value, dict) and _is_span(value, plural):
        value = value["text"]
    elif isinstance(value, dict) and {"value", "aliases"} <= set(value) and (plural or "normalized_value" in value):
        value = [value["value"], *(read_texts(value["aliases"]) or [])]
    elif isinstance(value, list) and value and all(_is_span(item, plural) for item in value):
        value = [item["text"] for item in value]
    elif not plural:
        return [cell]
    texts = read_texts([value] if isinstance(value, str) else value)
    return [cell] if texts is None else texts


def _is_span(value: object, plural: bool) -> bool:
    """Return whether it is an answer's text, perhaps with where that stands in a passage."""
    if not isinstance(value, dict) or "text" not in value or not set(value) <= {"text", "answer_start", "answer_end"}:
        return False
    return plural or "answer_start" in value or isinstance(value["text"], list)


def _read_scored_options(tasks: Sequence[Task], places: Sequence[str]) -> tuple[list[Task], list[list[Option]]]:
    """Return the tasks with the right option's letter as their answer, and each one's lettered options."""
    read, rows = [], []
    for task, place in zip(tasks, places, strict=True):
        scores = read_literal(task.answer_text)
        scores = scores if isinstance(scores, dict) else {}
        right = [at for at, score in enumerate(scores.values()) if str(score) in ("1", "1.0")]
        if len(right) != 1 or len(scores) > len(ascii_uppercase):
            raise InputError(f"{place}: {SCORED_OPTIONS} must give 1 to exactly one of up to 26 options. Mend it.")
        read.append(task.model_copy(update={"answer": ascii_uppercase[right[0]]}))
        rows.append(list(map(Option, map(str, scores), ascii_uppercase)))
    return read, rows
