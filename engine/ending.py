"""The ending that every method shares: nominate one context, test it, and confirm or revert."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

from evogate.core.messages import Message
from evogate.core.options import Gate
from evogate.core.text import phrases
from evogate.core.values import Frozen
from evogate.engine.context import EMPTY, Context, Guidance
from evogate.engine.gate.alternatives import score_without_model
from evogate.engine.gate.judging import JudgeCheck, known_replies
from evogate.engine.gate.sequential import run_test
from evogate.engine.gate.statistics import ALPHA
from evogate.engine.gate.trial import RULES, Trial, score_test
from evogate.engine.gate.tries import identify_try
from evogate.engine.machine import Edge, Evidence, Method, guard
from evogate.engine.runtime.step import StepRunner
from evogate.envs.protocol import Split, Task

BUDGET_SPENT = "budget_spent"
PHRASE_WORDS = 8


def _restore(value: Any) -> Any:
    return Message.from_row(*value) if len(value) == 2 else value


StoredMessage = Annotated[Message, PlainSerializer(Message.to_row), BeforeValidator(_restore)]


class Ending(Enum):
    """The states that every method ends in. A method's last edge leads to NOMINATE."""

    NOMINATE = auto()
    TEST = auto()
    TEST_EMPTY = auto()
    CONFIRMED = auto()
    UNCONFIRMED = auto()
    EMPTY = auto()


FINAL = {state.name for state in (Ending.CONFIRMED, Ending.UNCONFIRMED, Ending.EMPTY)}


class BudgetSpent(Evidence):
    limit: str
    calls: int
    tokens: int

    def summary(self) -> str:
        return f"The budget of {self.limit} ended the search early, to leave room for the test."


class PromptTokens(Frozen):
    """What each call takes besides its task, in each arm."""

    empty: int
    nominee: int
    saved: int


class Nomination(Evidence):
    report: str
    nominee: Guidance | None
    messages: tuple[StoredMessage, ...]
    """What the agent is sent before a task's input, with the nominee. There are none if that varies by task."""
    starting_messages: tuple[StoredMessage, ...]
    """The same with the empty context."""
    overlaps: dict[str, tuple[str, ...]] = {}
    """For each file of the nominee that has any, the test tasks whose instruction shares a phrase with it."""
    tokens: PromptTokens | None = Field(default=None, exclude_if=lambda tokens: tokens is None)
    """Counted under a margin, where they are what is gained."""

    def summary(self) -> str:
        return f"{self.report} " + ("One context goes to the test." if self.nominee else "There is no nominee.")


@guard(lambda e: "there is a context that differs from the one to beat, and that the method prefers")
def has_nominee(evidence: Nomination) -> bool:
    return evidence.nominee is not None


@guard(lambda e: f"the gate ({e.gate}) is paper or none, which need no proof")
def needs_no_proof(evidence: Trial) -> bool:
    return evidence.gate is not Gate.CONFIRM


def _proof(evidence: Trial) -> str:
    test, labels = evidence.comparison, evidence.labels
    assert test is not None
    level = f"{test.alpha:.3g} ({evidence.nominees_tried} nominees tried)" if evidence.nominees_tried > 1 else ALPHA
    proof = (
        f"p = {test.p:.3g} <= {level}, by the {test.test} test on {test.units} independent units: {evidence.tally()}"
    )
    if evidence.looks:
        proof += f" (p allows for every planned look; this is look {len(evidence.looks)})"
    if labels is None:
        return proof
    less = f" less the margin of {labels.margin:.1%}" if labels.margin else ""
    return (
        f"{proof}; and the mean over labels {labels.nominee:.1%} >= {labels.empty:.1%}{less}; "
        f"and rare labels abandoned {len(labels.abandoned)} = 0"
    )


@guard(_proof)
def proved_better(evidence: Trial) -> bool:
    return evidence.proves_gain


