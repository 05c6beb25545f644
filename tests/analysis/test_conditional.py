"""Conditional statistics against closed forms. Tolerances are multiples of the standard error of N rows."""

import numpy as np
import pandas as pd
import pytest
from families import SHARED_DATA
from scipy.stats import norm

from plomdist import Derived, Moments, PLoM, PlomError, validate
from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.distribution import Deviates, Distribution
from plomdist.problems import helix

ROWS, NOISE = 600, 0.6
POINTS = np.array([[0.0, 0.0], [1.0, -0.5], [-0.8, 0.8]])
TRUE_MEAN = 5 + POINTS @ [1, -0.5]
MEAN_ERROR = NOISE * np.sqrt((1 + (POINTS**2).sum(axis=1)) / ROWS)  # of least squares


@pytest.fixture(scope="module")
def gaussian():
    """y and z have residuals of std NOISE and correlation 0.8."""
    a, b, first, second = np.random.default_rng(1).standard_normal((4, ROWS))
    y, z = 5 + a - 0.5 * b + NOISE * first, b + NOISE * (0.8 * first + 0.6 * second)
    return PLoM().fit(pd.DataFrame({"a": a, "b": b, "y": y, "z": z})).sample(3000)


@pytest.fixture(scope="module")
def given(gaussian):
    return gaussian.given(["a", "b"], POINTS)


def test_gaussian_moments(given):
    assert (abs(given.mean("y")[:, 0] - TRUE_MEAN) < 4 * MEAN_ERROR).all()
    assert (abs(given.std("y")[:, 0] - NOISE) < 4 * MEAN_ERROR / np.sqrt(2)).all()
    np.testing.assert_allclose(given.standard_error("y")[:, 0], MEAN_ERROR, rtol=0.6)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
def test_gaussian_quantiles_and_exceedance(given, level):
    truth, height = TRUE_MEAN + NOISE * norm.ppf(level), norm.pdf(norm.ppf(level)) / NOISE
    error = np.hypot(np.sqrt(level * (1 - level) / ROWS) / height, MEAN_ERROR)
    quantiles = given.quantile("y", level)
    assert (abs(quantiles[:, 0] - truth) < 4 * error).all()
    assert (abs(given.exceedance("y", truth)[:, 0] - (1 - level)) < 4 * error * height).all()
    np.testing.assert_allclose(given.exceedance("y", quantiles), 1 - level)


def test_gaussian_density(given):
    values = np.linspace(0, 10, 401)
    density = given.pdf("y", values)
    np.testing.assert_allclose(np.trapezoid(density, values), 1, atol=1e-3)
    distance = np.trapezoid(abs(density - norm.pdf(values, TRUE_MEAN[:, None], NOISE)), values)
    assert (distance < 2 * ROWS**-0.4).all()  # a kernel estimate errs by about N^(-2/5)


def test_samples_follow_the_law_jointly(given):
    count = 20_000
    samples = given.sample(["y", "z"], count, seed=3)
    np.testing.assert_allclose(samples.mean(axis=1), given.mean(["y", "z"]), atol=5 * NOISE / count**0.5)
    np.testing.assert_allclose(samples.std(axis=1), given.std(["y", "z"]), rtol=5 / (2 * count) ** 0.5)
    assert abs(np.corrcoef(samples[0].T)[0, 1] - 0.8) < 4 * (1 - 0.8**2) / ROWS**0.5
    np.testing.assert_array_equal(given.sample("z", count, seed=3), samples[..., 1:])


@pytest.mark.parametrize("kind", ["gaussian", "skewed", "varying"])
def test_intervals_cover_new_rows(kind):
    rng = np.random.default_rng(2)
    inputs, noise = rng.random((ROWS + 3000, 2)), rng.standard_normal(ROWS + 3000)
    noise = {"gaussian": noise, "skewed": np.exp(noise), "varying": noise * np.exp(3 * inputs[:, 0] - 2)}
    values = np.sin(4 * inputs[:, 0]) + inputs[:, 1] + 0.3 * noise[kind]
    given = PLoM().fit(np.c_[inputs, values][:ROWS]).sample(ROWS).given([0, 1], inputs[ROWS:])
    low, high = given.quantile(2, [0.05, 0.95])[..., 0]
    left = inputs[ROWS:, 0] < 0.5
    for misses in (values[ROWS:] < low, values[ROWS:] > high):
        for half in (left, ~left):
            assert abs(misses[half].mean() - 0.05) < 3 * np.sqrt(0.05 * 0.95 * (2 / ROWS + 1 / half.sum()))


