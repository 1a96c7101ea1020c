"""What `auto` carries from step to step, and what it tells of that."""

from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.context import Context
from evogate.engine.machine import Evidence, Method, Row, Table
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import mean
from evogate.machines.apex.machine import APEX
from evogate.machines.baselines.examples import FEWSHOT, NEAREST
from evogate.machines.common.lessons import Replies
from evogate.machines.rsea.machine import RSEA
from evogate.machines.rsiagent.machine import RSIAGENT
from evogate.machines.uce.machine import UCE

PARTS: dict[str, Method[Any, Any]] = {method.name: method for method in (NEAREST, FEWSHOT, RSEA, UCE, APEX, RSIAGENT)}


class Way(StrEnum):
    """A kind of contender."""

    START = "starting agent"
    CLASSIFIER = "classifier"
    SHORTLIST = "shortlist"
    WIDER = "wider shortlist"
    CONTRASTS = "shortlist with rules"
    FEWSHOT = "fewshot"
    NEAREST = "nearest"
    RULES = "cases with rules"
    LESSONS = "rules alone"
    NARROWED = "narrowed tools"
    NARROWED_CASES = "narrowed tools with cases"
    RSEA = "rsea"
    UCE = "uce"
    APEX = "apex"
    RSIAGENT = "rsiagent"

    @property
    def is_method(self) -> bool:
        """Whether it is a whole method, which takes steps of its own."""
        return self in (Way.RSEA, Way.UCE, Way.APEX, Way.RSIAGENT)


@lru_cache(maxsize=8)
def _parse(maker: str, context: str) -> Context:
    return PARTS[maker].context.model_validate_json(context)


class Contender(Frozen):
    way: Way
    maker: str = ""
    """The method whose kind of context it has. The starting agent has none."""
    stored: str = ""
    scores: Scores = {}

    @classmethod
    def of(cls, way: Way, context: Context) -> Self:
        """Return the contender with that context."""
        maker = next(name for name, part in PARTS.items() if isinstance(context, part.context))
        return cls(way=way, maker=maker, stored=context.model_dump_json())

    @property
    def context(self) -> Context | None:
        return _parse(self.maker, self.stored) if self.maker else None


class Standing(Frozen):
    """How a contender did, beside the leader of its time."""

    way: Way
    tasks: int
    score: float
    rival: Way | None
    rival_score: float
    dropped_early: bool


class Progress(Frozen):
    """Where a whole method stands."""

    way: Way
    state: str
    memory: str


class Memory(Frozen):
    queue: tuple[Way, ...] = ()
    challenger: Contender | None = None
    leader: Contender | None = None
    start: Scores = {}
    """The starting agent's, as far as it has run."""
    runner_up: Contender | None = None
    """The last that had a context, for a run without a gate."""
    plain: dict[Way, Contender] = {}
    """The best of each kind of plain examples, on free text."""
    standings: tuple[Standing, ...] = ()
    gaps: tuple[float, float] = (0, 0)
    """Those below which the classifier is unsure, for the two shortlists."""
    inner: Progress | None = None
    replies: Replies = Replies()

    def promote(self, evidence: Evidence) -> Self:
        """Make the challenger the leader."""
        return self.model_copy(update={"leader": self.challenger, "challenger": None})

    def drop(self, evidence: Evidence) -> Self:
        """Forget the challenger."""
        return self.model_copy(update={"challenger": None})

    def _chosen(self, gate: Gate) -> Contender | None:
        """If the budget ends the search before any context leads, one that is still unraced gets the test."""
        if self.leader and self.leader.context:
            return self.leader
        if self.challenger and self.challenger.context:
            return self.challenger
        if self.inner:
            method = PARTS[self.inner.way]
            found = method.nominee(method.memory.model_validate_json(self.inner.memory), gate)
            return Contender.of(self.inner.way, found) if found else None
        return self.runner_up if gate is Gate.NONE else None

    def nominee(self, gate: Gate) -> Context | None:
        chosen = self._chosen(gate)
        return chosen.context if chosen else None

    def alternatives(self) -> dict[str, Context]:
        """Return the plain examples that were raced on free text."""
        return {str(way): own.context for way, own in self.plain.items() if own.context}

    def report(self) -> str:
        if not self.leader:
            return f"No contender was raced to its end.{self.replies.sentence()}"
        count, scores = len(self.standings), self.leader.scores
        best = f"{self.leader.way} ({mean(scores):.0%} on {len(scores)} tasks)"
        return f"Of {count} contender{'' if count == 1 else 's'}, the best was: {best}.{self.replies.sentence()}"

    def view(self) -> list[Table]:
        """Show the race."""
        rows: list[Row] = [
            {
                "contender": str(own.way),
                "tasks": own.tasks,
                "score": round(own.score, 3),
                "against": f"{own.rival} {own.rival_score:.3f}" if own.rival else "",
                "end": "dropped early" if own.dropped_early else "",
            }
            for own in sorted(self.standings, key=lambda own: not self.leader or own.way is not self.leader.way)
        ]
        return [Table(title="Contenders", rows=rows)] if rows else []
