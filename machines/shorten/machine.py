"""Shorten: the least of a prompt or context that still scores as the whole does.

Spans of it are left out, the longest first (CUT), and one that is needed is tried again in halves, as in delta
debugging. The writer then says the rest in fewer words (REWORD). Each candidate races the starting agent's scores.
"""

from enum import Enum, auto
from typing import Self

from pydantic import Field

from evogate.core.placeholders import restore_placeholders
from evogate.core.values import Frozen
from evogate.engine.context import Guidance
from evogate.engine.ending import Ending
from evogate.engine.machine import Edge, Evidence, Method, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import mean
from evogate.engine.tools import Tools
from evogate.engine.writer import Fault, Lines
from evogate.envs.protocol import Split
from evogate.machines.common.asking import ask_forms, build_request, prompts_beside
from evogate.machines.common.prompt import Prompt
from evogate.machines.common.racing import lead, race
from evogate.machines.shorten.pieces import Piece, Span, assemble, divide, halve, loose

PROMPTS = prompts_beside(__file__)


class State(Enum):
    BASELINE = auto()
    NEXT = auto()
    CUT = auto()
    REWORD = auto()


def edges() -> list[Edge]:
    """Return the table of edges, whose guards are defined below."""
    return [
        Edge("start", State.BASELINE, State.NEXT),
        Edge("cut", State.NEXT, State.CUT, cuts_left),
        Edge("reword", State.NEXT, State.REWORD, rewordings_left),
        Edge("finish", State.NEXT, Ending.NOMINATE),
        Edge("best_update", State.CUT, State.NEXT, holds_score, Memory.accept),
        Edge("reject", State.CUT, State.NEXT),
        Edge("best_update", State.REWORD, State.NEXT, holds_score, Memory.accept),
        Edge("reject", State.REWORD, State.NEXT),
    ]


class Settings(Frozen):
    cuts: int = Field(16, ge=0)
    """The most spans to try leaving out."""
    rewordings: int = Field(2, ge=0)
    """How often the writer is asked to halve what is left."""
    slack: float = Field(0.25, ge=0, le=1)
    """The share of the margin that a candidate may lose in the search. The test needs the rest for its own doubt."""
    least_share: float = Field(0.04, ge=0, le=1)
    """A span that is less than this share of the whole is not worth a try."""
    temperature: float = Field(0.3, ge=0, le=2)
    """The writer's temperature."""


class Reworded(Frozen):
    prompt: Lines


class Baseline(Evidence):
    scores: Scores
    tokens: int

    def reported(self) -> list[object]:
        return list(self.scores.items())

    def plotted(self) -> tuple[str, float]:
        return Split.VALIDATE, mean(self.scores)

    def summary(self) -> str:
        return (
            f"With {self.tokens} tokens, the starting agent scored {mean(self.scores):.0%} on {len(self.scores)} tasks."
        )


class Tried(Evidence):
    """The ledger's view ``decisions`` knows it by ``candidate`` and ``best``."""

    prompt: Prompt
    tokens: int
    fault: Fault | None = None
    candidate: Scores = {}
    """Lacks the tasks that were left once the candidate was clearly behind."""
    best: Scores = {}
    """The starting agent's, on all tasks."""
    slack: float = 0
    span: Span | None = None

    def reported(self) -> list[object]:
        return list(self.candidate.items())

    def dropped(self) -> Guidance:
        return self.prompt.guidance()

    def plotted(self) -> tuple[str, float] | None:
        return (Split.VALIDATE, mean(self.candidate)) if holds_score(self) else None

    def summary(self) -> str:
        if self.fault:
            return f"The rewording is {self.fault}, and is not played."
        before = mean({id: self.best[id] for id in self.candidate})
        return (
            f"A candidate of {self.tokens} tokens scored {mean(self.candidate):.0%} on {len(self.candidate)} of "
            f"{len(self.best)} tasks, where the starting agent has {before:.0%}."
        )


class Progress(Evidence):
    spans: int
    cuts: int
    rewordings: int
    """How many of each are left."""

    def summary(self) -> str:
        return f"Spans to try: {self.spans}. Cuts left: {self.cuts}. Rewordings left: {self.rewordings}."


class Memory(Frozen):
    start: Scores = {}
    tokens: tuple[int, int] = (0, 0)
    """Of the starting context, and of the shortest."""
    shortest: Prompt | None = None
    spans: tuple[Span, ...] = ()
    """Still to try, the longest first."""
    gone: tuple[int, ...] = ()
    cuts: int = 0
    rewordings: int = 0

    def accept(self, evidence: Tried) -> Self:
        """Make the candidate the shortest, and forget the spans within the one that went."""
        start, end = evidence.span or (0, 0)
        update = {"shortest": evidence.prompt, "tokens": (self.tokens[0], evidence.tokens)}
        spans = tuple(span for span in self.spans if not start <= span[0] < end)
        return self.model_copy(update=update | {"spans": spans, "gone": (*self.gone, *range(start, end))})

    def report(self) -> str:
        tried = f"Cuts tried: {self.cuts}. Rewordings tried: {self.rewordings}."
        return tried if self.shortest else f"{tried} None held the score."


@guard(lambda e: f"{e.spans} spans and {e.cuts} cuts are left, both > 0")
def cuts_left(evidence: Progress) -> bool:
    return evidence.spans > 0 and evidence.cuts > 0


