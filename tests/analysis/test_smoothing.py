"""The mathematics under the conditional laws, against direct formulas and scikit-learn."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from plomdist import PLoM
from plomdist.laws.regression.covariance import Covariance
from plomdist.laws.regression.likelihood import _Likelihood
from plomdist.laws.regression.smoother import Smoother


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((40, 3))
    return inputs, np.sin(2 * inputs[:, :2]) + 0.2 * rng.standard_normal((40, 2))


@pytest.mark.parametrize("one_length", [False, True])
def test_gradient_of_the_evidence(rows, one_length):
    search = _Likelihood(*rows, one_length, faint=False)
    start, pivots = search.start(0.5), rows[0][:15]
    differences = approx_fprime(start, lambda parameters: search.loss(parameters, pivots)[0], 1e-6)
    np.testing.assert_allclose(search.loss(start, pivots)[1], differences, atol=1e-4)


def test_smoother_is_ordinary_kriging(rows):
    inputs, values = rows[0], rows[1][:, :1]
    covariance = Covariance(np.array([0.8, 1, 2]), 30, 0.5, 0.3)
    smoother = Smoother(inputs, covariance, 40, headroom=1e6)
    surface = smoother.fit(smoother.summarise(values))
    prior = surface.strength * (30 * covariance.correlation(inputs, inputs) + 0.5 * inputs @ inputs.T) + 1e6
    weights = np.linalg.solve(prior[1:, 1:] + np.eye(39), prior[1:, 0])
    residuals, freedom = smoother.residuals(surface, values)
    np.testing.assert_allclose(residuals[0] / freedom[0], values[0] - weights @ values[1:], atol=1e-5)
    np.testing.assert_allclose(1 / freedom[0], 1 + prior[0, 0] - weights @ prior[1:, 0], rtol=1e-5)
    np.testing.assert_allclose(surface.mean(inputs), values - residuals, atol=1e-8)


def test_as_accurate_as_a_gaussian_process():
    bench = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "prediction_problems.py"))
    ratios = []
    for name in ("damped wave, clustered", "camel, 60 rows", "Branin, clustered", "bowl, 60 rows", "beam", "Friedman"):
        data, points, truth = bench["draw"](bench["PROBLEMS"][name], seed=7)
        learned, inputs = PLoM().fit(data).sample(10 * len(data)), range(points.shape[1])
        own, papers = (learned.given(inputs, points, method=m).mean(-1)[:, 0] for m in ("process", "kernel"))
        own, papers, process = np.linalg.norm(
            [own, papers, bench["gaussian_process_mean"](data, points)] - truth, axis=1
        )
        assert own < papers
        ratios.append(own / process)
    assert np.mean(ratios) < 1.15
