"""The test of "no worse"."""

import functools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

from evogate.engine.gate.margin import _bound, compare_within, units_for_margin


def outcomes(wins, losses, ties):
    return [[Fraction(change)] for change in [1] * wins + [-1] * losses + [0] * ties]


@functools.cache
def least_wins(tasks, losses, margin):
    """With which that many losses are confirmed."""
    low, high = 0, tasks - losses + 1
    while low < high:
        wins = (low + high) // 2
        passes = _bound(Fraction(wins, tasks), Fraction(losses, tasks), tasks, 0.05) > -margin
        low, high = (low, wins) if passes else (wins + 1, high)
    return low


def chance_to_confirm(tasks, won, lost, margin):
    passing = [
        (w, k, tasks - w - k) for k in range(tasks + 1) for w in range(least_wins(tasks, k, margin), tasks - k + 1)
    ]
    return multinomial.pmf(passing, tasks, [won, lost, 1 - won - lost]).sum()


@pytest.mark.parametrize("won", [0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4])
@pytest.mark.parametrize(("tasks", "margin"), [(30, 0.1), (60, 0.05), (150, 0.05), (150, 0.02), (100, 0.15)])
def test_a_loss_of_just_the_margin_is_confirmed_in_at_most_one_of_twenty_tests(tasks, margin, won):
    assert chance_to_confirm(tasks, won, won + margin, margin) <= 0.05


def test_an_equal_context_that_changes_few_tasks_is_mostly_confirmed():
    assert chance_to_confirm(150, 0.01, 0.01, 0.05) > 0.8


@pytest.mark.parametrize("margin", [0.02, 0.05, 0.2])
def test_no_change_proves_nothing_on_few_tasks(margin):
    needed = units_for_margin(margin)
    assert [compare_within(outcomes(0, 0, count), 0.05, margin).p <= 0.05 for count in (needed - 1, needed)] == [
        False,
        True,
    ]


def test_with_no_change_p_is_the_chance_of_missing_every_loss():
    assert math.isclose(compare_within(outcomes(0, 0, 100), 0.05, 0.05).p, 0.95**100, rel_tol=1e-3)


def test_copies_of_a_task_add_no_proof():
    alone = outcomes(3, 2, 40)
    assert compare_within([unit * 5 for unit in alone], 0.05, 0.05) == compare_within(alone, 0.05, 0.05)


@given(st.lists(st.lists(st.fractions(-1, 1, max_denominator=4), min_size=1, max_size=3), min_size=5, max_size=30))
def test_the_interval_clears_the_margin_just_when_p_reaches_the_level(units):
    test = compare_within(units, 0.05, 0.3)
    assert (test.low <= test.gain <= test.high, test.low > -0.3) == (True, test.p <= 0.05)