@pytest.mark.parametrize("method", ["process", "kernel"])
def test_no_confidence_beyond_the_data(method):
    rng = np.random.default_rng(3)
    inputs = np.r_[rng.random(100), 3 + rng.random(100)]
    learned = PLoM().fit(np.c_[inputs, np.sin(inputs) + 0.01 * rng.standard_normal(200)]).sample(400)
    given = learned.given(0, [0.5, 2, -4, 1e300], method=method)
    assert given.outside.tolist() == [False, True, True, True]
    assert (given.std(1)[1:] > 0.9 * learned.std(1)).all()
    for answer in (given.mean(1), given.quantile(1, 0.9), given.pdf(1, [0, 1]), given.sample(1, 5)):
        assert np.isfinite(answer).all()


def test_kernel_method_is_the_papers_formula(gaussian):
    samples = gaussian.to_numpy()
    width = samples[:, :2].std(axis=0) * (4 / (len(samples) * 5)) ** (1 / 7)
    weights = np.exp(-(((POINTS[:, None] - samples[:, :2]) / width) ** 2).sum(axis=2) / 2)
    expected = weights @ samples[:, 2:] / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(gaussian.given([0, 1], POINTS, method="kernel").mean([2, 3]), expected)


@pytest.mark.parametrize(("n_basis", "count"), [(None, 4100), (None, 150), (200, 4000)])
def test_constrained_results(n_basis, count):
    """Averaged over the samples' inputs, the conditional laws give back the samples' own moments."""
    inputs, noise = np.random.default_rng(4).standard_normal((2, 200))
    model = PLoM(n_basis=n_basis).fit(np.c_[inputs, np.sin(1.5 * inputs) + 0.2 * noise])
    learned = model.sample(count, Moments(1, mean=0.3, std=0.8), strict=False)
    samples = learned.to_numpy()
    given = learned.given(0, samples[:, 0])
    mean, std, error = given.mean(1), given.std(1), 0.8 / min(count, 1600) ** 0.5
    assert abs(mean.mean() - samples[:, 1].mean()) < 3 * error
    assert abs(np.sqrt(mean.var() + (std**2).mean()) - samples[:, 1].std()) < 3 * error
    low, high = given.quantile(1, [0.05, 0.95])[..., 0]
    assert abs(np.mean((low < samples[:, 1]) & (samples[:, 1] < high)) - 0.9) < 3 * 0.3 / 200**0.5


def fragility(seed, count=200):
    rng = np.random.default_rng(seed)
    intensity = rng.lognormal(np.log(0.3), 0.8, count)
    return np.c_[intensity, 0.03 * intensity * rng.lognormal(0, 0.4, count)]


def test_a_fragility_curve_needs_no_logarithms():
    points = np.array([0.7, 1, 1.3, 1.6])
    given = PLoM().fit(fragility(9)).sample(200).given(0, points)
    np.testing.assert_allclose(given.exceedance(1, 0.02)[:, 0], norm.cdf(np.log(1.5 * points) / 0.4), atol=0.05)
    mean = 0.03 * points * np.exp(0.4**2 / 2)
    assert (abs(given.mean(1)[:, 0] - mean) < 3 * given.standard_error(1)[:, 0]).all()
    np.testing.assert_allclose(given.std(1)[:, 0], mean * np.sqrt(np.exp(0.4**2) - 1), rtol=0.25)
    np.testing.assert_allclose(given.exceedance(1, given.quantile(1, 0.3)), 0.7)
    values = np.linspace(0, 0.4, 2000)
    np.testing.assert_allclose(np.trapezoid(given.pdf(1, values), values), 1, atol=0.005)
    assert given.at([0, -1]).outside.all() and (given.exceedance(1, -1) == 1).all()


