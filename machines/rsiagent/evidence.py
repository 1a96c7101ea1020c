"""What each of RSIAgent's steps found."""

from collections.abc import Callable

from evogate.engine.episode import Episode, Verdict, VerifierResult
from evogate.engine.machine import Evidence, guard
from evogate.engine.tools import Project
from evogate.engine.writer import Fault
from evogate.machines.rsiagent.curriculum import Decision
from evogate.machines.rsiagent.learning import Draft
from evogate.machines.rsiagent.memory import Target, Version


class Planned(Evidence):
    offered: tuple[Decision, ...]
    decision: Decision | None
    """None when a limit left nothing to decide."""
    projects: tuple[Project, ...] = ()
    faults: dict[str, Fault] = {}
    """By project. Its base's own instruction then stands in."""
    target: Target | None = None

    def summary(self) -> str:
        if self.decision is None:
            return "No more practice is allowed here."
        who = "The curriculum answered" if len(self.offered) > 1 else "The only way on is"
        return " ".join([f"{who} {self.decision}.", *(f"{p.id}: {p.input}" for p in self.projects)])


class Judged(Evidence):
    verdicts: dict[str, tuple[Verdict, ...]]
    """For each project or target, one for each attempt. The last counts."""

    @property
    def outcomes(self) -> list[VerifierResult]:
        """Return the verdict that counts for each project or target."""
        return [attempts[-1].outcome for attempts in self.verdicts.values()]

    def reported(self) -> list[object]:
        return list(self.verdicts.items())

    @staticmethod
    def of(episode: Episode) -> object:
        return episode.task, episode.verdicts

    def plotted(self) -> tuple[str, float] | None:
        passes = self.outcomes.count(VerifierResult.PASS)
        return ("practice passed", passes / len(self.verdicts)) if self.verdicts else None

    def summary(self) -> str:
        sentences = (
            f"{id}: {attempts[-1].outcome} at attempt {len(attempts)}. {attempts[-1].findings}"
            for id, attempts in self.verdicts.items()
        )
        return " ".join(map(str.strip, sentences)) or "Its task was skipped."


class Distilled(Evidence):
    draft: Draft

    def summary(self) -> str:
        if self.draft.fault:
            return f"The actor's lesson is left out: it was {self.draft.fault}."
        return f"The actor wrote: {self.draft.note.lesson}"


class Committed(Evidence):
    number: int
    version: Version
    paths: tuple[str, ...]
    waiting: int
    """Projects of the wave that are still to commit."""
    target_closed: bool

    def summary(self) -> str:
        version, paths = self.version, ", ".join(self.paths) or "no file changed"
        cause = f"the {version.verdict.outcome} of {version.project}"
        return f"Version {self.number}, from {cause}: {version.resolution} ({paths})."

    def about(self, entry: str) -> list[str]:
        return [self.summary()] if entry in self.paths else []


class Aimed(Evidence):
    target: str | None
    task: str = ""

    def summary(self) -> str:
        return f"The target is {self.target}: {self.task}" if self.target else "The memory is frozen."


def _decided(wanted: str) -> Callable[[Planned], str]:
    return lambda e: f"the decision ({e.decision or 'none'}, of {', '.join(e.offered) or 'none'} offered) is {wanted}"


def _judged(wanted: str) -> Callable[[Judged], str]:
    return lambda e: f"the verdicts ({', '.join(e.outcomes) or 'none'}) are {wanted}"


@guard(_decided("to practise"))
def wants_practice(evidence: Planned) -> bool:
    return evidence.decision in (Decision.WAVE, Decision.PROJECT)


@guard(_decided(Decision.SATURATED))
def is_saturated(evidence: Planned) -> bool:
    return evidence.decision is Decision.SATURATED


@guard(_decided(Decision.STALLED))
def is_stalled(evidence: Planned) -> bool:
    return evidence.decision is Decision.STALLED


@guard(
    lambda e: f"there was practice since the last round ({e.target.practised}), or it failed ({not e.target.passed})"
)
def needs_a_round(evidence: Planned) -> bool:
    return evidence.target is not None and (evidence.target.practised or not evidence.target.passed)


@guard(_judged("all PASS or FAIL"))
def all_judged(evidence: Judged) -> bool:
    return bool(evidence.outcomes) and VerifierResult.UNVERIFIED not in evidence.outcomes


@guard(_judged("one PASS"))
def passed(evidence: Judged) -> bool:
    return evidence.outcomes == [VerifierResult.PASS]


@guard(_judged("one FAIL"))
def failed(evidence: Judged) -> bool:
    return evidence.outcomes == [VerifierResult.FAIL]


@guard(lambda e: f"{e.waiting} projects still to commit > 0")
def others_wait(evidence: Committed) -> bool:
    return evidence.waiting > 0


@guard(lambda e: f"the phase ({e.version.phase}) is broad")
def is_broad(evidence: Committed) -> bool:
    return evidence.version.phase == "broad"


@guard(lambda e: "the target has stalled, used its rounds, or passed under policy=verifier_pass")
def target_closed(evidence: Committed) -> bool:
    return evidence.target_closed


@guard(lambda e: f"a target is left ({e.target or 'none'})")
def has_target(evidence: Aimed) -> bool:
    return evidence.target is not None
