"""The user's own functions as an agent's tools, with tasks and a check of the outcome."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field, ValidationError

from evogate.core import usercode
from evogate.core.calls import call_from
from evogate.core.errors import Breakdown, InputError
from evogate.core.messages import Action
from evogate.core.values import Frozen
from evogate.envs.games.game import Counts, Game
from evogate.envs.games.userclass import as_given, describe_first, list_tasks, make_instance, read_rules
from evogate.envs.protocol import Observation, Task
from evogate.envs.tools.functions import INSTRUCTION, Toolbox, awaited, methods_of

NEEDS = "It must be a class with tasks, check(task, reply), and its tools as methods or in a list named tools."
HOOKS = {"reset": ("task",), "check": ("task", "reply"), "close": ()}
OWN_MEMBERS = ("tasks", "tools", *HOOKS)
STATED = ("max_steps", "replayable", "workers", "briefing", "reply_tokens")
MAX_TOOLS = 1000


class Checked(Frozen):
    """What ``check`` returns."""

    score: float = Field(ge=0, le=1)
    feedback: str = ""


class OwnTools(Game):
    """Plays ``tools:FILE:NAME``. An episode ends with the agent's first text."""

    def __init__(self, argument: str) -> None:
        if not usercode.file_of(argument):
            raise InputError(f"'tools:{argument}' names no class. Write it as tools:FILE:NAME.")
        loaded = usercode.load_function(f"{usercode.PREFIX}{argument}", named=f"tools:{argument}")
        self._make, self._name = loaded.call, argument.rpartition(":")[2]
        self._instance, self._playing = make_instance(self._make, self._name, ("tasks", "check"), NEEDS), False
        for hook, arguments in HOOKS.items():
            try:
                inspect.signature(getattr(self._instance, hook, lambda *_: None)).bind(*arguments)
            except TypeError as error:
                form = f"{hook}({', '.join(arguments)})"
                raise InputError(
                    f"evogate calls {form} on {self._name}. Give it that form, or rename a tool."
                ) from error
        self._functions = self._list_functions()
        if not 0 < len(self._functions) <= MAX_TOOLS:
            raise InputError(f"{self._name} must have 1 to {MAX_TOOLS:,} tools. {NEEDS}")
        self._toolbox = Toolbox(self._functions.values())
        is_replayable = getattr(self._instance, "replayable", False)
        defaults = {"max_steps": 10, "replayable": False, "reply_tokens": 256, "instruction": INSTRUCTION}
        # Tools with effects outside may share a file or a database, so only the user can allow more than one copy.
        found = {"workers": 8 if is_replayable else 1, "fingerprint": loaded.fingerprint, "tools": self._toolbox.tools}
        self.rules = read_rules(self._instance, self._name, STATED, defaults | found)

    def _list_functions(self) -> dict[str, Callable[..., Any]]:
        listed = getattr(self._instance, "tools", None) or methods_of(self._instance, but=OWN_MEMBERS)
        functions = list(listed() if callable(listed) else listed)
        names = [getattr(function, "__name__", "") if callable(function) else "" for function in functions]
        if not all(name.isidentifier() for name in names) or len(set(names)) < len(names):
            raise InputError(f"The tools of {self._name} must be functions, each with a name of its own.")
        return dict(zip(names, functions, strict=True))

    def tasks(self, counts: Counts) -> list[Task]:
        return list(map(self._with_calls, list_tasks(self._instance, self._name)))

    def _with_calls(self, task: Task) -> Task:
        if not task.input.strip():
            raise InputError(f"Task {task.id[1:]} of {self._name} has no 'input'. Make each task a dict with one.")
        given = as_given(task).get("calls") or []
        calls = list(map(call_from, given if isinstance(given, list) else [given]))
        if any(call.malformed or call.name not in self._functions for call in calls):
            raise InputError(
                f"Task {task.id[1:]} of {self._name} has wrong 'calls'. Each needs a tool's name and its arguments."
            )
        return task.model_copy(update={"answer": [call.model_dump(exclude={"id"}) for call in calls] or ""})

    def reset(self, task: Task, seed: int) -> Observation:
        self.close()
        self._instance, self._task, self._playing = self._make(), task, True
        if hasattr(self._instance, "reset"):
            awaited(self._instance.reset(as_given(task)))
        self._functions = self._list_functions()
        return Observation(task.input)

    def act(self, action: Action) -> Observation:
        return self.step(action) if isinstance(action, str) else self._toolbox.run(action, self._functions.__getitem__)

    def step(self, action: str) -> Observation:
        if self._task.practice:  # its input is not the one that the check is about
            return Observation(done=True)
        returned = awaited(self._instance.check(as_given(self._task), action))
        try:
            checked = Checked.model_validate(returned if isinstance(returned, Mapping) else {"score": returned})
        except ValidationError as invalid:
            raise Breakdown(f"returned a wrong {describe_first(invalid)} from check") from invalid
        return Observation(score=checked.score, done=True, feedback=checked.feedback)

    def close(self) -> None:
        playing, self._playing = self._playing, False
        if playing and hasattr(self._instance, "close"):
            awaited(self._instance.close())
