"""Trying drafts one by one on a few evolve tasks, and keeping those that help."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from evogate.core.values import Frozen, exact
from evogate.engine.episode import Episode
from evogate.engine.runtime.step import Scores
from evogate.engine.tools import Tools
from evogate.envs.protocol import Split
from evogate.machines.common.asking import context_limit
from evogate.machines.common.episodes import balanced, failed
from evogate.machines.rsea.drafts import Change
from evogate.machines.rsea.layers import Layers
from evogate.machines.rsea.settings import Settings


class Screened(Frozen):
    """How one draft did, beside the layers without it."""

    lessons: tuple[str, ...]
    tasks: int
    """None are played if the context has no room for it."""
    gain: float
    """As it would be on the whole rollout."""
    kept: bool

    def sentence(self) -> str:
        if not self.tasks:
            return f"Left out, as too long: {' '.join(self.lessons)}"
        end = "Kept" if self.kept else "Left out"
        return f"{end}, at {self.gain * 100:+.0f} points on {self.tasks} evolve tasks: {' '.join(self.lessons)}"


def screen(
    tools: Tools[Settings], layers: Layers, changes: Sequence[Change], episodes: Sequence[Episode], *, played: bool
) -> tuple[Layers, list[Screened]]:
    """Return the layers with each change that gained, and what each did. ``played`` says the episodes are theirs.

    Failures and successes are tried in equal numbers, and weighted by their shares of the rollout. A change that has
    gained nothing on the first half of them is not played on the second.
    """
    episodes = [episode for episode in episodes if episode.task in tools.evolve_tasks]  # the user may have skipped one
    sample = balanced(tools.random("screen").sample(episodes, len(episodes)))[: tools.settings.screen]
    ids, half = [episode.task for episode in sample], (len(sample) + 1) // 2
    is_failure, shares = {episode.task: failed(episode) for episode in sample}, Counter(map(failed, episodes))

    def gain(new: Scores) -> Fraction:
        drawn = Counter(is_failure[id] for id in new)
        weights = {id: Fraction(shares[is_failure[id]], drawn[is_failure[id]] * len(episodes)) for id in new}
        return sum((weights[id] * (exact(new[id]) - exact(scores[id])) for id in new), Fraction())

    scores = {episode.task: episode.score for episode in sample} if played else tools.score(layers, Split.EVOLVE, ids)
    screened = []
    for change in changes:
        trial = change.applied_to(layers)
        if trial == layers or not ids:
            continue
        if trial.guidance().tokens(tools.count) > context_limit(tools):
            screened.append(Screened(lessons=change.lines(), tasks=0, gain=0, kept=False))
            continue
        new = tools.score(trial, Split.EVOLVE, ids[:half])
        if gain(new) > 0 and ids[half:]:
            new |= tools.score(trial, Split.EVOLVE, ids[half:])
        gained = gain(new)
        screened.append(Screened(lessons=change.lines(), tasks=len(new), gain=float(gained), kept=gained > 0))
        if gained > 0:
            layers, scores = trial, new
    return layers, screened
