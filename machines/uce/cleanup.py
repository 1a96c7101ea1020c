"""Pruning weak and redundant units."""

from collections.abc import Collection, Sequence

import numpy as np

from evogate.engine.context import Embed
from evogate.machines.uce.library import condition_vectors
from evogate.machines.uce.settings import Settings
from evogate.machines.uce.units import INHERITED, Kind, Unit


def weak(units: Sequence[Unit], settings: Settings, starting_score: float) -> dict[str, str]:
    """Say, by id, why units are weak. Where the starting agent nearly always fails, low fitness may still help."""
    return {
        unit.id: f"its fitness is {unit.fitness:.2f} after {unit.uses} uses"
        for unit in units
        if settings.fitness
        and unit.uses >= settings.prune_after
        and unit.fitness < settings.prune_below
        and unit.credit / unit.uses <= starting_score
    }


def orphaned(units: Sequence[Unit], tasks: Collection[str]) -> dict[str, str]:
    """Say, by id, which units came from a skipped task, whose text may be what breaks."""
    return {
        u.id: "the user skipped a task that it came from"
        for u in units
        if any(s.task not in tasks and not s.task.startswith(INHERITED) for s in u.sources)
    }


def redundant(units: Sequence[Unit], settings: Settings, embed: Embed) -> dict[str, str]:
    """Say, by id, why units are redundant. Two on the same topics are alike if contents and conditions both are.

    A written unit yields to one that is fitter, or as fit and older. A quoted task yields only to as many as a
    task can be given, since a small model needs to see a pattern twice.
    """
    reasons = _superseded([unit for unit in units if unit.kind is Kind.WORKFLOW])
    for kind in Kind:
        ranked = sorted(
            (u for u in units if u.kind is kind and u.id not in reasons),
            key=lambda unit: -unit.fitness if settings.fitness else 0,
        )
        if not ranked:
            continue
        contents, conditions = embed([unit.content for unit in ranked]), condition_vectors(ranked, embed)
        kept: dict[tuple[str, ...], list[int]] = {}
        for row, unit in enumerate(ranked):
            rivals = kept.setdefault(unit.topics, [])
            cosines = np.minimum(contents[rivals] @ contents[row], conditions[rivals] @ conditions[row]).round(4)
            alike = np.flatnonzero(cosines > settings.redundant_above)
            if len(alike) >= (settings.limits()[kind] if unit.cases else 1):
                reasons[unit.id] = f"it is like {ranked[rivals[alike[0]]].id} (cosine {cosines[alike[0]]:.2f})"
            else:
                rivals.append(row)
    return reasons


def _superseded(workflows: Sequence[Unit]) -> dict[str, str]:
    """Say, by id, which workflows have been bettered. Half a solution teaches the agent to stop halfway."""
    best = {unit.topics: unit for unit in sorted(workflows, key=lambda unit: unit.sources[0].score)}
    return {
        unit.id: f"{best[unit.topics].id} comes from a better episode"
        for unit in workflows
        if unit.sources[0].score < best[unit.topics].sources[0].score
    }
