"""What the engine needs from tasks and environments."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from pydantic import ConfigDict, Field, JsonValue

from evogate.core.jobs import Job, ModelCalls
from evogate.core.messages import ONE_CALL_OR_TEXT, Action, Calling, Request, Tool
from evogate.core.values import Frozen
from evogate.envs.inputs import Inputs, Parts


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


class Practice(Frozen):
    """Makes a task one to practise on: it starts as its base does, and nothing scores it."""

    base: str
    """The id of an evolve task."""
    invented: bool = False
    """Whether its instruction is a new one."""
    prepare: str = ""
    """A program that changes the base's files first. It has no more rights than the agent's."""


class Trace(Frozen):
    """An episode that the user's log recorded."""

    reply: str
    score: float
    feedback: str = ""
    work: str = ""
    """The tool calls and results before the reply."""


class Task(Frozen):
    """One question, or what an environment sets one episode up from."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: str
    input: str
    """The text that the agent is given."""
    answer: JsonValue = ""
    group: str = ""
    """Tasks of one group are not independent: they stay in one split, and count as one on test."""
    type: str = ""
    split: Split | None = None
    """The split that the task's source put it in, if any."""
    data: JsonValue = None
    """What an interactive environment sets the task up from. The same input with other data is another task."""
    practice: Practice | None = None
    fields: dict[str, JsonValue] = Field(default_factory=dict, alias="columns", exclude_if=lambda fields: not fields)
    """Its named values, such as a row's further cells. A scorer gets them, and the agent does not."""
    repeats: tuple[str, ...] = Field(default=(), exclude_if=lambda repeats: not repeats)
    """The marks of tasks that it nearly repeats. Like a group, they keep it in one split with those."""
    alternatives: tuple[str, ...] = Field(default=(), exclude_if=lambda alternatives: not alternatives)
    """Replies that are as right as the answer."""
    parts: Parts = Field(default_factory=dict, exclude_if=lambda parts: not parts)
    """The fields that the input was made of, for a prompt's placeholders."""
    trace: Trace | None = Field(default=None, exclude_if=lambda trace: trace is None)
    """Set for a task from a log, which is never played: this stands for each of its episodes."""
    spare: bool = Field(default=False, exclude_if=lambda spare: not spare)
    """Set for an evolve task past the split's cap. It is never played, and serves only as a worked case."""
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)
    """Those of a question that is answered by calls."""
    idle_score: float | None = Field(default=None, exclude_if=lambda score: score is None)
    """What doing nothing scores, where that is known."""
    trial_of: str = Field(default="", exclude_if=lambda task: not task)
    """Names the task of which this is one of several trials."""

    @property
    def answer_text(self) -> str:
        """The answer as a reply would give it, which is JSON for any value but a text."""
        return self.answer if isinstance(self.answer, str) else json.dumps(self.answer, ensure_ascii=False)


class Ability(StrEnum):
    """What an environment can do. A method that needs more is refused at the start."""

    CHOICES = "offer choices"
    """One closed set of them, which are the answers."""
    STEPS = "be played over many steps"
    REPLAY = "replay an episode from its actions"
    SNAPSHOT = "be probed on a copy"
    PROGRAMS = "run programs"
    NEW_TASKS = "host invented tasks"
    SKIM = "spare the time that listing the valid actions takes"


class Change(NamedTuple):
    """A part of the agent's work."""

    what: str
    """Such as ``the file a.txt``. Without an ``after``, it is a whole statement."""
    after: str | None = None
    before: str | None = None
    """None for what is new."""


ANSWER = "the answer"
"""The `Change.what` of an answer to the task's question."""


@dataclass(frozen=True, slots=True)
class Observation:
    """What an environment shows at an episode's start, or after an action."""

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
    failed: bool = False
    """Whether the action ended in an error, as the agent can see."""
    cue: str = ""
    """Asks for the next action, after the text."""
    start: str = ""
    """What the task starts with, in the first observation. The agent is not shown it."""
    work: tuple[Change, ...] = ()
    """All that differs from the start, for a verifier. The agent is not shown it."""
    answer: str = ""
    """What the scorer read the reply as, such as a label without the words around it."""
    unreadable: bool = False
    """Whether the reply held nothing that could be an answer or an action, such as none of the labels."""
    tools: tuple[Tool, ...] = ()
    """The tools that the next action may call, in place of the environment's."""
    calling: Calling = ONE_CALL_OR_TEXT
    measures: Mapping[str, float] | None = None
    """A scorer's further figures."""


