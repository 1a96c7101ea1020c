"""What each of APEX's steps stores. Every selection, with its draws, is in its episode's notes."""

from collections import Counter
from statistics import fmean

from evogate.engine.episode import Episode
from evogate.engine.machine import Evidence, guard
from evogate.engine.writer import Fault
from evogate.machines.apex.milestones import Edit, Returns
from evogate.machines.apex.summaries import Summary
from evogate.machines.common.lessons import describe_faults


class Played(Evidence):
    first: int
    scores: tuple[float, ...]

    def reported(self) -> tuple[float, ...]:
        return self.scores

    @staticmethod
    def of(episode: Episode) -> object:
        return episode.score

    def plotted(self) -> tuple[str, float]:
        return "evolve", fmean(self.scores)

    def summary(self) -> str:
        scores = ", ".join(f"{score:.0%}" for score in self.scores)
        return f"Episodes {self.first} to {self.first + len(self.scores) - 1} scored {scores}."


class Summarised(Evidence):
    summaries: tuple[Summary, ...]
    variety: float
    maps: int

    def summary(self) -> str:
        attempts = [attempt.achieved for summary in self.summaries for attempt in summary.attempts.values()]
        maps = f" There are {self.maps} maps." if self.maps > 1 else ""
        return f"{sum(attempts)} of {len(attempts)} milestones were achieved; variety {self.variety:.2f}.{maps}"

    def about(self, entry: str) -> list[str]:
        return [
            f"Episode {summary.number} {'achieved' if attempt.achieved else 'missed'} it, for {attempt.reward:.2g}."
            for summary in self.summaries
            if (attempt := summary.attempts.get(entry))
        ]


class Edited(Evidence):
    edits: tuple[Edit, ...]
    unusable: dict[Fault, int]
    """The writer's replies that were left out."""

    def summary(self) -> str:
        done = Counter("refused" if edit.refused else f"{edit.op.removesuffix('e')}ed" for edit in self.edits)
        unusable = f" Of the writer's replies, {describe_faults(self.unusable)}." if self.unusable else ""
        return f"Milestones: {', '.join(f'{n} {what}' for what, n in done.items()) or 'no change'}.{unusable}"

    def about(self, entry: str) -> list[str]:
        return [_describe(edit) for edit in self.edits if edit.id == entry]


def _describe(edit: Edit) -> str:
    new = edit.milestone
    after = f", after {', '.join(new.prerequisites)}" if new and new.prerequisites else ""
    what = f" ({' > '.join(new.actions)}{after})" if new else ""
    refusal = f" That was refused: {edit.refused}." if edit.refused else ""
    return f"{edit.op.title()}{what}, since {edit.cause}.{refusal}"


class Propagated(Evidence):
    returns: dict[int, dict[str, float]]
    """By episode and milestone. Those whose statistics have just started anew are left out."""
    statistics: dict[str, Returns]
    """Of the milestones that were updated."""
    episodes: int
    last_forking_episode: int

    def summary(self) -> str:
        return f"{sum(map(len, self.returns.values()))} returns went to {len(self.statistics)} milestones."

    def about(self, entry: str) -> list[str]:
        if (now := self.statistics.get(entry)) is None:
            return []
        returns = ", ".join(f"{earned[entry]:.2g}" for earned in self.returns.values() if entry in earned)
        return [f"Its returns were {returns}, which makes a mean of {now.mean:.2g} over {now.n}."]


class Diagnosed(Edited):
    lessons: tuple[str, ...]
    episodes: int
    wanted: int

    def summary(self) -> str:
        return f"{super().summary()} New lessons: {len(self.lessons)}."


@guard(lambda e: f"{e.episodes} episodes played <= {e.last_forking_episode}, the last that may fork")
def still_forking(evidence: Propagated) -> bool:
    return evidence.episodes <= evidence.last_forking_episode


@guard(lambda e: f"{e.episodes} episodes played < {e.wanted}")
def episodes_left(evidence: Diagnosed) -> bool:
    return evidence.episodes < evidence.wanted
