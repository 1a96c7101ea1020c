"""An interactive environment: a game that is played in worker processes, one episode in each."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Self, TypeGuard

from pydantic import Field

from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import HostedJobs, ModelCalls, call_hosted, then
from evogate.core.messages import ONE_CALL_OR_TEXT, Action, Calling
from evogate.core.redaction import known_keys, without_keys
from evogate.core.specs import conceal, reveal
from evogate.core.text import MAX_FEEDBACK_CHARS
from evogate.core.values import Frozen, derive_seed, storable
from evogate.core.worker import Worker, Workers
from evogate.envs.games.game import Counts, Game, Rules
from evogate.envs.inputs import Inputs
from evogate.envs.protocol import Ability, Awaited, Change, Observation, Task
from evogate.envs.scorers import folded

KINDS = {
    "alfworld": "games.alfworld:Alfworld",
    "twx": "games.twx:TextWorldExpress",
    "textworld": "games.textworld:TextWorld",
    "jericho": "games.jericho:Jericho",
    "gym": "games.gym:Gym",
    "miniwob": "games.miniwob:MiniWob",
    "workspace": "workspace.game:Workspace",
    "py": "games.custom:Custom",
    "tools": "tools.own:OwnTools",
    "tau": "tools.tau.game:TauBench",
    "browsergym": "tools.browser:BrowserGym",
}
"""Each kind's `Game` within `evogate.envs`. A worker imports only its own, which saves a third of its start."""
MAX_OBSERVATION_CHARS = 1_000_000
MAX_CHOICES = 10_000
INVALID = "That is not one of the valid actions."


class GameConfig(Frozen):
    """The `EnvironmentConfig` of a game: all that a resumed run needs to open it again."""

    spec: str
    """``KIND:ARGUMENT``."""
    folder: str
    """Where the run was started, which the argument's paths start from."""
    max_steps: int | None = None
    """By default the game says."""
    opening_chars: int = 0
    """The size of a first observation, for estimates."""
    model_calls: ModelCalls = Field(default={}, exclude_if=lambda calls: not calls)
    lists_actions: bool = Field(default=False, exclude_if=lambda lists: not lists)
    one_game: bool = Field(default=False, exclude_if=lambda one: not one)
    calling: Calling | None = Field(default=None, exclude_if=lambda calling: calling is None)
    caveat: str = Field(default="", exclude_if=lambda caveat: not caveat)

    interactive: ClassVar = True
    role: ClassVar = "environment"
    runs_code: ClassVar = True
    choices: ClassVar = None
    hides_types: ClassVar = False
    inputs: ClassVar = Inputs()
    reply_schema: ClassVar = None
    is_judged: ClassVar = False

    def open(self, workers: int | None, timeout: float) -> "Interactive":
        return Interactive(self, workers, timeout)

    def describe(self, max_steps: int) -> str:
        return f"at most {max_steps} steps each (see --max-steps)"

    def count_input(self, task: Task, count: Callable[[str], int]) -> int:
        return self.opening_chars // 4

    def scoring_request(self, task: Task) -> None:
        return None

    def teacher(self) -> Callable[[Task], str]:
        return lambda task: ""

    def inherited_options(self) -> dict[str, Any]:
        return {"max_steps": self.max_steps}

    def renew(self, tasks: Sequence[Task], max_steps: int | None) -> Self:
        return self.model_copy(update={"max_steps": max_steps})

    def with_spec(self, spec: str) -> Self:
        return self.model_copy(update={"spec": spec})

    def without_scores(self) -> Self:
        return self

    def rescorer(self) -> None:
        return None


def names_a_game(source: object) -> TypeGuard[str]:
    """Say whether what the user gave as tasks is ``KIND:ARGUMENT``, and no file."""
    return isinstance(source, str) and source.partition(":")[0] in KINDS and not os.path.isfile(source)


class Referee:
    """Stands before a game in its worker. The agent's mistakes stop here, so that none can break the game."""

    def __init__(self, spec: str) -> None:
        kind, _, argument = spec.partition(":")
        if not argument:
            raise InputError(f"'{spec}' names no tasks. Write it as {kind}:ARGUMENT.")
        if kind == "gym" and "miniwob/" in argument:
            kind, argument = "miniwob", argument.rpartition("/")[2].rpartition("-v")[0]
        game: Game = resolve_name(f"evogate.envs.{KINDS[kind]}")(argument)
        self._game = game
        self._keys = known_keys()
        self._jobs = HostedJobs(game.rules.model_calls)
        self.resume = self._jobs.resume
        self.describe, self.tasks, self.close = game.describe, game.tasks, game.close

    def reset(self, task: Task, seed: int, fingerprint: str, checkpoints: Path | None = None) -> object:
        if self._game.rules.fingerprint != fingerprint:  # a worker that starts late loads the code anew
            raise Breakdown("was edited while the run went on")
        self._practice, self._game.checkpoints = task.practice is not None, checkpoints
        return self._jobs.begin(then(self._game.reset(task, seed), partial(self._check_first, task)))

    def _check_first(self, task: Task, first: Observation) -> Observation:
        is_told = not self._practice or first.text == task.input
        first = self._check(first if is_told else dataclasses.replace(first, goal=task.input))
        if first.done:
            raise Breakdown("began an episode that is already done, or that has an empty list of actions")
        return first

    def step(self, action: Action) -> object:
        choices = self._last.choices
        valid = action if choices is None or not isinstance(action, str) else match_action(action, choices)
        if valid is None:
            return dataclasses.replace(
                self._last, text=INVALID, goal="", cue="", start="", failed=True, unreadable=True
            )
        return self._jobs.begin(then(self._game.act(valid), self._check))

    def probe(self, action: str) -> Observation:
        return Observation(storable(self._game.probe(action).text[:MAX_OBSERVATION_CHARS]))

    def skim(self, action: str) -> Observation:
        return self._check(self._game.skim(action))

    def _check(self, seen: Observation) -> Observation:
        if len(seen.text) > MAX_OBSERVATION_CHARS or len(seen.choices or ()) > MAX_CHOICES:
            raise Breakdown(f"is past the limit of {MAX_OBSERVATION_CHARS:,} characters or {MAX_CHOICES:,} actions")
        choices = None if seen.choices is None else tuple(dict.fromkeys(filter(str.strip, map(storable, seen.choices))))
        done = seen.done or choices == ()  # with no action left, the episode is over
        # In practice no score leaves the worker, so none can reach what is learned.
        score, feedback = (0, "") if self._practice else (seen.score, storable(seen.feedback)[:MAX_FEEDBACK_CHARS])
        feedback = without_keys(feedback, self._keys)
        work = tuple(Change(storable(what), *(text and storable(text) for text in texts)) for what, *texts in seen.work)
        text, goal, start = (without_keys(storable(own), self._keys) for own in (seen.text, seen.goal, seen.start))
        cleaned: dict[str, Any] = {"text": text, "goal": goal, "start": start, "feedback": feedback, "expected": ""}
        self._last = dataclasses.replace(seen, choices=choices, score=float(score), done=done, work=work, **cleaned)
        return self._last


