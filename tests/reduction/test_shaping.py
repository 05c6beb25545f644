"""Bounded and discrete columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from plomdist import ConstraintError, Expectation, Marginal, Moments, PLoM, load
from plomdist.reduction.shaping import Ranges


def frame(n_rows=200):
    rng = np.random.default_rng(0)
    load = rng.normal(size=n_rows)
    return pd.DataFrame(
        {
            "load": load,
            "drift": np.exp(0.6 * load + 0.6 * rng.normal(size=n_rows)),
            "share": rng.beta(0.7, 0.9, n_rows),
            "failed": 1.0 * (load + rng.normal(size=n_rows) > 0.7),
            "grade": rng.choice([0.1, 0.25, 0.7, 1.5], n_rows, p=[0.4, 0.3, 0.2, 0.1]),
            "cycles": np.rint(rng.exponential(900, n_rows)),
        }
    )


def bounded_model(data):
    return PLoM(positive="drift", bounds={"share": (0, 1)}).fit(data)


@pytest.mark.parametrize("n_rows", [30, 200])
def test_ranges_levels_and_moments_are_all_kept(tmp_path, n_rows):
    data = frame(n_rows)
    learned = bounded_model(data).sample(40_000)
    rows = learned.to_pandas()
    assert rows.drift.min() > 0 and 0 < rows.share.min() < rows.share.max() < 1
    assert (rows.cycles == rows.cycles.round()).all() and rows.cycles.min() >= 0 and rows.cycles.nunique() > n_rows
    for name in ("failed", "grade"):
        shares = (values[name].value_counts(normalize=True).sort_index() for values in (rows, data))
        pd.testing.assert_series_equal(*shares, atol=4 * 0.5 / len(rows) ** 0.5)
    # The law is smoother than its rows, so their moments differ, but by less than the rows' own sampling error.
    assert abs((rows.mean() - data.mean()) / data.std()).max() < n_rows**-0.5
    assert (abs(rows.std() / data.std() - 1) < np.sqrt((data.kurt() + 3) / n_rows)).all()
    np.testing.assert_allclose([learned.mean(), learned.std()], [rows.mean(), rows.std()], rtol=1e-9)
    assert "failed, grade, cycles" in learned.model.notes[0]
    learned.save(tmp_path / "run.zarr")
    pd.testing.assert_frame_equal(load(tmp_path / "run.zarr").to_pandas(), rows, check_exact=True)


def test_targets_refer_to_the_values_delivered():
    data = frame()
    mean, std = [1.3, 0.35, 0.45, 0.6], [1.4 * data.drift.std(), 0.33, None, 0.5]
    columns = ["drift", "share", "failed", "grade"]
    learned = bounded_model(data).sample(20_000, Moments(columns, mean, std))
    rows = learned.to_pandas(columns)
    assert rows.drift.min() > 0 and rows.share.between(0, 1).all() and set(rows.grade) == set(data.grade)
    np.testing.assert_allclose(rows.mean(), mean, rtol=0.01)
    np.testing.assert_allclose(rows.std().iloc[[0, 1, 3]], [std[0], std[1], std[3]], rtol=0.01)
    np.testing.assert_allclose(learned.diagnostics.targets["achieved"][:4], rows.mean(), rtol=1e-6)


def test_nonlinear_constraints_on_bounded_columns():
    data = frame()
    target, law, grid = np.log(data.drift).mean() - 0.2, stats.beta(2, 4), np.linspace(0, 1, 50)
    constraints = [Expectation(np.log, target, "drift"), Marginal("share", grid, law.pdf(grid))]
    rows = bounded_model(data).sample(20_000, constraints).to_pandas()
    assert np.log(rows.drift).mean() == pytest.approx(target, abs=0.02)
    assert stats.kstest(rows.share, law.cdf).statistic < 0.04


def test_a_related_discrete_column_follows_a_constraint_and_an_unrelated_one_stays():
    data = frame(600)
    rows = PLoM().fit(data).sample(24_000, Moments("load", data.load.mean() + 0.5)).to_pandas()
    assert rows.failed.mean() - data.failed.mean() == pytest.approx(
        stats.norm.sf(0.2 / 2**0.5) - stats.norm.sf(0.7 / 2**0.5), abs=0.03
    )
    assert rows.grade.mean() == pytest.approx(data.grade.mean(), abs=4 * data.grade.std() / len(rows) ** 0.5)


def test_the_probability_of_a_level():
    data = frame()
    rows = PLoM().fit(data).sample(20_000, Expectation(lambda x: x == 0.7, 0.3, "grade")).to_pandas()
    assert (rows.grade == 0.7).mean() == pytest.approx(0.3, abs=0.01)


def test_a_function_of_a_level_and_a_continuous_column():
    data = frame()
    function = lambda x: np.where(x[:, 0] >= 0.7, x[:, 1], 0)  # noqa: E731
    rows = PLoM().fit(data).sample(20_000, Expectation(function, 0.15, ["grade", "load"])).to_numpy(["grade", "load"])
    assert function(rows).mean() == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize(("column", "std"), [("failed", 0.35), ("grade", 0.55)])
def test_a_discrete_columns_spread_alone(column, std):
    assert PLoM().fit(frame()).sample(20_000, Moments(column, std=std)).std(column) == pytest.approx(std, rel=0.01)


@pytest.mark.parametrize("moments", [Moments("share", 1.2), Moments("failed", 1.3), Moments("failed", 0.5, 0.2)])
def test_targets_that_the_values_cannot_have_are_refused(moments):
    with pytest.raises(ConstraintError, match=moments.columns):
        bounded_model(frame()).sample(1000, moments)


def test_crowded_levels_keep_their_order_between_columns():
    data = frame()[["load", "drift"]]
    data["minor"] = 10.0 ** np.clip(np.rint(2 * data.load) - 3, -6, 0)
    data["major"] = data.minor * np.random.default_rng(1).choice([0.01, 0.1], len(data))
    rows = PLoM().fit(data).sample(20_000).to_pandas()
    assert (rows.major < rows.minor).all()
    np.testing.assert_allclose(rows.corr("spearman"), data.corr("spearman"), atol=0.05)


def test_a_column_declared_continuous_leaves_its_grid():
    assert PLoM(continuous="grade").fit(frame()).sample(500).to_pandas().grade.nunique() == 500


def test_duplicate_rows_do_not_make_columns_discrete():
    data = np.repeat(np.random.default_rng(0).normal(size=(20, 3)), 5, axis=0)
    assert len(np.unique(PLoM().fit(data).sample(500).to_numpy(0))) >= 100


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.integers(0, 99))
def test_confining_rises_and_stays_inside(low, width, seed):
    rng = np.random.default_rng(seed)
    data = low + width * np.clip(rng.normal(0.5, 0.4, (30, 1)), 0, 1)
    ends = np.array([low]), np.array([low + width])
    ranges = Ranges.of(*ends, data.mean(0), data.std(0), data.min(0), data.max(0))
    values = ranges.confine(low + width * np.sort(rng.standard_cauchy((200, 1)), axis=0))[:, 0]
    assert low <= values[0] and values[-1] <= low + width and (np.diff(values) >= 0).all()
