"""The actor: the agent that plays an episode. It is the same for every context."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from evogate.core.errors import InputError
from evogate.core.jobs import Job
from evogate.core.messages import Message
from evogate.core.options import ActorSettings, Style
from evogate.engine.actors.prompting import PromptBuilder
from evogate.engine.config import RunConfig
from evogate.engine.context import Case, Guidance, Opener
from evogate.engine.episode import Episode
from evogate.envs.protocol import Ability, Environment, Task
from evogate.models.protocol import Backbone


class Actor(ABC):
    """Plays episodes with a backbone, in the same way whatever the context."""

    thought_tokens = 0
    """The most that an average step spends on thinking."""
    role = ""
    listener: Callable[[str], None] | None = None
    schema: dict[str, Any] | None = None

    def __init__(
        self, settings: ActorSettings, environment: Environment, backbone: Backbone, style: Style | None
    ) -> None:
        self.settings = settings
        self.environment = environment
        self.backbone = backbone
        self.reply_tokens = settings.reply_tokens or environment.reply_tokens
        self.interactive = Ability.STEPS in environment.abilities
        self.prompts = PromptBuilder(style, settings.instruction, environment.briefing, self.interactive)

    @property
    def calls(self) -> int:
        """The most model calls that the actor makes in an episode."""
        return 1

    @abstractmethod
    def play(self, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        """Return a job that plays the task, with a session from ``opener``."""

    def cases(self, episode: Episode) -> tuple[Case, ...]:
        """Return an episode's steps as this actor would have seen them, without its thoughts."""
        return tuple(Case.of(step.observation, step.action, episode.tools) for step in episode.steps)

    def prompted(self, config: RunConfig) -> Self:
        """Return a copy with the run's prompt, the layout of its inputs and the schema of its replies."""
        actor = copy.copy(self)
        actor.prompts = dataclasses.replace(self.prompts, prompt=config.prompt, inputs=config.environment.inputs)
        actor.schema = config.environment.reply_schema
        return actor

    def through(self, role: str, backbone: Backbone) -> Self:
        """Return a copy for which that role's model acts."""
        actor = copy.copy(self)
        actor.role, actor.backbone = role, backbone
        return actor

    def heard_by(self, listener: Callable[[str], None] | None) -> Self:
        """Return a copy whose action that function hears as it is written."""
        actor = copy.copy(self)
        actor.listener = listener
        return actor

    def changed(self, **settings: object) -> Self:
        """Return a copy with other settings."""
        actor = copy.copy(self)
        actor.settings = self.settings.model_copy(update=settings)
        return actor

    def exploring(self, temperature: float) -> Self:
        """Return a copy with at least that temperature."""
        return self.changed(temperature=max(temperature, self.settings.temperature))

    def practising(self, temperature: float, attempts: int) -> Self:
        """Return the actor for tasks that nothing scores, with that many attempts."""
        return self.exploring(temperature).changed(attempts=attempts)

    @property
    def reserved_tokens(self) -> int:
        """The tokens that a step needs after its observation."""
        return self.reply_tokens

    def prompt_tokens(self, guidance: Guidance, input: str) -> int:
        """Count the prompt for an input under that guidance."""
        asked = guidance.before(self.prompts.template(guidance) + input)
        messages = (*self.prompts.preamble(guidance), Message("user", asked))
        return self.backbone.count_prompt(messages, self.environment.tools)

    def _count_least(self, task: Task) -> int:
        """Tools and their policy can be left out of a prompt, but for one tool."""
        if not (tools := task.tools or self.environment.tools):
            return self.prompt_tokens(Guidance(), task.input)
        longest = max(tools, key=lambda tool: len(tool.model_dump_json()))
        return self.backbone.count_prompt(
            (*self.prompts.preamble(Guidance(), ""), Message("user", task.input)), [longest]
        )

    def check_fits(self, task: Task) -> None:
        """Raise `InputError` if the task is too long for the window even without a context."""
        needed = self._count_least(task)
        if needed + self.reserved_tokens > self.backbone.window:
            raise InputError(
                f"Task {task.id} ({task.input[:40]!r}...) is past the model's window: its prompt takes {needed} "
                f"tokens and its reply {self.reserved_tokens}, and the window is {self.backbone.window}. "
                "Shorten or remove the task, shorten the instruction or prompt, or raise --window."
            )
