"""Reading a user's class: its members, what it states of itself, and its tasks."""

import copy
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from evogate.core.errors import InputError
from evogate.core.values import canonical
from evogate.envs.games.game import Rules
from evogate.envs.protocol import SPLIT_NAMES, Task

MAX_TASKS = 100_000
ABOUT = ("type", "group", "split")


def make_instance(make: Callable[[], Any], name: str, members: Sequence[str], needs: str) -> Any:
    """Return an instance, or raise `InputError` with ``needs`` if it lacks one of the members."""
    try:
        inspect.signature(make).bind()
    except TypeError as error:
        raise InputError(f"{name} takes arguments, and evogate gives it none. {needs}") from error
    instance = make()
    if missing := [member for member in members if not hasattr(instance, member)]:
        raise InputError(f"{name} has no '{missing[0]}'. {needs}")
    return instance


def read_rules(instance: object, name: str, stated: Sequence[str], defaults: Mapping[str, Any]) -> Rules:
    """Return the rules, with each of the ``stated`` that the instance has in place of its default."""
    try:
        return Rules(**{**defaults, **{rule: getattr(instance, rule) for rule in stated if hasattr(instance, rule)}})
    except ValidationError as invalid:
        raise InputError(f"{name} has a wrong {describe_first(invalid)}. Mend it.") from invalid


def list_tasks(instance: Any, name: str) -> list[Task]:
    """Return the tasks that the instance's ``tasks`` holds or returns."""
    listed = instance.tasks() if callable(instance.tasks) else instance.tasks
    tasks = [_read_task(name, number, given) for number, given in zip(range(1, MAX_TASKS + 2), listed, strict=False)]
    if not 0 < len(tasks) <= MAX_TASKS:
        raise InputError(f"{name} must list 1 to {MAX_TASKS:,} tasks. About 200 work well.")
    if len({task.split is None for task in tasks}) > 1:
        raise InputError(f"Only some tasks of {name} have a split. Give it to all, or to none.")
    return tasks


def _read_task(name: str, number: int, given: object) -> Task:
    try:
        data = json.loads(canonical(given))
    except (TypeError, ValueError) as error:
        raise InputError(f"Task {number} of {name} is not JSON ({error}). Use dicts and lists.") from error
    known = data if isinstance(data, dict) else {}
    fields: dict[str, Any] = {key: "" if known.get(key) is None else str(known[key]) for key in ("input", *ABOUT)}
    split = fields.pop("split").strip().lower()
    if split and split not in SPLIT_NAMES:
        raise InputError(f"Task {number} of {name} has the split {split!r}. Use evolve, validate or test.")
    # Without its group and split, so that the same task in two splits is seen as a duplicate.
    data = {key: value for key, value in known.items() if key not in ABOUT[1:]} if known else data
    return Task(id=f"t{number}", split=SPLIT_NAMES.get(split), data={"task": data}, **fields)


def as_given(task: Task) -> Any:
    """Return a task as the user listed it. One to practise on has its own input."""
    assert isinstance(task.data, dict)
    given = copy.deepcopy(task.data["task"])  # which the user's code may change
    return given | {"input": task.input} if task.practice and isinstance(given, dict) else given


def describe_first(invalid: ValidationError) -> str:
    """Name the first fault of a value."""
    error = invalid.errors()[0]
    return f"'{'.'.join(map(str, error['loc']))}' ({error['msg']})"