EDGES = (
    Edge("nominate", Ending.NOMINATE, Ending.TEST, has_nominee),
    Edge("no_nominee", Ending.NOMINATE, Ending.TEST_EMPTY),
    Edge("hand_out_unconfirmed", Ending.TEST, Ending.UNCONFIRMED, needs_no_proof),
    Edge("confirm", Ending.TEST, Ending.CONFIRMED, proved_better),
    Edge("revert_to_empty", Ending.TEST, Ending.EMPTY),
    Edge("revert_to_empty", Ending.TEST_EMPTY, Ending.EMPTY),
)


def all_edges(method: Method[Any, Any]) -> list[Edge]:
    """Return the method's own edges, its ways out when the budget is spent, and the ending's."""
    ways_out = [Edge(BUDGET_SPENT, state, Ending.NOMINATE) for state in method.handlers]
    return [*method.edges, *ways_out, *EDGES]


def handle(
    state: Ending, runner: StepRunner, nominee: Context | None, report: str, alternatives: Mapping[str, Context]
) -> Evidence:
    """Run one of the ending's states, and return its evidence."""
    setup = runner.setup
    if state is Ending.NOMINATE:
        return Nomination(
            report=report,
            nominee=nominee.guidance() if nominee else None,
            messages=() if nominee and nominee.varies else setup.actor.prompts.preamble((nominee or EMPTY).guidance()),
            starting_messages=setup.actor.prompts.preamble(EMPTY.guidance()),
            overlaps=_overlaps(nominee or EMPTY, setup.splits[Split.TEST]),
            tokens=_count_prompts(runner, nominee) if nominee and setup.config.margin else None,
        )
    rules = runner.gate_rules or RULES
    if nominee is None:
        played = runner.play(setup.start, setup.tasks(Split.TEST), "playing test tasks with the starting agent")
        arm = {id: episode for id, (_, episode) in played.items()}
        trial = score_test(setup.config, setup.splits[Split.TEST], 1, arm, rules=rules)
    else:
        trial = _test(runner, nominee, rules)
    tasks = trial.played(setup.splits[Split.TEST])
    if setup.config.environment.is_judged:
        graded = [runner.grade(mark, tasks, replies) for mark, replies in known_replies(tasks).items()]
        trial = trial.model_copy(update={"judge": JudgeCheck.of(*graded)})
    scores = score_without_model(setup.config, setup.splits, setup.skipped, tasks, runner.embed)
    for name, context in alternatives.items():
        if trial.nominee and context == nominee:
            scores[name] = {task.id: trial.nominee[task.id] for task in tasks}
        else:
            played = runner.play(context, tasks, f"playing test tasks with {name}")
            scores[name] = {id: episode.score for id, (_, episode) in played.items()}
    return trial.model_copy(update={"alternatives": scores})


def _count_prompts(runner: StepRunner, nominee: Context) -> PromptTokens:
    def count(context: Context) -> int:
        actor = runner.setup.actor_with(context)
        return runner.counted(context.id(), lambda: actor.prompt_tokens(context.largest(), ""))

    before, after = count(runner.setup.start), count(nominee)
    return PromptTokens(empty=before, nominee=after, saved=before - after)


def _overlaps(nominee: Context, tasks: Sequence[Task]) -> dict[str, tuple[str, ...]]:
    """They are only reported: to remove a file for them would let the test steer the context."""
    own = {path: phrases(text, PHRASE_WORDS) for path, text in nominee.files().items()}
    theirs = {task.id: phrases(task.input, PHRASE_WORDS) for task in tasks if own}
    return {path: ids for path in own if (ids := tuple(id for id in theirs if own[path] & theirs[id]))}


def _test(runner: StepRunner, nominee: Context, rules: int) -> Trial:
    setup, config = runner.setup, runner.setup.config
    runner.journal.trial = identify_try(setup, nominee, runner.recorder.history.run.token)
    # Claimed before any score is seen, so that abandoning a run does not take its try back.
    tried = runner.recorder.claim_trial(runner.journal.trial)
    tried = max(tried, config.study.tries) if config.study else tried
    play = runner.interleave([setup.start, nominee], "playing test tasks with and without the nominee")
    return run_test(config, setup.splits[Split.TEST], tried, play, rules)
