"""The playbook's worked cases and walkthroughs, which code chooses from a rollout's episodes."""

from collections import Counter
from collections.abc import Sequence

from evogate.engine.context import Case, Guidance
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.machines.common.episodes import case_of, failed, shows_working
from evogate.machines.rsea.layers import Play, Walkthrough
from evogate.machines.rsea.settings import Settings
from evogate.machines.rsea.topics import Topic

NEW_CASES = 2
"""The most cases that a topic gains in a generation."""
OVERUSE = 1.5
"""A label is overused when the agent gives it more than this many times as often as it is right."""


def revise_cases(
    tools: Tools[Settings], playbook: Sequence[Play], found: Sequence[Topic], longest: int
) -> tuple[Play, ...]:
    """Revise the playbook. A topic with room gains any case; a full one gains only failures, and drops its oldest.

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
            if case and wanted and case not in known and tools.count(case.asked + case.work + case.reply) <= longest:
                known.add(case)
                gained.append(Play(topic=topic.name, how=case))
            if len(gained) == min(NEW_CASES, room):
                break
        dropped += kept[: max(0, len(kept) + len(gained) - room)]
        new += gained
    # Shuffled, since a model also leans toward the labels of the last few cases.
    return (*(play for play in playbook if play not in dropped), *tools.random("cases").sample(new, len(new)))


def revise_walkthroughs(
    tools: Tools[Settings], playbook: Sequence[Play], episodes: Sequence[Episode], longest: int
) -> list[Play]:
    """Keep each type of task's best few episodes, without detours. Of equals, new actions win, and then the newer."""
    most = tools.settings.cases
    promising: list[Episode] = []
    for type in dict.fromkeys(episode.type for episode in episodes):
        scored = [episode for episode in episodes if episode.type == type and episode.score > 0]
        promising += sorted(tools.random(type).sample(scored, len(scored)), key=lambda e: -e.score)[: 2 * most]
    new = [
        Play(topic=episode.type, how=Walkthrough(cases=cases, score=episode.score))
        for episode in tools.shorten(promising)
        if (cases := tools.cases(episode)) and Guidance(cases=cases).tokens(tools.count) <= longest
    ]
    pool = {play: play.how for play in (*new, *reversed(playbook)) if isinstance(play.how, Walkthrough)}
    # Half a solution teaches the agent to stop halfway, so it stays only where there is no whole one.
    best = {play.topic: pool[play].score for play in sorted(pool, key=lambda play: pool[play].score)}
    pool = {play: how for play, how in pool.items() if how.score == best[play.topic]}
    chosen: list[Play] = []
    shown: set[str] = set()
    while pool:
        play = max(pool, key=lambda play: (pool[play].score, len(_words(pool[play].cases) - shown)))
        shown |= _words(pool.pop(play).cases)
        chosen.append(play)
        full = Counter(play.topic for play in chosen)
        pool = {play: how for play, how in pool.items() if full[play.topic] < most}
    return chosen[::-1]


def _words(cases: Sequence[Case]) -> set[str]:
    return {word for case in cases for word in case.reply.split()}
