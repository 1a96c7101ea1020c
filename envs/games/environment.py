"""An interactive environment: a game that is played in worker processes, one episode in each."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeGuard

from evogate.core.errors import Breakdown, InputError
from evogate.core.redaction import known_keys, without_keys
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import Frozen, storable
from evogate.core.worker import Worker, Workers
from evogate.envs.games import alfworld, custom, gym, jericho, miniwob, textworld, twx
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.protocol import Ability, Change, Observation, Task
from evogate.envs.scorers import folded
from evogate.envs.workspace.game import Workspace

KINDS: dict[str, Callable[[str], Game]] = {
    "alfworld": alfworld.Alfworld,
    "twx": twx.TextWorldExpress,
    "textworld": textworld.TextWorld,
    "jericho": jericho.Jericho,
    "gym": gym.Gym,
    "miniwob": miniwob.MiniWob,
    "workspace": Workspace,
    "py": custom.Custom,
}
INSTRUCTION = "You act in a text environment. Complete your task, one action at a time."
MAX_OBSERVATION_CHARS = 1_000_000
MAX_CHOICES = 10_000
INVALID = "That is not one of the valid actions."


class GameConfig(Frozen):
    """All that a resumed run needs to open the game again."""

    spec: str
    """``KIND:ARGUMENT``."""
    folder: str
    """Where the run was started, which the argument's paths start from."""
    max_steps: int | None = None
    """By default the game says."""
    opening_chars: int = 0
    """The size of a first observation, for estimates."""


def names_a_game(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and source.partition(":")[0] in KINDS and not os.path.isfile(source)


class Referee:
    """Stands before a game in its worker. The agent's mistakes stop here, so that none can break the game."""

    def __init__(self, spec: str) -> None:
        kind, _, argument = spec.partition(":")
        if not argument:
            raise InputError(f"'{spec}' names no tasks. Write it as {kind}:ARGUMENT.")
        if kind == "gym" and "miniwob/" in argument:
            kind, argument = "miniwob", argument.rpartition("/")[2].rpartition("-v")[0]
        self._game = game = KINDS[kind](argument)
        self._keys = known_keys()
        self.describe, self.tasks, self.close = game.describe, game.tasks, game.close

    def reset(self, task: Task, seed: int, fingerprint: str) -> Observation:
        if self._game.rules.fingerprint != fingerprint:  # a worker that starts late loads the code anew
            raise Breakdown("was edited while the run went on")
        self._practice = task.practice is not None
        first = self._game.reset(task, seed)
        first = self._checked(dataclasses.replace(first, goal=task.input) if self._practice else first)
        if first.done:
            raise Breakdown("began an episode that is already done, or that has an empty list of actions")
        return first

    def step(self, action: str) -> Observation:
        choices = self._last.choices
        valid = action if choices is None else match_action(action, choices)
        if valid is None:
            return Observation(INVALID, choices, self._last.score, failed=True, work=self._last.work, unreadable=True)
        return self._checked(self._game.step(valid))

    def probe(self, action: str) -> Observation:
        return Observation(storable(self._game.probe(action).text[:MAX_OBSERVATION_CHARS]))

    def _checked(self, seen: Observation) -> Observation:
        if len(seen.text) > MAX_OBSERVATION_CHARS or len(seen.choices or ()) > MAX_CHOICES:
            raise Breakdown(f"is past the limit of {MAX_OBSERVATION_CHARS:,} characters or {MAX_CHOICES:,} actions")
        choices = None if seen.choices is None else tuple(dict.fromkeys(filter(str.strip, map(storable, seen.choices))))
        done = seen.done or choices == ()  # with no action left, the episode is over
        # In practice no score leaves the worker, so none can reach what is learned.
        score, feedback = (0, "") if self._practice else (seen.score, storable(seen.feedback)[:MAX_FEEDBACK_CHARS])
        feedback = without_keys(feedback, self._keys)
        work = tuple(Change(storable(what), *(text and storable(text) for text in texts)) for what, *texts in seen.work)
        text, goal, start = (without_keys(storable(own), self._keys) for own in (seen.text, seen.goal, seen.start))
        self._last = Observation(
            text,
            choices,
            float(score),
            done,
            feedback,
            "",
            goal,
            seen.failed,
            seen.cue,
            start,
            work,
            unreadable=seen.unreadable,
        )
        return self._last


def match_action(action: str, choices: Sequence[str]) -> str | None:
    """The valid action that a reply stands for, if any."""
    return action if action in choices else {_loosely(choice): choice for choice in choices}.get(_loosely(action))


def _loosely(action: str) -> str:
    return folded(action).strip(" .>`*")


class Interactive:
    def __init__(self, config: GameConfig, workers: int | None, timeout: float) -> None:
        self._workers = Workers(partial(_worker, config, timeout))
        rules: Rules = self._workers.first_answer("describe")
        self.fingerprint = rules.fingerprint
        self.abilities = frozenset([Ability.STEPS, *[Ability.REPLAY] * rules.replayable, *rules.extras])
        self.background = rules.background or rules.briefing
        told = ("Reply with one action, and nothing else.", rules.briefing, rules.background)
        self.briefing = " ".join(filter(None, told))
        self.max_steps = config.max_steps or rules.max_steps
        self.reply_tokens, self.reply_pattern = rules.reply_tokens, rules.reply_pattern
        self.at_once = workers or rules.workers

    def world(self, task: Task, seed: int) -> "WorkerLease":
        return WorkerLease(self._workers, task, seed, self.fingerprint)

    def close(self) -> None:
        self._workers.close()


class WorkerLease:
    """An episode's hold on a worker."""

    def __init__(self, workers: Workers, task: Task, seed: int, fingerprint: str) -> None:
        self._workers, self._worker = workers, workers.take()
        self._start = (task, seed, fingerprint)

    def reset(self) -> Future[Observation]:
        return self._worker.call("reset", *self._start)

    def step(self, action: str) -> Future[Observation]:
        return self._worker.call("step", action)

    def probe(self, action: str) -> Future[Observation]:
        return self._worker.call("probe", action)

    def close(self) -> None:
        self._workers.give_back(self._worker)


class Loaded(NamedTuple):
    tasks: list[Task]
    config: GameConfig
    rules: Rules


def load_game(spec: str, counts: Counts, max_steps: int | None, timeout: float) -> Loaded:
    """List the tasks and set the first one up, so that a game which cannot work is refused at the start."""
    config = GameConfig(spec=spec, folder=os.getcwd(), max_steps=max_steps)
    with closing(_worker(config, timeout)) as worker:
        try:
            rules: Rules = worker.call("describe").result()
            tasks: list[Task] = worker.call("tasks", counts).result()
            first: Observation = worker.call("reset", tasks[0], 0, rules.fingerprint).result()
        except Breakdown as breakdown:
            raise InputError(f"Cannot start: {breakdown}. Mend that first.") from breakdown
    chars = len(first.goal + first.text + ", ".join(first.choices or ()))
    return Loaded(tasks, config.model_copy(update={"opening_chars": chars}), rules)


def _worker(config: GameConfig, timeout: float) -> Worker:
    return Worker(
        f"the environment {config.spec}", partial(Referee, config.spec), folder=config.folder, timeout=timeout
    )
