"""Learning as tasks come: play a few with the context so far, update it, and go on."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, Generic, Self, TypeVar

from pydantic import Field

from evogate.core.options import Gate
from evogate.core.values import Frozen, FrozenGeneric
from evogate.engine.context import EMPTY, Context
from evogate.engine.episode import Episode
from evogate.engine.machine import Evidence, guard
from evogate.engine.meter import Sizes, Workload
from evogate.engine.tools import Rollout, Tools
from evogate.envs.protocol import Split
from evogate.machines.common.lessons import Replies

C = TypeVar("C", bound=Context)
M = TypeVar("M", bound="Stream[Any]")
T = TypeVar("T")


class StreamSettings(Frozen):
    episodes: int | None = Field(None, ge=1)
    """Episodes to learn from. By default each evolve task once, in an order that the seed draws."""
    batch: int = Field(1, ge=1)
    """Episodes between two updates. 1 is as published; more run side by side, and so faster."""
    context_tokens: int = Field(1000, ge=16)
    """The most tokens that a task is given. They never take more than half of the model's window."""


class Stream(FrozenGeneric, Generic[C]):
    """The memory of a method that learns as tasks come."""

    context: C | None = None
    position: int = 0
    """In the rotation of evolve tasks."""
    played: int = 0
    latest: tuple[Rollout, ...] = ()
    replies: Replies = Replies()

    def episodes(self, tools: Tools[Any]) -> list[Episode]:
        """Read the episodes of the latest batch."""
        return tools.episodes(*self.latest)

    def update(self, context: C, results: Sequence[object] = ()) -> Self:
        """Return the memory with that context, and with those replies of the writer counted."""
        kept = context if context.outline() else None
        return self.model_copy(update={"context": kept, "replies": self.replies.plus(results)})

    def nominee(self, gate: Gate) -> C | None:
        """Return the latest context."""
        return self.context

    def report(self) -> str:
        """Say how much was learned from, and how the writer did."""
        return f"{self.played} episodes were learned from.{self.replies.sentence()}"


class Streamed(Evidence):
    first: int
    """The first episode's number."""
    scores: tuple[tuple[str, float], ...]
    """Each episode's task and score."""

    def reported(self) -> list[object]:
        return list(self.scores)

    def plotted(self) -> tuple[str, float]:
        return Split.EVOLVE, fmean(score for _, score in self.scores)

    def summary(self) -> str:
        last = self.first + len(self.scores) - 1
        which = f"Episodes {self.first} to {last}" if last > self.first else f"Episode {last}"
        return f"{which} scored {self.plotted()[1]:.0%}."


class Progress(Evidence):
    played: int
    wanted: int

    def summary(self) -> str:
        return f"{self.played} of {self.wanted} episodes are played."


class Updated(Progress):
    added: int
    dropped_entries: int
    entries: int
    replies: Replies

    @classmethod
    def between(cls, tools: Tools[Any], before: M, after: M, results: Sequence[object] = ()) -> Self:
        """Return the evidence of the change from one memory to the next."""
        old, new = (set((memory.context or EMPTY).outline()) for memory in (before, after))
        return cls(
            played=after.played,
            wanted=wanted(tools),
            added=len(new - old),
            dropped_entries=len(old - new),
            entries=len(new),
            replies=Replies().plus(results),
        )

    def summary(self) -> str:
        change = f"gained {self.added} and lost {self.dropped_entries} lines, and has {self.entries}"
        return f"The context {change if self.added or self.dropped_entries else 'stays'}.{self.replies.sentence()}"


@guard(lambda e: f"{e.played} episodes played < {e.wanted}")
def episodes_left(evidence: Progress) -> bool:
    return evidence.played < evidence.wanted


def wanted(tools: Tools[Any]) -> int:
    """Return how many episodes the run is to learn from."""
    return tools.settings.episodes or len(tools.evolve_tasks)


def play(tools: Tools[Any], memory: M, size: int | None = None) -> tuple[M, Streamed]:
    """Play the next ``size`` evolve tasks with the context so far. By default that is one batch."""
    left = max(1, wanted(tools) - memory.played)  # a fork may want fewer than were played
    epochs, position = tools.rotation(memory.position, min(size or tools.settings.batch, left), shuffled=True)
    latest = tuple(tools.rollout(memory.context or EMPTY, ids, epoch=epoch) for epoch, ids in epochs.items() if ids)
    scores = tuple(pair for rollout in latest for pair in rollout.scores.items())
    update = {"position": position, "played": memory.played + len(scores), "latest": latest}
    return memory.model_copy(update=update), Streamed(first=memory.played + 1, scores=scores)


def newest(entries: Sequence[T], limit: int, tokens: Callable[[T], int]) -> tuple[T, ...]:
    """Return the last entries that fit. One that could never fit is passed over, and pushes no other out."""
    kept, used = list[T](), 0
    for entry in reversed(entries):
        if (size := tokens(entry)) <= limit:
            if (used := used + size) > limit:
                break
            kept.append(entry)
    return tuple(reversed(kept))


def workload(settings: StreamSettings, memory: Stream[Any], sizes: Sizes, lessons_an_episode: float) -> Workload:
    """Return the work that is left, for a method that asks the writer that often in an episode."""
    left = max(0, (settings.episodes or sizes.tasks[Split.EVOLVE]) - memory.played)
    return Workload(
        episodes=left,
        lessons=math.ceil(left * lessons_an_episode),
        contexts=math.ceil(left / settings.batch),
        context_entries=(left + memory.played) * sizes.steps,
        context_tokens=settings.context_tokens,
    )
