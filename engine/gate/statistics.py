"""The paired tests behind ``confirm``, each with an interval whose lower end is above 0 just when p <= alpha."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evogate.core.values import Frozen

ALPHA = 0.05
MIN_UNITS = 5
"""With fewer, even winning every unit has p > 0.05."""
ENUMERATE_UP_TO = 14
DRAWS = 19_999


class Comparison(Frozen):
    """The result of a paired test. Wins and losses count units."""

    test: Literal["sign", "sign-flip", "margin"]
    units: int
    wins: int
    losses: int
    gain: float
    """The mean difference for each task."""
    low: float
    high: float
    """Each end is a one-sided bound at ``alpha``."""
    p: float
    alpha: float
    margin: float = Field(default=0, exclude_if=lambda margin: not margin)
    """The loss that p is about. Without one, it is about there being no gain."""


def compare(units: Sequence[Sequence[Fraction]], level: float, seed: int, share: float = 1.0) -> Comparison:
    """Test whether the differences are positive. Each unit lists those of tasks that are not independent.

    One of several looks may spend only its ``share`` of the level. Its p and interval then allow for the others.
    """
    alpha = level * share
    sums = [sum(unit, Fraction(0)) for unit in units]
    sizes = [len(unit) for unit in units]
    wins, losses = sum(total > 0 for total in sums), sum(total < 0 for total in sums)
    binary = max(sizes) == 1 and set(sums) <= {-1, 0, 1}
    if binary:
        p = sign_test(wins, losses)
        low, high = (_sign_bound(wins, losses, len(units), alpha), -_sign_bound(losses, wins, len(units), alpha))
    else:
        p, low, high = _sign_flip(np.array(sums, float), np.array(sizes, float), alpha, seed)
    return Comparison(
        test="sign" if binary else "sign-flip",
        units=len(units),
        wins=wins,
        losses=losses,
        gain=float(sum(sums) / sum(sizes)),
        low=low,
        high=high,
        p=min(1.0, p / share),
        alpha=level,
    )


def level_of_tries(earlier: int, together: int = 1) -> float:
    """Return the level for each of ``together`` tries on test tasks that have met ``earlier`` nominees.

    The first try, or the first study, gets ALPHA. All later tries share a second ALPHA, of which the k-th gets
    1 / (k (k - 1)), and the tries of one study divide their part evenly. So the levels never add up to 2 ALPHA.
    """
    return ALPHA / (earlier * (earlier + together)) if earlier else ALPHA / together


def sign_test(wins: int, losses: int) -> float:
    """Return McNemar's exact p: the chance of this many wins or more, were each change a coin flip."""
    changed = wins + losses
    ways = term = 1
    for count in range(losses):
        term = term * (changed - count) // (count + 1)
        ways += term
    return ways / (1 << changed)


def proportion_bound(successes: int, trials: int, alpha: float) -> float:
    """Return Clopper and Pearson's lower bound: the rate at which this many successes or more has chance alpha."""
    if successes == 0:
        return 0.0
    counts = np.arange(successes, trials + 1)
    ways = np.array([math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1) for k in counts])
    low, high = 0.0, 1.0
    for _ in range(50):
        rate = (low + high) / 2
        tail = np.exp(ways + counts * math.log(rate) + (trials - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if tail <= alpha else (low, rate)
    return low


def _sign_bound(wins: int, losses: int, tasks: int, alpha: float) -> float:
    """A lower bound on the gain, which is (share of tasks that changed) x (2 x share of changes won - 1).

    The exact bound on the second factor inverts the sign test. The doubt about the first is added in
    quadrature, which widens the bound and never changes its sign.
    """
    changed = wins + losses
    edge = 2 * proportion_bound(wins, changed, alpha) - 1
    if edge > 0:
        worst_share = proportion_bound(changed, tasks, alpha)
    else:
        worst_share = 1 - proportion_bound(tasks - changed, tasks, alpha)
    gain, share = (wins - losses) / tasks, changed / tasks
    return max(-1.0, gain - math.hypot(gain - edge * share, edge * (share - worst_share)))


def _sign_flip(
    sums: NDArray[np.float64], sizes: NDArray[np.float64], alpha: float, seed: int
) -> tuple[float, float, float]:
    """Fisher's randomisation test, and the interval that inverts it (Hartigan's subset means).

    Flipping a subset of the units gives a total at least as large as the true one just when that subset's
    mean is at most 0. So p is the share of such subsets, and the bounds are quantiles of the subsets' means.
    """
    means = []
    patterns = 0
    for flips in _flips(len(sums), seed):
        patterns += len(flips)
        flips = flips[flips.any(axis=1)]
        means.append(np.round(flips @ sums, 10) / (flips @ sizes))  # rounded, so that a tie stays one
    ordered = np.sort(np.concatenate(means))
    unflipped = patterns - len(ordered)
    p = (unflipped + int((ordered <= 0).sum())) / patterns
    rank = int((np.arange(unflipped, patterns + 1) / patterns <= alpha).sum()) - 1
    if rank < 0:
        return p, -1.0, 1.0
    return p, float(ordered[rank]), float(ordered[-1 - rank])


def _flips(units: int, seed: int) -> Iterator[NDArray[np.bool_]]:
    """Every pattern of flips where they are few; else the true one and a seeded sample."""
    if units <= ENUMERATE_UP_TO:
        yield (np.arange(1 << units)[:, None] >> np.arange(units)) & 1 == 1
        return
    yield np.zeros((1, units), np.bool_)
    random = np.random.default_rng(seed)
    rows = max(1, 2_000_000 // units)
    for start in range(0, DRAWS, rows):
        yield random.integers(0, 2, (min(rows, DRAWS - start), units), np.bool_)


def holm(ps: Sequence[float], family: int, share: float = 1.0) -> list[tuple[float, float]]:
    """Return each p corrected by Holm's step-down procedure, with the level that it was held to.

    A p is at most its level just when the corrected one is at most ALPHA. The family may also have untested members.
    It may spend ``share`` of ALPHA.
    """
    results, highest, passed = {}, 0.0, 0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        highest = min(1.0, max(highest, (family - rank) * ps[place] / share))
        results[place] = (highest, share * ALPHA / (family - passed))
        if highest <= ALPHA:
            passed += 1
    return [results[place] for place in range(len(ps))]


def detectable_gain(units: int) -> float:
    """Estimate the true gain that is confirmed four times in five, if a quarter of the outcomes change."""
    z = 1.645 + 0.842
    return min(1.0, max(z * math.sqrt(0.25 / units), z * z / units))
