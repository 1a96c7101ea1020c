"""What each of UCE's steps stores, from which the ledger answers for every unit and every budget."""

from collections import Counter

from pydantic import Field

from evogate.core.values import Frozen
from evogate.engine.machine import Evidence, guard
from evogate.engine.runtime.step import Scores
from evogate.engine.selection import Validation, mean
from evogate.engine.writer import Fault
from evogate.machines.common.lessons import describe_faults
from evogate.machines.uce.scheduling import Need
from evogate.machines.uce.units import Kind, Unit


class Evaluated(Validation):
    first: bool = False
    explores: bool = Field(default=False, exclude_if=lambda explores: not explores)

    def summary(self) -> str:
        tasks, played = len(self.best), len(self.candidate)
        if self.first:
            return f"The starting agent scored {mean(self.candidate):.0%} on {tasks} validate tasks."
        if played < tasks:
            return (
                f"The library scored {mean(self.candidate):.0%} on {played} of {tasks} validate tasks, "
                f"and could no longer tie the best so far, {mean(self.best):.0%}."
            )
        return (
            f"The library scored {mean(self.candidate):.0%} on {tasks} validate tasks; "
            f"the best so far has {mean(self.best):.0%}."
        )


class Move(Frozen):
    tasks: tuple[str, ...]
    """Those that the unit was injected into."""
    before: float
    after: float


class Collection(Evidence):
    scores: Scores
    explored: tuple[str, ...]
    """The tasks that were played at the exploring temperature."""
    fitness: dict[str, Move]

    def reported(self) -> list[object]:
        return list(self.scores.items())

    def plotted(self) -> tuple[str, float]:
        return "evolve", mean(self.scores)

    def summary(self) -> str:
        exploring = f", {len(self.explored)} of them exploring" if self.explored else ""
        moved = f" The fitness of {_units(len(self.fitness))} was updated." if self.fitness else ""
        return f"The agent scored {mean(self.scores):.0%} on {len(self.scores)} evolve tasks{exploring}.{moved}"

    def about(self, entry: str) -> list[str]:
        if (move := self.fitness.get(entry)) is None:
            return []
        scores = ", ".join(f"{task} {self.scores[task]:.2g}" for task in move.tasks)
        return [f"Its fitness went from {move.before:.2f} to {move.after:.2f}, by the scores {scores}."]


class Schedule(Evidence):
    budget: int
    needs: dict[Kind, Need]
    shares: dict[Kind, int]

    def summary(self) -> str:
        parts = [
            f"{kind} {self.shares[kind]} ({need.uncovered:.0%} uncovered, fitness {need.fitness:.2f}, "
            f"weight {need.weight:.2f}{', all its material' if self.shares[kind] == need.material else ''})"
            if need.material
            else f"{kind} 0 (no usable episodes)"
            for kind, need in self.needs.items()
        ]
        return f"Of a budget of {self.budget}: {'; '.join(parts)}."


class Generation(Evidence):
    units: tuple[Unit, ...]
    """All that were tried."""
    refused: dict[str, Fault]

    def summary(self) -> str:
        kinds = Counter(unit.kind for unit in self.units if unit.id not in self.refused)
        added = ", ".join(f"{count} {kind if count == 1 else kind.plural}" for kind, count in kinds.items())
        refused = f" Of the others, {describe_faults(Counter(self.refused.values()))}." if self.refused else ""
        return f"Of {_units(len(self.units))} tried, the library gained {added or 'none'}.{refused}"

    def about(self, entry: str) -> list[str]:
        unit = next((unit for unit in self.units if unit.id == entry), None)
        if unit is None:
            return []
        sources = ", ".join(f"{source.key} of step {source.seq}" for source in unit.sources)
        refusal = [f"It was refused as {self.refused[entry]}."] if entry in self.refused else []
        return [f"This {unit.kind} came from the episodes {sources}: {unit.content or '(nothing)'}", *refusal]


class CleanUp(Evidence):
    weak: dict[str, str]
    redundant: dict[str, str]
    """Reasons, by id."""
    units: int
    """How many are left."""
    context: str
    fault: Fault | None

    def summary(self) -> str:
        pruned = f"{len(self.weak)} weak and {len(self.redundant)} redundant units were pruned"
        cost = f" The library is {self.fault}, and costs no validation." if self.fault else ""
        return f"{pruned}, which leaves {self.units}.{cost}"

    def about(self, entry: str) -> list[str]:
        reason = self.weak.get(entry) or self.redundant.get(entry)
        return [f"It was pruned: {reason}."] if reason else []


class Progress(Evidence):
    done: int
    cycles: int
    perfect: bool = Field(default=False, exclude_if=lambda perfect: not perfect)
    idle: bool = Field(default=False, exclude_if=lambda idle: not idle)

    def summary(self) -> str:
        if self.idle:
            return "The workflows have won every evolve task that was played, so there is nothing to learn from."
        if self.perfect:
            return "The best context has full marks on validate, so no further cycle could replace it."
        return f"Cycle {self.done + 1} of {self.cycles} begins." if self.done < self.cycles else "All cycles are done."


def _units(count: int) -> str:
    return "1 unit" if count == 1 else f"{count} units"


@guard(lambda e: "this is the starting agent, and the tasks and settings allow exploring")
def may_explore(evidence: Evaluated) -> bool:
    return evidence.explores


@guard(lambda e: "this is the starting agent, which sets the score to beat")
def is_first(evidence: Evaluated) -> bool:
    return evidence.first


@guard(
    lambda e: (
        "there is more to learn"
        if e.idle
        else "the best can be beaten"
        if e.perfect
        else f"{e.done} cycles done < {e.cycles}"
    )
)
def cycles_left(evidence: Progress) -> bool:
    return evidence.done < evidence.cycles and not evidence.perfect and not evidence.idle


@guard(lambda e: f"the library has no fault (it has {e.units} units{f', and is {e.fault}' if e.fault else ''})")
def is_new(evidence: CleanUp) -> bool:
    return evidence.fault is None
