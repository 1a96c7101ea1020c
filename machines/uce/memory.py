"""What UCE carries from step to step, and what it tells of that."""

from typing import Self

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.machine import Row, Table
from evogate.engine.selection import Scored, Validation
from evogate.engine.tools import Rollout
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import Replies
from evogate.machines.common.workflows.exploration import Exploration
from evogate.machines.uce.leads import case_signature
from evogate.machines.uce.library import Library
from evogate.machines.uce.units import Kind


class Memory(Frozen):
    library: Library | None = None
    """It keeps evolving through a dip on validate."""
    best: Scored[Library] = Scored[Library]()
    """A snapshot of the best cycle."""
    cycle: int = 0
    """Cycles begun."""
    best_cycle: int = 0
    rollouts: tuple[Rollout, ...] = ()
    starting_score: float = 0.0
    """The starting agent's, on the first evolve tasks."""
    shares: dict[Kind, int] = {}
    spent: tuple[str, ...] = ()
    """The signatures of the leads that were followed."""
    evaluated: tuple[str, ...] = ()
    """The ids of the libraries that were."""
    too_long: int = 0
    written: int = 0
    """Units asked of the writer."""
    unusable: dict[Fault, int] = {}
    """Those of them that were refused."""

    exploration: Exploration = Field(default=Exploration(), exclude_if=lambda own: not own.rollouts)
    inherited: int = 0
    """The highest number of a unit from an earlier run."""

    @classmethod
    def adopt(cls, library: Library) -> Self:
        """Return the memory that goes on from an earlier run's library."""
        units = [
            unit.model_copy(update={"sources": tuple(source.inherited() for source in unit.sources)})
            for unit in library.units
        ]
        quoted = tuple(case_signature(unit.cases[0].input) for unit in units if len(unit.cases) == 1)
        highest = max((int(unit.id[1:]) for unit in units), default=0)
        return cls(library=library.with_units(units), spent=quoted, inherited=highest)

    def promote(self, evidence: Validation) -> Self:
        """Make the present library the best one."""
        best = Scored[Library](context=self.library, scores=evidence.candidate)
        return self.model_copy(update={"best": best, "best_cycle": self.cycle})

    @property
    def replies(self) -> Replies:
        """Return how the writer has done."""
        return Replies(asked=self.written, unusable=self.unusable)

    def nominee(self, gate: Gate) -> Library | None:
        return self.best.context

    def report(self) -> str:
        count, best = len(self.evaluated), self.best.context
        sentences = [self.exploration.report(), f"{count} {'library was' if count == 1 else 'libraries were'} scored."]
        if best and self.best_cycle:
            sentences.append(f"The nominee is that of cycle {self.best_cycle}, with {len(best.units)} units.")
        for warning in self.replies.warnings():
            sentences.append(warning + (" The library holds only quoted tasks." if best else ""))
        if 2 * self.too_long > len(self.spent):
            sentences.append(f"{self.too_long} units were too long: raise context_tokens or --window.")
        if not self.spent and self.shares and not any(self.shares.values()) and not self.exploration.repertoire:
            sentences.append("No episode could give a unit of the kinds in use. Try all kinds, or an easier start.")
        return " ".join(filter(None, sentences))

    def view(self) -> list[Table]:
        """Show the nominee, or the library as it stands while there is none. The fittest units come first."""
        library = self.best.context or self.library
        units = sorted(library.units if library else (), key=lambda unit: -unit.fitness)
        rows: dict[Kind, list[Row]] = {kind: [] for kind in Kind}
        for u in units:
            rows[u.kind].append(
                {"id": u.id, "fitness": round(u.fitness, 2), "uses": u.uses, "type": u.type, "content": u.content}
            )
        followed = library.repertoire.tables() if library and library.repertoire else []
        return [*followed, *(Table(title=kind.plural.title(), rows=rows[kind]) for kind in Kind if rows[kind])]
