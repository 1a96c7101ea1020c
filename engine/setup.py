"""What a run works with, and what playing tasks with it costs."""

from collections.abc import Sequence
from dataclasses import dataclass

from evogate.engine.actor import Actor
from evogate.engine.budget import Cost
from evogate.engine.config import RunConfig
from evogate.engine.context import EMPTY, Context
from evogate.engine.splits import Splits
from evogate.envs.protocol import Environment, Split, Task
from evogate.models.protocol import Backbone


@dataclass(frozen=True)
class Setup:
    config: RunConfig
    splits: Splits
    environment: Environment
    actor: Actor
    model: Backbone
    writer: Backbone
    skipped: frozenset[str] = frozenset()
    change: str = ""
    """Marks a change of model or scorer that the user accepted. It is part of every key from then on, so the
    interrupted step starts afresh, and no test compares one model's answers with another's."""

    def tasks(self, split: Split) -> list[Task]:
        return [task for task in self.splits[split] if task.id not in self.skipped]

    def cost(self, context: Context, tasks: Sequence[Task], seconds_a_call: float) -> Cost:
        """What playing the tasks costs: at most for calls, and closely for the tokens of one-step tasks."""
        calls = len(tasks) * self.environment.max_steps
        tokens = 0
        if self.config.budget.tokens:  # counting is not free
            shared = self.actor.prompt_tokens(context.guidance(), "") + self.actor.reply_tokens
            tokens = sum(shared + self.model.count(task.input) for task in tasks) * self.environment.max_steps
        return Cost(calls, tokens, calls * seconds_a_call)

    def ending_cost(self, nominee: Context, seconds_a_call: float) -> Cost:
        test = self.tasks(Split.TEST)
        return self.cost(EMPTY, test, seconds_a_call).plus(self.cost(nominee, test, seconds_a_call))
