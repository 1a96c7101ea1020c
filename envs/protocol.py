"""What the engine needs from tasks and environments."""

from concurrent.futures import Future
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from pydantic import JsonValue

from evogate.core.values import Frozen


class Split(StrEnum):
    EVOLVE = "evolve"
    """What a method learns from."""
    VALIDATE = "validate"
    """Chooses between candidates. Only its scores reach a method."""
    TEST = "test"
    """Played after the choice."""


SPLIT_NAMES = {
    **dict.fromkeys(["evolve", "train", "training"], Split.EVOLVE),
    **dict.fromkeys(["validate", "validation", "valid", "val", "dev"], Split.VALIDATE),
    "test": Split.TEST,
}


class Task(Frozen):
    id: str
    input: str
    answer: str = ""
    group: str = ""
    """Tasks of one group are not independent: they stay in one split, and count as one on test."""
    type: str = ""
    split: Split | None = None
    """The split that the task's source put it in, if any."""
    data: JsonValue = None
    """What an interactive environment sets the task up from. The same input with other data is another task."""


class Ability(StrEnum):
    """What an environment can do. A method that needs more is refused at the start."""

    CHOICES = "offer choices"
    """One closed set of them, which are the answers."""
    STEPS = "be played over many steps"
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
    goal: str = ""
    """What the agent is to achieve, where the first observation states that apart from its text."""


Awaited = Observation | Future[Observation]
"""A future lets the other episodes go on while this one's environment works."""


class World(Protocol):
    """One episode's own state. An exception is a breakdown, so the agent's mistakes must not raise."""

    def reset(self) -> Awaited: ...

    def step(self, action: str) -> Awaited: ...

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

    @property
    def at_once(self) -> int | None:
        """The most episodes that may be under way, if there is a limit."""

    def world(self, task: Task, seed: int) -> World: ...

    def close(self) -> None: ...
