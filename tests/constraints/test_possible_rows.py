"""Constrained rows stay possible, and what is reported of them is true."""

import numpy as np
import pandas as pd
import pytest
from families import table
from scipy import stats

from plomdist import ConstraintError, Expectation, Marginal, Moments, PLoM, Realizations


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("is_rounded", [False, True])
def test_a_positive_output_follows_its_input(rng, is_rounded):
    x = rng.normal(10, 2, 300)
    y = np.exp((x - 10) / 3)
    model = PLoM().fit(np.c_[x, np.rint(1000 * y)]) if is_rounded else PLoM(positive=[1]).fit(np.c_[x, y])
    rows = model.sample(10_000, Moments(0, mean=7)).to_numpy() / [1, 1000 if is_rounded else 1]
    assert rows[:, 1].mean() == pytest.approx(np.exp(-1 + x.var() / 18), rel=0.06)
    assert np.median(abs(rows[:, 1] / np.exp((rows[:, 0] - 10) / 3) - 1)) < 0.01


def bumps(rng, points):
    height, centre = rng.uniform(0.8, 1.8, (150, 1)), rng.uniform(0.2, 0.8, (150, 1))
    return height * np.exp(-(((np.linspace(0, 1, points) - centre) / 0.15) ** 2))


@pytest.mark.parametrize(("points", "cell"), [(40, 12), (40, 2), (400, 120)])
def test_a_positive_field_stays_near_the_datas_range(rng, points, cell):
    data = bumps(rng, points)
    mean = data[:, cell].mean() + 0.7 * data[:, cell].std()
    learned = PLoM(positive=range(points)).fit(data).sample(10_000, Moments(cell, mean))
    rows = learned.to_numpy()
    assert rows[:, cell].mean() == pytest.approx(mean, abs=0.03 * data[:, cell].std())
    assert rows.min() >= 0 and np.quantile(rows.max(axis=1), 0.99) < 1.3 * data.max() and rows.max() < 3 * data.max()
    ratios = rows.std(0) / data.std(0, ddof=1)
    narrowest, widest = learned.diagnostics.spread_ratios
    assert narrowest < 1.02 * ratios.min() and widest == pytest.approx(ratios.max(), rel=0.1)
    assert learned.diagnostics.mean_shift > 0.95 * abs((rows.mean(0) - data.mean(0)) / data.std(0)).max()


def test_stronger_shaking_leaves_the_fragility_alone():
    model = PLoM().fit(table())
    runs = [model.sample(20_000, known).to_pandas() for known in ([], Moments("Sa", mean=0.6, std=0.22))]
    free, tilted = ((rows.SDR3[abs(rows.Sa - 0.37) < 0.04] > 0.02).mean() for rows in runs)
    assert tilted == pytest.approx(free, abs=0.04) and tilted == pytest.approx(0.29, abs=0.07)


def test_a_parabola_stays_where_it_was(rng):
    x = stats.zscore(rng.normal(10, 2, 300))
    rows = PLoM().fit(np.c_[x, x**2]).sample(10_000, Moments(0, 0.4)).to_numpy()
    assert rows[:, 0].mean() == pytest.approx(0.4, abs=0.01)
    assert np.quantile(abs(rows[:, 1] - rows[:, 0] ** 2), 0.95) < 0.02


def test_a_flat_law_with_a_low_mean_becomes_exponential(rng):
    data = rng.integers(0, 5000, (300, 1))
    rows = PLoM().fit(data).sample(10_000, Moments(0, 500)).to_numpy()[:, 0]
    assert stats.kstest(rows, stats.expon(scale=500).cdf).statistic < 0.1 and rows.max() < 5100


def test_a_lognormal_mean_is_lowered_twelvefold(rng):
    rows = PLoM(positive=0).fit(rng.lognormal(0, 0.6, (300, 1))).sample(10_000, Moments(0, 0.1)).to_numpy()
    assert rows.mean() == pytest.approx(0.1, rel=0.1) and rows.min() > 0


