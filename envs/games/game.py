"""What an adapter is, and what several of them need."""

import hashlib
import importlib
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from evogate.core.errors import Breakdown, InputError
from evogate.core.jobs import Job, ModelCalls
from evogate.core.messages import Action, Tool
from evogate.core.paths import command_line
from evogate.core.values import Frozen
from evogate.envs.protocol import Ability, Observation, Split, Task

Counts = Mapping[Split, int]
"""How many tasks each split wants, for a game that can make any number."""

INSTRUCTION = "You act in a text environment. Complete your task, one action at a time."
FIRST_SEED = {Split.EVOLVE: 1, Split.VALIDATE: 1_000_001, Split.TEST: 2_000_001}
"""Far apart, so that a larger split never takes a seed from another."""


class Rules(Frozen):
    """What the engine must know about a game."""

    fingerprint: str
    """Changes when the same actions could score differently."""
    max_steps: int = Field(ge=1)
    replayable: bool
    """Whether the same task, seed and actions always give the same observations."""
    workers: int | None = Field(default=None, ge=1, le=16)
    """The most copies that run by default, if each is heavy."""
    one_game: bool = False
    """Whether the tasks are only seeds of a single game."""
    briefing: str = ""
    """What the agent must know about the form of an action."""
    reply_tokens: int = Field(default=64, ge=1)
    """Room enough for one."""
    reply_pattern: str | None = None
    background: str = ""
    """What anyone should know about the place, the verifier too."""
    extras: frozenset[Ability] = frozenset()
    model_calls: ModelCalls = {}
    tools: tuple[Tool, ...] = ()
    """With any, the briefing is the agent's policy, of which only the relevant parts are shown if it is too long."""
    instruction: str = INSTRUCTION
    """The starting agent's, unless the user gives one."""
    caveat: str = ""


class Game(ABC):
    """Plays one episode after another. It is made from the ``ARGUMENT`` of ``KIND:ARGUMENT``."""

    rules: Rules
    checkpoints: Path | None = None
    """A folder that outlasts a kill, and is emptied when the run's step ends. Only `Ability.PROGRAMS` gets one."""

    @abstractmethod
    def __init__(self, argument: str) -> None: ...

    @abstractmethod
    def tasks(self, counts: Counts) -> list[Task]:
        """Return the game's tasks. A game that can make any number makes ``counts`` of them."""

    @abstractmethod
    def reset(self, task: Task, seed: int) -> Observation | Job[Observation]:
        """Begin an episode of the task, and return its first observation."""

    @abstractmethod
    def step(self, action: str) -> Observation | Job[Observation]:
        """Take an action, and return what follows. Where the last observation listed choices, it is one of them."""

    def act(self, action: Action) -> Observation | Job[Observation]:
        """Take a text or a call. A game that offers tools overrides this."""
        return self.step(str(action))

    def probe(self, action: str) -> Observation:
        """Return what the action would show, and leave the state as it is. Only `Ability.SNAPSHOT` needs this."""
        raise NotImplementedError

    def skim(self, action: str) -> Observation:
        """Take an action, and list none after it. Only `Ability.SKIM` needs this."""
        raise NotImplementedError

    def describe(self) -> Rules:
        """Return the rules, for a caller in another process."""
        return self.rules

    def close(self) -> None:  # noqa: B027
        """Stop what the game started."""


def import_extra(module: str, package: str, extra: str) -> Any:
    """Import a module of one of evogate's extras, or raise an `InputError` that says how to install ``package``."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"These tasks need evogate's extra '{extra}' ({error}). "
            f"Install it with: {command_line([sys.executable, '-m', 'pip', 'install', package])}"
        ) from error


def seed_tasks(counts: Counts, name: Callable[[int], str]) -> list[Task]:
    """Return tasks that are seeds. ``name`` gives the type of each."""
    return [
        Task(id=f"s{seed}", input=f"{name(seed)}, seed {seed}", type=name(seed), split=split, data=seed)
        for split in Split
        for seed in range(FIRST_SEED[split], FIRST_SEED[split] + counts[split])
    ]


def seed_of(task: Task) -> int:
    """Return the seed of a task from `seed_tasks`."""
    assert isinstance(task.data, int)
    return task.data


def split_settings(argument: str, *known: str) -> tuple[str, dict[str, str]]:
    """Return an argument without its closing ``,KEY=VALUE`` parts, and those. A path may have commas of its own."""
    settings: dict[str, str] = {}
    while found := re.fullmatch(r"(.*),\s*(\w+)\s*=([^,]*)", argument):
        if found[2].lower() not in known:
            raise InputError(f"These tasks have no setting '{found[2]}'. Choose from: {', '.join(known)}.")
        argument, settings[found[2].lower()] = found[1], found[3].strip()
    return argument, settings


def file_hash(path: Path) -> str:
    """Return a short hash of a file's content."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def task_file(folder: Path, task: Task) -> Path:
    """Return the file of a task whose data is a ``file`` and its ``hash``. One that has changed raises `Breakdown`."""
    assert isinstance(task.data, dict)
    path = folder / str(task.data["file"])
    if file_hash(path) != task.data["hash"]:
        raise Breakdown(f"found that {path} has changed since the run began")
    return path


def tidy(text: str) -> str:
    """Remove the blank lines and runs of spaces that games print, and that cost tokens."""
    return "\n".join(line for line in (re.sub(r"\s+", " ", line).strip() for line in text.splitlines()) if line)
