"""What the engine needs from tasks and environments."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from evogate.core.values import Frozen


class Split(StrEnum):
    EVOLVE = "evolve"
    """What a method learns from."""
    VALIDATE = "validate"
    """Chooses between candidates. Only its scores reach a method."""
    TEST = "test"
    """Played after the choice."""


class Task(Frozen):
    id: str
    input: str
    answer: str = ""
    group: str = ""
    """Tasks of one group are not independent: they stay in one split, and count as one on test."""
    type: str = ""
    split: Split | None = None
    """The split that the task's source put it in, if any."""


class Ability(StrEnum):
    """What an environment can do. A method that needs more is refused at the start."""

    CHOICES = "offer choices"
    REPLAY = "replay an episode from its actions"
    SNAPSHOT = "snapshot its state"
    PROGRAMS = "run programs"
    NEW_TASKS = "host new tasks"


@dataclass(frozen=True, slots=True)
class Observation:
    text: str = ""
    choices: tuple[str, ...] | None = None
    """The valid actions, where the environment lists them."""
    score: float = 0.0
    """The episode's score so far, in [0, 1]."""
    done: bool = False
    feedback: str = ""
    expected: str = ""
    """The right answer, where there is one. Like the feedback, it is given only once the episode is done."""


class World(Protocol):
    """One episode's own state. An exception is a breakdown, so the agent's mistakes must not raise."""

    def reset(self) -> Observation: ...

    def step(self, action: str) -> Observation: ...

    def close(self) -> None: ...


class Environment(Protocol):
    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def fingerprint(self) -> str:
        """Changes when the same actions would score differently."""

    @property
    def briefing(self) -> str:
        """What every agent is told about the form of its replies."""

    @property
    def max_steps(self) -> int: ...

    @property
    def reply_tokens(self) -> int:
        """Room enough for one action."""

    def world(self, task: Task, seed: int) -> World: ...
