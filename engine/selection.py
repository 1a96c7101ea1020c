"""Choosing between candidates on held-out scores. It is RSEA's rule, for any method to use."""

import math
from enum import Enum
from typing import Any, Generic, Self, TypeVar

from evogate.core.options import Gate
from evogate.core.values import Frozen, total
from evogate.engine.context import EMPTY, Context
from evogate.engine.machine import Edge, Evidence, guard
from evogate.engine.runtime.step import Scores
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split

C = TypeVar("C", bound=Context)

SMALLEST_ROUND = 8
"""Fewer episodes at a time would waste the backbone's batch."""


class Scored(Frozen, Generic[C]):
    context: C | None = None
    """None is the empty context."""
    scores: Scores = {}


class Played(Evidence):
    context: str
    split: Split
    scores: Scores

    def reported(self) -> list[object]:
        return list(self.scores.items())

    def plotted(self) -> tuple[str, float]:
        return self.split, mean(self.scores)

    def summary(self) -> str:
        who = "The starting agent" if self.context == EMPTY.id() else "The working context"
        return f"{who} scored {mean(self.scores):.0%} on {len(self.scores)} {self.split} tasks."


class Validation(Evidence):
    split: Split
    gated: bool
    context: str
    """The candidate's id."""
    candidate: Scores
    """Lacks the tasks that were left unplayed once the candidate could no longer tie."""
    working: Scores
    best: Scores

    def reported(self) -> list[object]:
        return list(self.candidate.items())

    def plotted(self) -> tuple[str, float]:
        return self.split, mean(self.candidate)

    def points(self, rival: str) -> str:
        """The sum that a guard compares."""
        scores: Scores = getattr(self, rival)
        unplayed = len(self.working) - len(scores)
        return f"{rival} {float(total(scores.values())):.10g} of {len(self.working)}" + (
            f" (stopped, with {unplayed} unplayed)" if unplayed else ""
        )

    def summary(self) -> str:
        tasks, played = len(self.working), len(self.candidate)
        working, best = mean(self.working), mean(self.best)
        if played < tasks:
            return (
                f"The candidate scored {mean(self.candidate):.0%} on {played} of {tasks} {self.split} tasks, "
                f"and could no longer tie the working context's {working:.0%}."
            )
        rivals = f"the best so far has {best:.0%}" + (f", and the working context {working:.0%}" * (working != best))
        return f"The candidate scored {mean(self.candidate):.0%} on {tasks} {self.split} tasks; {rivals}."


def mean(scores: Scores) -> float:
    return float(total(scores.values()) / max(1, len(scores)))


@guard(lambda e: "the gate is none")
def ungated(evidence: Validation) -> bool:
    return not evidence.gated


@guard(lambda e: f"{e.points('candidate')} > {e.points('best')}")
def beats_best(evidence: Validation) -> bool:
    return total(evidence.candidate.values()) > total(evidence.best.values())


@guard(lambda e: f"{e.points('candidate')} >= {e.points('working')}")
def ties_working(evidence: Validation) -> bool:
    return total(evidence.candidate.values()) >= total(evidence.working.values())


class Selecting(Frozen, Generic[C]):
    """The part of a method's memory that selection moves."""

    candidate: C | None = None
    working: Scored[C]
    """What the next candidate is written from."""
    best: Scored[C]
    """What is nominated."""

    def accepted(self, evidence: Validation) -> Self:
        working = self.working.model_copy(update={"context": self.candidate, "scores": evidence.candidate})
        return self.model_copy(update={"candidate": None, "working": working})

    def promoted(self, evidence: Validation) -> Self:
        memory = self.accepted(evidence)
        return memory.model_copy(update={"best": memory.working})

    def dropped(self, evidence: Validation) -> Self:
        return self.model_copy(update={"candidate": None})

    def nominee(self, gate: Gate) -> C | None:
        return (self.working if gate is Gate.NONE else self.best).context


def selection_edges(source: Enum, target: Enum) -> list[Edge]:
    return [
        Edge("accept_ungated", source, target, ungated, Selecting.accepted),
        Edge("best_update", source, target, beats_best, Selecting.promoted),
        Edge("lateral_accept", source, target, ties_working, Selecting.accepted),
        Edge("reject", source, target, effect=Selecting.dropped),
    ]


def starting(tools: Tools[Any], best: Scored[C], split: Split) -> tuple[Scored[C], Played]:
    """The context to beat, with the scores to beat."""
    context = best.context or EMPTY
    scores = tools.score(context, split)
    return best.model_copy(update={"scores": scores}), Played(context=context.id(), split=split, scores=scores)


def against_best(tools: Tools[Any], candidate: C, best: Scored[C], *, whole: bool = False) -> Validation:
    """For a method that has no working context."""
    rivals = Selecting[Any].model_construct(candidate=candidate, working=best, best=best)
    return validate(tools, rivals, Split.VALIDATE, whole=whole)


def validate(tools: Tools[Any], memory: Selecting[Any], split: Split, *, whole: bool = False) -> Validation:
    """Score the candidate. Unless ``whole``, it stops as soon as it can no longer tie, which changes no decision.

    The working context's worst tasks go first: a weaker candidate fails those too, and uses up its slack.
    """
    assert memory.candidate is not None
    ids = tools.task_ids(split)
    working, best = ({id: rival.scores[id] for id in ids} for rival in (memory.working, memory.best))
    gated = tools.gate is not Gate.NONE
    stops, unplayed = gated and not whole, sorted(ids, key=working.__getitem__)
    scores: Scores = {}
    while unplayed:
        slack = total(scores.values()) + len(unplayed) - total(working.values())
        if stops and slack < 0:
            break
        size = max(SMALLEST_ROUND, math.floor(slack) + 1) if stops else len(unplayed)
        scores |= tools.score(memory.candidate, split, unplayed[:size])
        unplayed = unplayed[size:]
    return Validation(
        split=split, gated=gated, context=memory.candidate.id(), candidate=scores, working=working, best=best
    )
