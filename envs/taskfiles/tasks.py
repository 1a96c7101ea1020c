"""From a file's records to tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from evogate.core import usercode
from evogate.core.errors import InputError
from evogate.core.options import DEFAULT_TIMEOUT, FileOptions
from evogate.core.placeholders import check_names, list_placeholders
from evogate.core.text import column_key
from evogate.envs.inputs import WHOLE
from evogate.envs.protocol import Task
from evogate.envs.scorers import folded, label_key
from evogate.envs.scorers.choice import configure, find_doubts
from evogate.envs.taskfiles import sheets
from evogate.envs.taskfiles.answers import read_answers
from evogate.envs.taskfiles.columns import TaskSource, read_table
from evogate.envs.taskfiles.environment import JUDGE, SCORED_BY_AGENT, QuestionsConfig
from evogate.envs.taskfiles.forms import RUBRIC, read_form

NO_TAGS = "none"
NAMED_AT_MOST = 5
COLUMNS_NAMED = 30
TELLING = 0.25
"""A type tells an answer when it leaves less than this share of the errors of guessing that answer blindly."""
CHANCE = 0.001
SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!")
FORMULA = " A formula needs a saved result that is no error."
ONLY_DATA = "Your scorer fails the answers themselves, so they are not taught as replies."
TAUGHT = "The answers are taught as right replies. What is only for your scorer belongs in another column."


class TaskSet(NamedTuple):
    """A file's tasks, with how they are scored and what the user should be warned of."""

    source: str
    tasks: list[Task]
    environment: QuestionsConfig
    warnings: list[str]
    system: str = ""
    """The instruction that a chat file gives."""


