"""Sorting episodes into small related sets, each enough for one lesson."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evogate.engine.episode import Episode
from evogate.envs.scorers import folded
from evogate.machines.common.episodes import balanced, failed

TOPICS_PER_TYPE = 3
"""Free-text tasks have no label to sort by, so each type of task is dealt into this many topics."""


class Topic(NamedTuple):
    name: str
    label: str | None
    episodes: list[Episode]
    """Failures and successes in turn, a failure first."""
    given: int = 0
    """How often the agent gave this label, rightly or not."""

    @property
    def failures(self) -> int:
        """Count the episodes that failed."""
        return sum(map(failed, self.episodes))


def topics(episodes: Sequence[Episode], labelled: bool, draw: random.Random) -> list[Topic]:
    """Sort episodes into topics, those with the most failures first."""
    groups: dict[str, list[Episode]] = defaultdict(list)
    dealt: Counter[str] = Counter()
    for episode in sorted(draw.sample(episodes, len(episodes)), key=failed):
        dealt[episode.type] += 1
        name = episode.expected if labelled else f"{episode.type}#{dealt[episode.type] % TOPICS_PER_TYPE}"
        groups[name].append(episode)
    given = Counter(folded(episode.steps[-1].action) for episode in episodes if labelled)
    found = [
        Topic(name, name if labelled else None, balanced(group), given[folded(name)]) for name, group in groups.items()
    ]
    return sorted(found, key=lambda topic: -topic.failures)
