"""What an episode showed: its milestones, rewards and penalties, and the options that it left untried."""

import itertools
from collections.abc import Sequence
from statistics import fmean

from evogate.core.values import Frozen
from evogate.engine.episode import Episode
from evogate.machines.apex.atlas import Attempt, Walk

LISTED_OPTIONS = 20


class Summary(Frozen):
    number: int
    """Of the episode in its run, from 1."""
    task: str
    map: int
    score: float
    attempts: dict[str, Attempt]
    rewards: tuple[tuple[str, float], ...]
    """Each action that changed the score, penalties too."""
    untried: tuple[str, ...]
    """The last few of the valid actions that it saw and never took."""


def rewards(episode: Episode) -> list[float]:
    """Return each step's change in the score."""
    scores = [episode.start_score, *(step.score for step in episode.steps)]
    return [round(after - before, 9) for before, after in itertools.pairwise(scores)]


def summary(number: int, map: int, episode: Episode) -> Summary:
    """Summarise an episode from its steps and its session's notes."""
    taken = {step.action for step in episode.steps}
    seen = dict.fromkeys(choice for step in episode.steps for choice in step.choices if choice not in taken)
    return Summary(
        number=number,
        task=episode.task,
        map=map,
        score=episode.score,
        attempts=Walk.model_validate(episode.notes or {}).attempts,
        rewards=tuple((s.action, reward) for s, reward in zip(episode.steps, rewards(episode), strict=True) if reward),
        untried=tuple(seen)[-LISTED_OPTIONS:],
    )


def variety(episodes: Sequence[Episode]) -> float:
    """Return the mean Jaccard distance between two episodes' sets of actions: 0 when all did the same things."""
    sets = [{step.action for step in episode.steps} for episode in episodes]
    return fmean([1 - len(one & other) / len(one | other) for one, other in itertools.combinations(sets, 2)] or [0])
