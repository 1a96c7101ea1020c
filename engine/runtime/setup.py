"""What a run works with, and what playing tasks with it costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evogate.core.messages import ACT, Request
from evogate.core.prompts import Prompts
from evogate.core.values import digest_of
from evogate.engine.actors.base import Actor
from evogate.engine.actors.external import AgentActor
from evogate.engine.actors.model import ModelActor
from evogate.engine.actors.prompting import PROMPTS
from evogate.engine.actors.verifier import verifier
from evogate.engine.actors.verifier.actor import VerifiedActor
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context
from evogate.engine.episode import Episode
from evogate.engine.gate.judging import CHECKED_TASKS
from evogate.engine.gate.splits import Splits
from evogate.engine.meter import Sizes
from evogate.engine.runtime.budget import UNKNOWN_PACE, Cost, Pace
from evogate.envs.protocol import Environment, Split, Task
from evogate.models.embedding import Embedder
from evogate.models.protocol import Backbone

STEP_TOKENS = 60
VERIFIED_SHARE = 0.15
"""Of the most tokens that verified episodes can take, this share is reckoned with until some have been played."""


def actor_for(config: RunConfig, environment: Environment, model: Backbone, roles: Mapping[str, Backbone]) -> Actor:
    """Make the actor that a run's config asks for."""
    if config.actor.verify:
        return VerifiedActor(config.actor, environment, model, roles.get(verifier.ROLE, model)).prompted(config)
    return (AgentActor if config.agent else ModelActor)(config.actor, environment, model).prompted(config)


def prompts_fingerprint(own: Prompts, config: RunConfig) -> str:
    """Hash a method's own templates and its actor's."""
    parts = [own, PROMPTS, verifier.PROMPTS] if config.actor.verify else [own, PROMPTS]
    return digest_of(*(part.fingerprint for part in parts))


@dataclass(frozen=True)
class Setup:
    """A run's config, with its tasks, environment, actor and models opened."""

    config: RunConfig
    splits: Splits
    environment: Environment
    actor: Actor
    model: Backbone
    """What acts."""
    writer: Backbone
    embedder: Embedder | None = None
    roles: Mapping[str, Backbone] = field(default_factory=dict)
    """Further models, by the purpose of the requests that each answers."""
    skipped: frozenset[str] = frozenset()
    change: str = ""
    """Marks a change of model or scorer that the user accepted. It is part of every key from then on, so the
    interrupted step starts afresh, and no test compares one model's answers with another's."""
    start: Context = EMPTY
    """The context to beat."""
    evolve_episodes: dict[int, dict[str, Episode]] = field(default_factory=dict, init=False, repr=False, compare=False)
    """Those that a method has read, by step and key. Some methods read all of theirs in every cycle."""

    def model_in_episode(self, request: Request) -> Backbone:
        """Return the model that answers an actor, a verifier, a scorer or an environment."""
        return self.model_for(request.role or request.purpose)

    def model_for(self, purpose: str) -> Backbone:
        """Return the model for a purpose within an episode. The user's own agent can only act."""
        return self.roles.get(purpose, self.writer if self.config.agent and purpose != ACT else self.model)

    def actor_with(self, context: Context) -> Actor:
        """Return the actor for a context, which may bring a model of its own."""
        return self.actor.through(context.role, self.roles[context.role]) if context.role in self.roles else self.actor

    def writing(self, request: Request) -> Backbone:
        """Return the model that answers a method's request."""
        return self.roles.get(request.purpose, self.writer)

    def tasks(self, split: Split) -> list[Task]:
        """Return the tasks of a split that are played, without those that the user skipped."""
        return [task for task in self.playable[split] if task.id not in self.skipped]

    @cached_property
    def playable(self) -> Splits:
        """The splits without their spare tasks."""
        return {split: [task for task in self.splits[split] if not task.spare] for split in Split}

    @property
    def sizes(self) -> Sizes:
        return Sizes(
            {split: len(self.playable[split]) for split in Split},
            len(self.config.labels),
            self.config.actor.attempts,
            self.environment.max_steps,
        )

    def input_tokens(self, task: Task) -> int:
        """Count an episode's first observation. That of a game is known only roughly."""
        return self.config.environment.count_input(task, self.model.count)

    @property
    def environment_calls(self) -> int:
        """The most requests that the environment or scorer makes in one attempt."""
        source = self.config.environment
        return sum(source.model_calls.values()) * (self.environment.max_steps + 1 if source.interactive else 1)

    @property
    def step_tokens(self) -> int:
        """Roughly what each later step adds to an episode."""
        return STEP_TOKENS + self.actor.thought_tokens

    def cost(
        self, context: Context, tasks: Sequence[Task], pace: Pace = UNKNOWN_PACE, actor: Actor | None = None
    ) -> Cost:
        """Return what playing the tasks costs: at most for calls, and closely for the tokens of one-step tasks."""
        actor, tasks = actor or self.actor, [task for task in tasks if not task.trace]
        further = context.questions(self.environment.max_steps) + self.environment_calls
        each = (actor.calls if context.needs_model else 0) + further * actor.settings.attempts
        calls = len(tasks) * each
        tokens = 0
        if self.config.budget.tokens:  # counting is not free
            shared = self.actor.prompt_tokens(context.largest(), "") + self.actor.reserved_tokens
            shared += self.step_tokens * (self.environment.max_steps - 1) // 2
            verdicts = actor.settings.attempts if self.config.environment.is_judged else 0
            tokens = sum(min(shared + self.input_tokens(task), self.model.window) for task in tasks) * (each - verdicts)
            tokens += sum(map(self.verdict_tokens, tasks)) * verdicts
        if tokens and actor.settings.verify:
            tokens = round(
                min(tokens, len(tasks) * actor.settings.attempts * self._attempt_tokens(context, pace.attempt))
                if pace.attempt
                else VERIFIED_SHARE * tokens
            )
        return Cost(calls, tokens, calls * pace.seconds_a_call)

    def _attempt_tokens(self, context: Context, usual: Cost) -> float:
        """Most attempts end early, and a verifier's prompts are short, so the bound is many times too high."""
        return max(usual.tokens, usual.calls * self.actor.prompt_tokens(context.largest(), ""))

    def verdict_tokens(self, task: Task) -> int:
        """Count the most that a judge's call on a task takes, or 0 where there is no judge."""
        if (request := self.config.environment.scoring_request(task)) is None:
            return 0
        asked = self.model_for(request.purpose).count_prompt(request.messages)
        return asked + self.actor.reply_tokens + request.max_tokens

    def ending_cost(self, nominee: Context, pace: Pace = UNKNOWN_PACE) -> Cost:
        """Return what testing that nominee costs."""
        test = self.tasks(Split.TEST)
        cost = self.cost(self.start, test, pace).plus(self.cost(nominee, test, pace))
        if not self.config.environment.is_judged:
            return cost
        checked = [task for task in test if task.answer_text][:CHECKED_TASKS]
        tokens = sum(map(self.verdict_tokens, checked)) if self.config.budget.tokens else 0
        return cost.plus(Cost(len(checked), tokens, len(checked) * pace.seconds_a_call).times(2))
