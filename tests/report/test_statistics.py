import numpy as np
import pytest
from pytest import approx
from scipy import stats

from condt.report.analysis import statistics as ours

nan = np.nan
SCORES = np.array([[1.0, 2, 3, 10], [4, 6, 20, 100]])
BASELINE = np.array([[0.0, 2, 2, 5], [5, 5, 30, 40]])


def test_aggregates_match_worked_values():
    assert ours.interquartile_mean(SCORES).value == (3 + 4 + 6 + 10) / 4
    # Wins of each run, with ties as halves: 1 + 2 + 3 + 4 of 16, then 0 + 2 + 2 + 4 of 16.
    assert ours.improvement(SCORES, BASELINE).value == (10 / 16 + 8 / 16) / 2
    fraction, low, high = ours.profile(SCORES, np.array([0, 3, 10, 100]))
    assert fraction.tolist() == [1, 5 / 8, 2 / 8, 0]
    assert (low <= fraction).all() and (fraction <= high).all() and low[1] < high[1]


def test_tasks_weigh_the_same_whatever_their_seeds():
    values = np.array([[1.0, 3, nan, nan], [10, 10, 14, 14]])
    assert ours.estimate(values).value == (2 + 12) / 2
    assert ours.std(values) == approx(np.sqrt(2 + 16 / 3) / 2)
    assert ours.profile(values, np.array([2.0]))[0] == approx((1 / 2 + 1) / 2)


def test_one_task_gives_scipys_paired_interval():
    expected = stats.ttest_rel(SCORES[0], BASELINE[0]).confidence_interval(0.99)
    assert ours.estimate((SCORES - BASELINE)[:1]).interval(0.005)[1:] == approx(tuple(expected))


def test_two_tasks_give_scipys_welch_interval():
    a, b = [1.0, 2, 4, 9, 3], [30.0, 10, 15]
    expected = stats.ttest_ind(a, np.negative(b), equal_var=False).confidence_interval()
    found = ours.estimate(np.array([a, [*b, nan, nan]])).interval()
    assert found[1:] == approx((expected.low / 2, expected.high / 2))


@pytest.mark.parametrize(("tasks", "tolerance"), [(2, 1e-12), (4, 0.03)])
def test_sign_flips_match_scipy(tasks, tolerance):
    values = np.random.default_rng(1).normal(0.3, 1, (tasks, 4)).round(1)
    expected = stats.permutation_test(
        (values.ravel(),), np.mean, permutation_type="samples", alternative="greater", rng=0
    )
    assert ours.sign_flip_p_value(values) == approx(expected.pvalue, abs=tolerance)


def test_five_pairs_are_the_fewest_that_give_a_direction():
    steady = np.array([[9.0, 9.1, 9.2, 9.3, 9.4]])
    assert [ours.direction(v, 0.004) for v in (steady, -steady, steady[:, :4])] == [1, -1, 0]
    assert ours.direction(np.zeros((3, 5)), 0.004) == 0


def test_fiellers_bounds_are_where_the_t_test_turns():
    top, bottom = np.array([[31.0, 35, 28, 40, 33]]), np.array([[10.0, 12, 9, 12, 13]])
    value, *bounds = ours.ratio(top, bottom, tested=2.5)
    assert value == approx(167 / 56)
    assert [stats.ttest_1samp(top[0] - r * bottom[0], 0).pvalue for r in bounds] == approx(
        [0.05] * 2
    )
    assert np.isnan(ours.ratio(top, bottom - 11).low)


@pytest.mark.parametrize(
    ("scores", "clear"),
    [
        ([40, 42], True),
        ([40, nan], True),
        ([1, 1.1], False),
        ([-30, -31], False),
        ([-5, 25], False),
    ],
)
def test_a_percentage_needs_a_baseline_well_above_zero(scores, clear):
    assert ours.well_above_zero(np.array([scores], dtype=float)) == clear


def test_seeds_to_settle_give_the_paired_t_test_its_power():
    def power(n):  # for an effect of half a deviation
        return stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, 0.5 * np.sqrt(n))

    seeds = ours.seeds_to_settle(np.array([[-0.5, 0.5, 1.5]]), 0.025)
    assert power(seeds - 1) < 0.8 <= power(seeds)
    assert ours.seeds_to_settle(np.array([[-1.0, 0, 1]]), 0.025) is None


@pytest.mark.parametrize("seeds", range(1, 10))
def test_the_interquartile_mean_is_scipys_trimmed_mean(seeds):
    scores = np.random.default_rng(seeds).normal(size=(3, seeds))
    assert ours.interquartile_mean(scores).value == stats.trim_mean(scores.ravel(), 0.25)


def test_the_bootstrap_is_scipys_stratified_one_at_the_expanded_level():
    scores = np.random.default_rng(0).normal(np.arange(9)[:, None], 2, (9, 5))
    level = 2 * stats.norm.cdf(np.sqrt(5 / 4) * stats.t.ppf(0.975, 36)) - 1

    def iqm(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis=axis), 0.25, axis=axis)

    expected = stats.bootstrap(
        tuple(scores), iqm, method="percentile", confidence_level=level, rng=1
    ).confidence_interval
    assert ours.interquartile_mean(scores)[1:] == approx(tuple(expected), abs=0.05)


def test_one_seed_gives_a_value_and_no_interval():
    lone = SCORES[:, :1]
    for value, low, high in (ours.estimate(lone).interval(), ours.interquartile_mean(lone)):
        assert value == 2.5 and np.isnan([low, high]).all()
