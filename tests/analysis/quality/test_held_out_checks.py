"""The checks' mathematics, on true rows and on samples that are wrong in known ways."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import ks_2samp
from scores import jitter

from plomdist.analysis.quality.agreement import compare_residuals
from plomdist.analysis.quality.rules import broken_sums
from plomdist.analysis.quality.separation import folds, separation
from plomdist.analysis.quality.statistics import CommonScale, correlations, nearest, quantile_gaps, r_hat, spread_errors


def test_distances_and_correlations_of_known_points():
    training = np.array([[0.0, 0], [0, 0], [3, 4], [3, 5]])
    assert nearest(training, training, distinct=True)[0] * 2**0.5 == pytest.approx([5, 5, 1, 1])
    assert nearest(np.array([[3.0, 2]]), training) == (pytest.approx([2**0.5]), [2])
    rows = np.array([[1, 1, 0.1], [2, 3, 0.1], [3, 2, 0.1]]) * [1e200, 1e-200, 1]
    assert correlations(rows)[0] == pytest.approx([1, 0.5, 0])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(*[st.lists(st.integers(0, 6), min_size=2, max_size=30)] * 2)
def test_the_quantile_gap_is_kolmogorovs_distance_with_ties(data, samples):
    gaps = quantile_gaps(np.c_[data] + 1e-12, np.c_[samples], np.array([1e-9]))
    assert gaps == pytest.approx([ks_2samp(data, samples, method="asymp").statistic])


def test_the_error_of_a_normal_spread():
    assert spread_errors(np.random.default_rng(0).normal(size=(20_000, 1))) == pytest.approx([40_000**-0.5], rel=0.04)


def test_the_common_scale_ignores_units_and_tames_decades():
    normal = np.random.default_rng(0).normal(size=(300, 2))
    data = np.column_stack([normal[:, 0], np.exp(3 * normal[:, 1])])
    scaled = CommonScale(data)(data)
    assert CommonScale(data * [1e200, 1e-200])(data * [1e200, 1e-200]) == pytest.approx(scaled)
    assert correlations(np.column_stack([normal, scaled]))[[0, 1], [2, 3]] == pytest.approx([1, 1], abs=0.02)


def test_repeated_rows_share_a_fold_and_the_work_is_bounded():
    rng = np.random.default_rng(0)
    origins = rng.permutation(np.repeat(np.arange(60), 5))
    pairs = folds(rng.normal(size=(60, 3))[origins] + 1e-9 * rng.normal(size=(300, 3)))
    assert not any(set(origins[kept]) & set(origins[held]) for kept, held in pairs)
    assert sorted(np.concatenate([held for _, held in pairs])) == list(range(300))
    assert [tuple(map(len, pair)) for pair in folds(rng.normal(size=(20_000, 2)))] == [(1500, 500)]


def test_the_true_law_is_not_told_apart_but_copies_and_blur_are():
    rng = np.random.default_rng(0)
    results = [separation(rng.normal(size=(200, 4)), lambda _, count: rng.normal(size=(count, 4))) for _ in range(20)]
    assert all(result.auc < 0.5 + 4 * result.error for result in results)
    data = rng.normal(size=(200, 4))
    assert separation(data, lambda kept, count: jitter(data[kept], count, rng)).auc > 0.85
    assert separation(data, lambda _, count: 2.5 * rng.normal(size=(count, 4))).auc > 0.85


def test_residuals_measure_scatter_and_shifts_that_cancel_overall():
    rng = np.random.default_rng(0)

    def compare(noise, slope=0.0, centre=0.0):
        x = np.r_[rng.normal(size=400), rng.normal(centre, 0.8, 2000)]
        y = np.tanh(x) + np.r_[0.2 * rng.normal(size=400), noise * rng.normal(size=2000) + slope * x[400:]]
        return compare_residuals(*np.split(np.column_stack([x, y]), [400]), np.array([0]), np.array([1]))

    right, wide, tilted = compare(0.2, centre=0.5), compare(0.6), compare(0.2, slope=0.25)
    assert [*right.held_out, *right.learned, *wide.learned] == pytest.approx(0.6745 * np.r_[0.2, 0.2, 0.6], rel=0.25)
    assert abs(right.bias) < 3 * right.bias_error and abs(tilted.bias) > 0.2 + 3 * tilted.bias_error
    assert compare(0.2, centre=10) is None


def test_a_sum_is_a_rule_but_the_smoothness_of_a_curve_is_none():
    rng = np.random.default_rng(0)
    shares, curves = rng.dirichlet(np.ones(4), 200), rng.normal(size=(200, 20)) / 2.0 ** np.arange(20)
    curves = curves @ np.linalg.qr(rng.normal(size=(20, 20)))[0]
    (rule,) = broken_sums(shares, shares + 0.02 * rng.normal(size=shares.shape))
    assert rule.is_firm and sorted(rule.columns) == [0, 1, 2, 3]
    assert not broken_sums(curves, curves + 0.02 * rng.normal(size=curves.shape))


def ar1_matrices(rho, length, size, seed=0):
    """A stationary AR(1) series, about resting points that lie far apart."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(length, size))
    noise[1:] *= np.sqrt(1 - rho**2)
    return 30 * rng.normal(size=size) + lfilter([1], [1, -rho], noise, axis=0)


def test_r_hat_sees_a_drift_but_not_the_noise_of_short_chains():
    assert r_hat(ar1_matrices(0, 40, 3000), 3000)[0] == pytest.approx(1, abs=0.005)
    # Four quarters whose means are ±1 have a variance of 4/3.
    value, by_chance = r_hat(ar1_matrices(0, 40, 3000) + np.repeat([1, -1], 20)[:, None], 3000)
    assert value == pytest.approx(np.sqrt(1 + 4 / 3), rel=0.01) and by_chance < 1.04
    values, limits = np.transpose([r_hat(ar1_matrices(0.1, 8, 8, seed), 8) for seed in range(300)])
    assert (values > 1.1).sum() > 50 and (values < limits).all()
