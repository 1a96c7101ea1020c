"""The strategy map: a DAG of milestones, which no edit can leave cyclic or dangling."""

import graphlib
from collections.abc import Callable, Iterable
from typing import Literal, Self

from pydantic import Field

from evogate.core.values import Frozen
from evogate.machines.apex.terrain import Terrain

MAX_MILESTONES = 200


class Returns(Frozen):
    """Running statistics, by Welford's method."""

    n: int = 0
    mean: float = 0.0
    squares: float = 0.0
    """The summed squared differences from the mean."""

    @property
    def variance(self) -> float:
        """Return the sample's variance."""
        return self.squares / (self.n - 1) if self.n > 1 else 0.0

    def plus(self, value: float) -> "Returns":
        """Return the statistics with one more value."""
        mean = self.mean + (value - self.mean) / (self.n + 1)
        return Returns(n=self.n + 1, mean=mean, squares=max(0.0, self.squares + (value - self.mean) * (value - mean)))


class Milestone(Frozen):
    """A subgoal, with the actions that achieve it and the returns that followed."""

    id: str
    description: str
    actions: tuple[str, ...]
    """The key actions, from its prerequisites on. The last one achieves it."""
    prerequisites: tuple[str, ...] = ()
    reward: float = 0.0
    """What its last action was seen to score."""
    returns: Returns = Returns()
    reached: bool = False
    """Whether any episode has achieved it."""
    cycle: int = 0
    """When it was added."""
    diagnosis: str | None = None
    """Set once it has been found stuck."""


class Edit(Frozen):
    op: Literal["add", "correct", "prune"]
    id: str
    milestone: Milestone | None = None
    """As it is to be. Pruning has none."""
    cause: str
    refused: str = ""
    """Why the map was left as it was."""


class StrategyMap(Frozen):
    """The milestones and lessons of one task."""

    task: str
    """How the task that it was begun for opens. A task that opens much like it uses this map."""
    milestones: tuple[Milestone, ...] = ()
    lessons: tuple[str, ...] = ()
    best: float = 0.0
    """The score of the best episode, whose routes the milestones follow."""
    forked: tuple[tuple[str, str], ...] = ()
    """The situation and action of each option that was made a fork, so that none is twice."""
    terrain: Terrain | None = Field(default=None, exclude_if=lambda terrain: terrain is None)

    @property
    def by_id(self) -> dict[str, Milestone]:
        """Return the milestones by their ids."""
        return {milestone.id: milestone for milestone in self.milestones}

    @property
    def is_full(self) -> bool:
        """Say whether the map has room only for milestones with a reward."""
        return len(self.milestones) >= MAX_MILESTONES

    def ordered(self) -> list[Milestone]:
        """Return each milestone after its prerequisites, or raise `graphlib.CycleError`."""
        by_id = self.by_id
        order = graphlib.TopologicalSorter({id: milestone.prerequisites for id, milestone in by_id.items()})
        return [by_id[id] for id in order.static_order()]

    def dependents(self, id: str) -> list[Milestone]:
        """Return the milestones that have that one as a prerequisite."""
        return [milestone for milestone in self.milestones if id in milestone.prerequisites]

    def leading_to(self, wanted: Callable[[Milestone], bool]) -> set[str]:
        """Return the milestones that are wanted, with all that they need."""
        found: set[str] = set()
        for milestone in reversed(self.ordered()):
            if milestone.id in found or wanted(milestone):
                found |= {milestone.id, *milestone.prerequisites}
        return found

    def worthwhile(self) -> list[Milestone]:
        """Return the milestones that have earned something or lead to one that has, in order."""
        ids = self.leading_to(lambda milestone: milestone.returns.mean > 0)
        return [milestone for milestone in self.ordered() if milestone.id in ids]

    def actions_up_to(self, id: str) -> set[str]:
        """Return the key actions of a milestone and of all that it needs."""
        by_id, needed = self.by_id, [id]
        for one in needed:
            needed += [other for other in by_id[one].prerequisites if other not in needed]
        return {action for one in needed for action in by_id[one].actions}

    def with_milestones(self, milestones: Iterable[Milestone]) -> Self:
        """Return a copy with those milestones in place of its own."""
        return self.model_copy(update={"milestones": tuple(milestones)})

    def apply(self, edit: Edit) -> tuple[Self, Edit]:
        """Return the map after the edit, and the edit with the reason if it was refused."""
        reason = self._objection(edit)
        changed = self if reason else self._change(edit)
        try:
            changed.ordered()
        except graphlib.CycleError as error:
            changed, reason = self, f"it would close the cycle {' > '.join(error.args[1])}"
        return changed, edit.model_copy(update={"refused": reason})

    def _objection(self, edit: Edit) -> str:
        known, new = self.by_id, edit.milestone
        if (edit.id in known) == (edit.op == "add"):
            return f"there is {'already a' if edit.op == 'add' else 'no'} milestone {edit.id}"
        if edit.op == "prune":
            return ""
        if new is None or new.id != edit.id or not new.description or not new.actions or not all(new.actions):
            return "a milestone needs a description and key actions"
        if unknown := [id for id in new.prerequisites if id not in known]:
            return f"its prerequisite {unknown[0]} is not on the map"
        if new.reward:  # it was seen, so there is always room for it, even if the same actions paid before
            return ""
        if edit.op == "add" and self.is_full:
            return f"the map has {MAX_MILESTONES} milestones"
        same = (new.actions, set(new.prerequisites), new.reward > 0)
        twins = [m.id for m in self.milestones if (m.actions, set(m.prerequisites), m.reward > 0) == same]
        return f"it would repeat {twins[0]}" if twins and edit.id not in twins else ""

    def _change(self, edit: Edit) -> Self:
        if edit.op != "prune" and edit.milestone:
            once = edit.milestone.model_copy(
                update={"prerequisites": tuple(dict.fromkeys(edit.milestone.prerequisites))}
            )
            return self.with_milestones((self.by_id | {edit.id: once}).values())
        gone = self.by_id[edit.id]
        return self.with_milestones(_heir(other, gone) for other in self.milestones if other.id != gone.id)


