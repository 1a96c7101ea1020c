"""The playbook's worked cases, which code chooses from a rollout's episodes."""

from collections.abc import Sequence

from evogate.engine.context import Case
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.machines.rsea.layers import Play
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.topics import Topic, failed

NEW_CASES = 2
"""The most cases that a topic gains in a generation."""
OVERUSE = 1.5
"""A label is overused when the agent gives it more than this many times as often as it is right."""


def revised(tools: Tools[Settings], playbook: Sequence[Play], found: Sequence[Topic], longest: int) -> tuple[Play, ...]:
    """A topic with room gains any case. A full one gains only what the agent got wrong, and drops its oldest.

    Each case draws a small model toward its label, so an overused label loses a case, down to one.
    """
    own_words = _shows_working([episode for topic in found for episode in topic.episodes])
    known = {play.how for play in playbook}
    new, dropped = [], []
    for topic in found:
        kept = [play for play in playbook if play.topic == topic.name]
        overused = topic.given > OVERUSE * len(topic.episodes)
        room = max(1, len(kept) - 1) if overused else tools.settings.cases
        gained: list[Play] = []
        for episode in topic.episodes:
            case = _case_of(episode, own_words)
            wanted = len(kept) + len(gained) < room or (failed(episode) and not overused)
            if case and wanted and case not in known and tools.count(case.input + case.reply) <= longest:
                known.add(case)
                gained.append(Play(topic=topic.name, how=case))
            if len(gained) == min(NEW_CASES, room):
                break
        dropped += kept[: max(0, len(kept) + len(gained) - room)]
        new += gained
    # Shuffled, since a model also leans toward the labels of the last few cases.
    return (*(play for play in playbook if play not in dropped), *tools.random("cases").sample(new, len(new)))


def _shows_working(episodes: Sequence[Episode]) -> bool:
    """Whether the agent's successes mostly reason first. A bare answer as a case would teach it not to."""
    successes = [episode for episode in episodes if not failed(episode)]
    long = sum(len(episode.steps[-1].action) > 2 * len(episode.expected) + 60 for episode in successes)
    return 2 * long > len(successes)


def _case_of(episode: Episode, own_words: bool) -> Case | None:
    """A one-step episode as it should have gone, where that is known."""
    if len(episode.steps) != 1:
        return None
    own = "" if failed(episode) else episode.steps[0].action
    reply = own if own_words else episode.expected or own
    return Case(input=episode.steps[0].observation, reply=reply) if reply else None
