"""Polynomial chaos against NumPy's polynomials and known expansions."""

import json
import math

import numpy as np
import pytest
from numpy.polynomial import hermite_e, legendre

from plomdist import PLoM, PlomError
from plomdist.analysis.chaos.polynomials import Recurrence, multi_indices
from plomdist.analysis.input_law import InputMarginal


def test_the_polynomials_are_legendres_and_hermites():
    x, degrees = np.linspace(-1, 1, 7), np.arange(9)
    for marginal, expected in [
        (InputMarginal("uniform", np.array([-1, 1])), legendre.legvander(x, 8) * np.sqrt(2 * degrees + 1)),
        (InputMarginal("normal", np.array([0, 1])), hermite_e.hermevander(x, 8) / np.sqrt(degrees.clip(1).cumprod())),
    ]:
        np.testing.assert_allclose(Recurrence.of(*marginal.quadrature(), 8, False)(x, 8), expected, atol=1e-9)
    assert len(multi_indices([9] * 4, 5, 1000)) == math.comb(9, 4)


@pytest.mark.parametrize(
    ("draw", "family", "is_logarithmic"),
    [
        (lambda rng: rng.uniform(2, 5, 300), "uniform", False),
        (lambda rng: rng.normal(5, 1, 300), "normal", False),
        (lambda rng: rng.lognormal(0, 0.5, 300), "normal", True),
        (lambda rng: 10 ** rng.uniform(-3, 0, 300), "uniform", True),
        (lambda rng: rng.normal(0, 1, 300) + 8 * rng.integers(2, size=300), "rows", False),
        (lambda rng: rng.integers(3, size=300) * 1.0, "levels", False),
    ],
)
def test_an_inputs_family_is_recognised(draw, family, is_logarithmic):
    marginal = InputMarginal.of(draw(np.random.default_rng(0)))
    assert (marginal.family, marginal.is_logarithmic) == (family, is_logarithmic)


def evaluate(saved, point):
    """The JSON's formula, as another program would read it."""
    tables = []
    for own, value in zip(saved["inputs"], point, strict=True):
        t, p = math.log(value) if own["logarithm"] else value, [1.0]
        for n, (a, b) in enumerate(zip(own["a"], own["b"], strict=True)):
            p.append(((t - a) * p[n] - (own["b"][n - 1] * p[n - 1] if n else 0)) / b)
        tables.append(p)
    terms = [math.prod(p[n] for p, n in zip(tables, index, strict=True)) for index in saved["indices"]]
    sums = np.array(terms) @ saved["coefficients"]
    return np.where(saved["logarithm"], np.exp(sums), sums)


def test_a_sparse_polynomial_is_found_and_noise_is_reported():
    rng = np.random.default_rng(1)

    def draw(count):
        x = np.c_[rng.uniform(-1, 1, (count, 3)), rng.lognormal(0, 0.5, count), rng.integers(2, size=count)]
        return x, x[:, 0] ** 4 * x[:, 1] + np.log(x[:, 3]) ** 2 + x[:, 4] * x[:, 2]

    (x, y), (points, truth) = draw(150), draw(200)
    learned = PLoM(pca_tol=0).fit(np.c_[x, y, y + 0.3 * y.std() * rng.standard_normal(150)]).sample(150)
    chaos = learned.chaos([5, 6], range(5))
    np.testing.assert_allclose(chaos(points)[:, 0], truth, atol=1e-6)
    assert chaos.error[0] < 1e-6 and 0.25 < chaos.error[1] < 0.42 and not chaos.indices[0].any()
    assert abs(chaos.coefficients[0, 0] - 0.25) < 3 * y.std() / 150**0.5
    np.testing.assert_allclose(evaluate(json.loads(json.dumps(chaos.to_json())), points[0]), chaos(points[0])[0])
    with pytest.raises(PlomError, match="logarithm"):
        chaos([0, 0, 0, -1, 0])


def test_pure_noise_is_not_claimed_to_be_predicted():
    chaos = PLoM().fit(np.random.default_rng(2).random((60, 5))).sample(60).chaos(4, range(4))
    assert chaos.error[0] > 0.85 and "WARNING" in repr(chaos)


def test_a_wide_field():
    rng, position = np.random.default_rng(3), np.linspace(0, 1, 3000)
    w, points = rng.random((80, 2)), rng.random((50, 2))
    field, truth = (np.sin(2 * x[:, :1] + 3 * position) * (1 + x[:, 1:]) for x in (w, points))
    chaos = PLoM().fit({"w": w, "u": field}).sample(80).chaos("u", "w")
    assert abs(chaos(points) - truth).max() < 0.01 and chaos.error.max() < 0.01


def test_an_output_that_spans_decades_is_expanded_as_its_logarithm():
    x, points = np.random.default_rng(4).uniform(-1, 1, (2, 80, 2))
    values, truth = (np.c_[np.exp(5 * own[:, 0] + 3 * own.prod(axis=1)), own[:, 1] ** 2] for own in (x, points))
    chaos = PLoM().fit(np.c_[x, values]).sample(80).chaos([2, 3], [0, 1])
    np.testing.assert_allclose(chaos(points), truth, rtol=1e-6)
    assert chaos.logarithm.tolist() == [True, False] and chaos.error.max() < 1e-6
    assert "logarithm of" in repr(chaos) and "WARNING" not in repr(chaos)
    np.testing.assert_allclose(evaluate(json.loads(json.dumps(chaos.to_json())), points[0]), truth[0], rtol=1e-6)