Awaited = Observation | Future[Observation] | Job[Observation]
"""A future lets the other episodes go on while this one's environment works, and a job may also ask a model."""


class World(Protocol):
    """One episode's own state. An exception is a breakdown, so the agent's mistakes must not raise."""

    def reset(self) -> Awaited:
        """Return the first observation."""

    def step(self, action: Action) -> Awaited:
        """Take an action, and return what follows."""

    def close(self) -> None: ...


class Copyable(World, Protocol):
    """The world of an environment with `Ability.SNAPSHOT`."""

    def probe(self, action: str) -> Awaited:
        """Return what the action would show, taken on a copy."""


class Skimmable(World, Protocol):
    """The world of an environment with `Ability.SKIM`."""

    def skim(self, action: str) -> Awaited:
        """Take an action that was valid in another play, and return what follows without its valid actions."""


class Environment(Protocol):
    """Where tasks are played. It gives each episode a `World` of its own."""

    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def fingerprint(self) -> str:
        """Changes when the same actions would score differently."""

    @property
    def briefing(self) -> str:
        """What every agent is told about the form of its replies."""

    @property
    def background(self) -> str:
        """What its author tells anyone about it."""

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The tools that every step may call."""

    @property
    def reply_pattern(self) -> str | None:
        """A regular expression that every action matches, if there is one."""

    @property
    def max_steps(self) -> int: ...

    @property
    def reply_tokens(self) -> int:
        """Room enough for one action."""

    @property
    def at_once(self) -> int | None:
        """The most episodes that may be under way, if there is a limit."""

    def world(self, task: Task, seed: int) -> World:
        """Set a task up for one episode."""

    def close(self) -> None: ...


class Checkpointing(Protocol):
    """An environment with `Ability.PROGRAMS`, which keeps what they did in this folder, for resuming."""

    checkpoints: Path | None


class EnvironmentConfig(Protocol):
    """What a run stores of its environment. Code asks this what it needs to know, and never which kind it is."""

    @property
    def interactive(self) -> bool:
        """Whether a task is an episode that the environment sets up, and not a question in a file."""

    @property
    def role(self) -> str:
        """The name under which its fingerprint is stored, such as ``scorer``."""

    @property
    def spec(self) -> str:
        """What the user named it by."""

    @property
    def folder(self) -> str:
        """The folder that the paths in its spec start from, if they may be relative."""

    @property
    def runs_code(self) -> bool:
        """Whether opening it runs code that is not evogate's, and so needs the user's trust."""

    @property
    def choices(self) -> tuple[str, ...] | None:
        """The closed set of answers, if there is one."""

    @property
    def inputs(self) -> Inputs:
        """How a task's input is made from its fields."""

    @property
    def reply_schema(self) -> dict[str, Any] | None:
        """The JSON Schema that every reply is held to, if there is one."""

    @property
    def is_judged(self) -> bool:
        """Whether a model's verdict is the score."""

    @property
    def one_game(self) -> bool:
        """Whether the tasks are only seeds of a single game."""

    @property
    def lists_actions(self) -> bool:
        """Whether an interactive episode begins with a list of the valid actions."""

    @property
    def calling(self) -> Calling | None:
        """How replies use tools, if there are any."""

    @property
    def caveat(self) -> str:
        """What every verdict has to say of these tasks."""

    @property
    def hides_types(self) -> bool:
        """Whether a task's type gives its answer away."""

    @property
    def model_calls(self) -> ModelCalls: ...

    def open(self, workers: int | None, timeout: float) -> Environment:
        """Start the environment."""

    def describe(self, max_steps: int) -> str:
        """Say in a few words how its tasks are played."""

    def count_input(self, task: Task, count: Callable[[str], int]) -> int:
        """Return the tokens of an episode's first observation, as far as they are known before it."""

    def scoring_request(self, task: Task) -> Request | None:
        """Return what scoring an empty reply would ask of a model, where that is known beforehand."""

    def teacher(self) -> Callable[[Task], str]:
        """Return a function that gives a task's answer as it is taught, or nothing if it is not."""

    def inherited_options(self) -> dict[str, Any]:
        """Return the options that a run on further tasks of this kind takes over."""

    def renew(self, tasks: Sequence[Task], max_steps: int | None) -> Self:
        """Return the config for a new run on the same tasks."""

    def with_spec(self, spec: str) -> Self:
        """Return the config with the same code named where it is now."""

    def without_scores(self) -> Self:
        """Return the config for an input that has no known answer."""

    def rescorer(self) -> Callable[[Task, str], float] | None:
        """Return a function that scores a stored reply again, if that takes no code of the user's."""
