"""The memory as a context: the agent reads from it, and cannot write to it."""

from collections.abc import Iterable

from pydantic import JsonValue

from evogate.core.jobs import Job
from evogate.core.values import digest
from evogate.engine.context import Ask, Context, Embed, Guidance, Opener, Opening, Session
from evogate.machines.rsiagent.notes import PROMPTS, Note, likeness

NOTHING = "nothing"


class Folder(Context):
    """RSIAgent's context: a folder of notes, given whole or through a listing."""

    kind = "rsiagent"

    tree: dict[str, Note]
    reads: int | None
    """The most files that the agent chooses from a listing. With None it is given all."""
    tokens: int
    guesses: bool
    """Whether all includes the files that no PASS supports."""

    @property
    def advises(self) -> bool:
        return self.reads is not None

    def read(self, paths: Iterable[str]) -> Guidance:
        """Return those files as guidance."""
        notes = [self.tree[path] for path in paths]
        cases = tuple(case for note in notes for case in note.cases)
        return Guidance(text=PROMPTS.render("lessons", notes=notes), cases=cases)

    def guidance(self) -> Guidance:
        return self.read(self.given())

    def given(self) -> list[str]:
        """Return the paths of the files that the agent may be given."""
        return [path for path, note in self.tree.items() if note.steps or self.guesses or self.advises]

    def largest(self) -> Guidance:
        return self.read(sorted(self.given(), key=lambda path: -len(self.tree[path].text))[: self.reads])

    def questions(self, steps: int) -> int:
        return self.reads or 0

    def files(self) -> dict[str, str]:
        return {path: note.text for path, note in self.tree.items()}

    def opener(self, embed: Embed) -> Opener:
        return lambda opening: Reader(self, opening)

    def id(self) -> str:
        return digest(self.stored())[:16] if self.advises else super().id()


class Reader(Session):
    """Gives one task all files, or those that the agent picks from a listing."""

    def __init__(self, folder: Folder, opening: Opening) -> None:
        self._folder, self._opening = folder, opening
        self._read = [] if folder.advises else folder.given()
        super().__init__(folder.read(self._read), opening)

    def prepare(self, ask: Ask) -> Job[None]:
        """Let the agent pick files. A listing that is too long loses those whose tasks are least like this one."""
        folder, task = self._folder, self._opening.input
        left = sorted(folder.tree, key=lambda path: -likeness(folder.tree[path].task, task))

        def question() -> str:
            listed = {path: folder.tree[path] for path in sorted(left)}
            return PROMPTS.render("listing", tree=listed, task=task, read=self._read, nothing=NOTHING)

        while left and len(self._read) < (folder.reads or 0):
            while len(left) > 1 and self._count(question()) > folder.tokens:
                left.pop()
            if (path := (yield from ask(question(), (*sorted(left), NOTHING)))) not in left:
                break
            left.remove(path)
            self._read.append(path)
        self._guidance = folder.read(self._read)

    def guidance(self, budget: int | None) -> Guidance:
        """Give the files that fit. Whole files are left out, the last first, since half a procedure would mislead."""
        most = self._folder.tokens if budget is None else min(budget, self._folder.tokens)
        while self._read and self._guidance.tokens(self._count) > most:
            self._read.pop()
            self._guidance = self._folder.read(self._read)
        return self._guidance

    def notes(self) -> JsonValue:
        return dict.fromkeys(self._read)
