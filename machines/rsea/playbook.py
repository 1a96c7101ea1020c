"""The playbook's worked cases, which code chooses from a rollout's episodes."""

from collections.abc import Sequence

from evogate.engine.tools import Tools
from evogate.machines.common.episodes import case_of, failed, shows_working
from evogate.machines.rsea.layers import Play
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.topics import Topic

NEW_CASES = 2
"""The most cases that a topic gains in a generation."""
OVERUSE = 1.5
"""A label is overused when the agent gives it more than this many times as often as it is right."""


def revised(tools: Tools[Settings], playbook: Sequence[Play], found: Sequence[Topic], longest: int) -> tuple[Play, ...]:
    """A topic with room gains any case. A full one gains only what the agent got wrong, and drops its oldest.

    Each case draws a small model toward its label, so an overused label loses a case, down to one.
    """
    own_words = shows_working([episode for topic in found for episode in topic.episodes])
    known = {play.how for play in playbook}
    new, dropped = [], []
    for topic in found:
        kept = [play for play in playbook if play.topic == topic.name]
        overused = topic.given > OVERUSE * len(topic.episodes)
        room = max(1, len(kept) - 1) if overused else tools.settings.cases
        gained: list[Play] = []
        for episode in topic.episodes:
            case = case_of(episode, own_words)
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
