"""The units of a library, and their fitness."""

from enum import StrEnum

from evogate.core.values import Frozen
from evogate.engine.context import Case

INHERITED = "~"
"""Begins the id of a source's task where that belongs to an earlier run."""


class Kind(StrEnum):
    MEMORY = "memory"
    """A fact, found by trial and error within one task."""
    STRATEGY = "strategy"
    """An if-then rule for a type of task."""
    WORKFLOW = "workflow"
    """The steps of a type of task."""
    SKILL = "skill"
    """An operation of several steps, which tasks share."""

    @property
    def plural(self) -> str:
        """Return the kind's name in the plural."""
        return f"{self[:-1]}ies" if self.endswith("y") else f"{self}s"


class Source(Frozen):
    """An evolve episode, by its row in the ledger."""

    task: str
    seq: int
    key: str
    score: float

    def inherited(self) -> "Source":
        """Return the source, marked as an earlier run's."""
        return self.model_copy(update={"task": INHERITED + self.task.lstrip(INHERITED)})


def fitness(credit: float, uses: int) -> float:
    """Apply Laplace's rule: an unused unit stands at one half, and a few uses move it only a little."""
    return (credit + 1) / (uses + 2)


class Unit(Frozen):
    """One entry of the library, with its sources and its record of use."""

    id: str
    kind: Kind
    type: str = ""
    """The task type that it is for. A skill has none."""
    topics: tuple[str, ...] = ()
    """What it covers: the types or labels of its sources."""
    condition: tuple[str, ...]
    """When it applies. The mean of these texts' embeddings is compared with a task's."""
    text: str = ""
    cases: tuple[Case, ...] = ()
    """In place of a text: an evolve task as it should go."""
    tokens: int = 0
    sources: tuple[Source, ...] = ()
    uses: int = 0
    credit: float = 0.0
    """The summed scores of the evolve episodes that it was injected into."""

    @property
    def fitness(self) -> float:
        """Return the smoothed mean score of the episodes that were given the unit."""
        return fitness(self.credit, self.uses)

    @property
    def content(self) -> str:
        """Return the unit's text or cases on one line."""
        if len(self.cases) == 1:
            return " ".join(f"{self.cases[0].input} -> {self.cases[0].reply}".split())
        return self.text or " > ".join(" ".join(case.reply.split()) for case in self.cases)
