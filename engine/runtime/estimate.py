"""What a run will cost, before it starts."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from evogate.core.values import Frozen
from evogate.engine.context import TURN_TOKENS, Context
from evogate.engine.gate.judging import CHECKED_TASKS
from evogate.engine.machine import Method
from evogate.engine.runtime.budget import Cost
from evogate.engine.runtime.setup import Setup
from evogate.envs.protocol import Ability, Split, Task
from evogate.envs.taskfiles.environment import JUDGE, WORKING_TOKENS
from evogate.models.protocol import Backbone, Speed

# Rough values for a default run on short tasks.
CONTEXT_FILLED = 0.85
PLAYED_WITH_CONTEXT = 0.65
LESSON_SHARED_TOKENS, LESSON_EPISODES, LESSON_REPLY_TOKENS = 160, 3, 14
ACTION_TOKENS = 3
EPISODE_STEP_TOKENS = 90
"""What is read at each step, with its menu."""
QUESTION_TOKENS = 30
"""What follows the reply in a judge's prompt."""
CHOICE_TOKENS = 3
"""A choice is settled by its first tokens."""
WRAPPER_TOKENS = 12
"""What a model is expected to put around a short answer."""


class Estimate(Frozen):
    """What a run is expected to cost."""

    calls: int
    """At most. Reused answers and validations that stop early make it fewer."""
    tokens: int
    seconds: float | None
    """None for a Python function or a server, whose speed cannot be known without calling it."""
    search_afforded: float
    """The share of the search that the budget pays for, after the test."""


def estimate(method: Method[Any, Any], setup: Setup, nominee: Context | None = None) -> Estimate:
    """Estimate a new run's cost, without asking its model anything. A run that only tests knows its ``nominee``."""
    settings, memory = method.settings_of(setup.config), method.first_memory(setup.start)
    search = method.workload(settings, method.initial, memory, setup.sizes)
    tests, sample = len(setup.splits[Split.TEST]), (setup.playable[Split.VALIDATE] or setup.splits[Split.TEST])[:50]
    input = fmean(map(setup.input_tokens, sample))
    answer = fmean(setup.model.count(task.answer_text) for task in sample)
    entries = search.context_entries * (input + answer + 2 * TURN_TOKENS)
    context = min(entries, search.context_tokens, setup.model.window // 2) * CONTEXT_FILLED
    reckoner = _Reckoner(setup, input, _expect_reply(setup, answer))

    parts = [reckoner.episodes(tests, setup.start), reckoner.verdicts(search.episodes + 2 * tests, sample)]
    if nominee:
        parts.append(reckoner.episodes(tests, nominee, readings=tests if nominee.varies else 1))
    else:
        added = context * PLAYED_WITH_CONTEXT
        episodes, lessons = (round(most * search.expected_share) for most in (search.episodes, search.lessons))
        parts += [reckoner.episodes(episodes + tests, setup.start, added, search.contexts), reckoner.lessons(lessons)]
        parts.append(Cost((search.episodes - episodes) * setup.actor.calls + search.lessons - lessons))
    total = Cost(search.auxiliary_calls).plus(*parts)
    calls, tokens, seconds = round(total.calls), total.tokens, total.seconds if reckoner.is_timed else None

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


def _expect_reply(setup: Setup, answer: float) -> float:
    """Return the tokens of an average reply. One that may show its working is taken to use half its room."""
    abilities, room = setup.environment.abilities, setup.actor.reply_tokens
    if Ability.STEPS in abilities:
        return ACTION_TOKENS
    if Ability.CHOICES in abilities:
        return min(CHOICE_TOKENS, answer)
    return (
        (answer + room) / 2 if room >= WORKING_TOKENS and not setup.actor.schema else min(room, answer + WRAPPER_TOKENS)
    )


class _Reckoner:
    """Prices each kind of work. A prefix that calls share is read once, but lengthens every token's attention."""

    def __init__(self, setup: Setup, input: float, reply: float) -> None:
        self._setup, self._input, self._reply = setup, input, reply
        self._history = (setup.environment.max_steps - 1) * setup.step_tokens
        self._speeds: dict[Backbone, Speed | None] = {}

    @property
    def is_timed(self) -> bool:
        """Whether the speed of each model that was priced is known."""
        return all(self._speeds.values())

    def _seconds(self, model: Backbone, read: float, written: float, after: float) -> float:
        if not read:
            return 0
        if model not in self._speeds:
            self._speeds[model] = model.speed()
        speed = self._speeds[model]
        return speed.seconds(read, written, after) if speed else 0

    def episodes(self, count: int, context: Context, added: float = 0, readings: int = 1) -> Cost:
        """Price episodes under a context with ``added`` tokens more, of which so many differ and must be read."""
        setup, actor, guidance = self._setup, self._setup.actor_with(context), context.largest()
        if not context.needs_model:
            return Cost()
        tries, steps = count * setup.config.actor.attempts, setup.environment.max_steps
        calls = count * actor.calls + (0 if setup.config.environment.is_judged else tries * setup.environment_calls)
        prefix = actor.prompt_tokens(guidance, "")
        # What follows a prompt's first placeholder is read again for each task.
        own = self._input + TURN_TOKENS + actor.backbone.count(actor.prompts.template(guidance).partition("{")[2])
        read = tries * (own + (steps - 1) * EPISODE_STEP_TOKENS) + prefix
        read += readings * added / PLAYED_WITH_CONTEXT + (readings - 1) * guidance.tokens(actor.backbone.count)
        written, depth = tries * steps * (self._reply - 1 + actor.thought_tokens), prefix + added + self._history / 2
        tokens = calls * (depth + self._input + self._reply)
        return Cost(calls, tokens, self._seconds(actor.backbone, read, max(0, written), depth))

    def verdicts(self, episodes: int, sample: Sequence[Task]) -> Cost:
        """Price the judge's calls on those episodes, and its check."""
        setup = self._setup
        if not setup.config.environment.is_judged:
            return Cost()
        checks = min(CHECKED_TASKS, sum(bool(task.answer_text) for task in setup.splits[Split.TEST]))
        calls = episodes * setup.config.actor.attempts + 2 * checks
        tokens = fmean(map(setup.verdict_tokens, sample)) - setup.actor.reply_tokens + self._reply
        own = tokens - setup.verdict_tokens(Task(id="", input="")) + setup.actor.reply_tokens + QUESTION_TOKENS
        return Cost(calls, calls * tokens, self._seconds(setup.model_for(JUDGE), calls * own, 0, tokens))

    def lessons(self, count: int) -> Cost:
        """Price the writer's calls."""
        shown = LESSON_EPISODES * (self._input + TURN_TOKENS + self._history / 4)
        seconds = self._seconds(self._setup.writer, count * shown, count * LESSON_REPLY_TOKENS, LESSON_SHARED_TOKENS)
        return Cost(count, count * (LESSON_SHARED_TOKENS + shown + LESSON_REPLY_TOKENS), seconds)
