"""What APEX carries from step to step, and what it tells of that."""

from collections.abc import Iterator
from statistics import fmean
from typing import Self

from evogate.core.options import Gate
from evogate.core.values import Frozen
from evogate.engine.machine import Row, Table
from evogate.engine.tools import Rollout
from evogate.engine.writer import Fault
from evogate.machines.apex.atlas import Atlas
from evogate.machines.apex.milestones import Milestone, StrategyMap
from evogate.machines.common.lessons import Replies

LAST = 5
BAR = 20


class Cycle(Frozen):
    rollouts: tuple[Rollout, ...]
    scores: tuple[float, ...]
    maps: tuple[int, ...] = ()
    """For each episode, the map that it belongs to."""
    variety: float = 0.0


class Memory(Frozen):
    atlas: Atlas | None = None
    cycles: tuple[Cycle, ...] = ()
    position: int = 0
    """In the rotation of evolve tasks."""
    numbered: int = 0
    """Milestone ids given out."""
    fresh: tuple[str, ...] = ()
    """The milestones whose statistics started anew in this update."""
    asked: int = 0
    unusable: dict[Fault, int] = {}

    @classmethod
    def adopt(cls, atlas: Atlas) -> Self:
        """Return the memory that goes on from an earlier run's maps."""
        maps = [map.with_milestones(m.model_copy(update={"cycle": 0}) for m in map.milestones) for map in atlas.maps]
        numbered = max((int(m.id[1:]) for map in maps for m in map.milestones), default=0)
        return cls(atlas=atlas.model_copy(update={"maps": tuple(maps)}), numbered=numbered)

    @property
    def scores(self) -> list[float]:
        """Return every episode's score, in the order of play."""
        return [score for cycle in self.cycles for score in cycle.scores]

    @property
    def replies(self) -> Replies:
        """Return how the writer has done."""
        return Replies(asked=self.asked, unusable=self.unusable)

    def nominee(self, gate: Gate) -> Atlas | None:
        return self.atlas.freeze() if self.atlas and self.cycles else None

    def report(self) -> str:
        if not (scores := self.scores):
            return "No episode was played."
        last = scores[-LAST:]
        sentences = [f"The last {len(last)} of {len(scores)} learning episodes scored {fmean(last):.0%} on average."]
        if self.atlas and not any(m.reward for map in self.atlas.maps for m in map.milestones):
            sentences.append("No reward was found: try more episodes or steps.")
        sentences += self.replies.warnings()
        return " ".join(sentences)

    def view(self) -> list[Table]:
        """Show each map as a tree with its lessons, and the scores of each period."""
        maps, tables = self.atlas.maps if self.atlas else (), []
        for number, map in enumerate(maps, 1):
            name = f" {number}, for {map.task.splitlines()[0][:60]!r}" if len(maps) > 1 and map.task else ""
            rows = [row for root in _below(map, None) for row in _branch(map, root, "", "")]
            tables.append(Table(title=f"Map{name}", rows=rows, mermaid=_mermaid(map)))
            tables.append(Table(title=f"Lessons{name}", rows=[{"lesson": lesson} for lesson in map.lessons]))
            hazards = map.terrain.hazards() if map.terrain else []
            tables.append(Table(title=f"Hazards{name}", rows=[{"place": at, "action": act} for at, act in hazards]))
        curve, played = list[Row](), 0
        for cycle in self.cycles:
            mean, first, played = fmean(cycle.scores), played + 1, played + len(cycle.scores)
            row = {"episodes": f"{first}-{played}", "mean": round(mean, 3), "curve": "#" * round(BAR * mean)}
            curve.append({**row, "variety": round(cycle.variety, 2), "scores": [round(s, 3) for s in cycle.scores]})  # type: ignore[dict-item]
        return [table for table in (*tables, Table(title="Scores", rows=curve)) if table.rows]


def _below(map: StrategyMap, id: str | None) -> list[Milestone]:
    """Return a milestone's children in the tree, best first. One with several prerequisites hangs under its first."""
    below = [m for m in map.milestones if next(iter(m.prerequisites), None) == id]
    return sorted(below, key=lambda milestone: -milestone.returns.mean)


def _branch(map: StrategyMap, milestone: Milestone, head: str, stem: str) -> Iterator[Row]:
    also = f" (also after {', '.join(milestone.prerequisites[1:])})" if milestone.prerequisites[1:] else ""
    yield {
        "milestone": f"{head}{milestone.id} {milestone.description}{also}",
        "reward": round(milestone.reward, 3),
        "visits": milestone.returns.n,
        "mean": round(milestone.returns.mean, 3),
        "key actions": " > ".join(milestone.actions),
    }
    below = _below(map, milestone.id)
    for child in below:
        last = child is below[-1]
        yield from _branch(map, child, stem + ("└ " if last else "├ "), stem + ("  " if last else "│ "))


def _mermaid(map: StrategyMap) -> str:
    lines = ["flowchart TD"]
    for m in map.ordered():
        # As entities, no character of a model's or a game's words can end the label.
        words = "".join(c if c.isalnum() or c == " " else f"#{ord(c)};" for c in m.description)
        lines.append(f'    {m.id}["{m.id} {words}<br>mean {m.returns.mean:.2f} of {m.returns.n}"]')
        lines += [f"    {prerequisite} --> {m.id}" for prerequisite in m.prerequisites]
    return "\n".join(lines)
