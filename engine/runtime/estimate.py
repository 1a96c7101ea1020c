"""What a run will cost, before it starts."""

from statistics import fmean
from typing import Any

from evogate.core.values import Frozen
from evogate.engine.context import TURN_TOKENS, Guidance
from evogate.engine.machine import Method
from evogate.engine.runtime.driver import workload
from evogate.engine.runtime.setup import STEP_TOKENS, Setup
from evogate.envs.protocol import Ability, Split
from evogate.models.protocol import Speed

# Rough values for a default run on short tasks.
CONTEXT_FILLED = 0.85
PLAYED_WITH_CONTEXT = 0.65
LESSON_SHARED_TOKENS, LESSON_EPISODES, LESSON_REPLY_TOKENS = 160, 3, 14
ACTION_TOKENS = 3
SLOWDOWN = 1.2
"""Attention over a long context, against the short one that the speed is measured with."""


class Estimate(Frozen):
    """What a run is expected to cost."""

    calls: int
    """At most. Reused answers and validations that stop early make it fewer."""
    tokens: int
    seconds: float | None
    """None for a Python function or a server, whose speed cannot be known without calling it."""
    search_afforded: float
    """The share of the search that the budget pays for, after the test."""


def estimate(method: Method[Any, Any], setup: Setup) -> Estimate:
    """Estimate a new run's cost, without asking its model anything."""
    settings = method.settings_of(setup.config)
    work = workload(method, settings, method.initial, method.first_memory(setup.start), setup)
    sample, model = (setup.splits[Split.EVOLVE] or setup.splits[Split.TEST])[:50], setup.model
    turns, tries = work.episodes * setup.actor.calls, work.episodes * setup.config.actor.attempts
    turns += tries * setup.environment_calls
    steps = setup.environment.max_steps
    input = fmean(map(setup.input_tokens, sample))
    answer = fmean(model.count(task.answer) for task in sample)
    history = (steps - 1) * setup.step_tokens
    # A choice is settled by its first tokens; any other reply may run to its limit.
    reply = 1.5 if Ability.CHOICES in setup.environment.abilities else (answer + setup.actor.reply_tokens) / 2
    reply = ACTION_TOKENS if Ability.STEPS in setup.environment.abilities else reply
    entries = work.context_entries * (input + answer + 2 * TURN_TOKENS)
    context = min(entries, work.context_tokens, model.window // 2) * CONTEXT_FILLED
    lesson = LESSON_EPISODES * (input + TURN_TOKENS + history / 4)

    calls = turns + work.lessons + work.auxiliary_calls
    tokens = turns * (setup.actor.prompt_tokens(Guidance(), "") + context * PLAYED_WITH_CONTEXT + input + reply)
    tokens += turns * history / 2
    tokens += work.lessons * (LESSON_SHARED_TOKENS + lesson + LESSON_REPLY_TOKENS)

    seconds = None
    acting = model.speed()
    writing = acting if setup.writer is model else setup.writer.speed()
    if acting and writing:  # shared prefixes are evaluated once, so only what differs takes time
        read = tries * (input + TURN_TOKENS + (steps - 1) * STEP_TOKENS) + (work.contexts + 1) * context
        seconds = _seconds(acting, read, tries * steps * (reply - 1 + setup.actor.thought_tokens))
        seconds += _seconds(writing, work.lessons * lesson, work.lessons * LESSON_REPLY_TOKENS)

    budget = setup.config.budget
    limits = [(budget.calls, calls), (budget.tokens, tokens), (budget.seconds, seconds)]
    share = min([1.0, *(limit / amount for limit, amount in limits if limit and amount)])
    ending = 2 * len(setup.splits[Split.TEST]) * setup.actor.calls / calls
    return Estimate(
        calls=min(calls, budget.calls or calls),
        tokens=round(tokens * share),
        seconds=seconds and round(seconds * share),
        search_afforded=round(max(0, share - ending) / (1 - ending), 2) if ending < 1 else 1,
    )


def _seconds(speed: Speed, read: float, written: float) -> float:
    return SLOWDOWN * (read / speed.reading + written / speed.writing)
