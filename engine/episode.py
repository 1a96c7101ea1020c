"""Episodes, and the jobs that play them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from enum import StrEnum

from pydantic import ConfigDict, Field, JsonValue

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.jobs import Job
from evogate.core.messages import Action, Reply, Tool, ToolCall
from evogate.core.values import Frozen
from evogate.envs.protocol import Awaited, Environment, Observation, Task, World

CUT_OFF = "The reply was cut off."


class Flaw(StrEnum):
    """Why a reply achieved nothing, whatever it meant."""

    CUT_OFF = "cut off"
    UNREADABLE = "unreadable"


class Step(Frozen):
    """One observation, and what the agent did about it."""

    observation: str
    action: str
    """The action as text, also where it is a call."""
    call: ToolCall | None = Field(default=None, exclude_if=lambda call: call is None)
    thought: str = ""
    choices: tuple[str, ...] = ()
    """The valid actions, in an interactive episode that listed them."""
    score: float = 0.0
    """The episode's score after the action."""
    cue: str = ""
    """What followed the observation."""
    failed: bool = False
    """Whether the action ended in an error."""
    changed: bool = False
    """Whether it changed the work, in an environment that tells."""
    flaw: Flaw | None = Field(default=None, exclude_if=lambda flaw: flaw is None)
    answer: str = Field(default="", exclude_if=lambda answer: not answer)
    """What the scorer read the action as, where that is not the action itself."""
    piloted: bool = Field(default=False, exclude_if=lambda piloted: not piloted)
    """Whether the context's pilot took it, or put it to the model as one of a few."""

    @property
    def taken(self) -> Action:
        """The action as the environment took it."""
        return self.call or self.action


class VerifierResult(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    UNVERIFIED = "UNVERIFIED"


class Verdict(Frozen):
    """A verifier's judgement of one attempt."""

    outcome: VerifierResult
    findings: str = ""


class Episode(Frozen):
    """One task as it was played, with its score."""

    model_config = ConfigDict(serialize_by_alias=True)

    task: str
    type: str
    steps: tuple[Step, ...]
    score: float = Field(ge=0, le=1)
    start_score: float = 0.0
    epoch: int = Field(default=0, alias="lap")
    """The pass over the tasks that it is part of. With the task, it decides the seed."""
    feedback: str = ""
    expected: str = ""
    notes: JsonValue = None
    goal: str = ""
    last_observation: str = ""
    last_choices: tuple[str, ...] = ()
    """The valid actions when the steps ran out."""
    trace: str = ""
    """What the user's own agent says that it did."""
    reflections: tuple[str, ...] = ()
    """One for each attempt after the first. The steps and score are the best attempt's; with a verifier, the last's."""
    attempt_scores: tuple[float, ...] = ()
    """In order, where there was more than one."""
    verdicts: tuple[Verdict, ...] = ()
    """One for each attempt, where there is a verifier."""
    replayed: int = Field(default=0, exclude_if=lambda steps: not steps)
    """The steps that it took to cut its detours."""
    measures: dict[str, float] = Field(default_factory=dict, exclude_if=lambda measures: not measures)
    """The scorer's further figures."""
    tools: tuple[Tool, ...] = Field(default=(), exclude_if=lambda tools: not tools)
    """Those of a question that is answered by calls."""

    @property
    def input(self) -> str:
        """What the agent knew of the task at its start."""
        return opening_text(self.goal, self.steps[0].observation)

    @property
    def entries(self) -> list[str]:
        """The ids of the context's entries that were in use."""
        return list(self.notes) if isinstance(self.notes, dict) else []

    def steps_to_score(self) -> tuple[Step, ...]:
        """Return the steps up to the first that reached its score."""
        reached = (number for number, step in enumerate(self.steps, 1) if step.score >= self.score)
        return self.steps[: next(reached, len(self.steps))]

    def observations(self) -> list[Observation]:
        """Return what a pilot sees of the episode: the first observation, and that after each step."""
        shown = [*((step.observation, step.choices) for step in self.steps), (self.last_observation, self.last_choices)]
        scores = [self.start_score, *(step.score for step in self.steps)]
        goals = [self.goal, *("" for _ in self.steps)]
        failures = [False, *(step.failed for step in self.steps)]
        rows = zip(shown, scores, goals, failures, strict=True)
        return [Observation(*own, score, goal=goal, failed=failed) for own, score, goal, failed in rows]

    def course(self) -> list[object]:
        """Return what happened, whichever task it was."""
        return [self.goal, [(step.observation, step.action) for step in self.steps], self.score]


def flaw_of(reply: Reply, result: Observation) -> Flaw | None:
    """Return what was wrong with a reply's form, if anything."""
    if reply.cut_off:
        return Flaw.CUT_OFF
    return Flaw.UNREADABLE if result.unreadable else None


def opening_text(goal: str, observation: str) -> str:
    """Return all that is known of a task when its episode begins."""
    return f"{goal}\n{observation}".strip()


@contextmanager
def _as_breakdown() -> Iterator[None]:
    """Any exception from an environment is a breakdown."""
    try:
        yield
    except Breakdown:
        raise
    except InputError as error:
        raise Breakdown(str(error).rstrip(".")) from error
    except (Exception, SystemExit) as error:
        raise Breakdown(f"the environment raised {describe(error)}") from error


def open_world(environment: Environment, task: Task, seed: int) -> closing[World]:
    """Set a task up for one episode, in a ``with`` statement."""
    with _as_breakdown():
        return closing(environment.world(task, seed))


def call_world(method: Callable[..., Awaited], *arguments: object) -> Job[Observation]:
    """Return the observation that a world's method gives, once it has waited or asked a model for it."""
    with _as_breakdown():
        awaited = method(*arguments)
        if isinstance(awaited, Observation):
            return awaited
        if isinstance(awaited, Future):
            yield awaited
            return awaited.result()
        return (yield from awaited)