def test_each_row_keeps_one_category(rng):
    rows = PLoM().fit(np.c_[np.eye(3)[rng.integers(3, size=300)], rng.normal(size=300)]).sample(10_000, Moments(0, 0.5))
    assert (rows.to_numpy([0, 1, 2]).sum(axis=1) == 1).all() and rows.mean(0) == pytest.approx(0.5, abs=0.005)


def test_an_event_that_no_row_shows_gets_its_probability(rng):
    x = rng.normal(10, 2, (300, 1))
    rows = PLoM().fit(x).sample(20_000, Expectation(lambda v: v > x.max() + 0.1, 1e-3, 0)).to_numpy()
    assert (rows > x.max() + 0.1).sum() == pytest.approx(20, abs=20**0.5)


def test_a_small_probability_is_met_within_its_sampling_error(rng):
    rows = PLoM().fit(rng.normal(10, 2, (300, 2))).sample(20_000, Expectation(lambda v: v > 14, 1e-3, 0)).to_numpy(0)
    assert (rows > 14).sum() == pytest.approx(20, abs=20**0.5)


def test_a_ripple_in_a_tiny_component_does_not_decide(rng):
    modes = np.arange(1, 61)
    sines = np.sin(np.pi * np.outer(modes, np.linspace(0, 1, 120)))
    data, measured = (rng.normal(size=(count, 60)) / modes**2 @ sines for count in (300, 30))
    measured += 0.3 * sines[0] + 0.01 * sines[40]
    learned = PLoM().fit(data).sample(10_000, Realizations(None, measured))
    assert abs(learned.mean() - measured.mean(0)).max() < 2 * data.std(0).max() / 30**0.5


def test_measured_rows_are_not_followed_into_their_noise(rng):
    force, stiffness = rng.normal(10, 2, 300), rng.lognormal(0, 0.2, 300)
    data = np.c_[force, stiffness, force / stiffness + rng.normal(0, 0.5, 300)]
    model = PLoM().fit(data)
    rows, free = (model.sample(10_000, known).to_numpy() for known in (Realizations([0, 2], data[:25, ::2] * 1.05), []))
    np.testing.assert_allclose(rows.std(0), data.std(0), rtol=0.3)
    misfits = [np.quantile(abs(values[:, 2] - values[:, 0] / values[:, 1]), [0.5, 0.9]) for values in (rows, free)]
    np.testing.assert_allclose(*misfits, rtol=0.3)


def test_few_samples_report_what_they_hold(rng):
    data = np.c_[rng.integers(0, 3, 300), rng.normal(size=300)]
    learned = PLoM().fit(data).sample(7, Expectation(lambda v: v == 2, 0.3, 0))
    assert learned.diagnostics.targets["achieved"][0] == pytest.approx((learned.to_numpy(0) == 2).mean())


def test_a_target_that_is_met_already_takes_no_iteration(rng):
    model = PLoM().fit(rng.normal(size=(300, 2)))
    mean = np.tanh(model.sample(10_000).to_numpy(0)).mean()
    assert model.sample(10_000, Expectation(lambda v: v[:, 0] * 0 + 1, 1, 0)).diagnostics.iterations == 0
    for known in (Expectation(np.tanh, mean + 0.2, 0), Marginal(0, [-1, 2], [1, 1])):
        diagnostics = model.sample(10_000, known).diagnostics
        assert diagnostics.iterations == len(diagnostics.history) - 1 > 0
        assert diagnostics.history[-1]["rms_miss"] == pytest.approx(diagnostics.constraints[0]["rms_miss"], abs=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e100])