def test_bands_cover_the_truth():
    points, draws, hits = np.array([0.45, 0.7, 1.1]), 30, []
    truths = norm.cdf(np.log(1.5 * points) / 0.4), 0.03 * points * np.exp(0.4 * norm.ppf(0.9))
    for seed in range(draws):
        given = PLoM().fit(fragility(seed, 100)).sample(100).given(0, points)
        bands = np.array([given.exceedance_band(1, 0.02, 0.8), given.quantile_band(1, 0.9, 0.8)])[..., 0]
        hits.append((bands[:, 0] < truths) & (truths < bands[:, 1]))
    # The three points of one draw count as two.
    np.testing.assert_allclose(np.mean(hits, axis=(0, 2)), 0.8, atol=2.5 * np.sqrt(0.8 * 0.2 / (2 * draws)))


def test_levels_that_span_decades():
    path = SHARED_DATA / "DL_summary.csv"
    if not path.exists():
        pytest.skip("no shared data")
    result = validate(pd.read_csv(path, index_col=0)[:300], "event_time/*", "injuries/*", folds=3)
    assert (result.coverage > 0.9 - 3 * 0.3 / 300**0.5).all()


@pytest.mark.parametrize("noise", [0.5, {"y": 0.5}, [[0.25]], "10%"])
def test_noisy_sensors(noise):
    """With y = 5 + a exactly, a reading of y with the error 0.5 leaves a the variance 0.2."""
    a = np.random.default_rng(7).standard_normal(ROWS)
    given = PLoM().fit({"a": a, "y": 5 + a}).sample(ROWS).given("y", [5.0], noise=noise)
    np.testing.assert_allclose(given.std(["a", "y"]), 0.2**0.5, rtol=4 / ROWS**0.5)
    assert abs(given.mean("a").item()) < 4 * given.standard_error("a").item()


def test_intervals_from_sensors_with_fifteen_percent_of_noise():
    rng, depth = np.random.default_rng(0), np.linspace(0.2, 1, 5)
    x = rng.lognormal(0, 0.3, (1150, 3))
    y = x[:, :1] * np.exp(-depth * x[:, 1:2]) + 0.3 * x[:, 2:] * depth**2
    readings = y[150:] * rng.normal(1, 0.15, (1000, 5))
    given = PLoM().fit(np.c_[x, y][:150]).sample(150).given(range(3, 8), readings, noise="15%")
    low, high = given.quantile([0, 1, 2], [0.05, 0.95])
    assert abs(np.mean((low < x[150:]) & (x[150:] < high)) - 0.9) < 2 * 0.3 / 150**0.5


def test_intervals_of_an_output_that_spans_decades():
    rng = np.random.default_rng(0)
    x = rng.random((2300, 2))
    y = 10 ** (6 * x[:, 0] + x[:, 1] + 0.5 * rng.standard_normal(2300))
    given = PLoM().fit(np.c_[x, y][:300]).sample(300).given([0, 1], x[300:])
    low, high = given.quantile(2, [0.05, 0.95])[..., 0]
    is_covered, is_small = (low < y[300:]) & (y[300:] < high), x[300:, 0] < 0.5
    np.testing.assert_allclose([is_covered[is_small].mean(), is_covered[~is_small].mean()], 0.9, atol=0.9 / 150**0.5)


def test_a_function_of_columns(given):
    difference = Derived(lambda rows: rows[:, 0] - rows[:, 1], ["y", "z"])
    truth, std = TRUE_MEAN - POINTS[:, 1], NOISE * 0.4**0.5
    low, high = given.quantile_band(difference, [0.5, 0.9], level=0.9999)
    assert (abs(low + high - 2 * (truth + std * norm.ppf([[0.5], [0.9]]))[..., None]) < high - low).all()
    np.testing.assert_array_equal(given.std(lambda rows: rows[:, 2] - rows[:, 3]), given.std(difference))


