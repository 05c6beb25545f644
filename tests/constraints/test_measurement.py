"""Posteriors from one specimen's readings, against exact Bayes; and statistics from a few tests."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from simulators import PROBLEMS

from plomdist import ConstraintError, Measurement, Moments, PLoM, PlomError, read, read_constraints

ERROR = 4 / 1000**0.5  # four standard errors of a posterior mean, in its spread: the particles count for 1,000


@cache
def linear():
    """Data in which sum = a + b exactly, their model, and a large draw from its law."""
    a, b, other = np.random.default_rng(0).normal(size=(3, 300))
    data = pd.DataFrame({"a": a + 10, "b": b, "sum": a + 10 + b, "other": other})
    model = PLoM().fit(data)
    return data, model, model.sample(100_000).to_pandas()


def assert_is_posterior(learned, prior, log_likelihoods, error=ERROR):
    weights, prior = softmax(log_likelihoods), np.asarray(prior)
    mean = weights @ prior
    std = np.sqrt(weights @ (prior - mean) ** 2)
    assert abs((learned.mean() - mean) / std).max() < error
    assert abs(learned.std() / std - 1).max() < error


def test_the_posterior_is_the_prior_times_the_likelihood():
    _, model, prior = linear()
    learned = model.sample(4000, Measurement("sum", 12, 0.1))
    assert_is_posterior(learned, prior, -(((prior["sum"] - 12) / 0.1) ** 2) / 2)
    rows = learned.to_pandas()
    np.testing.assert_allclose(rows["sum"], rows.a + rows.b, atol=1e-4)
    assert len(rows.drop_duplicates()) > 0.995 * len(rows)
    assert not [finding for finding in learned.quality.findings if finding.level != "note"]
    assert learned.diagnostics.targets["achieved"][0] == pytest.approx(rows["sum"].mean())


def test_correlated_and_relative_noise():
    _, model, prior = linear()
    covariance, gaps = np.array([[0.5, 0.4], [0.4, 0.5]]), prior[["a", "sum"]].to_numpy() - [11, 10]
    learned = model.sample(4000, Measurement(["a", "sum"], [11, 10], covariance))
    assert_is_posterior(learned, prior, -(gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1) / 2)
    learned = model.sample(4000, Measurement(["a", "b"], pd.Series({"b": np.nan, "a": 12}), "10%"))
    assert_is_posterior(learned, prior, -(((prior.a - 12) / (0.1 * prior.a)) ** 2) / 2 - np.log(prior.a))


def test_sharp_readings_are_tempered_and_several_are_of_one_specimen():
    learned = linear()[1].sample(2000, [Measurement("a", 11, 1e-3), Measurement(["sum", "other"], [10, 1], 1e-3)])
    np.testing.assert_allclose(learned.mean(), [11, -1, 10, 1], atol=2e-3 * ERROR)
    np.testing.assert_allclose(learned.std(), 1e-3 * np.sqrt([1, 2, 1, 1]), rtol=ERROR)


def test_both_roots_of_a_square_are_found():
    x = np.random.default_rng(0).uniform(-1, 1, 200)
    rows = PLoM().fit(np.c_[x, x**2]).sample(10_000, Measurement(1, 0.49, 0.01)).to_numpy(0)
    assert len(np.unique(rows)) > 0.97 * len(rows)
    assert np.median(abs(rows)) == pytest.approx(0.7, abs=0.005) and 0.35 < (rows > 0).mean() < 0.65


def test_other_constraints_are_met_by_the_posteriors_rows():
    rows = linear()[1].sample(10_000, [Measurement("sum", 12, 0.2), Moments("a", 11.3)]).to_pandas()
    assert rows.a.mean() == pytest.approx(11.3, abs=0.02)
    assert rows["sum"].mean() == pytest.approx(12, abs=0.08) and rows["sum"].std() == pytest.approx(0.2, rel=ERROR)


def test_readings_unlike_the_data_are_named():
    model = linear()[1]
    with pytest.raises(ConstraintError, match=r"reading of a, 1000, is unlike anything"):
        model.sample(100, Measurement("a", 1000, 0.1))
    contradiction = Measurement(["a", "b", "sum"], [10, 0, 12], 0.1)
    with pytest.raises(ConstraintError, match="Taken together, the readings are unlike"):
        model.sample(100, contradiction)
    assert not model.sample(100, contradiction, strict=False).diagnostics.converged
    unusual = model.sample(100, Measurement(["a", "b", "sum"], [10, 0, 10.8], 0.1))
    assert "readings are unlike the data" in str(unusual.quality)


def test_the_laws_own_error_widens_the_posterior():
    """With sensors far more precise than regressions on 40 runs, the truth must still lie within the posterior."""
    problem, rng = PROBLEMS["ripple"], np.random.default_rng(1)
    model = PLoM(inputs=[0, 1]).fit(problem.draw(40, rng))
    for truth in problem.draw(3, rng):
        learned = model.sample(500, Measurement([2, 3, 4], truth[2:], 1e-6))
        assert (abs(learned.mean([0, 1]) - truth[:2]) < 4 * learned.std([0, 1])).all()


def test_many_sensors_on_a_rough_field():
    """A new specimen lies outside the span of 30 runs, which must not pass for certainty about the other cells."""
    rng = np.random.default_rng(0)
    fields = rng.normal(size=(31, 3)) @ rng.normal(size=(3, 200)) + 0.5 * rng.normal(size=(31, 200))
    learned = PLoM(law="reduced").fit(fields[1:]).sample(1000, Measurement(range(40), fields[0, :40], 0.01))
    errors = (learned.mean() - fields[0])[40:]
    assert errors.std() < 0.65 and not learned.diagnostics.notes


def test_a_reading_of_an_output_says_that_the_run_did_not_fail():
    data = linear()[0][["a", "sum"]].copy()
    data.loc[data.a + 0.3 * linear()[0].other > 10.8, "sum"] = np.nan
    model = PLoM().fit(read(data, missing="failed"))
    assert len(model.sample(500, Measurement("sum", 11, 0.1)).survivors) == 500
    assert 150 < len(model.sample(500, Measurement("a", 10.8, 0.1)).survivors) < 350


def test_exact_readings_and_a_share_of_zero():
    learned = linear()[1].sample(500, Measurement(["a", "b"], [11, 0], [0, "5%"]))
    np.testing.assert_allclose(learned.to_numpy(["sum"]), 11, atol=0.01)


def test_weighted_rows_set_the_prior():
    x = np.random.default_rng(0).normal(0, 2, (400, 2))
    model = PLoM().fit(x, weights=np.exp(-(x[:, 0] ** 2) * 3 / 8))
    prior = model.sample(20_000).to_numpy()
    assert_is_posterior(model.sample(2000, Measurement(0, 2, 1)), prior, -((prior[:, 0] - 2) ** 2) / 2)


def test_files_state_readings_and_counts(tmp_path):
    model = linear()[1]
    files = {
        "readings.csv": "column,value,noise\na,11,5%\nsum,10,0.3\n",
        "inline.toml": 'tolerance = 0.1\n[[measurement]]\ncolumns = [0, 2]\nvalues = [11, 10]\nnoise = ["5%", 0.3]',
        "table.toml": '[[measurement]]\ntable = "readings.csv"',
        "tests.csv": "column,mean,std,count\na,11,1,6\nb,0.5,,\n",
        "tests.toml": '[[moments]]\ncolumns = ["a"]\nmean = 11\ncount = 6\n[[moments]]\ncolumns = ["b"]\nmean = 0.5',
    }
    expected = model.sample(50, Measurement(["a", "sum"], [11, 10], ["5%", 0.3])).to_numpy()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        stated = read_constraints(tmp_path / name, model.columns)
        if name.startswith("tests"):
            assert [each.count for each in stated] == [6, None]
        else:
            np.testing.assert_array_equal(model.sample(50, stated).to_numpy(), expected)


@pytest.mark.parametrize(
    ("make_constraint", "message"),
    [
        (lambda: Measurement("a", np.nan, 1), "no reading"),
        (lambda: Measurement(["a", "b"], [1, 2, 3], 1), "one per column"),
        (lambda: Measurement(["a", "b"], np.ones((3, 2)), 1), "use Realizations"),
        (lambda: Measurement("a", 10, -1), "0 or more"),
        (lambda: Measurement("a", 10, None), "noise"),
        (lambda: Measurement(["a", "b"], [10, 0], [[1, 2], [2, 1]]), "no covariance"),
        (lambda: Moments("a", 10, count=0), "whole number"),
        (lambda: Moments("a", 10, 1, count=1), "one test shows no spread"),
    ],
)
def test_malformed_readings_and_counts_are_refused(make_constraint, message):
    with pytest.raises(PlomError, match=message):
        linear()[1].sample(10, make_constraint())


@pytest.mark.parametrize("count", [4, 25, 10_000])
def test_statistics_of_few_tests_are_met_within_one_standard_error(count):
    data, model, _ = linear()
    alone = model.sample(10_000, Moments("b", 1.2, count=count))
    assert alone.mean("b") == pytest.approx(1.2 - data.b.std() / count**0.5, abs=0.02)
    learned = model.sample(10_000, Moments("b", 1.2, 0.9, count=count))
    assert abs(learned.mean("b") - 1.2) < 0.9 / count**0.5 + 0.02
    assert abs(learned.std("b") / 0.9 - 1) < 1 / np.sqrt(2 * count - 2) + 0.02


def test_a_correlation_of_few_tests_leaves_the_spreads_alone():
    data, model, _ = linear()
    rows = model.sample(10_000, Moments(["a", "sum"], correlation=0.3, count=20)).to_numpy(["a", "sum"])
    assert 0.5 < (np.corrcoef(rows.T)[0, 1] - 0.3) / (0.91 / 19**0.5) < 1.1
    np.testing.assert_allclose(rows.std(0), data[["a", "sum"]].std(), rtol=0.02)


def test_statistics_that_agree_with_the_data_change_nothing():
    _, model, prior = linear()
    # They even break the relation sum = a + b, as statistics from separate tests would.
    learned = model.sample(10_000, Moments(["a", "b", "sum"], [10.2, 0.2, 9.8], [0.9, 1.2, 1.5], count=5))
    assert learned.diagnostics.iterations == 0
    np.testing.assert_allclose(learned.mean(), prior.mean(), atol=0.06)
