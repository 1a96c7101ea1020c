"""A user's own environment: a class with ``tasks``, ``reset`` and ``step``."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from evogate.core import usercode
from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import Job, then
from evogate.core.messages import Action, Tool
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import Frozen
from evogate.envs.games.game import Counts, Game, split_settings
from evogate.envs.games.interpreter import Interpreter
from evogate.envs.games.userclass import as_given, describe_first, list_tasks, make_instance, read_rules
from evogate.envs.protocol import Ability, Change, Observation, Task

STATED = ("max_steps", "replayable", "workers", "one_game", "briefing", "model_calls")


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
        argument, settings = split_settings(argument, "python")
        self._name = argument.rpartition(":")[2]
        self._elsewhere = Interpreter(settings["python"], argument) if settings else None
        loaded = self._elsewhere or usercode.load_function(f"{usercode.PREFIX}{argument}")
        self._make = loaded.call
        needs = "An environment is a class with tasks(), reset(task, seed) and step(action)."
        self._game: Any = make_instance(self._make, self._name, ("tasks", "reset", "step"), needs)
        self._playing = False
        extras = frozenset([Ability.SNAPSHOT, Ability.NEW_TASKS] if hasattr(self._game, "probe") else [])
        given = {"max_steps": 20, "replayable": False, "fingerprint": loaded.fingerprint, "extras": extras}
        self.rules = read_rules(self._game, self._name, STATED, given)

    def tasks(self, counts: Counts) -> list[Task]:
        tasks = list_tasks(self._game, self._name)
        if Ability.SNAPSHOT in self.rules.extras and not all(task.input for task in tasks):
            raise InputError(f"{self._name} has a probe, and a task without an 'input' for its verifier. Add one.")
        return tasks

    def reset(self, task: Task, seed: int) -> Observation | Job[Observation]:
        self._end_episode()
        self._game, self._score = self._make(), 0.0  # a new one, so that no episode can leave a trace in the next
        returned = self._game.reset(as_given(task), seed)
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
            raise Breakdown(f"returned a wrong {describe_first(invalid)} from {method}") from invalid

    def _observe(self, seen: Returned, goal: str = "") -> Observation:
        """A score or a work that is left out stays as it was."""
        self._score = self._score if seen.score is None else seen.score
        self._work = self._work if seen.work is None else seen.work[:MAX_FEEDBACK_CHARS]
        work = () if self._work == self._start else (Change("the work", self._work, self._start or None),)
        fields: dict[str, Any] = dict(seen, score=self._score, work=work)
        return Observation(**fields, goal=goal, start=self._start)

    def close(self) -> None:
        self._end_episode()
        if self._elsewhere:
            self._elsewhere.close()

    def _end_episode(self) -> None:
        playing, self._playing = self._playing, False
        if playing and hasattr(self._game, "close"):
            self._game.close()
