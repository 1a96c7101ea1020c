"""Choosing the next milestone: a bandit over those that are eligible."""

import math
import random
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from evogate.core.values import Frozen
from evogate.machines.apex.milestones import Returns


class Policy(Frozen):
    name: Literal["thompson", "ucb", "epsilon", "greedy"]
    first_sd: float = 0
    least_sd: float = 0
    c: float = 0
    epsilon: float = 0


class Choice(NamedTuple):
    id: str
    rule: str
    draws: dict[str, float]
    """What each contender was worth. The highest was chosen."""


def choose(policy: Policy, arms: Mapping[str, Returns], unvisited: Collection[str], draw: random.Random) -> Choice:
    """Choose a milestone: an unvisited one if there is any, and else by the policy."""
    rule: str = policy.name
    if first := [id for id in arms if id in unvisited]:
        rule, values = "unvisited", {id: draw.random() for id in first}
    elif policy.name == "thompson":
        values = {id: draw.normalvariate(arm.mean, thompson_sd(policy, arm)) for id, arm in arms.items()}
    elif policy.name == "ucb":
        visits = sum(arm.n for arm in arms.values())
        values = {id: arm.mean + policy.c * math.sqrt(math.log(visits) / arm.n) for id, arm in arms.items()}
    elif policy.name == "epsilon" and draw.random() < policy.epsilon:
        rule, values = "random", {id: draw.random() for id in arms}
    else:
        rule, values = "greedy", {id: arm.mean for id, arm in arms.items()}
    values = {id: round(value, 6) for id, value in values.items()}  # what is logged is what decides
    return Choice(max(values, key=values.__getitem__), rule, values)


def thompson_sd(policy: Policy, arm: Returns) -> float:
    """Return the deviation that Thompson sampling draws with."""
    return policy.first_sd if arm.n == 1 else max(policy.least_sd, math.sqrt(arm.variance / arm.n))
