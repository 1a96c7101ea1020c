"""From a file's records to tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evogate.core import usercode
from evogate.core.errors import InputError
from evogate.core.paths import user_path
from evogate.core.values import Frozen
from evogate.envs import sheets
from evogate.envs.configuring import configure, doubts
from evogate.envs.protocol import SPLIT_NAMES, Split, Task
from evogate.envs.questions import SCORED_BY_AGENT, QuestionsConfig
from evogate.envs.scorers import folded, label_key

NAMED_AT_MOST = 5
TELLING = 0.25
"""A type tells an answer when it leaves less than this share of the errors of guessing that answer blindly."""
CHANCE = 0.001
SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!")
FORMULA = " A formula needs a saved result that is no error."
ONLY_DATA = "Your scorer fails the answers themselves, so they are not taught as replies."
TAUGHT = "The answers are taught as right replies. What is only for your scorer belongs in another column."

TaskSource = str | Path | Iterable[Mapping[str, object]]


class FileOptions(Frozen):
    input_column: str = "input"
    answer_column: str = "answer"
    encoding: str | None = None
    scorer: str | None = None


class TaskSet(NamedTuple):
    source: str
    tasks: list[Task]
    environment: QuestionsConfig
    warnings: list[str]


def load_tasks(
    source: TaskSource, options: FileOptions, *, self_scoring: bool = False, labels: Sequence[str] = ()
) -> TaskSet:
    """``self_scoring`` is for a user's agent, which may give its own score and then needs no answers.

    ``labels`` are those of the run that these tasks follow."""
    input, answer = sheets.column_key(options.input_column), sheets.column_key(options.answer_column)
    if input == answer:
        raise InputError("The input and the answer must be different columns.")
    # A Python scorer may need no answer.
    self_scoring = self_scoring and options.scorer is None
    own_scorer = (options.scorer or "").startswith(usercode.PREFIX)
    needed = [input] if self_scoring or own_scorer else [input, answer]
    if isinstance(source, str | Path):
        path = user_path(source).absolute()
        name, records = str(path), sheets.read_records(path, needed, options.encoding)
    else:
        name, records = "the task list", sheets.from_objects("the task list", source, needed)
    if not records:
        raise InputError(f"{name} has a header and no tasks. Add at least 10.")

    if self_scoring and any(record.cells.get(answer) for record in records):
        needed, self_scoring = [input, answer], False
    has_splits = "split" not in (input, answer) and any(record.cells.get("split") for record in records)
    further = sorted({key for record in records for key in record.cells} - {"", input, answer}) if own_scorer else []
    tasks = []
    for number, (place, cells, _) in enumerate(records, 1):
        for column in needed:
            if not cells.get(column):
                formula = FORMULA * name.lower().endswith((".xlsx", ".xlsm"))
                raise InputError(f"{place} has no {column}. Fill it in, or delete the row.{formula}")
            if len(cells[column]) > sheets.MAX_CELL_CHARS:
                raise InputError(f"{place}: the {column} is past the limit of {sheets.MAX_CELL_CHARS:,} characters.")
        # A column that is the answer must not also be the type, which methods see on held-out tasks.
        optional: dict[str, Any] = {key: cells.get(key, "") for key in ("group", "type") if key not in (input, answer)}
        optional["columns"] = {key: cells.get(key, "") for key in further}
        split = _split(place, cells.get("split", "")) if has_splits else None
        tasks.append(Task(id=f"t{number}", input=cells[input], answer=cells.get(answer, ""), split=split, **optional))

    places = [record.place for record in records]
    semicolons = records[0].separator == ";"
    environment = (
        SCORED_BY_AGENT if self_scoring else configure(tasks, places, options.scorer, labels, semicolons=semicolons)
    )
    warnings = _conflicts(tasks, places) + _errors(tasks, places)
    if environment.choices:
        warnings += _lone_labels(tasks, places, labels)
    elif not options.scorer:
        warnings += doubts(environment.scorer, [task.answer for task in tasks], places)
    if own_scorer and any(task.answer for task in tasks):
        warnings.append(ONLY_DATA if environment.hides_answers else TAUGHT)
    if _types_tell_answers(tasks):
        environment = environment.model_copy(update={"hides_types": True})
        warnings.append("The type column gives the answers away, so no context will be retrieved by it.")
    return TaskSet(name, tasks, environment, warnings)


def _types_tell_answers(tasks: Sequence[Task]) -> bool:
    """Whether a type is its task's answer, or nearly always comes with one answer, more than chance would explain.

    Retrieval sees a held-out task's type, so a gain could then come from the answer itself.
    """
    overall = Counter(label_key(task.answer) for task in tasks)
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        by_type[task.type][label_key(task.answer)] += 1
    for type, answers in by_type.items():
        ((answer, count),) = answers.most_common(1)
        share = overall[answer] / len(tasks)
        nearly_always = 1 - count / answers.total() < TELLING * (1 - share)
        if nearly_always and (label_key(type) == answer or share ** (count - 1) < CHANCE):
            return True
    return False


def _split(place: str, name: str) -> Split:
    if folded(name) not in SPLIT_NAMES:
        raise InputError(f"{place} has the split {name!r:.40}. Give every task one of evolve, validate and test.")
    return SPLIT_NAMES[folded(name)]


def _conflicts(tasks: Sequence[Task], places: Sequence[str]) -> list[str]:
    first: dict[str, tuple[Task, str]] = {}
    found = []
    for task, place in zip(tasks, places, strict=True):
        other, other_place = first.setdefault(folded(task.input), (task, place))
        if label_key(other.answer) != label_key(task.answer):
            found.append(f"{other_place} and {place.rpartition(', ')[2]} have the same input and different answers.")
    more = len(found) - NAMED_AT_MOST
    return found[:NAMED_AT_MOST] + ([f"So have {more} more pairs."] if more > 0 else [])


def _errors(tasks: Sequence[Task], places: Sequence[str]) -> list[str]:
    found = [(task.answer, place) for task, place in zip(tasks, places, strict=True) if task.answer in SHEET_ERRORS]
    return [f"{place} has a spreadsheet's error, {answer}, as its answer." for answer, place in found[:NAMED_AT_MOST]]


def _lone_labels(tasks: Sequence[Task], places: Sequence[str], known: Sequence[str]) -> list[str]:
    uses = Counter(map(label_key, [*known, *(task.answer for task in tasks)]))
    return [
        f"{place} alone has the label {task.answer!r}. If that is a slip, mend it: the agent is offered it too."
        for task, place in zip(tasks, places, strict=True)
        if uses[label_key(task.answer)] == 1
    ][:NAMED_AT_MOST]
