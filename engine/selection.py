"""Choosing between candidates on held-out scores. It is RSEA's rule, for any method to use."""

import math
from enum import Enum
from typing import Any, Generic, Self, TypeVar

from evogate.core.options import Gate
from evogate.core.values import FrozenGeneric, total
from evogate.engine.context import EMPTY, Context
from evogate.engine.machine import Edge, Evidence, guard
from evogate.engine.runtime.step import Scores
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split

C = TypeVar("C", bound=Context)

SMALLEST_ROUND = 8
"""Fewer episodes at a time would waste the backbone's batch."""


class Scored(FrozenGeneric, Generic[C]):
    """A context with its score on each task of the split that selects."""

    context: C | None = None
    """None is the empty context."""
    scores: Scores = {}


class Played(Evidence):
    """The evidence of a step that played one context on some tasks."""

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
    """The evidence of a step that scored a candidate, beside the stored scores of its two rivals."""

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

    def to_beat(self) -> float:
        return mean(self.best)

    def points(self, rival: str) -> str:
        """Word the sum that a guard compares, of ``candidate``, ``working`` or ``best``."""
        scores: Scores = getattr(self, rival)
        unplayed = len(self.working) - len(scores)
        stopped = f" (stopped, with {unplayed} unplayed)" if unplayed else ""
        return f"{rival} {float(total(scores.values())):.10g} of {len(self.working)}{stopped}"

    def summary(self) -> str:
        tasks, played = len(self.working), len(self.candidate)
        working, best = mean(self.working), mean(self.best)
        if played < tasks:
            return (
                f"The candidate scored {mean(self.candidate):.0%} on {played} of {tasks} {self.split} tasks, "
                f"and could no longer tie the working context's {working:.0%}."
            )
        rivals = f"the best so far has {best:.0%}"
        if working != best:
            rivals += f", and the working context {working:.0%}"
        return f"The candidate scored {mean(self.candidate):.0%} on {tasks} {self.split} tasks; {rivals}."


def mean(scores: Scores) -> float:
    """Return the mean score, or 0 when there is none."""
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


class Selecting(FrozenGeneric, Generic[C]):
    """The part of a method's memory that selection moves. A subclass gives both rivals a default."""

    candidate: C | None = None
    working: Scored[C]
    """What the next candidate is written from."""
    best: Scored[C]
    """What is nominated."""

    def accept(self, evidence: Validation) -> Self:
        """Make the candidate the working context."""
        working = self.working.model_copy(update={"context": self.candidate, "scores": evidence.candidate})
        return self.model_copy(update={"candidate": None, "working": working})

    def promote(self, evidence: Validation) -> Self:
        """Make the candidate the working context and the best one."""
        memory = self.accept(evidence)
        return memory.model_copy(update={"best": memory.working})

    def drop(self, evidence: Validation) -> Self:
        """Forget the candidate."""
        return self.model_copy(update={"candidate": None})

    def nominee(self, gate: Gate) -> C | None:
        """Return the best context, or without a gate the working one."""
        return (self.working if gate is Gate.NONE else self.best).context


def selection_edges(source: Enum, target: Enum) -> list[Edge]:
    """Return the edges from a state whose handler calls `validate`, for a memory that is a `Selecting`.

    A candidate that beats the best becomes the best. One that ties the working context replaces that. Others go.
    """
    return [
        Edge("accept_ungated", source, target, ungated, Selecting.accept),
        Edge("best_update", source, target, beats_best, Selecting.promote),
        Edge("lateral_accept", source, target, ties_working, Selecting.accept),
        Edge("reject", source, target, effect=Selecting.drop),
    ]


def is_unbeatable(tools: Tools[Any], best: Scored[Any]) -> bool:
    """Say whether the best context has full marks. Only a strict gain replaces it, so it is then the nominee."""
    return tools.gate is not Gate.NONE and bool(best.scores) and all(score == 1 for score in best.scores.values())


def starting(tools: Tools[Any], best: Scored[C], split: Split) -> tuple[Scored[C], Played]:
    """Score the context to beat on a split. Return ``best`` with those scores, and the step's evidence."""
    context = best.context or EMPTY
    scores = tools.score(context, split)
    return best.model_copy(update={"scores": scores}), Played(context=context.id(), split=split, scores=scores)


def against_best(tools: Tools[Any], candidate: C, best: Scored[C], *, whole: bool = False) -> Validation:
    """Validate a candidate as `validate` does, for a method that has a best context and no working one."""
    rivals = Selecting[Any].model_construct(candidate=candidate, working=best, best=best)
    return validate(tools, rivals, Split.VALIDATE, whole=whole)


def validate(tools: Tools[Any], memory: Selecting[Any], split: Split, *, whole: bool = False) -> Validation:
    """Score ``memory.candidate`` on a split, and return the evidence that `selection_edges` decide on.

    Unless ``whole``, it stops as soon as the candidate can no longer tie, which changes no decision.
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