def test_a_target_on_the_inputs_changes_no_conditional():
    model, points = PLoM().fit(fragility(1)), [0.4, 0.6, 0.8]
    free, moved = (model.sample(4000, target).given(0, points) for target in ((), Moments(0, mean=0.55)))
    np.testing.assert_allclose(moved.exceedance(1, 0.02), free.exceedance(1, 0.02), atol=0.04)


def test_samples_add_no_certainty():
    rng = np.random.default_rng(8)
    inputs, points = rng.uniform(-1, 1, (40, 2)), rng.uniform(-0.8, 0.8, (50, 2))
    model = PLoM().fit(np.c_[inputs, np.sin(4 * inputs[:, 0]) * inputs[:, 1]])
    free, moved = (model.sample(2000, target).given([0, 1], points) for target in ((), Moments(2, mean=0.1)))
    assert (moved.standard_error(2) > 0.7 * free.standard_error(2)).all()


def test_bounded_discrete_and_constant_columns():
    rng = np.random.default_rng(5)
    w = rng.random(500)
    table = {"w": w, "size": w * rng.lognormal(size=500), "failed": 1.0 * (rng.random(500) < w), "fixed": 0.1}
    table["grade"] = np.floor(3 * w)
    given = PLoM(positive="size").fit(pd.DataFrame(table)).sample(1000).given("w", [0.1, 0.5, 0.9, 9])
    samples = given.sample(None, 500)
    assert samples[..., 1].min() >= 0 and set(samples[..., 2].ravel()) == {0, 1}
    assert given.pdf("size", [-0.01]).max() == 0
    chance = given.mean("failed")
    np.testing.assert_allclose(chance[:3, 0], [0.1, 0.5, 0.9], atol=4 * 0.5 * (3 / 500) ** 0.5)
    np.testing.assert_allclose(given.exceedance("failed", 0), chance, atol=1e-9)
    np.testing.assert_allclose(given.std("failed"), np.sqrt(chance * (1 - chance)), atol=1e-6)
    assert given.quantile("grade", 0.5)[:3, 0].tolist() == [0, 1, 2]
    np.testing.assert_allclose(samples[..., [0, 3]].mean(axis=1), [[w, 0.1] for w in given.points[:, 0]])
    assert not given.std(["w", "fixed"]).any()


def test_many_valued_response_keeps_its_branches():
    samples = PLoM().fit(helix.training_set(600)).sample(600).given(0, [0.0, 0.5]).sample(1, 1000)[..., 0]
    assert np.mean(abs(abs(samples) - [[1], [0.75**0.5]]) < 0.1) > 0.95
    np.testing.assert_allclose(np.mean(samples > 0, axis=1), 0.5, atol=0.15)


def test_fields():
    rng = np.random.default_rng(6)
    inputs, position = rng.random((120, 2)), np.linspace(0, 1, 12_000)

    def field(inputs):
        return np.sin(3 * inputs[:, :1] + 5 * position) + inputs[:, 1:] ** 2 * np.cos(9 * position)

    noisy = field(inputs) + 0.2 * rng.standard_normal((120, len(position)))
    learned, points = PLoM().fit({"w": inputs, "u": noisy}).sample(240), rng.uniform(0.1, 0.9, (20, 2))
    given = learned.given("w", points)
    mean = given.mean("u")
    assert np.sqrt(np.mean((mean - field(points)) ** 2)) < 0.2 * (12 / 120) ** 0.5  # a dozen coefficients
    np.testing.assert_allclose(given.mean(["u[9000]", "u[7]"]), mean[:, [9000, 7]], atol=1e-8)
    assert abs(given.std("u[:500]").mean() / 0.2 - 1) < 12 / 120

    inverse = learned.given("u", field(points) + 0.2 * rng.standard_normal((20, len(position))))
    assert not inverse.outside.any()
    assert np.sqrt(np.mean(((inverse.mean("w") - points) / inverse.std("w")) ** 2)) < 1 + 3 / 40**0.5


