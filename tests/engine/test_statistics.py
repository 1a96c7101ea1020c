from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evogate.core.values import exact, total
from evogate.engine.gate.statistics import compare, detectable_gain, proportion_bound

counts = st.integers(0, 60)
alphas = st.sampled_from([0.05, 0.025, 0.05 / 7])
graded = st.lists(st.integers(-10, 10).map(lambda tenths: Fraction(tenths, 10)), min_size=1, max_size=3)


def pairs(wins, losses, ties):
    return [[Fraction(1)]] * wins + [[Fraction(-1)]] * losses + [[Fraction(0)]] * ties


def scipy_flips(units, **options):
    sums = [float(sum(unit)) for unit in units]
    return stats.permutation_test((sums,), np.sum, permutation_type="samples", alternative="greater", **options).pvalue


@given(counts, counts.map(lambda count: count + 1), counts)
def test_the_sign_test_agrees_with_scipy(wins, losses, ties):
    result = compare(pairs(wins, losses, ties), 0.05, seed=0)
    assert result.test == "sign"
    assert result.p == pytest.approx(stats.binomtest(wins, wins + losses, alternative="greater").pvalue, rel=1e-9)


def test_the_sign_test_takes_thousands_of_pairs():
    expected = stats.binomtest(2600, 5000, alternative="greater").pvalue
    assert compare(pairs(2600, 2400, 0), 0.05, seed=0).p == pytest.approx(expected)


@given(counts, counts.map(lambda count: count + 1), alphas)
def test_the_proportion_bound_agrees_with_scipy(successes, failures, alpha):
    test = stats.binomtest(successes, successes + failures, alternative="greater")
    assert proportion_bound(successes, successes + failures, alpha) == pytest.approx(
        test.proportion_ci(1 - alpha).low, abs=1e-8
    )


@given(st.lists(graded, min_size=5, max_size=9))
def test_enumerated_sign_flips_agree_with_scipy(units):
    whole = [[10 * difference for difference in unit] for unit in units]  # so that scipy's ties are exact too
    assert compare(units, 0.05, seed=0).p == pytest.approx(scipy_flips(whole, n_resamples=np.inf))


def test_sampled_sign_flips_agree_with_scipy_and_repeat():
    units = [[exact(round(value, 2))] for value in np.random.default_rng(0).normal(0.07, 0.3, 60)]
    result = compare(units, 0.05, seed=1)
    assert result.test == "sign-flip"
    assert result.p == pytest.approx(scipy_flips(units, n_resamples=50_000, rng=0), abs=0.004)
    assert result == compare(units, 0.05, seed=1)


@given(st.builds(pairs, counts, counts, st.integers(5, 60)) | st.lists(graded, min_size=5, max_size=25), alphas)
def test_the_interval_excludes_zero_just_when_the_test_passes(units, alpha):
    result = compare(units, alpha, seed=0)
    assert (result.low > 0) == (result.p <= alpha)
    assert -1 <= result.low <= result.gain + 1e-9
    assert result.gain - 1e-9 <= result.high <= 1


@pytest.mark.parametrize(("win", "loss"), [(0.1, 0.1), (0.3, 0.05), (0.5, 0.0), (0.0, 0.2)])
def test_each_end_of_the_interval_holds_the_true_gain(win, loss):
    draws = np.random.default_rng(0).multinomial(80, [win, loss, 1 - win - loss], 300)
    results = [compare(pairs(*draw), 0.05, seed=0) for draw in draws.tolist()]
    assert np.mean([result.low > win - loss for result in results]) <= 0.07
    assert np.mean([result.high < win - loss for result in results]) <= 0.07


def test_a_group_counts_once_however_many_tasks_it_wins():
    assert compare([[Fraction(1)] * 30, *pairs(0, 0, 5)], 0.05, seed=0).p == 0.5


def test_float_drift_decides_no_tie():
    assert total([0.1, 0.2]) == total([0.3, 0])
    assert total([1 / 3] * 3) == total([1, 0, 0])
    assert total([0.3001]) > total([0.1, 0.2])


def test_the_detectable_gain_is_confirmed_about_four_times_in_five():
    gain = detectable_gain(200)
    draws = np.random.default_rng(0).multinomial(200, [(0.25 + gain) / 2, (0.25 - gain) / 2, 0.75], 200)
    assert 0.65 < np.mean([compare(pairs(*draw), 0.05, seed=0).p <= 0.05 for draw in draws.tolist()]) < 0.9
