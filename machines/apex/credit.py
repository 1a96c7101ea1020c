"""Return propagation: an episode's rewards, passed back to the milestones that made them possible."""

from collections.abc import Callable, Mapping
from functools import partial

from evogate.machines.apex.milestones import StrategyMap
from evogate.machines.apex.settings import Settings

Rule = Callable[[StrategyMap, Mapping[str, float]], dict[str, float]]


def along_edges(map: StrategyMap, rewards: Mapping[str, float], discount: float) -> dict[str, float]:
    """Return G(v) = r(v) + discount * the sum of G(u) over v's attempted direct dependents.

    ``rewards`` has each attempted milestone, failed ones too. Others get no return, and pass none on.
    """
    returns: dict[str, float] = {}
    for milestone in reversed(map.ordered()):
        if milestone.id in rewards:
            later = sum(returns.get(dependent.id, 0.0) for dependent in map.dependents(milestone.id))
            returns[milestone.id] = rewards[milestone.id] + discount * later
    return returns


def in_sequence(map: StrategyMap, rewards: Mapping[str, float], discount: float) -> dict[str, float]:
    """Credit each attempt with the next one, whatever the edges say. This is the paper's ablation."""
    returns, later = {}, 0.0
    for id in reversed([id for id in rewards if id in map.by_id]):
        returns[id] = later = rewards[id] + discount * later
    return returns


def rule_of(settings: Settings) -> Rule:
    """Return the rule that the settings choose."""
    return partial(along_edges if settings.credit == "dag" else in_sequence, discount=settings.discount)
