import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from harness.analysis.failure_clusters import clustering
from harness.analysis.statistics import (
    bootstrapped,
    chance_within,
    paired,
    quantile,
    runs_to_reach,
    seeds_to_confirm,
)

seeded = settings(max_examples=60, derandomize=True, deadline=None)
samples = st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=30)


@seeded
@given(samples, st.floats(0, 1), st.integers(0, 3))
def test_quantiles_are_those_of_numpy_whatever_seeds_are_missing(values, probability, missing):
    padded = np.array([[math.nan] * missing + values])
    found = bootstrapped(padded, probability)
    assert found.value[0] == pytest.approx(np.quantile(values, probability))
    if len(values) > 1:
        assert min(values) <= found.low[0] <= found.value[0] * (1 + 1e-12) <= found.high[0] * (1 + 1e-11)
    else:
        assert math.isnan(found.low[0])


def test_a_failed_seed_is_the_worst_and_leaves_the_median_finite():
    errors = np.array([1, 2, math.inf, 3, math.inf])
    assert [quantile(errors, p) for p in (0.5, 0.6, 0.9, 1)] == [3, math.inf, math.inf, math.inf]
    assert math.isnan(quantile(np.full(3, math.nan), 0.5))


@pytest.mark.parametrize("probability", [0, 0.25, 0.5, 0.75, 1])
def test_the_interval_is_that_of_every_possible_resample(probability):
    values = np.array([3.0, 1, 4, 1.5, 9])
    resampled = np.quantile(list(itertools.product(values, repeat=5)), probability, axis=1)
    expected = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf")
    assert bootstrapped(values, probability)[1:] == tuple(expected)


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_the_interval_covers_the_true_quantile(probability):
    found = bootstrapped(np.random.default_rng(0).lognormal(size=(4000, 100)), probability)
    truth = stats.lognorm(1).ppf(probability)
    assert 0.93 < np.mean((found.low <= truth) & (truth <= found.high)) < 0.98


@pytest.mark.parametrize(("hits", "seeds"), [(0, 10), (3, 10), (10, 10), (91, 100)])
def test_the_chance_has_the_exact_binomial_interval(hits, seeds):
    errors = np.array([0.01] * hits + [0.02, math.inf] * seeds)[:seeds]
    expected = stats.binomtest(hits, seeds).proportion_ci()
    assert chance_within(np.r_[errors, math.nan], 0.01) == pytest.approx((hits / seeds, *expected))


def test_it_takes_36_seeds_to_confirm_90_percent():
    assert seeds_to_confirm(0.9) == 36
    assert chance_within(np.zeros(35), 1).low < 0.9 < chance_within(np.zeros(36), 1).low


def test_a_lucky_dip_does_not_count_as_reaching_the_tolerance():
    runs = np.array([[10.0] * 4, [20] * 4, [40, 41, 42, 43]])
    errors = np.array([[0, 0, 0, 0], [0, 9, 0, math.nan], [0, 0, 9, 0]])
    np.testing.assert_equal(runs_to_reach(runs, errors, 1), [10, 41, math.inf, math.nan])


def test_the_signed_rank_test_on_darwins_plants():
    # Fisher's example: the heights of crossed less self-fertilised plants. The exact p is 0.0413.
    differences = np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75])
    found = paired(np.ones(15), np.exp(differences / 100))
    assert found.p_value == pytest.approx(0.04126, abs=1e-5)
    assert found.win_rate.value == 13 / 15
    assert found.ratio.value == pytest.approx(math.exp(-0.24))


def test_pairing_sees_a_small_steady_gain_under_a_large_spread():
    second = np.random.default_rng(0).lognormal(0, 2, 20)
    found = paired(0.9 * second, second)
    assert found.ratio == pytest.approx((0.9, 0.9, 0.9))
    assert found.win_rate.value == 1 and found.p_value < 1e-4


def test_ties_failures_and_missing_seeds():
    first = np.array([0, 1e-16, math.inf, math.inf, 1, math.nan])
    second = np.array([1e-15, 0, math.inf, 1, 2, 1])
    found = paired(first, second)
    assert (found.seeds, found.win_rate.value, found.ratio.value) == (5, 0.5, 1)
    assert paired(second, second).p_value == 1


@settings(seeded, max_examples=25)
@given(st.integers(2, 40), st.integers(0, 10**6))
def test_swapping_the_solvers_mirrors_the_comparison(seeds, seed):
    first, second = np.random.default_rng(seed).lognormal(size=(2, seeds))
    one, other = paired(first, second), paired(second, first)
    assert one.win_rate.low == pytest.approx(1 - other.win_rate.high)
    assert one.ratio.low == pytest.approx(1 / other.ratio.high)
    assert one.p_value == pytest.approx(other.p_value)


REGIONS = {
    "a tail": (lambda u: u > 0.9, "high values"),
    "three runs": (lambda u: u < np.sort(u)[3], "low values"),
    "most runs": (lambda u: u < 0.7, "low values"),
    "both tails": (lambda u: abs(u - 0.5) > 0.47, "both extremes"),
    "a band": (lambda u: abs(u - 0.45) < 0.04, "part of the range"),
}


@pytest.mark.parametrize("region", REGIONS)
def test_a_region_of_failures_is_found_in_its_input_alone(region):
    fails, where = REGIONS[region]
    x = np.random.default_rng(0).random((500, 6))
    found = clustering(x, fails(x[:, 2]))
    assert found["clustered"].tolist() == [d == 2 for d in range(6)]
    assert found["where"][2] == where


@pytest.mark.parametrize("share", [0.02, 0.2, 0.6])
def test_failures_at_random_are_seldom_called_a_cluster(share):
    rng = np.random.default_rng(0)
    tables = (clustering(rng.random((200, 10)), np.arange(200) < 200 * share) for _ in range(200))
    assert sum(table["clustered"].any() for table in tables) <= stats.binom.ppf(0.99, 200, 0.01)
