"""What each of RSIAgent's steps found."""

from evogate.engine.episode import Episode, Verdict, VerifierResult
from evogate.engine.machine import Evidence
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
        return [own[-1].outcome for own in self.verdicts.values()]

    def reported(self) -> list[object]:
        return list(self.verdicts.items())

    @staticmethod
    def of(episode: Episode) -> object:
        return episode.task, episode.verdicts

    def plotted(self) -> tuple[str, float] | None:
        return (
            ("practice passed", self.outcomes.count(VerifierResult.PASS) / len(self.verdicts))
            if self.verdicts
            else None
        )

    def summary(self) -> str:
        sentences = (
            f"{id}: {own[-1].outcome} at attempt {len(own)}. {own[-1].findings}" for id, own in self.verdicts.items()
        )
        return " ".join(map(str.strip, sentences)) or "Its task was skipped."


class Distilled(Evidence):
    draft: Draft

    def summary(self) -> str:
        fault = self.draft.fault
        return (
            f"The actor's lesson is left out: it was {fault}."
            if fault
            else f"The actor wrote: {self.draft.note.lesson}"
        )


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
