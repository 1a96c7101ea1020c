"""The actor: the agent that plays an episode. It is the same for every context."""

import dataclasses
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from pydantic import Field, JsonValue

from evogate.core.errors import Breakdown, InputError, describe
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen, derive_seed
from evogate.engine.context import Context, Guidance, Opening, Session
from evogate.envs.protocol import Environment, Observation, Task
from evogate.models.protocol import Backbone, Message, Reply, Request

PROMPTS = Prompts(__file__)
MARGIN_TOKENS = 8
"""For what joins a context's text to the instruction."""

T = TypeVar("T")
Job = Generator[Request, Reply, T]
"""Work that yields each request and is sent its reply, so that many can advance side by side."""


class ActorSettings(Frozen):
    instruction: str = "Answer the user's input."
    temperature: float = Field(0.0, ge=0, le=2)
    reply_tokens: int | None = Field(None, ge=1)
    """The longest reply. By default the environment says."""


class Step(Frozen):
    observation: str
    action: str


class Episode(Frozen):
    task: str
    type: str
    steps: tuple[Step, ...]
    score: float = Field(ge=0, le=1)
    feedback: str = ""
    expected: str = ""
    notes: JsonValue = None


class Actor:
    """Replies with an action at each step."""

    def __init__(self, settings: ActorSettings, environment: Environment, backbone: Backbone) -> None:
        self._settings = settings
        self._environment = environment
        self._backbone = backbone
        self.reply_tokens = settings.reply_tokens or environment.reply_tokens

    def preamble(self, guidance: Guidance) -> tuple[Message, ...]:
        """The messages that stand before a task's input."""
        system = PROMPTS.render(
            "system",
            instruction=self._settings.instruction,
            briefing=self._environment.briefing,
            guidance=guidance.text,
        )
        return (Message("system", system), *guidance.turns())

    def prompt_tokens(self, guidance: Guidance, input: str) -> int:
        return self._backbone.count_prompt((*self.preamble(guidance), Message("user", input)))

    def check_fits(self, task: Task) -> None:
        needed = self.prompt_tokens(Guidance(), task.input)
        if needed + self.reply_tokens > self._backbone.window:
            raise InputError(
                f"Task {task.id} ({task.input[:40]!r}...) is past the model's window: its prompt takes {needed} "
                f"tokens and its reply {self.reply_tokens}, and the window is {self._backbone.window}. "
                "Shorten or remove the task, shorten the instruction, or raise --window."
            )

    def play(self, context: Context, task: Task, seed: int) -> Job[Episode]:
        with closing(_guarded(lambda: self._environment.world(task, seed))) as world:
            observation = _guarded(world.reset)
            session = context.open(Opening(task.input, task.type, seed, self._backbone.count))
            messages = self._opening(session, observation.text)
            steps: list[Step] = []
            while True:
                reply = yield self._request(messages, observation, derive_seed(seed, len(steps)))
                steps.append(Step(observation=observation.text, action=reply.text))
                observation = _guarded(world.step, reply.text)
                if reply.cut_off and observation.done:
                    # Half a reply can hold the right words by accident.
                    observation = dataclasses.replace(observation, score=0.0, feedback="The reply was cut off.")
                shown = f"{observation.text}\n\n{session.observe(reply.text, observation)}".strip()
                if observation.done or len(steps) == self._environment.max_steps:
                    break
                messages += (Message("assistant", reply.text), Message("user", shown))
        return Episode(
            task=task.id,
            type=task.type,
            steps=tuple(steps),
            score=observation.score,
            feedback=observation.feedback,
            expected=observation.expected,
            notes=session.notes(),
        )

    def _opening(self, session: Session, input: str) -> tuple[Message, ...]:
        room = self._backbone.window - self.reply_tokens
        messages = (*self.preamble(session.guidance(None)), Message("user", input))
        if self._backbone.count_prompt(messages) <= room:
            return messages
        budget = room - self.prompt_tokens(Guidance(), input) - MARGIN_TOKENS
        return (*self.preamble(session.guidance(budget)), Message("user", input))

    def _request(self, messages: tuple[Message, ...], observation: Observation, seed: int) -> Request:
        return Request(
            messages, "act", self.reply_tokens, observation.choices, temperature=self._settings.temperature, seed=seed
        )


def _guarded(call: Callable[..., T], *arguments: object) -> T:
    try:
        return call(*arguments)
    except Breakdown:
        raise
    except (Exception, SystemExit) as error:
        raise Breakdown(f"the environment or its scorer raised {describe(error)}") from error
