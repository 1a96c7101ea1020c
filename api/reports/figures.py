"""Where the page's figures put their marks. The templates draw them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from evogate.engine.audit.stored import StoredRun
from evogate.engine.ending import BUDGET_SPENT, all_edges
from evogate.engine.gate.trial import Trial
from evogate.engine.machine import Evidence
from evogate.engine.selection import mean

KINDS = {
    "best_update": "best",
    "confirm": "best",
    "lateral_accept": "kept",
    "join_pool": "kept",
    "accept_ungated": "kept",
    "hand_out_unconfirmed": "kept",
    "discard": "discarded",
}
"""How each decision is drawn. Any other is a refusal."""

LEFT, RIGHT, TOP, BOTTOM = 48, 800, 16, 256
ROW, GUTTER = 34, 150


class Step(NamedTuple):
    """One transition, as the page shows it."""

    seq: int
    source: str
    trigger: str
    target: str
    evidence: Evidence
    decided: bool

    @property
    def kind(self) -> str:
        """How the step is drawn, which is empty if it decided nothing."""
        return KINDS.get(self.trigger, "refused") if self.decided else ""


class Mark(NamedTuple):
    """One point on the curve of scores."""

    x: float
    y: float
    line: str
    step: Step
    decides: bool
    label: str = ""
    nudge: int = 4
    """Moves the label down, so that two of them stay apart."""


def curve(steps: Sequence[Step]) -> dict[str, Any]:
    """Place the scores by transition. Validate's line is the best so far: a stopped candidate has no whole score."""
    last = max(2, len(steps))

    def x(seq: int) -> float:
        return round(LEFT + 12 + (RIGHT - LEFT - 24) * (seq - 1) / (last - 1), 1)

    def y(score: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * score, 1)

    marks: list[Mark] = []
    lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for step in steps:
        evidence, at = step.evidence, x(step.seq)
        if isinstance(evidence, Trial):
            arms = {"starting": evidence.empty, "nominee": evidence.nominee}
            ranked = sorted((mean(scores), arm) for arm, scores in arms.items() if scores)
            for (score, arm), nudge in zip(ranked, (12, -3), strict=False):
                decides = arm == "nominee" or not evidence.nominee
                marks.append(Mark(at, y(score), "test", step, decides, f"{arm} {score:.0%}", nudge))
        elif point := evidence.plotted():
            line, score = point
            marks.append(Mark(at, y(score), line, step, step.decided))
            if step.decided and (best := evidence.to_beat()) is not None:
                lines[line].append((at, y(best)))
                score = score if step.kind == "best" else best
            lines[line].append((at, y(score)))
        elif step.decided:
            marks.append(Mark(at, BOTTOM, "", step, True))
    stride = -(-last // 20)
    return {
        "marks": marks,
        "lines": {line: " ".join(f"{x},{y}" for x, y in points) for line, points in lines.items()},
        "levels": [(y(share / 4), f"{share / 4:.0%}") for share in range(5)],
        "ticks": [(x(seq), seq) for seq in range(1, len(steps) + 1, stride)],
        "kinds": list(dict.fromkeys(mark.step.kind for mark in marks if mark.decides)),
    }


def interval(low: float, gain: float, high: float) -> dict[str, float]:
    """Place the gain and its interval, as percentages across a figure that always shows 0."""
    least, most = min(low, 0), max(high, 0)
    span = (most - least) or 1
    places = {"zero": 0, "low": low, "gain": gain, "high": high}
    return {name: round(8 + 84 * (value - least) / span, 2) for name, value in places.items()}


def machine(stored: StoredRun, steps: Sequence[Step]) -> dict[str, Any]:
    """Lay out a row for each state, with its edges in words on its right, and as arcs on its left."""
    taken = Counter((step.source, step.trigger) for step in steps)
    edges = [e for e in all_edges(stored.method) if e.trigger != BUDGET_SPENT or taken[e.source.name, e.trigger]]
    rows = {name: ROW // 2 + ROW * number for number, name in enumerate(stored.chart.states)}
    used: Counter[tuple[str, str]] = Counter()
    for edge in edges:
        used[edge.source.name, edge.target.name] += taken[edge.source.name, edge.trigger]
    arcs = []
    for (source, target), count in sorted(used.items(), key=lambda pair: pair[1]):
        start, end = rows[source] + 5, rows[target] - 5
        reach = min(GUTTER * 1.25, 16 + 19 * abs(rows[source] - rows[target]) / ROW)
        arcs.append(
            (f"M{GUTTER},{start} C{GUTTER - reach:.0f},{start} {GUTTER - reach:.0f},{end} {GUTTER - 2},{end}", count)
        )
    visited = {stored.method.initial.name, *(step.target for step in steps)}
    states = [
        {
            "name": name,
            "y": y,
            "visited": name in visited,
            "now": name == (steps[-1].target if steps else stored.method.initial.name),
            "edges": [(edge.trigger, taken[name, edge.trigger]) for edge in edges if edge.source.name == name],
        }
        for name, y in rows.items()
    ]
    return {"states": states, "arcs": arcs, "height": ROW * len(rows), "gutter": GUTTER}
