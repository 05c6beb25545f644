"""Whole constrained laws, against exact tilts of large draws; and each part of the solver on a case that needs it."""

import numpy as np
import pytest
from scipy import stats
from scores import output_spreads, residual
from simulators import PROBLEMS
from tilts import nearest_weights, true_tilt

from plomdist import ConstraintError, Expectation, Marginal, Moments, PLoM


def test_a_tilted_simulator_has_the_true_nearest_law():
    problem, rng = PROBLEMS["ripple"], np.random.default_rng(0)
    model = PLoM().fit(problem.draw(300, rng))
    moments, truth = true_tilt(problem, 2, 0.5, 0.8, rng)
    rows = model.sample(10_000, moments).to_numpy()
    assert residual(problem, rows[:1000], output_spreads(problem, truth)) < 0.01
    # Kolmogorov's 1% point for the 300 runs from which the inputs' law is known
    assert stats.ks_2samp(rows, truth).statistic.max() < 1.63 / 300**0.5
    assert len(np.unique(rows, axis=0)) == len(rows)


def test_a_mean_alone_weights_both_branches_as_the_exact_tilt_does():
    """Raising the mean of sin 3x asks for a law with several humps, which no move of the germ gives."""
    model = PLoM().fit(np.random.default_rng(0).normal(size=(300, 1)))
    free = model.sample(100_000).to_numpy()
    exact = np.random.default_rng(1).choice(free[:, 0], 20_000, p=nearest_weights(np.sin(3 * free) - 0.4))
    rows = model.sample(10_000, Expectation(lambda x: np.sin(3 * x), 0.4)).to_numpy()
    assert stats.ks_2samp(rows[:, 0], exact).statistic < 0.025


def test_a_wider_lognormal_is_not_made_of_a_few_extreme_rows():
    data = np.exp(0.5 * stats.norm.ppf((np.arange(300) + 0.5) / 300))[:, None]
    rows = PLoM().fit(data).sample(10_000, Moments(0, data.mean(), 1.6 * data.std())).to_numpy()[:, 0]
    width = np.sqrt(np.log1p((1.6 * data.std() / data.mean()) ** 2))
    assert stats.kstest(rows, stats.lognorm(width, scale=data.mean() * np.exp(-(width**2) / 2)).cdf).statistic < 0.06


def test_a_short_pilot_is_lengthened_if_the_delivered_rows_miss():
    model = PLoM().fit(np.random.default_rng(0).normal(size=(300, 1)))
    learned = model.sample(400_000, Expectation(lambda x: x > 0.5, 0.4, tolerance=0.002))
    assert learned.diagnostics.constraints[0]["rms_miss"] < 0.002


def twin_model(scatter):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    return PLoM(inputs=0).fit(np.c_[x, x + scatter * noise])


def test_a_slight_gain_is_not_bought_with_a_long_way_from_the_data():
    """Targets that disagree by 1.4% of a spread, as rounded ones do, are met closely enough on the line."""
    rows = twin_model(0.002).sample(10_000, Moments([0, 1], [0.3, 0.314])).to_numpy()
    assert abs(np.diff(rows).mean()) < 0.005


def test_targets_that_lie_far_off_a_thin_manifold_are_refused():
    with pytest.raises(ConstraintError, match="pull the law over 10 standard deviations"):
        twin_model(0.02).sample(10_000, Moments([0, 1], [0.2, -0.2]))


def test_moves_are_fitted_on_a_cloud_of_very_few_rows():
    data = np.random.default_rng(0).normal(size=(5, 20))
    target = np.tanh(data[:, 0]).mean() + 0.2
    rows = PLoM().fit(data).sample(10_000, Expectation(np.tanh, target, 0)).to_numpy(0)
    assert np.tanh(rows).mean() == pytest.approx(target, abs=0.01)


def test_a_marginal_far_into_a_heavy_tail_leaves_the_other_inputs_alone():
    """Features of a lognormal column have a few extreme rows, which must not pass for a dependence on other germs."""
    data = np.random.default_rng(0).lognormal(0, [0.2, 0.2, 0.2, 1.2], (200, 4))
    model, triangle = PLoM().fit(data), Marginal(3, np.quantile(data[:, 3], [0.05, 0.9, 0.99]), [0, 1, 0])
    free, rows = (model.sample(20_000, known).to_numpy([0, 1, 2]) for known in ([], triangle))
    assert stats.ks_2samp(free, rows).statistic.max() < 0.025
