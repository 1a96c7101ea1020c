"""What a run has spent, and how fast it goes."""

import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

from evogate.core.watch import Watcher
from evogate.db.records import Usage
from evogate.engine.runtime.budget import Cost, Pace
from evogate.envs.protocol import Split


class Workload(NamedTuple):
    """Work still to do, at most."""

    episodes: int = 0
    lessons: int = 0
    """Calls to the writer."""
    auxiliary_calls: int = 0
    """Small calls within those episodes, beyond the actor's own."""
    contexts: int = 0
    """Different contexts that those episodes are played under."""
    context_entries: int = 0
    """The size of a full context, in entries about as long as a task with its answer."""
    context_tokens: int = 0
    """The most tokens that it may take."""
    expected_share: float = 1.0
    """The part of those episodes and lessons that a usual run needs."""


class Sizes(NamedTuple):
    """How large a run's tasks are, for a method to reckon its workload by."""

    tasks: Mapping[Split, int]
    labels: int
    """The size of the closed set of answers, or 0."""
    attempts: int = 1
    """The most that an episode makes."""
    steps: int = 1
    """The most in each."""


Kind = Literal["empty", "context"] | None
"""What a batch of episodes was played under, and None for any other batch."""

TELLING_VERDICTS = 4
LESSON_EPISODES = 5
"""A lesson takes about as long as this many episodes, until one has been timed."""


class Meter:
    """Adds up what a run spends, and tells the watcher its progress and the time left."""

    def __init__(self, before: Usage, watcher: Watcher, verdicts: int = 0) -> None:
        self.spent, self._verdicts = Cost.of(before), verdicts
        self._watcher, self.note = watcher, watcher.note
        self._state = ""
        self._left = {"episodes": 0, "lessons": 0}
        self._timed = {"episodes": (0, 0.0), "lessons": (0, 0.0)}
        self._clock = time.monotonic()
        self._pace = {"empty": before.seconds / max(1, before.calls)}

    @property
    def seconds_a_call(self) -> float:
        """Return the slower of the latest paces with a context and without."""
        return max(self._pace.values())

    @property
    def pace(self) -> Pace:
        is_known = self._verdicts >= TELLING_VERDICTS and self.spent.calls > 0
        return Pace(self.seconds_a_call, self.spent.times(1 / self._verdicts) if is_known else None)

    def begin_step(self, state: str, left: Workload) -> None:
        """Start timing a step, with that work left in the run."""
        self._state = state
        self._left = {name: round(getattr(left, name) * left.expected_share) for name in ("episodes", "lessons")}
        self._clock = time.monotonic()

    def begin_batch(self, doing: str, done: int, total: int) -> None:
        """Show a new batch, of which the journal may hold some already."""
        self._doing, self._done, self._total = f"{self._state}: {doing}", done, total
        self._show()

    def tick(self, kind: str) -> None:
        """Count one more of the ``episodes`` or ``lessons`` as done."""
        before, self._clock = self._clock, time.monotonic()
        count, seconds = self._timed[kind]
        self._timed[kind] = (count + 1, seconds + self._clock - before)
        self._done += 1
        self._left[kind] = max(0, self._total - self._done, self._left[kind] - 1)  # a batch may be beyond the plan
        self._show()

    def end_batch(self, usage: Usage, kind: Kind, verdicts: int = 0) -> None:
        """Add a batch's usage to what is spent, and note its pace."""
        self._verdicts += verdicts
        self.spent = self.spent.plus(Cost.of(usage))
        if kind and usage.calls:
            self._pace[kind] = usage.seconds / usage.calls

    def _show(self) -> None:
        (episodes, playing), (lessons, writing) = self._timed["episodes"], self._timed["lessons"]
        left = None
        if episodes >= 32:
            episode = playing / episodes
            lesson = writing / lessons if lessons >= 8 else LESSON_EPISODES * episode
            left = self._left["episodes"] * episode + self._left["lessons"] * lesson
        self._watcher.progress(self._doing, self._done, self._total, left)