def match_action(action: str, choices: Sequence[str]) -> str | None:
    """Return the valid action that a reply stands for, if any."""
    return action if action in choices else {_loosely(choice): choice for choice in choices}.get(_loosely(action))


def _loosely(action: str) -> str:
    return folded(action).strip(" .>`*")


class Interactive:
    """The `Environment` of a game, whose episodes are played in workers."""

    def __init__(self, config: GameConfig, workers: int | None, timeout: float) -> None:
        self._workers = Workers(partial(_worker, config, timeout))
        rules: Rules = self._workers.first_answer("describe")
        self.fingerprint = rules.fingerprint
        self.abilities = rules.extras | ({Ability.STEPS, Ability.REPLAY} if rules.replayable else {Ability.STEPS})
        self.background = rules.background or rules.briefing
        told = ("Reply with one action, and nothing else.", rules.briefing, rules.background)
        self.tools, self.briefing = rules.tools, rules.briefing if rules.tools else " ".join(filter(None, told))
        self.max_steps = config.max_steps or rules.max_steps
        self.reply_tokens, self.reply_pattern = rules.reply_tokens, rules.reply_pattern
        self.at_once, self._rules = workers or rules.workers, rules
        self.checkpoints: Path | None = None

    def world(self, task: Task, seed: int) -> "WorkerLease":
        return WorkerLease(self._workers, task, seed, self._rules, self.checkpoints)

    def close(self) -> None:
        self._workers.close()


class WorkerLease:
    """An episode's hold on a worker."""

    def __init__(self, workers: Workers, task: Task, seed: int, rules: Rules, checkpoints: Path | None) -> None:
        self._workers, self._worker, self._checkpoints = workers, workers.take(), checkpoints
        self._task, self._seed, self._rules, self._steps = task, seed, rules, 0

    def reset(self) -> Awaited:
        return self._call("reset", self._task, self._seed, self._rules.fingerprint, self._checkpoints)

    def step(self, action: Action) -> Awaited:
        self._steps += 1
        return self._call("step", action)

    def probe(self, action: str) -> Future[Observation]:
        return self._worker.call("probe", action)

    def skim(self, action: str) -> Future[Observation]:
        return self._worker.call("skim", action)

    def _call(self, method: str, *arguments: object) -> Awaited:
        if self._rules.model_calls:
            return call_hosted(self._worker, derive_seed(self._seed, self._steps), method, *arguments)
        return self._worker.call(method, *arguments)

    def close(self) -> None:
        self._workers.give_back(self._worker)


class Loaded(NamedTuple):
    tasks: list[Task]
    config: GameConfig
    rules: Rules


def load_game(spec: str, counts: Counts, max_steps: int | None, timeout: float) -> Loaded:
    """List the tasks and set the first one up, so that a game which cannot work is refused at the start."""
    config = GameConfig(spec=conceal(spec), folder=os.getcwd(), max_steps=max_steps)
    with closing(_worker(config, timeout)) as worker:
        try:
            rules: Rules = worker.call("describe").result()
            tasks: list[Task] = worker.call("tasks", counts).result()
            first = worker.call("reset", tasks[0], 0, rules.fingerprint).result()
        except Breakdown as breakdown:
            raise InputError(f"Cannot start: {breakdown}. Mend that first.") from breakdown
    first = first if isinstance(first, Observation) else Observation(tasks[0].input)  # it waits for a model
    chars = len(first.goal + first.text + ", ".join(first.choices or ()))
    seen = {"opening_chars": chars, "model_calls": rules.model_calls, "lists_actions": bool(first.choices)}
    stated = {"one_game": rules.one_game, "calling": ONE_CALL_OR_TEXT if rules.tools else None, "caveat": rules.caveat}
    return Loaded(tasks, config.model_copy(update=seen | stated), rules)


def _worker(config: GameConfig, timeout: float) -> Worker:
    return Worker(
        f"the environment {config.spec}", partial(Referee, reveal(config.spec)), folder=config.folder, timeout=timeout
    )
