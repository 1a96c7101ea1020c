"""Knowledge Yield Scheduling: splitting a cycle's budget among the kinds, toward the weakest."""

import math
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from statistics import fmean

from evogate.core.values import Frozen, exact
from evogate.machines.uce.units import Kind, Unit, fitness


class Need(Frozen):
    uncovered: float
    """The share of topics that no unit of the kind covers."""
    fitness: float
    """The mean of its units."""
    weight: float
    material: int
    """The most units that the collected episodes could give."""


def need(units: Sequence[Unit], topics: Collection[str], material: int, *, heed_fitness: bool, uniform: bool) -> Need:
    """Weigh a kind by the topics that it leaves uncovered, and by how unfit its units are."""
    covered = {topic for unit in units for topic in unit.topics}
    uncovered = sum(topic not in covered for topic in topics) / max(1, len(topics))
    mean = fmean(unit.fitness for unit in units) if units else fitness(0, 0)
    weight = 1.0 if uniform else uncovered + 1 - (mean if heed_fitness else fitness(0, 0))
    return Need(uncovered=uncovered, fitness=mean, weight=weight, material=material)


def allot(budget: int, needs: Mapping[Kind, Need]) -> dict[Kind, int]:
    """Share the budget by weight and largest remainder. What a kind has no material for goes to the others."""
    shares = dict.fromkeys(needs, 0)
    weights = {kind: max(exact(need.weight), Fraction(1, 10**6)) for kind, need in needs.items()}
    while weights:
        left, whole = budget - sum(shares.values()), sum(weights.values())
        quotas = {kind: left * weight / whole for kind, weight in weights.items()}
        if full := [kind for kind, quota in quotas.items() if quota >= needs[kind].material]:
            shares |= {kind: needs[kind].material for kind in full}
            weights = {kind: weight for kind, weight in weights.items() if kind not in full}
            continue
        shares |= {kind: math.floor(quota) for kind, quota in quotas.items()}
        by_remainder = sorted(quotas, key=lambda kind: (-(quotas[kind] % 1), -weights[kind]))
        for kind in by_remainder[: budget - sum(shares.values())]:
            shares[kind] += 1
        break
    return shares
