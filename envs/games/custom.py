"""A user's own environment: a class with ``tasks``, ``reset`` and ``step``."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import Job, then
from evogate.core.messages import Action, Tool
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import Frozen, canonical
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import SPLIT_NAMES, Ability, Change, Observation, Task

MAX_TASKS = 100_000
STATED = ("max_steps", "replayable", "workers", "one_game", "briefing", "model_calls")
ABOUT = ("type", "group", "split")


class Returned(Frozen):
    """What ``reset`` and ``step`` return."""

    text: str = ""
    choices: tuple[str, ...] | None = None
    score: float | None = Field(None, ge=0, le=1)
    done: bool = False
    feedback: str = ""
    failed: bool = False
    work: str | None = None
    tools: tuple[Tool, ...] = ()


class Custom(Game):
    """Plays ``py:FILE:CLASS``, and checks all that the user's class returns."""

    def __init__(self, argument: str) -> None:
        loaded = usercode.load_function(f"{usercode.PREFIX}{argument}")
        self._make = loaded.call
        self._name = argument.rpartition(":")[2]
        if missing := [name for name in ("tasks", "reset", "step") if not hasattr(self._make, name)]:
            raise InputError(
                f"{self._name} has no '{missing[0]}'. An environment is a class with tasks(), reset(task, seed) "
                "and step(action)."
            )
        self._game: Any = self._make()
        self._playing = False
        stated = {name: getattr(self._game, name) for name in STATED if hasattr(self._game, name)}
        if hasattr(self._game, "probe"):
            stated["extras"] = frozenset([Ability.SNAPSHOT, Ability.NEW_TASKS])
        try:
            self.rules = Rules(**{"max_steps": 20, "replayable": False, **stated, "fingerprint": loaded.fingerprint})
        except ValidationError as invalid:
            raise InputError(f"{self._name} has a wrong {_describe_first(invalid)}. Mend it.") from invalid

    def tasks(self, counts: Counts) -> list[Task]:
        listed = self._game.tasks() if callable(self._game.tasks) else self._game.tasks
        tasks = [self._task(number, given) for number, given in zip(range(1, MAX_TASKS + 2), listed, strict=False)]
        if not 0 < len(tasks) <= MAX_TASKS:
            raise InputError(f"{self._name} must list 1 to {MAX_TASKS:,} tasks. About 200 work well.")
        if len({task.split is None for task in tasks}) > 1:
            raise InputError(f"Only some tasks of {self._name} have a split. Give it to all, or to none.")
        if Ability.SNAPSHOT in self.rules.extras and not all(task.input for task in tasks):
            raise InputError(f"{self._name} has a probe, and a task without an 'input' for its verifier. Add one.")
        return tasks

    def _task(self, number: int, given: object) -> Task:
        try:
            data = json.loads(canonical(given))
        except (TypeError, ValueError) as error:
            raise InputError(f"Task {number} of {self._name} is not JSON ({error}). Use dicts and lists.") from error
        known = data if isinstance(data, dict) else {}
        fields: dict[str, Any] = {key: "" if known.get(key) is None else str(known[key]) for key in ("input", *ABOUT)}
        split = fields.pop("split").strip().lower()
        if split and split not in SPLIT_NAMES:
            raise InputError(f"Task {number} of {self._name} has the split {split!r}. Use evolve, validate or test.")
        # Without its group and split, so that the same task in two splits is seen as a duplicate.
        data = {key: value for key, value in known.items() if key not in ABOUT[1:]} if known else data
        return Task(id=f"t{number}", split=SPLIT_NAMES.get(split), data={"task": data}, **fields)

    def reset(self, task: Task, seed: int) -> Observation | Job[Observation]:
        assert isinstance(task.data, dict)
        self.close()
        self._game, self._score = self._make(), 0.0  # a new one, so that no episode can leave a trace in the next
        given = task.data["task"]
        if task.practice and isinstance(given, dict):
            given = given | {"input": task.input}
        returned = self._game.reset(given, seed)
        self._playing = True
        return then(returned, lambda first: self._begin(self._validate("reset", first), task.input))

    def _begin(self, first: Returned, goal: str) -> Observation:
        self._start = self._work = (first.work or "")[:MAX_FEEDBACK_CHARS]
        return self._observe(first, goal)

    def step(self, action: Action) -> Observation | Job[Observation]:
        returned = self._game.step(action if isinstance(action, str) else action.model_dump())
        return then(returned, lambda seen: self._observe(self._validate("step", seen)))

    act = step

    def probe(self, action: str) -> Observation:
        """Return only the text, since the user's ``probe`` may return all that ``step`` does, with the score."""
        return Observation(self._validate("probe", self._game.probe(action)).text)

    def _validate(self, method: str, returned: object) -> Returned:
        if not isinstance(returned, str | Mapping):
            raise Breakdown(f"returned {returned!r:.60} from {method}, which must return a string or a dict")
        try:
            return Returned.model_validate({"text": returned} if isinstance(returned, str) else {**returned})
        except ValidationError as invalid:
            raise Breakdown(f"returned a wrong {_describe_first(invalid)} from {method}") from invalid

    def _observe(self, seen: Returned, goal: str = "") -> Observation:
        """A score or a work that is left out stays as it was."""
        self._score = self._score if seen.score is None else seen.score
        self._work = self._work if seen.work is None else seen.work[:MAX_FEEDBACK_CHARS]
        work = () if self._work == self._start else (Change("the work", self._work, self._start or None),)
        fields: dict[str, Any] = dict(seen, score=self._score, work=work)
        return Observation(**fields, goal=goal, start=self._start)

    def close(self) -> None:
        playing, self._playing = self._playing, False
        if playing and hasattr(self._game, "close"):
            self._game.close()


def _describe_first(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    return f"'{error['loc'][0]}' ({error['msg']})"