@guard(lambda e: f"{e.rewordings} rewordings left > 0")
def rewordings_left(evidence: Progress) -> bool:
    return evidence.rewordings > 0


@guard(
    lambda e: (
        f"all {len(e.best)} tasks were played, and {lead(e.candidate, e.best)[0]:+g} >= {-e.slack * len(e.best):.3g}"
    )
)
def holds_score(evidence: Tried) -> bool:
    points, _ = lead(evidence.candidate, evidence.best)
    return 0 < len(evidence.candidate) == len(evidence.best) and points >= -evidence.slack * len(evidence.best)


def _whole(tools: Tools[Settings]) -> Guidance:
    return tools.start.guidance().over(tools.prompt)


def _tasks(tools: Tools[Settings]) -> dict[Split, list[str]]:
    """Nothing is learned from a task's text, so the evolve tasks help to choose, unless the start has seen them."""
    unseen = tools.can_select_on_evolve
    return {
        split: tools.task_ids(split) for split in (Split.VALIDATE, Split.EVOLVE) if unseen or split is Split.VALIDATE
    }


def baseline(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Baseline]:
    """Score the context to beat. The first span is all of it."""
    scores = {id: own for split in _tasks(tools) for id, own in tools.score(tools.start, split).items()}
    pieces, tokens = divide(_whole(tools)), _whole(tools).tokens(tools.count)
    spans = _worth_trying(tools, pieces, [(0, len(pieces))])
    return Memory(start=scores, tokens=(tokens, tokens), spans=spans), Baseline(scores=scores, tokens=tokens)


def count(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Progress]:
    """See what is left to try. Only a prompt is reworded."""
    has_prompt = (memory.shortest or _whole(tools)).prompt
    rewordings = tools.settings.rewordings - memory.rewordings if has_prompt else 0
    cuts = 0 if memory.rewordings else tools.settings.cuts - memory.cuts
    return memory, Progress(spans=len(memory.spans), cuts=max(0, cuts), rewordings=max(0, rewordings))


def cut(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Tried]:
    """Try the context without the longest span. Its halves wait, in case it is needed."""
    pieces, (span, *others) = divide(_whole(tools)), memory.spans
    gone = {place for place in (*memory.gone, *range(*span)) if not pieces[place].is_fixed}
    evidence = _try(tools, memory, assemble(pieces, gone)).model_copy(update={"span": span})
    spans = _worth_trying(tools, pieces, [*others, *halve(pieces, span)])
    return memory.model_copy(update={"spans": spans, "cuts": memory.cuts + 1}), evidence


def reword(tools: Tools[Settings], memory: Memory) -> tuple[Memory, Tried]:
    """Have the writer say the prompt in half its words, and try that."""
    current = memory.shortest or assemble(divide(_whole(tools)), ())
    prompt, memory = current.prompt or "", memory.model_copy(update={"rewordings": memory.rewordings + 1})
    shown = {"prompt": prompt, "words": max(5, len(prompt.split()) // 2)}
    asked = build_request(tools, PROMPTS, "shorten", Reworded, tools.count(prompt), None, **shown)
    (written,) = ask_forms(tools, [asked], Reworded)
    if isinstance(written, Fault):
        return memory, Tried(prompt=current, tokens=memory.tokens[1], fault=written)
    candidate = current.model_copy(update={"prompt": restore_placeholders(prompt, written.prompt)})
    if (tokens := candidate.guidance().tokens(tools.count)) >= memory.tokens[1]:
        return memory, Tried(prompt=candidate, tokens=tokens, fault=Fault.OVER_BUDGET)
    return memory, _try(tools, memory, candidate)


def _try(tools: Tools[Settings], memory: Memory, candidate: Prompt) -> Tried:
    tasks, slack = _tasks(tools), tools.margin * tools.settings.slack
    rival = {id: memory.start[id] for ids in tasks.values() for id in ids}
    tokens = candidate.guidance().tokens(tools.count)
    scores = race(tools, candidate, rival, tasks, slack)
    return Tried(prompt=candidate, tokens=tokens, candidate=scores, best=rival, slack=slack)


def _worth_trying(tools: Tools[Settings], pieces: list[Piece], spans: list[Span]) -> tuple[Span, ...]:
    sizes = {span: sum(pieces[place].size for place in loose(pieces, span)) for span in spans}
    least = tools.settings.least_share * sum(piece.size for piece in pieces)
    return tuple(sorted((span for span in spans if sizes[span] > least), key=lambda span: -sizes[span]))


def workload(settings: Settings, state: Enum, memory: Memory, sizes: Sizes) -> Workload:
    """Return the most work that is left before the test."""
    rewordings = max(0, settings.rewordings - memory.rewordings)
    tries = max(0, settings.cuts - memory.cuts) + rewordings + (1 if state is State.BASELINE else 0)
    return Workload(tries * (sizes.tasks[Split.VALIDATE] + sizes.tasks[Split.EVOLVE]), rewordings, contexts=tries)


SHORTEN = Method(
    name="shorten",
    summary="Finds the least of a prompt or context that holds its score within --margin.",
    settings=Settings,
    memory=Memory,
    context=Prompt,
    edges=edges(),
    handlers={State.BASELINE: baseline, State.NEXT: count, State.CUT: cut, State.REWORD: reword},
    nominee=lambda memory, gate: memory.shortest,
    workload=workload,
    prompts=PROMPTS,
)
