"""Plain examples: a fixed sample of worked cases (`fewshot`), or each task's nearest (`nearest`). No model is asked."""

import random
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.prompts import Prompts
from evogate.core.values import Frozen, FrozenGeneric, in_turn
from evogate.engine.context import Case, Context, Guidance
from evogate.engine.ending import Ending
from evogate.engine.examples.classifier import Example
from evogate.engine.machine import Edge, Evidence, Method, Table
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Tools
from evogate.engine.writer import harmless
from evogate.envs.protocol import Split
from evogate.machines.common.asking import context_limit
from evogate.machines.common.cases import Nearest
from evogate.machines.common.prompt import Prompt

C = TypeVar("C", bound=Context)
SAMPLE = 6
MEASURED_CASES = 16


class State(Enum):
    COLLECT = auto()


EDGES = (Edge("finish", State.COLLECT, Ending.NOMINATE),)


class FewShotSettings(Frozen):
    cases: int | None = Field(None, ge=1)
    """Worked cases to show. By default 6, or one of each label if that is more."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens that a task is given. They never take more than half of the model's window."""


class NearestSettings(Frozen):
    cases: int = Field(4, ge=1)
    """Worked cases that each task is shown."""
    context_tokens: int = Field(1000, ge=16)
    """About the most tokens that a task is given. They never take more than half of the model's window."""


class Memory(FrozenGeneric, Generic[C]):
    context: C | None = None

    def nominee(self, gate: Gate) -> C | None:
        return self.context

    def report(self) -> str:
        if self.context is None:
            return "No evolve task has an answer to show as a worked case."
        return f"The context holds {len(self.context.guidance().cases):,} worked cases."

    def view(self) -> list[Table]:
        """Show the cases."""
        cases = self.context.guidance().cases if self.context else ()
        return (
            [Table(title="Worked cases", rows=[{"input": case.input, "reply": case.reply} for case in cases])]
            if cases
            else []
        )


class Collected(Evidence):
    examples: int
    kept: int

    def summary(self) -> str:
        return f"Of {self.examples:,} evolve tasks with an answer, {self.kept:,} are kept as worked cases."


def usable(examples: Sequence[Example]) -> list[Example]:
    """Return the examples that may stand in a prompt: those without control tokens."""
    return [one for one in examples if harmless(one.case.asked + one.case.reply)]


def sample_cases(
    tools: Tools[Any], examples: Sequence[Example], count: int | None, draw: random.Random
) -> Prompt | None:
    """Draw cases that fit the context, from different units, with the labels in turn."""
    by_label, cases = defaultdict(list), list[Case]()
    for one in {one.unit: one for one in draw.sample(list(examples), len(examples))}.values():
        by_label[one.case.reply if tools.labels else ""].append(one.case)
    count = count or max(SAMPLE, tools.labels)
    for case in in_turn(by_label.values())[: 4 * count]:
        if len(cases) < count and Guidance(cases=(*cases, case)).tokens(tools.count) <= context_limit(tools):
            cases.append(case)
    return Prompt(cases=tuple(draw.sample(cases, len(cases)))) if cases else None


def index_cases(tools: Tools[Any], examples: Sequence[Example], shown: int) -> Nearest | None:
    """Return the context that retrieves from all those examples."""
    cases = tuple(one.case for one in examples)
    if not cases:
        return None
    sample = Guidance(cases=cases[:MEASURED_CASES])
    chars_a_token = sum(len(case.asked) + len(case.reply) for case in sample.cases) / sample.tokens(tools.count)
    return Nearest(cases=cases, shown=shown, chars=int(chars_a_token * context_limit(tools)))


def sample(tools: Tools[FewShotSettings], memory: Memory[Prompt]) -> tuple[Memory[Prompt], Collected]:
    """Draw the cases that every task is shown."""
    examples = usable(tools.examples())
    context = sample_cases(tools, examples, tools.settings.cases, tools.random("cases"))
    return Memory[Prompt](context=context), Collected(examples=len(examples), kept=len(context.cases) if context else 0)


def collect(tools: Tools[NearestSettings], memory: Memory[Nearest]) -> tuple[Memory[Nearest], Collected]:
    """Keep every evolve task as a case."""
    examples = usable(tools.examples())
    context = index_cases(tools, examples, tools.settings.cases)
    return Memory[Nearest](context=context), Collected(examples=len(examples), kept=len(examples))


def _sampled(settings: FewShotSettings, state: Enum, memory: Memory[Prompt], sizes: Sizes) -> Workload:
    entries = settings.cases or max(SAMPLE, sizes.labels)
    return Workload(contexts=1, context_entries=entries, context_tokens=settings.context_tokens)


def _retrieved(settings: NearestSettings, state: Enum, memory: Memory[Nearest], sizes: Sizes) -> Workload:
    return Workload(
        contexts=sizes.tasks[Split.TEST], context_entries=settings.cases, context_tokens=settings.context_tokens
    )


FEWSHOT = Method(
    name="fewshot",
    summary="Shows every task the same few worked cases, drawn at random.",
    settings=FewShotSettings,
    memory=Memory[Prompt],
    context=Prompt,
    edges=EDGES,
    handlers={State.COLLECT: sample},
    workload=_sampled,
    prompts=Prompts(),
    for_questions=True,
)
NEAREST = Method(
    name="nearest",
    summary="Shows each task its nearest worked cases, from all rows that are not held out.",
    settings=NearestSettings,
    memory=Memory[Nearest],
    context=Nearest,
    edges=EDGES,
    handlers={State.COLLECT: collect},
    workload=_retrieved,
    prompts=Prompts(),
    embeds=lambda settings: True,
    view=Memory.view,
    learns_from_all=True,
    for_questions=True,
)