def test_extreme_units(rng, unit):
    data = rng.normal(10, 2, (300, 2)) * [unit, 1]
    for known in (Moments(0, 11 * unit, 1.5 * unit), Expectation(lambda v: v, 11 * unit, 0)):
        learned = PLoM().fit(data).sample(10_000, known)
        rows = learned.to_numpy(0) / unit
        assert rows.mean() == pytest.approx(11, abs=0.02) and learned.std(0) / unit == pytest.approx(rows.std(), 1e-3)
        assert learned.diagnostics.targets["achieved"][0] / unit == pytest.approx(rows.mean())


def test_a_guessed_sign_yields_and_a_declared_one_does_not(rng):
    data = pd.DataFrame({"gap": rng.uniform(0, 1, 300), "other": rng.normal(size=300)})
    learned = PLoM().fit(data).sample(10_000, Moments("gap", -0.1))
    assert learned.mean("gap") == pytest.approx(-0.1, abs=0.01)
    assert "the sign of gap" in " ".join(learned.diagnostics.notes)
    declared = PLoM(positive="gap").fit(data)
    with pytest.raises(ConstraintError, match="mean of gap"):
        declared.sample(10_000, Moments("gap", -0.1))
    assert declared.sample(10_000, Moments("gap", -0.1), strict=False).to_numpy("gap").min() >= 0


def test_a_guessed_order_yields(rng):
    data = pd.DataFrame(np.sort(rng.normal(size=(300, 2))), columns=["low", "high"])
    learned = PLoM().fit(data).sample(10_000, Moments(["low", "high"], [0.2, 0.0]))
    np.testing.assert_allclose(learned.mean(), [0.2, 0], atol=0.02)
    assert "low <= high" in " ".join(learned.diagnostics.notes)


def test_a_target_against_a_fields_guessed_sign_is_refused_with_a_remedy_that_works(rng):
    """A field's warp is part of its principal components, so it cannot yield without a new fit."""
    data = bumps(rng, 400)
    with pytest.raises(ConstraintError, match=r"(?s)mean of column 120.*bounds="):
        PLoM().fit(data).sample(10_000, Moments(120, -0.05))
    learned = PLoM(bounds={range(400): (None, None)}).fit(data).sample(10_000, Moments(120, -0.05))
    assert learned.mean(120) == pytest.approx(-0.05, abs=0.02)


def test_targets_off_the_manifold_are_met_only_with_a_word_on_how_far(rng):
    x = rng.normal(size=300)
    model = PLoM(inputs=0).fit(np.c_[x, x + 0.1 * rng.normal(size=300)])
    learned = model.sample(10_000, Moments([0, 1], [x.mean() - 0.2, x.mean() + 0.2]))
    assert learned.diagnostics.mean_shift == pytest.approx(4, rel=0.15)  # 0.4 off the line, whose scatter is 0.1
    assert "stray from what their inputs imply" in str(learned.quality)


def test_a_guessed_sign_holds_if_longer_tails_meet_the_targets(rng):
    data = rng.uniform(0, 1, (200, 2))
    learned = PLoM().fit(data).sample(10_000, Moments(0, 1.2))
    assert learned.mean(0) == pytest.approx(1.2, abs=0.01)
    assert "sign" not in (notes := " ".join(learned.diagnostics.notes)) and "leave the data's range" in notes


def test_measured_rows_of_the_datas_own_law_distort_no_other_column():
    r = np.random.default_rng(0)
    rows = np.tanh(r.normal(size=(180, 4)) @ r.normal(size=(4, 14)) / 2) + 0.2 * r.normal(size=(180, 14))
    data, measured = rows[:150], rows[150:, :3]
    samples = PLoM().fit(data).sample(10_000, Realizations([0, 1, 2], measured)).to_numpy()
    # Thirty rows fix a spread to 13%, and a mean to 0.18 of it.
    assert abs(samples.std(axis=0) / data.std(axis=0) - 1).max() < 3 * 0.13
    assert abs((samples.mean(axis=0) - data.mean(axis=0)) / data.std(axis=0)).max() < 3 * 0.18