def load_tasks(
    source: TaskSource,
    options: FileOptions,
    *,
    self_scoring: bool = False,
    labels: Sequence[str] = (),
    prompts: Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> TaskSet:
    """Read the tasks of a file or a list, and choose their scorer. What cannot be used raises `InputError`.

    ``self_scoring`` is for a user's agent, which may give its own score and then needs no answers.
    ``labels`` are those of the run that these tasks follow, and ``prompts`` may name columns of the input.
    """
    warnings: list[str] = []
    answer, form = column_key(options.answer_column), read_form(options, warnings.append)
    self_scoring = self_scoring and form.scorer is None
    user_scorer = usercode.is_function(form.scorer)
    needs_answer = not (self_scoring or user_scorer or form.scorer == JUDGE)
    name, records, inputs, system = read_table(source, options, needs_answer, prompts, warnings.append)
    if self_scoring and any(record.cells.get(answer) for record in records):
        needs_answer, self_scoring = True, False
    own, columns = (*inputs.columns, answer), sheets.list_columns(records)
    check_names(form.rubric, RUBRIC, [WHOLE, *columns, *(["answer"] if answer in columns else [])])
    has_splits = "split" not in own and any(record.cells.get("split") for record in records)
    further = set(columns) if user_scorer else set(list_placeholders(form.rubric)) & set(columns)
    further -= {"", answer, *(inputs.columns if inputs.is_plain and user_scorer else ())}
    hint = FORMULA if name.lower().endswith((".xlsx", ".xlsm")) else ""
    if form.scorer == "set":  # a task may have no tags
        records = [
            record._replace(cells=record.cells | {answer: record.cells.get(answer) or NO_TAGS}) for record in records
        ]
    _check_cells(records, [inputs.columns, [answer]] if needs_answer else [inputs.columns], hint)
    tasks = []
    for number, record in enumerate(records, 1):
        cells = record.cells
        # A column that is the answer must not also be the type, which methods see on held-out tasks.
        taken = own if inputs.is_plain else [answer]
        optional: dict[str, Any] = {key: cells.get(key, "") for key in ("group", "type") if key not in taken}
        optional["fields"] = {key: cells.get(key, "") for key in sorted(further)}
        optional["input"], optional["parts"] = inputs.join(cells)
        split = sheets.read_split(record) if has_splits else None
        tasks.append(Task(id=f"t{number}", answer=cells.get(answer, ""), split=split, **optional))

    places = [record.place for record in records]
    semicolons = records[0].separator == ";"
    read = read_answers(tasks, records, inputs.columns, answer, form.scorer)
    tasks, labels = read.tasks, [*labels, *read.labels]
    # The scorer must suit every accepted answer, and leave room for the longest.
    accepted = [*zip(tasks, places, strict=True), *read.aliases]
    environment = SCORED_BY_AGENT
    if not self_scoring:
        samples, sample_places = zip(*accepted, strict=True)
        environment = configure(samples, sample_places, form, labels, semicolons=semicolons, timeout=timeout)
    environment = environment.model_copy(update={"inputs": inputs})
    warnings += [*read.notes, *_warn_of_unused(records, {*own, *further, *read.columns})]
    warnings += _warn_of_conflicts(tasks, places) + _warn_of_errors(tasks, places)
    if environment.choices:
        warnings += _warn_of_lone_labels(tasks, places, labels)
    elif not form.scorer:
        warnings += find_doubts(environment.scorer, [task.answer_text for task in tasks], places)
    if user_scorer and any(task.answer_text for task in tasks):
        warnings.append(ONLY_DATA if environment.hides_answers else TAUGHT)
    if _types_tell_answers(tasks):
        environment = environment.model_copy(update={"hides_types": True})
        warnings.append("The type column gives the answers away, so no context will be retrieved by it.")
    return TaskSet(name, tasks, environment, warnings, system)


def _check_cells(records: Sequence[sheets.Record], needed: Sequence[Sequence[str]], hint: str) -> None:
    """Of each list of columns, one must be filled."""
    for place, cells, _ in records:
        for columns in needed:
            longest = max(columns, key=lambda column: len(cells.get(column, "")))
            if not cells.get(longest):
                raise InputError(f"{place} has no {' or '.join(columns)}. Fill it in, or delete the row.{hint}")
            if len(cells[longest]) > sheets.MAX_CELL_CHARS:
                raise InputError(f"{place}: the {longest} is past the limit of {sheets.MAX_CELL_CHARS:,} characters.")


def _warn_of_unused(records: Sequence[sheets.Record], used: set[str]) -> list[str]:
    filled = dict.fromkeys(column for record in records for column, cell in record.cells.items() if cell)
    unused = [f"{column!r:.40}" for column in filled if column not in {*used, "group", "type", "split"}]
    if not unused:
        return []
    named = ", ".join(unused[:COLUMNS_NAMED]) + (" and more" if len(unused) > COLUMNS_NAMED else "")
    subject = f"The column {named} is" if len(unused) == 1 else f"The columns {named} are"
    return [f"{subject} not used. The agent sees only the input, to which a further --input-column adds."]


def _types_tell_answers(tasks: Sequence[Task]) -> bool:
    """Return whether a type is its task's answer, or nearly always comes with one answer, and not by chance.

    Retrieval sees a held-out task's type, so a gain could then come from the answer itself.
    """
    overall = Counter(label_key(task.answer_text) for task in tasks)
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        by_type[task.type][label_key(task.answer_text)] += 1
    for type, answers in by_type.items():
        ((answer, count),) = answers.most_common(1)
        share = overall[answer] / len(tasks)
        nearly_always = 1 - count / answers.total() < TELLING * (1 - share)
        if nearly_always and (label_key(type) == answer or share ** (count - 1) < CHANCE):
            return True
    return False


def _warn_of_conflicts(tasks: Sequence[Task], places: Sequence[str]) -> list[str]:
    first: dict[str, tuple[Task, str]] = {}
    found = []
    for task, place in zip(tasks, places, strict=True):
        other, other_place = first.setdefault(folded(task.input), (task, place))
        if label_key(other.answer_text) != label_key(task.answer_text):
            found.append(f"{other_place} and {place.rpartition(', ')[2]} have the same input and different answers.")
    if len(found) > NAMED_AT_MOST:
        found[NAMED_AT_MOST:] = [f"So have {len(found) - NAMED_AT_MOST} more pairs."]
    return found


def _warn_of_errors(tasks: Sequence[Task], places: Sequence[str]) -> list[str]:
    found = [
        (task.answer_text, place) for task, place in zip(tasks, places, strict=True) if task.answer_text in SHEET_ERRORS
    ]
    return [f"{place} has a spreadsheet's error, {answer}, as its answer." for answer, place in found[:NAMED_AT_MOST]]


def _warn_of_lone_labels(tasks: Sequence[Task], places: Sequence[str], known: Sequence[str]) -> list[str]:
    uses = Counter(map(label_key, [*known, *(task.answer_text for task in tasks)]))
    return [
        f"{place} alone has the label {task.answer_text!r}. If that is a slip, mend it: the agent is offered it too."
        for task, place in zip(tasks, places, strict=True)
        if uses[label_key(task.answer_text)] == 1
    ][:NAMED_AT_MOST]
