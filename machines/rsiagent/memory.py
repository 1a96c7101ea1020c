"""What RSIAgent carries from step to step, and what it tells of that."""

from collections import Counter
from typing import Literal, Self

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.episode import Episode, Verdict, VerifierResult
from evogate.engine.machine import Row, Table
from evogate.engine.tools import Project
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import Replies
from evogate.machines.rsiagent.curriculum import Outlook, Result
from evogate.machines.rsiagent.folder import Folder
from evogate.machines.rsiagent.learning import Draft, Resolution
from evogate.machines.rsiagent.notes import Note


class Version(Frozen):
    """One commit to the folder, with the episode's verdict and the diff."""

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
        """Return the folder's notes by path."""
        return self.folder.tree if self.folder else {}

    def outlook(self) -> Outlook:
        """Return what the curriculum may see."""
        return Outlook(results=self.results, memory={path: n.lesson or n.task for path, n in self.tree.items()})

    def replace(self, **update: object) -> Self:
        """Return the memory with those fields changed."""
        return self.model_copy(update=update)

    def replace_target(self, **update: object) -> Self:
        """Return the memory with those fields of the present target changed."""
        return self.replace(targets=(*self.targets[:-1], self.targets[-1].model_copy(update=update)))

    def count_replies(self, *faults: Fault | None) -> Self:
        """Count those replies of a writing role, where None is a usable one."""
        unusable = Counter(self.unusable) + Counter(fault for fault in faults if fault)
        return self.replace(written=self.written + len(faults), unusable=dict(unusable))

    def discard(self, _: object) -> Self:
        """Drop the episodes that wait for a commit, since one has no verdict."""
        kept = len(self.results) - len(self.judged)
        lost = (result.model_copy(update={"committed": False}) for result in self.results[kept:])
        return self.replace(judged=(), results=(*self.results[:kept], *lost))

    @property
    def replies(self) -> Replies:
        """Return how the writer has done."""
        return Replies(asked=self.written, unusable=self.unusable)

    def nominee(self, gate: Gate) -> Folder | None:
        """Return the last version. No validate score chooses it, since that would be a gold score."""
        return self.folder if self.folder and self.folder.guidance().as_text() else None

    def report(self) -> str:
        outcomes = Counter(result.outcome for result in self.results)
        sentences = [
            f"It practised on {self.projects} projects and {len(self.targets)} targets "
            f"({', '.join(f'{outcomes[outcome]} {outcome}' for outcome in VerifierResult)}), and its memory has "
            f"{len(self.tree)} files after {len(self.versions)} commits."
        ]
        sentences += self.replies.warnings()
        if self.results and not outcomes[VerifierResult.PASS]:
            sentences.append(
                "Nothing passed, so there is no procedure: try a stronger model, or --role verifier=MODEL."
            )
        return " ".join(sentences)

    def view(self) -> list[Table]:
        """Show the folder's files and its versions."""
        files: list[Row] = [{"file": path, "text": note.text} for path, note in sorted(self.tree.items())]
        versions: list[Row] = []
        for number, one in enumerate(self.versions, 1):
            change = "\n".join(filter(None, [f"{one.project}: {one.task}", one.verdict.findings, one.diff]))
            versions.append({"version": number, "phase": one.phase, "verdict": one.verdict.outcome, "change": change})
        tables = [Table(title="Memory", rows=files), Table(title="Versions", rows=versions)]
        return [table for table in tables if table.rows]
