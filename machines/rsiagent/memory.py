"""What RSIAgent carries from step to step, and what it tells of that."""

from collections import Counter
from typing import Literal, Self

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.episode import Episode, Verdict, VerifierResult
from evogate.engine.machine import Table
from evogate.engine.tools import Project
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import nothing_usable
from evogate.machines.rsiagent.curriculum import Outlook, Result
from evogate.machines.rsiagent.folder import Folder
from evogate.machines.rsiagent.learning import Draft, Resolution
from evogate.machines.rsiagent.notes import Note


class Version(Frozen):
    """One commit."""

    phase: Literal["broad", "deep"]
    project: str
    task: str
    verdict: Verdict
    resolution: Resolution
    diff: str


class Target(Frozen):
    """Where the deep phase stands with one evolve task."""

    id: str
    rounds: int = 0
    projects: int = 0
    passed: bool = False
    """In its latest round."""
    practised: bool = False
    """Since then."""
    stalled: bool = False


class Memory(Frozen):
    folder: Folder | None = None
    versions: tuple[Version, ...] = ()
    results: tuple[Result, ...] = ()
    planned: tuple[Project, ...] = ()
    """The projects to play next."""
    judged: tuple[Episode, ...] = ()
    """Episodes that wait for their commit, in order."""
    draft: Draft | None = None
    projects: int = 0
    """Written so far, in both phases."""
    targets: tuple[Target, ...] = ()
    """The last is the present one."""
    written: int = 0
    unusable: dict[Fault, int] = {}

    @property
    def tree(self) -> dict[str, Note]:
        return self.folder.tree if self.folder else {}

    def outlook(self) -> Outlook:
        return Outlook(results=self.results, memory={path: n.lesson or n.task for path, n in self.tree.items()})

    def changed(self, **update: object) -> Self:
        return self.model_copy(update=update)

    def aiming(self, **update: object) -> Self:
        return self.changed(targets=(*self.targets[:-1], self.targets[-1].model_copy(update=update)))

    def counting(self, *faults: Fault | None) -> Self:
        """Those replies of a writing role, where None is a usable one."""
        unusable = Counter(self.unusable) + Counter(fault for fault in faults if fault)
        return self.changed(written=self.written + len(faults), unusable=dict(unusable))

    def discarding(self, _: object) -> Self:
        kept = len(self.results) - len(self.judged)
        lost = (result.model_copy(update={"committed": False}) for result in self.results[kept:])
        return self.changed(judged=(), results=(*self.results[:kept], *lost))

    def nominee(self, gate: Gate) -> Folder | None:
        """The last version. No validate score chooses it, since that would be a gold score."""
        return self.folder if self.folder and self.folder.guidance().as_text() else None

    def report(self) -> str:
        outcomes = Counter(result.outcome for result in self.results)
        sentences = [
            f"It practised on {self.projects} projects and {len(self.targets)} targets "
            f"({', '.join(f'{outcomes[outcome]} {outcome}' for outcome in VerifierResult)}), and its memory has "
            f"{len(self.tree)} files after {len(self.versions)} commits."
        ]
        if warning := nothing_usable(self.written, self.unusable):
            sentences.append(warning)
        if self.results and not outcomes[VerifierResult.PASS]:
            sentences.append(
                "Nothing passed, so there is no procedure: try a stronger model, or --role verifier=MODEL."
            )
        return " ".join(sentences)

    def view(self) -> list[Table]:
        tables = [
            Table(title="Memory", rows=[{"file": path, "text": note.text} for path, note in sorted(self.tree.items())]),
            Table(
                title="Versions",
                rows=[
                    {
                        "version": number,
                        "phase": version.phase,
                        "verdict": version.verdict.outcome,
                        "change": "\n".join(
                            filter(None, [f"{version.project}: {version.task}", version.verdict.findings, version.diff])
                        ),
                    }
                    for number, version in enumerate(self.versions, 1)
                ],
            ),
        ]
        return [table for table in tables if table.rows]
