"""The playbook of an interactive environment: the agent's best episodes, without their detours."""

from collections import Counter
from collections.abc import Sequence

from evogate.engine.context import Case, Guidance
from evogate.engine.episode import Episode
from evogate.engine.tools import Tools
from evogate.machines.rsea.layers import Play, Walkthrough
from evogate.machines.rsea.settings import Settings


def revised(tools: Tools[Settings], playbook: Sequence[Play], episodes: Sequence[Episode], longest: int) -> list[Play]:
    """Each type of task keeps its best few. Among equals, those that show something else win, and then the newer."""
    most = tools.settings.cases
    promising: list[Episode] = []
    for type in dict.fromkeys(episode.type for episode in episodes):
        scored = [episode for episode in episodes if episode.type == type and episode.score > 0]
        promising += sorted(tools.random(type).sample(scored, len(scored)), key=lambda e: -e.score)[: 2 * most]
    new = [
        Play(topic=episode.type, how=Walkthrough(cases=cases, score=episode.score))
        for episode in tools.shortened(promising)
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
