"""Multiple-choice tasks: which option each answer names, and how the options are shown."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from evogate.core import usercode
from evogate.core.errors import InputError
from evogate.envs.protocol import Task
from evogate.envs.scorers import label_key
from evogate.envs.taskfiles.option_columns import Option, OptionColumns

KEY = re.compile(r"(?:(?:option|choice|answer)[ _]?)?\(?([a-z]|\d{1,3})(?:\.0)?(?:[).:]\s*(.*))?", re.I | re.DOTALL)
BY_LABEL, BY_LETTER, BY_TEXT = "the options' labels", "letters", "the options' text"
FROM_0, FROM_1 = "numbers counted from 0", "numbers counted from 1"


class MultipleChoice(NamedTuple):
    """Tasks that show their options, with a note for the user on how the answers were read."""

    tasks: list[Task]
    labels: list[str]
    """The replies that name an option, if every task has options."""
    note: str


def _letters(options: Sequence[Option]) -> list[str]:
    """Past Z come AA, BB and so on."""
    return [ascii_uppercase[at % 26] * (at // 26 + 1) for at in range(len(options))]


KEYS: dict[str, Callable[[Sequence[Option]], list[str]]] = {
    BY_LABEL: lambda options: [option.label for option in options],
    BY_LETTER: _letters,
    FROM_0: lambda options: [str(at) for at in range(len(options))],
    FROM_1: lambda options: [str(at + 1) for at in range(len(options))],
    BY_TEXT: lambda options: [option.text for option in options],
}
"""What an answer calls each option, under each way to read it."""


def add_options(
    tasks: Sequence[Task], places: Sequence[str], found: OptionColumns, scorer: str | None
) -> MultipleChoice | None:
    """Put the options into the tasks' inputs. Return None if the answers show that these columns hold no options."""
    asked = [at for at, options in enumerate(found.rows) if options]
    readings = {way: [_position(tasks[at].answer_text, found.rows[at], way) for at in asked] for way in KEYS}
    fitting = {way: positions for way, positions in readings.items() if None not in positions}
    columns = ", ".join(map(repr, found.names))
    if not asked or not fitting:
        best = min(readings, key=lambda way: readings[way].count(None))
        strays = readings[best].count(None)
        # The user's scorer may have a use of its own for the column.
        if not asked or (2 * strays > len(asked) and (not found.certain or usercode.is_function(scorer))):
            return None
        at = asked[readings[best].index(None)]
        others = f" Other answers are {best}." if strays < len(asked) else ""
        raise InputError(
            f"{places[at]}: the answer {tasks[at].answer!r:.60} is not one of the {len(found.rows[at])} options in "
            f"{columns}.{others} Mend it, or rename what holds no options."
        )
    way, positions = next(iter(fitting.items()))
    other = next((other for other in fitting if fitting[other] != positions), None)
    if other and way != BY_LABEL:
        raise InputError(
            f"{places[asked[0]]}: the answers name options in {columns}, and may be {way} or {other}. "
            f"Write them as {'numbers' if way == BY_LETTER else 'letters, with A for the first option'}."
        )

    rows = [found.rows[at] for at in asked]
    shown, answered = _forms(way, rows, scorer)
    changed = list(tasks)
    for at, position in zip(asked, positions, strict=True):
        assert position is not None
        changed[at] = _with_options(tasks[at], found.rows[at], position, shown, answered)
    labels = [key for row in rows for key in KEYS[answered](row)] if answered and len(asked) == len(tasks) else []
    note = f"The options in {columns} are shown after each input, and the answers are read as {way}."
    if len(set(positions)) == 1 and len(positions) > 1:
        note += " The right option always has the same place, which a context can learn: shuffle the options."
    return MultipleChoice(changed, list(dict.fromkeys(labels)), note)


def _position(answer: str, options: Sequence[Option], way: str) -> int | None:
    keys = KEYS[way](options)
    if answer and answer in keys:
        return keys.index(answer)
    if way != BY_TEXT and (key := KEY.fullmatch(answer)):
        upper = [name.upper() for name in keys]
        at = upper.index(key[1].upper()) if key[1].upper() in upper else None
        return at if at is None or not key[2] or label_key(key[2]) == label_key(options[at].text) else None
    alike = [at for at, name in enumerate(keys) if name and label_key(name).casefold() == label_key(answer).casefold()]
    return alike[0] if len(alike) == 1 else None


def _forms(way: str, rows: Sequence[Sequence[Option]], scorer: str | None) -> tuple[str, str | None]:
    """Return what stands before each option, and what the agent replies. If it can be, that is the file's form."""
    if scorer not in (None, "label"):
        return BY_LETTER if way == BY_TEXT else way, None
    if way == BY_TEXT:  # Options that all tasks share are labels.
        return BY_LETTER, BY_TEXT if len({frozenset(KEYS[BY_TEXT](row)) for row in rows}) == 1 else BY_LETTER
    if way == BY_LABEL and len({option.label for row in rows for option in row}) > max(map(len, rows)):
        return BY_LETTER, BY_LETTER  # Some rows have A to D, and some 1 to 4.
    return way, way


def _with_options(task: Task, options: Sequence[Option], position: int, shown: str, answered: str | None) -> Task:
    """Return the task with its options shown. ``answered`` is None where the answer stays as the file has it."""
    keys = KEYS[shown](options)
    lines = [f"({key}) {option.text}" for key, option in zip(keys, options, strict=True) if option.text]
    input = "\n".join([task.input, "Options:", *lines])
    if answered is None:
        return task.model_copy(update={"input": input})
    right = [at for at, option in enumerate(options) if option.text == options[position].text]
    wrong = [at for at in range(len(options)) if at not in right]
    # A reply means what it means in the first of these forms that has it: where 2 is a key, it is not the option "2".
    forms = [KEYS[way](options) for way in dict.fromkeys([answered, shown, BY_TEXT, BY_LABEL, BY_LETTER])]
    accepted: list[str] = []
    taken = {""}
    for form in forms:
        taken.update(label_key(form[at]) for at in wrong)
        accepted += [form[at] for at in right if label_key(form[at]) not in taken]
    answer = forms[0][position]
    alternatives = tuple(reply for reply in dict.fromkeys(accepted) if reply != answer)
    return task.model_copy(update={"input": input, "answer": answer, "alternatives": alternatives})
