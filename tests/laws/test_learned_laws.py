"""The parts of the learned laws against closed forms, and the choice among them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr
from simulators import PROBLEMS

from plomdist import PLoM
from plomdist.laws.mixture import Mixture, fit_mixture
from plomdist.laws.quantiles import Quantiles, fit_quantiles
from plomdist.laws.regression.covariance import Covariance
from plomdist.laws.regression.smoother import Smoother

SCORES = np.linspace(-2.3, 2.3, 47)


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.uniform(), stats.expon(), stats.t(4), stats.beta(0.5, 0.5)])
def test_quantiles_are_within_kolmogorovs_band_of_the_true_ones(r, law):
    shape = fit_quantiles(law.rvs(400, r))
    assert abs(law.cdf(shape(SCORES)) - ndtr(SCORES)).max() < stats.kstwo(400).ppf(0.999)


def test_quantiles_follow_values_that_crowd_an_edge(r):
    values = 0.3 - 0.3 * 10 ** -r.exponential(5, 300)
    drawn = fit_quantiles(values)(r.normal(size=20_000))
    assert stats.ks_2samp(values, drawn).statistic < stats.kstwo(300).ppf(0.95)


def test_an_atom_keeps_its_share(r):
    values = np.where(np.arange(300) < 90, 0, r.lognormal(size=300))
    scores = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)
    assert (fit_quantiles(values, np.zeros(1), 0)(scores) == 0).mean() == pytest.approx(0.3, abs=1e-3)


def test_the_regression_is_a_gaussian_process_and_its_errors_are_those_of_leaving_out(r):
    inputs, points = r.uniform(-2, 2, (40, 2)), r.uniform(-2, 2, (5, 2))
    values = (np.sin(inputs[:, 0]) * inputs[:, 1] + 0.1 * r.normal(size=40))[:, None]
    covariance = Covariance(np.array([0.5, 0.7]), 1e4, 3.0, 0.2)
    smoother = Smoother(inputs, covariance, 40)
    surface = smoother.fit(smoother.summarise(values))

    def kernel(left, right):
        reach = np.linalg.norm((left[:, None] - right) / covariance.lengths, axis=2)
        curved = 0.8 * np.exp(-(reach**2) / 2) + 0.2 * (1 + reach) * np.exp(-reach)
        return surface.strength * (1e4 * curved + 3 * left @ right.T) + 1e8  # the constant is a free mean

    def predict(kept, at):
        return kernel(at, inputs[kept]) @ np.linalg.solve(
            kernel(inputs[kept], inputs[kept]) + np.eye(len(kept)), values[kept]
        )

    np.testing.assert_allclose(surface.mean(points), predict(np.arange(40), points), atol=1e-4)
    left_out = [values[row] - predict(np.delete(np.arange(40), row), inputs[[row]])[0] for row in range(40)]
    np.testing.assert_allclose(np.divide(*smoother.residuals(surface, values)), left_out, atol=1e-4)


def test_every_kernel_of_a_mixture_is_equally_likely(r):
    mixture = Mixture(np.arange(53.0)[:, None] * np.ones(4), np.zeros((1, 4, 4)))
    drawn = mixture.rows(r.normal(size=(53_000, 4)), r.normal(size=(53_000, 3)))
    assert stats.chisquare(np.bincount(drawn[:, 0].astype(int))).pvalue > 1e-3


def test_gaussian_rows_get_one_kernel_and_a_ring_gets_local_ones(r):
    angles = r.uniform(0, 2 * np.pi, 300)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.01 * r.normal(size=(300, 2))
    assert len(fit_mixture(r.normal(size=(300, 3)) @ r.normal(size=(3, 3)))[0].centres) == 1
    assert len(fit_mixture(ring)[0].roots) == 300


def test_inputs_are_found_among_the_outputs(r):
    model = PLoM().fit(PROBLEMS["piston"].draw(200, r))
    assert model.law_ == "regression" and list(model.inputs_) == list(PROBLEMS["piston"].inputs)


def test_clustered_rows_of_many_columns_get_kernels_and_factors_do_not(r):
    sites = r.normal(size=(25, 14))
    clustered = sites[r.integers(25, size=200)] + 0.2 * r.normal(size=(200, 14))
    model = PLoM().fit(clustered)
    gaps = np.linalg.norm(model.sample(2000).to_numpy()[:, None] - sites, axis=2).min(axis=1)
    assert model.law_ == "kernels" and np.median(gaps) < 1.5 * 0.2 * 14**0.5
    assert PLoM().fit(r.normal(size=(200, 3)) @ r.normal(size=(3, 14)) + r.normal(size=(200, 14))).law_ == "regression"


def test_the_papers_law_serves_where_held_out_rows_can_teach_nothing(r):
    model = PLoM().fit(r.normal(size=(40, 2000)))
    assert model.law_ == "reduced" and "held-out" in model.reason_


def test_an_output_that_correlates_with_no_input_is_still_found(r):
    inputs = r.uniform(-np.pi, np.pi, (200, 2))
    samples = PLoM().fit(np.column_stack([inputs, np.sin(inputs).prod(axis=1)])).sample(2000).to_numpy()
    assert np.median(abs(np.sin(samples[:, :2]).prod(axis=1) - samples[:, 2])) < 0.01


def test_each_of_twenty_inputs_reaches_the_output(r):
    inputs, slopes = r.normal(size=(200, 20)), 1 / np.arange(1, 21)
    samples = PLoM().fit(np.column_stack([inputs, np.exp(inputs @ slopes / 3)])).sample(2000).to_numpy()
    assert np.median(abs(samples[:, :20] @ slopes / 3 - np.log(samples[:, 20]))) < 0.005


@given(st.integers(0, 2**32 - 1))
@settings(max_examples=50, deadline=None, derandomize=True)
def test_quantiles_interpolate_as_numpy_does(seed):
    r = np.random.default_rng(seed)
    count = r.integers(2, 300)
    knots = np.r_[-1e3, np.sort(r.normal(size=count).round(r.integers(0, 9))), 1e3]
    values, points = np.sort(r.normal(size=count + 2)), np.r_[r.standard_cauchy(500), knots[1:-1], 2e3, -2e3]
    np.testing.assert_allclose(Quantiles(knots, values)(points), np.interp(points, knots, values), atol=1e-12)


def test_noise_keeps_its_tails_where_the_output_is_extreme(r):
    force, stiffness = r.normal(10, 2, 300), r.lognormal(0, 0.2, 300)
    data = np.column_stack([force, stiffness, force / stiffness + r.normal(0, 0.5, 300)])
    force, stiffness, deflection = PLoM().fit(data).sample(20_000).to_numpy().T
    # The 1% quantile of 300 normal values has a standard error of 0.22 of their spread.
    tails = abs(np.quantile(deflection - force / stiffness, [0.01, 0.99])) / 0.5
    assert tails == pytest.approx([2.33, 2.33], abs=3 * 0.22)
