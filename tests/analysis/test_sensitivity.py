"""Sobol indices against closed forms."""

import numpy as np
import pytest

from plomdist import Derived, Moments, PLoM, PlomError


def assert_within_errors(result, first_order, total, largest_error=0.06):
    for name, truth in (("first_order", first_order), ("total", total)):
        errors = getattr(result, f"{name}_error")
        assert (abs(getattr(result, name) - truth) < 3 * errors + 0.002).all() and errors.max() < largest_error


def test_ishigami():
    x = np.random.default_rng(0).uniform(-np.pi, np.pi, (200, 3))
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    result = PLoM().fit(np.c_[x, y]).sample(200).sensitivity(3, [0, 1, 2])
    assert_within_errors(result, [[0.3139, 0.4424, 0]], [[0.5576, 0.4424, 0.2437]])
    np.testing.assert_allclose(result.total, [[0.5576, 0.4424, 0.2437]], atol=0.04)
    assert result.unexplained[0] < 0.02 and not result.dependent


def test_dependent_inputs_and_noise():
    """y = a + b + noise, where a and b correlate by 0.6, has the variance 3.2 + 0.8."""
    a, other, noise = np.random.default_rng(1).standard_normal((3, 600))
    b = 0.6 * a + 0.8 * other
    learned = PLoM().fit({"a": a, "b": b, "y": a + b + 0.8**0.5 * noise, "fixed": 0 * a + 0.1}).sample(600)
    result = learned.sensitivity(["y", "fixed"], ["a", "b"])
    assert_within_errors(result, [[1.6**2 / 4] * 2, [0, 0]], [[0.64 / 4] * 2, [0, 0]])
    np.testing.assert_allclose(result.unexplained, [0.2, 0], atol=0.04)
    assert result.dependent == ["a", "b"] and "depend on one another" in repr(result)


def test_the_inputs_law_follows_the_constraints():
    a, b = np.random.default_rng(2).standard_normal((2, 300))
    learned = PLoM().fit({"a": a, "b": b, "y": a + b}).sample(3000, Moments(["a", "b"], std=[0.5, 1]))
    assert_within_errors(learned.sensitivity("y", ["a", "b"]), [[0.2, 0.8]], [[0.2, 0.8]])


def test_maps_of_a_positive_field():
    """For exp(s a + t b) with Gaussian inputs, the first-order index of a is (exp(s²) − 1) / (exp(s² + t²) − 1)."""
    w, s = np.random.default_rng(3).standard_normal((300, 2)), np.linspace(0.05, 0.35, 600).reshape(20, 30)
    field = np.exp(w[:, :1, None] * s + w[:, 1:, None] * 0.2)
    learned = PLoM().fit({"w": w, "u": field}).sample(300)
    result = learned.sensitivity("u", "w")
    first = np.expm1([s.ravel() ** 2, 0 * s.ravel() + 0.04]).T / np.expm1(s.ravel() ** 2 + 0.04)[:, None]
    assert_within_errors(result, first, 1 - first[:, ::-1])
    np.testing.assert_array_equal(result.to_xarray()["u"].sel(input="w[1]"), result.total[:, 1].reshape(20, 30))
    peak = learned.sensitivity(Derived(lambda rows: rows[:, -1], "u", "peak"), "w")
    assert peak.outputs == ["peak"] and abs(peak.total - result.total[-1]).max() < 0.02


def test_refusals():
    learned = PLoM().fit(np.random.default_rng(4).standard_normal((30, 120))).sample(30)
    for inputs, words in [(range(101), "limit is 100"), ([], "No column"), ([0, 0], "twice")]:
        with pytest.raises(PlomError, match=words):
            learned.sensitivity(110, inputs)


def test_a_named_output_is_no_input():
    """With no dependence to go by, the model takes every column for an input."""
    learned = PLoM().fit(np.random.default_rng(5).standard_normal((60, 3))).sample(60)
    assert learned.model.inputs_.tolist() == [0, 1, 2]
    for result in (learned.sensitivity(2), learned.sensitivity(2, [0, 1]), learned.sensitivity(inputs=[0, 1])):
        assert (result.inputs, result.outputs) == (["0", "1"], ["2"]) and result.unexplained[0] > 0.8
