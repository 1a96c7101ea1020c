"""What each step of `auto` stores, and the guards that read it."""

from evogate.engine.machine import Evidence, guard
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import mean
from evogate.envs.protocol import Split
from evogate.machines.auto.memory import Way
from evogate.machines.common.racing import lead


class Planned(Evidence):
    kind: str
    ways: tuple[Way, ...]

    def summary(self) -> str:
        return f"For {self.kind}, the contenders are, cheapest first: {', '.join(dict.fromkeys(self.ways))}."


class Chosen(Evidence):
    way: Way | None
    passed_over: dict[Way, str]
    """With the reason for each."""

    def summary(self) -> str:
        reasons = [f"Not tried: {way}, since {reason}." for way, reason in self.passed_over.items()]
        return " ".join([*reasons, f"Next: {self.way}." if self.way else "No contender is left."])


class Made(Evidence):
    way: Way
    told: str
    is_made: bool

    def summary(self) -> str:
        return self.told


class Stepped(Evidence):
    """One transition of a whole method."""

    way: Way
    source: str
    trigger: str
    told: str
    is_over: bool
    is_made: bool

    def summary(self) -> str:
        return f"{self.way}, {self.trigger}: {self.told}"


class Raced(Evidence):
    """The ledger's view ``decisions`` knows it by ``candidate`` and ``best``."""

    way: Way
    candidate: Scores
    """Lacks the tasks that were left once it was clearly behind."""
    leader: Way | None
    best: Scores
    """The leader's, on all tasks that this contender may play."""
    leader_score: float | None
    """On all that the leader has played."""
    errors: float
    """The standard errors by which it has to lead. Only a contender that costs more has to lead by any."""
    wins_ties: bool

    def reported(self) -> list[object]:
        return list(self.candidate.items())

    def plotted(self) -> tuple[str, float]:
        return Split.VALIDATE, mean(self.candidate)

    def to_beat(self) -> float | None:
        return self.leader_score

    @property
    def rival_score(self) -> float:
        """The leader's score on the tasks that were played."""
        return mean({id: self.best[id] for id in self.candidate if id in self.best})

    @property
    def dropped_early(self) -> bool:
        return len(self.candidate) < len(self.best)

    def summary(self) -> str:
        own = f"Contender {self.way} scored {mean(self.candidate):.0%} on {len(self.candidate)}"
        if self.leader is None:
            return f"{own} tasks."
        of, end = (f" of {len(self.best)}", " It is dropped early.") if self.dropped_early else ("", "")
        return f"{own}{of} tasks, where the leader, {self.leader}, has {self.rival_score:.0%}.{end}"


class Refitted(Evidence):
    added: int

    def summary(self) -> str:
        return (
            f"The winner also learns from {self.added} validate tasks." if self.added else "The winner stays as it is."
        )


@guard(lambda e: f"the next contender ({e.way or 'none'}) is a whole method")
def is_method(evidence: Chosen) -> bool:
    return evidence.way is not None and evidence.way.is_method


@guard(lambda e: f"a contender is left ({e.way or 'none'})")
def has_contender(evidence: Chosen) -> bool:
    return evidence.way is not None


@guard(lambda e: f"{e.way} has steps left")
def steps_left(evidence: Stepped) -> bool:
    return not evidence.is_over


@guard(lambda e: f"{e.way} has something to play")
def is_made(evidence: Made | Stepped) -> bool:
    return evidence.is_made


def _state_lead(evidence: Raced) -> str:
    if evidence.leader is None:
        return "it is the first"
    points, error = lead(evidence.candidate, evidence.best)
    needed = f"{'>=' if evidence.wins_ties else '>'} {evidence.errors * error:.3g}"
    return f"it played {len(evidence.candidate)} of {len(evidence.best)} tasks, and its lead of {points:+.4g} {needed}"


@guard(_state_lead)
def takes_the_lead(evidence: Raced) -> bool:
    if evidence.leader is None:
        return True
    points, error = lead(evidence.candidate, evidence.best)
    return not evidence.dropped_early and (points >= 0 if evidence.wins_ties else points > evidence.errors * error)