def test_answers_do_not_depend_on_the_question_or_the_units(gaussian, given):
    np.testing.assert_array_equal(gaussian.given([0, 1], POINTS).mean()[:, 3:], given.mean("z"))
    np.testing.assert_array_equal(given.mean(["b", "a"]), POINTS[:, ::-1])
    by_name = given.at({"b": POINTS[:, 1], "a": POINTS[:, 0]})
    np.testing.assert_array_equal(by_name.mean("y"), given.mean("y"))
    assert given.at(np.zeros((0, 2))).quantile("y", [0.1, 0.9]).shape == (2, 0, 1)
    data, units = gaussian.to_numpy(rows=slice(200)), np.array([1e-9, 1e9, 1e-12, 1])
    plain, scaled = (PLoM().fit(data * unit).sample(200).given([0, 1], POINTS * unit[:2]) for unit in (units**0, units))
    np.testing.assert_allclose(scaled.quantile(2, 0.9) / 1e-12, plain.quantile(2, 0.9), rtol=1e-4)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda learned, _: learned.given([], [[]]), "No column is given"),
        (lambda learned, _: learned.given(["a", 0], [[0, 0]]), "given twice"),
        (lambda learned, _: learned.given(["a", "b"], [[0, 0, 0]]), r"shape \(P, 2\)"),
        (lambda learned, _: learned.given("a", [np.nan]), "finite"),
        (lambda learned, _: learned.given("a", {"b": [0]}), "lack the column 'a'"),
        (lambda learned, _: learned.given("a", [0], method="spline"), "no method"),
        (lambda learned, _: learned.given("a", [0], noise=-1), "0 or more"),
        (lambda learned, _: learned.given("a", [0], noise=[1, 2]), "one per given column"),
        (lambda learned, _: learned.given("a", [0], noise="loud"), "real numbers"),
        (lambda learned, _: learned.given([0, 1], [0, 0], noise=[[1, 2], [2, 1]]), "no covariance"),
        (lambda _, given: given.exceedance_band("y", 5, level=90), "0.9"),
        (lambda _, given: given.quantile("y", 95), "between 0 and 1"),
        (lambda _, given: given.exceedance(["y", "z"], [1, 2, 3]), "thresholds"),
        (lambda _, given: given.pdf(["y", "z"], [0]), "one column"),
        (lambda _, given: given.pdf("a", [0]), "no density"),
        (lambda _, given: given.sample("y", 0.5), "whole number"),
    ],
)
def test_refusals(gaussian, given, ask, words):
    with pytest.raises(PlomError, match=words):
        ask(gaussian, given)


def test_a_row_of_a_dataframe_goes_by_its_labels():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    learned = PLoM().fit(pd.DataFrame({"a": a, "b": b, "c": a - b + 0.05 * noise})).sample(2000)
    assert learned.given(["a", "b"], pd.Series({"b": 1, "a": -1})).mean("c") == pytest.approx(-2, abs=0.05)


def test_a_level_that_is_certain_has_no_spread():
    """These weights add up to just over 1, which must not give the other level a negative share."""
    ends, weights = np.array([[0.0], [1.0]]), np.array([[0.5, 0.5 + 2**-51, 0, 0]])
    centre, scale = np.zeros((1, 1)), np.full((1, 1), 0.01)
    shape = Deviates(np.array([[-1.0], [0], [1], [1000]])), weights, Admissible(ends, ends, {0: ends[:, 0]})
    assert Distribution(centre, scale, scale, scale, *shape, is_observed=True).std() == pytest.approx(0, abs=1e-7)


def test_a_fields_intervals_allow_for_what_its_components_leave_out():
    x, covered = np.linspace(0, 1, 400), []
    for seed in range(3):
        inputs = np.random.default_rng(seed).random((2, 100, 2))
        fields, truth = (np.tanh((x - own[:, :1]) / (0.3 + 0.2 * own[:, 1:])) for own in inputs)
        learned = PLoM(inputs="w", pca_tol=1e-4).fit({"w": inputs[0], "u": fields}).sample(100)
        low, high = learned.given("w", inputs[1]).quantile("u", [0.05, 0.95])
        covered.append((low <= truth) & (truth <= high))
    assert 0.85 < np.mean(covered) < 0.98
