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


class Seen(Frozen):
    """What ``reset`` and ``step`` return."""

    text: str
    choices: tuple[str, ...] | None = None
    score: float | None = Field(None, ge=0, le=1)
    done: bool = False
    feedback: str = ""
    failed: bool = False
    work: str | None = None
    tools: tuple[Tool, ...] = ()


class Custom(Game):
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
            raise InputError(f"{self._name} has a wrong {_first(invalid)}. Mend it.") from invalid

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
        fields: dict[str, Any] = {
            name: "" if known.get(name) is None else str(known[name]) for name in ("input", *ABOUT)
        }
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
        self._works: list[str] = []
        given = task.data["task"]
        first = self._game.reset(
            given | {"input": task.input} if task.practice and isinstance(given, dict) else given, seed
        )
        self._playing = True
        return then(first, lambda seen: self._observation("reset", seen, goal=task.input))

    def step(self, action: Action) -> Observation | Job[Observation]:
        returned = self._game.step(action if isinstance(action, str) else action.model_dump())
        return then(returned, lambda seen: self._observation("step", seen))

    act = step

    def probe(self, action: str) -> Observation:
        """Only its text, since it may be all that ``step`` returns, with the score."""
        return Observation(self._seen("probe", self._game.probe(action)).text)

    def _seen(self, method: str, returned: object) -> Seen:
        if not isinstance(returned, str | Mapping):
            raise Breakdown(f"returned {returned!r:.60} from {method}, which must return a string or a dict")
        try:
            return Seen.model_validate({"text": returned} if isinstance(returned, str) else {"text": "", **returned})
        except ValidationError as invalid:
            raise Breakdown(f"returned a wrong {_first(invalid)} from {method}") from invalid

    def _observation(self, method: str, returned: object, goal: str = "") -> Observation:
        seen = self._seen(method, returned)
        self._score = self._score if seen.score is None else seen.score
        stated = [seen.work[:MAX_FEEDBACK_CHARS]] if seen.work is not None else self._works[-1:] or [""]
        start, now = self._works = [(self._works or stated)[0], *stated]
        work = (Change("the work", now, start or None),) * (now != start)
        return Observation(
            seen.text,
            seen.choices,
            self._score,
            seen.done,
            seen.feedback,
            "",
            goal,
            seen.failed,
            "",
            start,
            work,
            tools=seen.tools,
        )

    def close(self) -> None:
        playing, self._playing = self._playing, False
        if playing and hasattr(self._game, "close"):
            self._game.close()


def _first(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    return f"'{error['loc'][0]}' ({error['msg']})"
