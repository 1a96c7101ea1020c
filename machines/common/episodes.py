"""Reading episodes: which failed, and what they should have been."""

import itertools
from collections.abc import Sequence

from evogate.core.text import shortened
from evogate.engine.context import Case
from evogate.engine.episode import CUT_OFF, Episode
from evogate.engine.writer import harmless

WORK_CHARS = 800
STUCK = 0.1
"""The share of successes below which an interactive agent would only repeat its mistakes, and so explores."""


def failed(episode: Episode) -> bool:
    """Say whether an episode got less than the full score."""
    return episode.score < 1


def quotable(episode: Episode) -> bool:
    """Say whether the agent's words may go into a context: none is empty, cut off or a control token."""
    return episode.feedback != CUT_OFF and all(step.action and harmless(step.action) for step in episode.steps)


def balanced(episodes: Sequence[Episode]) -> list[Episode]:
    """Return failures and successes in turn, a failure first."""
    failures = [episode for episode in episodes if failed(episode)]
    successes = [episode for episode in episodes if not failed(episode)]
    return [episode for pair in itertools.zip_longest(failures, successes) for episode in pair if episode]


def shows_working(episodes: Sequence[Episode]) -> bool:
    """Say whether the agent's successes mostly reason first. A bare answer as a case would teach it not to."""
    successes = [episode for episode in episodes if not failed(episode)]
    long = sum(len(episode.steps[-1].action) > 2 * len(episode.expected) + 60 for episode in successes)
    return 2 * long > len(successes)


def case_of(episode: Episode, own_words: bool) -> Case | None:
    """Return a one-step episode as it should have gone, where that is known."""
    if len(episode.steps) != 1:
        return None
    action = "" if failed(episode) else episode.steps[0].action
    reply = action if own_words else episode.expected or action
    work = episode.trace if not failed(episode) and harmless(episode.trace) else ""
    work = shortened(work, lambda part: len(part) <= WORK_CHARS)
    return Case.of(episode.steps[0].observation, reply, episode.tools, work) if reply else None


def verb_of(action: str) -> str:
    """Return an action's first word, in lower case."""
    return action.partition(" ")[0].casefold()
