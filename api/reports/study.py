"""What a study's page shows, and where its plot of gain against cost puts each row."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evogate.api.studies.formats import HEADER, LEGEND, format_cells
from evogate.api.studies.members import Member
from evogate.api.studies.table import StudyRow, study_of

LEFT, RIGHT, TOP, BOTTOM = 56, 640, 16, 376
LABEL_HEIGHT = 17


class Point(NamedTuple):
    """One row's place in the plot, with its interval and its label's height."""

    row: StudyRow
    x: float
    y: float
    low: float
    high: float
    label_y: float


def study_values(members: Sequence[Member]) -> dict[str, Any]:
    """Return the values that the study's template shows."""
    study = study_of(members)
    return {
        "study": study,
        "config": members[0].config,
        "header": HEADER,
        "legend": LEGEND,
        "cells": format_cells,
        "plot": plot([row for row in study.rows if row.score is not None]),
    }


def ticks(least: float, most: float) -> list[float]:
    """Return round values that span both ends."""
    rough = (most - least) / 6
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * number for number in range(math.floor(least / step), math.ceil(most / step) + 1)]


def plot(rows: Sequence[StudyRow]) -> dict[str, Any]:
    """Place the rows. Their labels stand in a column on the right, so that no two overlap."""
    ends = [0.05, 0, *(end for row in rows for end in row.interval or ())]
    gains, costs = ticks(min(ends), max(ends)), ticks(0, max([10, *(row.tokens or 0 for row in rows)]))

    def x(tokens: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * tokens / costs[-1], 1)

    def y(gain: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (gain - gains[0]) / (gains[-1] - gains[0]), 1)

    points, label_y = [], -math.inf
    for row in sorted(rows, key=lambda row: (-(row.gain or 0), -(row.tokens or 0))):
        low, high = row.interval or (0, 0)
        label_y = max(label_y + LABEL_HEIGHT, y(row.gain or 0))
        points.append(Point(row, x(row.tokens or 0), y(row.gain or 0), y(low), y(high), label_y))
    return {
        "points": points,
        "gains": [(y(gain), gain) for gain in gains],
        "costs": [(x(tokens), tokens) for tokens in costs],
        "frame": {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM, "zero": y(0)},
        "height": max(BOTTOM + 48, label_y + LABEL_HEIGHT),
    }