def _heir(milestone: Milestone, gone: Milestone) -> Milestone:
    """Give a dependent of a pruned milestone its prerequisites, and its key actions, which lead to the dependent's."""
    if gone.id not in milestone.prerequisites:
        return milestone
    prerequisites = dict.fromkeys(id for id in (*gone.prerequisites, *milestone.prerequisites) if id != gone.id)
    route = (
        milestone.actions
        if milestone.actions[: len(gone.actions)] == gone.actions
        else gone.actions + milestone.actions
    )
    return milestone.model_copy(update={"prerequisites": tuple(prerequisites), "actions": route})


class Editor:
    """Applies edits to one map, and keeps each with its cause, the refused ones too."""

    def __init__(self, map: StrategyMap, *, numbered: int, cycle: int, flat: bool) -> None:
        self.map = map
        self.numbered = numbered
        """Ids given out so far, on any map of the run."""
        self.edits: list[Edit] = []
        self._cycle, self._flat = cycle, flat

    def add(self, cause: str, **fields: object) -> Milestone | None:
        """Add a milestone with those fields, and return it unless the map refuses it."""
        self.numbered += 1
        return self._put("add", cause, {"id": f"m{self.numbered}", "cycle": self._cycle} | fields)

    def correct(self, milestone: Milestone, cause: str, **fields: object) -> Milestone | None:
        """Change those fields of a milestone, and return it unless the map refuses that."""
        return self._put("correct", cause, dict(milestone) | fields)

    def prune(self, id: str, cause: str) -> None:
        """Take a milestone off the map. Its dependents take over its route."""
        self._apply(Edit(op="prune", id=id, cause=cause))

    def refuse(self, op: Literal["add", "correct", "prune"], id: str, cause: str, reason: str) -> None:
        """Record an edit that was proposed and is not made."""
        self.edits.append(Edit(op=op, id=id, cause=cause, refused=reason))

    def _put(self, op: Literal["add", "correct"], cause: str, fields: dict[str, object]) -> Milestone | None:
        milestone = Milestone.model_validate(fields | ({"prerequisites": ()} if self._flat else {}))
        if op == "correct" and self.map.by_id.get(milestone.id) == milestone:
            return milestone
        edit = self._apply(Edit(op=op, id=milestone.id, milestone=milestone, cause=cause))
        return None if edit.refused else milestone

    def _apply(self, edit: Edit) -> Edit:
        self.map, edit = self.map.apply(edit)
        self.edits.append(edit)
        return edit
