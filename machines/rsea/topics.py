"""Sorting episodes into small related sets, each enough for one lesson."""

import itertools
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evogate.engine.actor import Episode
from evogate.engine.context import Case

TOPICS_PER_TYPE = 3
"""Free-text tasks have no label to sort by, so each type of task is dealt into this many topics."""


class Topic(NamedTuple):
    name: str
    label: str | None
    episodes: list[Episode]
    """Failures and successes in turn, a failure first."""

    @property
    def failures(self) -> int:
        return sum(map(failed, self.episodes))


def failed(episode: Episode) -> bool:
    return episode.score < 1


def balanced(episodes: Sequence[Episode]) -> list[Episode]:
    failures = [episode for episode in episodes if failed(episode)]
    successes = [episode for episode in episodes if not failed(episode)]
    return [episode for pair in itertools.zip_longest(failures, successes) for episode in pair if episode]


def topics(episodes: Sequence[Episode], labelled: bool, draw: random.Random) -> list[Topic]:
    """Those with the most failures come first."""
    groups: dict[str, list[Episode]] = defaultdict(list)
    dealt: dict[str, int] = defaultdict(int)
    for episode in sorted(draw.sample(episodes, len(episodes)), key=failed):
        dealt[episode.type] += 1
        name = episode.expected if labelled else f"{episode.type}#{dealt[episode.type] % TOPICS_PER_TYPE}"
        groups[name].append(episode)
    found = [Topic(name, name if labelled else None, balanced(group)) for name, group in groups.items()]
    return sorted(found, key=lambda topic: -topic.failures)


def shows_working(episodes: Sequence[Episode]) -> bool:
    """Whether the agent's successes mostly reason first. A bare answer as a case would teach it not to."""
    successes = [episode for episode in episodes if not failed(episode)]
    long = sum(len(episode.steps[-1].action) > 2 * len(episode.expected) + 60 for episode in successes)
    return 2 * long > len(successes)


def case_of(episode: Episode, own_words: bool) -> Case | None:
    """A one-step episode as it should have gone, where that is known."""
    if len(episode.steps) != 1:
        return None
    own = "" if failed(episode) else episode.steps[0].action
    reply = own if own_words else episode.expected or own
    return Case(input=episode.steps[0].observation, reply=reply) if reply else None
