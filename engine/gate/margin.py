"""The test of "no worse than by a margin".

A sign test on shifted differences would be wrong here: with no task changed it rejects any margin, although a rare
loss is easily missed. So the gain is taken as the share won less the share lost. Each share gets Clopper and Pearson's
bound, and the two are combined by Newcombe's method. A graded difference counts as that part of a win or a loss, which
overstates its variance.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from evogate.engine.gate.statistics import ALPHA, Comparison, proportion_bound

SMALLEST_P = 1e-12
HALVINGS = 24


def compare_within(units: Sequence[Sequence[Fraction]], level: float, margin: float) -> Comparison:
    """Test whether the mean difference is above ``-margin``. The interval's lower end is just when p <= level."""
    sums, tasks = [sum(unit, Fraction(0)) for unit in units], sum(map(len, units))
    worth = tasks**2 // sum(len(unit) ** 2 for unit in units)  # as many units of one size, by Kish's rule
    won, lost = (sum((max(Fraction(0), sign * total) for total in sums), Fraction(0)) / tasks for sign in (1, -1))
    # The level itself is the first that is tried, so that p and the interval cannot disagree.
    low, high = (SMALLEST_P, level) if _bound(won, lost, worth, level) > -margin else (level, 0.5)
    for _ in range(HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if _bound(won, lost, worth, middle) > -margin else (middle, high)
    return Comparison(
        test="margin",
        units=len(units),
        wins=sum(total > 0 for total in sums),
        losses=sum(total < 0 for total in sums),
        gain=float(won - lost),
        low=_bound(won, lost, worth, level),
        high=-_bound(lost, won, worth, level),
        p=1.0 if high == 0.5 else high,
        alpha=level,
        margin=margin,
    )


def units_for_margin(margin: float) -> int:
    """Return the fewest units with which a first try can rule that loss out."""
    return math.floor(math.log(ALPHA) / math.log1p(-margin)) + 1


def _bound(won: Fraction, lost: Fraction, units: int, alpha: float) -> float:
    """Return a lower bound on the share won less the share lost."""
    below = won - proportion_bound(math.floor(won * units), units, alpha)
    above = 1 - proportion_bound(units - math.ceil(lost * units), units, alpha) - lost
    opposed = math.sqrt(won * lost / ((1 - won) * (1 - lost))) if won and lost else 0  # a task is not both
    return max(-1.0, won - lost - math.sqrt(below**2 + above**2 + 2 * opposed * below * above))
