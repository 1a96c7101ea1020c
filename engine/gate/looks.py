"""When a test looks at its scores, and when it may stop before its last task.

The looks divide the test's level among them. So however the test stops, its p-value holds, and so does its interval.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import NormalDist
from typing import Literal, NamedTuple

from evogate.core.values import Frozen, derive_seed
from evogate.engine.gate.splits import shuffled, units
from evogate.envs.protocol import Task

FIRST_LOOK = 25
"""No look comes before about this many tasks."""
LEAST_UNITS = 12
"""Nor before this many units, however large they are."""
SMALLEST_TEST = Fraction(12, 5)
"""A test has one look, at its end, unless it is this many times as large as the earliest look."""
EARLY_SHARE = Fraction(1, 5)
"""The part of the level that the early looks divide evenly. The last look has the rest."""
FUTILE = 0.1
"""The test stops when its chance of ever confirming is below this, times the part of it that has been played."""


class Stage(NamedTuple):
    """The tasks that are played before a look."""

    tasks: list[Task]
    share: float
    """The look's part of the test's level."""
    fraction: float
    """The part of the test's units that has been played by then."""


class Look(Frozen):
    """What the test saw at one planned point, on all the tasks played until then."""

    tasks: int
    gain: float
    share: float
    """Its part of the test's level."""
    p: float
    """Divided by that share, so that it is held to the whole level."""
    chance: float | None
    """Of confirming by the end, as the scores so far predict it. None at the last look."""
    decision: Literal["go on", "clear gain", "futile", "end"]


def plan_stages(tasks: Sequence[Task], *, by_answer: bool, least_units: int = LEAST_UNITS) -> list[Stage]:
    """Divide a test at three quarters, a half, a quarter, an eighth, ... of its units.

    Every stage has its share of each label, or type of game. The tasks' own text seeds the order, and the run's seed
    does not, so that another seed gives a nominee no other order in which to be lucky.
    """
    pool = units(tasks)
    earliest = max(Fraction(least_units), Fraction(FIRST_LOOK * len(pool), max(1, len(tasks))))
    if len(pool) < SMALLEST_TEST * earliest:
        return [Stage(list(tasks), 1.0, 1.0)]
    pool = shuffled(pool, derive_seed(0, "order of the looks"), by_answer)
    ends, half = [len(pool) * 3 // 4, len(pool)], len(pool) // 2
    while half >= earliest:
        ends.insert(0, half)
        half //= 2
    shares = [EARLY_SHARE / (len(ends) - 1)] * (len(ends) - 1) + [1 - EARLY_SHARE]
    return [
        Stage([task for unit in pool[start:end] for task in unit], float(share), end / len(pool))
        for start, end, share in zip([0, *ends], ends, shares, strict=False)
    ]


def chance_to_confirm(sums: Sequence[Fraction], fraction: float, level: float) -> float:
    """Predict whether the last look will reach its ``level``, from each unit's difference in that part of the test.

    This is the predictive probability under a flat prior, in the normal approximation.
    """
    spread = math.sqrt(sum(total * total for total in sums))
    z = float(sum(sums)) / spread if spread else 0.0
    normal = NormalDist()
    return normal.cdf((z + normal.inv_cdf(level) * math.sqrt(fraction)) / math.sqrt(1 - fraction))
