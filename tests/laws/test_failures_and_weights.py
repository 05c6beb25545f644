"""Runs that fail, rows that are weighted, shares of categories and masks, from the fit to every answer."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from families import SHARED_DATA
from scipy.special import ndtr

from plomdist import (
    Mean,
    Moments,
    PLoM,
    PlomError,
    Probability,
    Realizations,
    load,
    optimize,
    read,
    read_constraints,
    report_html,
    validate,
)
from plomdist.laws.regression.logistic import fit_logistic


def chance_of_collapse(load):
    return ndtr((load - 0.7) / 0.1)


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    load, span = rng.random((2, 400))
    drift = np.where(rng.random(400) < chance_of_collapse(load), np.nan, load + span**2 + rng.normal(0, 0.05, 400))
    return pd.DataFrame({"load": load, "span": span, "drift": drift})


@pytest.fixture(scope="module")
def learned(runs):
    return PLoM().fit(read(runs, missing="failed")).sample(20_000)


def test_samples_fail_as_often_and_where_the_runs_did(runs, learned, tmp_path):
    samples = learned.to_pandas()
    assert samples.drift.isna().equals(samples.failed == 1)
    assert samples.failed.mean() == pytest.approx(runs.drift.isna().mean(), abs=0.02)
    bins = samples.assign(truth=chance_of_collapse(samples.load)).groupby((5 * samples.load).round()).mean()
    assert bins.failed.to_numpy() == pytest.approx(bins.truth, abs=2 * 0.5 / 80**0.5)
    assert (samples.drift - samples.load - samples.span**2).std() == pytest.approx(0.05, rel=0.2)
    assert np.array([learned.mean(), learned.std()]) == pytest.approx(samples.agg(["mean", "std"]).to_numpy())
    np.testing.assert_allclose(learned.model.training_rows("drift")[:, 0], runs.drift)
    assert learned.model.training_summary("drift")[0, :2] == pytest.approx([runs.drift.mean(), runs.drift.std()])
    learned.save(tmp_path / "run.zarr")
    pd.testing.assert_frame_equal(load(tmp_path / "run.zarr").model.sample(20_000).to_pandas(), samples)
    assert 'class="verdict sound"' in report_html(learned)


def test_targets_refer_to_the_runs_that_do_not_fail(learned):
    constrained = learned.model.sample(20_000, Moments(["load", "drift"], mean=[0.55, 0.6], std=[np.nan, 0.3]))
    samples = constrained.to_pandas()
    assert [samples.load.mean(), samples.drift.mean(), samples.drift.std()] == pytest.approx([0.55, 0.6, 0.3], abs=0.01)
    assert samples.failed.mean() == pytest.approx(chance_of_collapse(samples.load).mean(), abs=0.04)
    assert learned.model.sample(20_000, Moments("failed", mean=0.1)).mean("failed") == pytest.approx(0.1, abs=0.01)


def test_a_failure_exceeds_every_threshold(learned):
    loads = np.array([0.2, 0.6, 0.7, 0.8])
    conditional = learned.given(["load", "span"], {"load": loads, "span": 0.5})
    failing, drift = conditional.mean(["failed", "drift"]).T
    assert failing == pytest.approx(chance_of_collapse(loads), abs=0.12) and failing[0] < 0.005
    assert drift == pytest.approx(loads + 0.25, abs=0.04)
    assert conditional.exceedance(["drift", "span", "failed"], [5, 5, 0.5]) == pytest.approx(
        np.outer(failing, [1, 0, 1])
    )
    low, high = conditional.exceedance_band("drift", 5, 0.99)
    assert (low[:, 0] < chance_of_collapse(loads) + 0.01).all() and (chance_of_collapse(loads) < high[:, 0]).all()
    assert conditional.std("failed")[:, 0] == pytest.approx(np.sqrt(failing * (1 - failing)))
    assert (abs(failing - chance_of_collapse(loads)) < 3 * conditional.standard_error("failed")[:, 0] + 0.005).all()
    assert conditional.quantile(["failed", "drift"], [0.05, 0.6])[:, [0, 3], 0].tolist() == [[0, 0], [0, 1]]
    with pytest.raises(PlomError, match="probability of failure"):
        learned.sensitivity("failed")
    draws = conditional.at([0.7, 0.5]).sample(["drift", "failed"], 2000)[0]
    assert np.array_equal(np.isnan(draws[:, 0]), draws[:, 1]) and draws[:, 1].mean() == pytest.approx(
        failing[2], abs=0.04
    )


@pytest.mark.parametrize(
    ("limit", "risk"),
    [(Mean("drift") < 5, 0.05), (Probability("drift", above=5) < 0.2, 0.2), (Mean("failed") < 0.3, 0.3)],
)
def test_an_optimum_keeps_clear_of_failure(learned, limit, risk):
    best = optimize(learned, ["load", "span"], "drift", [limit], maximize=True)
    assert best.feasible and "failed" in best.active[0]
    assert chance_of_collapse(best.x[0]) == pytest.approx(risk, abs=0.03 + risk / 4)


def test_validation_passes_over_failed_runs(runs):
    result = validate(read(runs, missing="failed"), ["load", "span"], "drift", folds=2)
    assert result.rmse == pytest.approx([0.05], rel=0.25)


def test_the_papers_law_refuses_what_it_would_ignore(runs):
    for data in (read(runs, missing="failed"), read(runs.dropna(), weights="span")):
        with pytest.raises(PlomError, match='law="reduced" takes no'):
            PLoM(law="reduced").fit(data)


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public tables are not beside the checkout")
def test_the_frames_collapses():
    table = pd.read_csv(SHARED_DATA / "response_rcf12_msa_la_nc.csv")
    counts = 100 - table.Sa.value_counts().sort_index()
    table = pd.concat([table, pd.DataFrame({"Sa": counts.index.repeat(counts)})])
    learned = PLoM().fit(read(table, missing="failed")).sample(20_000)
    shares = learned.to_pandas(["Sa", "failed"]).groupby("Sa").failed.mean()
    assert shares.to_numpy() == pytest.approx(counts / 100, abs=0.05)
    assert learned.given("Sa", counts.index).mean("failed")[:, 0] == pytest.approx(counts / 100, abs=0.05)


def test_importance_weights_give_back_the_nominal_law(tmp_path):
    rng = np.random.default_rng(1)
    x = rng.normal(2, 2, (400, 2))
    weights = np.exp((((x - 2) / 2) ** 2 - x**2).sum(axis=1) / 2)
    model = PLoM().fit(np.c_[x, x[:, 0] + x[:, 1] ** 2 + rng.normal(0, 0.1, 400)], weights=weights)
    learned = model.sample(20_000)
    error = np.array([1, 1, 3**0.5]) * (weights @ weights) ** 0.5 / weights.sum()
    assert (abs(learned.mean() - [0, 0, 1]) < 2 * error).all()
    assert (abs(learned.std() - [1, 1, 3**0.5]) < 2 * error).all()
    assert model.training_summary(0)[0, 0] == pytest.approx(np.average(x[:, 0], weights=weights))
    assert learned.given(0, [0.5]).mean(2) == pytest.approx(1.5, abs=2 * error[2])  # 8.5 without the weights
    assert learned.sensitivity(2, [0, 1]).total[0] == pytest.approx([1 / 3, 2 / 3], abs=0.1)
    assert model.sample(10_000, Moments(0, mean=0.5)).mean([0, 1]) == pytest.approx([0.5, learned.mean(1)[0]], abs=0.05)
    assert learned.quality.verdict == "sound"
    learned.save(tmp_path / "run.zarr")
    np.testing.assert_array_equal(load(tmp_path / "run.zarr").model.sample(20_000).to_numpy(), learned.to_numpy())


@pytest.fixture(scope="module")
def plates():
    rng = np.random.default_rng(0)
    power, material = rng.uniform(1, 2, 60), rng.choice(["brass", "oak", "steel"], 60)
    y, x = np.mgrid[0:1:8j, 0:1:9j]
    reach = np.select([material == "brass", material == "oak"], [0.5, 1.0], 0.2)[:, None, None]
    field = np.where(x + y < 0.3, np.nan, 1 + power[:, None, None] * np.exp(-(x**2 + y**2) / reach))
    return xr.Dataset({"power": ("run", power), "material": ("run", material), "T": (("run", "y", "x"), field)})


def test_a_masked_field_comes_back_on_its_grid(plates, tmp_path):
    mask, learned = np.isnan(plates["T"][0].values), PLoM().fit(plates).sample(500)
    learned.export(tmp_path / "a.nc")
    conditional = learned.given(["power", "material"], [1.5, "oak"])
    for values in (
        learned.to_numpy("T"), learned.to_dask("T").compute(), learned.mean("T"), learned.std("T"),
        learned.to_xarray()["T"].values, xr.load_dataset(tmp_path / "a.nc")["T"].values,
        learned.model.training_rows("T"), conditional.mean("T"),
    ):  # fmt: skip
        assert (np.isnan(values.reshape(-1, 8, 9)) == mask).all()
    assert 'class="verdict sound"' in report_html(learned)
    with pytest.raises(PlomError, match=r"T\[0,0\] is masked"):
        learned.model.sample(500, Moments("T[0,0]", mean=1))
    for ask in (learned.sensitivity, learned.chaos, lambda cell: validate(plates, "power", cell)):
        with pytest.raises(PlomError, match=r"T\[0,0\] is masked"):
            ask("T[0,0]")
    measured = plates["T"].values[plates.power > 1.3].reshape(-1, 72)
    assert learned.model.sample(5000, Realizations("T", measured)).mean("power") > learned.mean("power")


def test_a_categorys_share(plates, tmp_path):
    model = PLoM().fit(plates)
    (tmp_path / "a.csv").write_text("column,mean\nmaterial=steel,0.6\npower,1.4\nmaterial = oak,0.1\n")
    samples = model.sample(10_000, read_constraints(tmp_path / "a.csv", model.columns)).to_pandas(["power", "material"])
    assert samples.material.value_counts(normalize=True, sort=False).tolist() == pytest.approx(
        [0.3, 0.1, 0.6], abs=0.015
    )
    assert samples.power.mean() == pytest.approx(1.4, abs=0.01)
    with pytest.raises(PlomError, match=r"category, whose codes have no mean.*'material=brass'"):
        model.sample(100, Moments("material", mean=1))


def test_a_sharp_edge_of_failure_leaves_the_safe_side_safe():
    def fails(wall, span):
        return (wall < 0.35) & (span > 0.7)

    (wall, span), points = np.random.default_rng(0).random((2, 150)), np.random.default_rng(1).random((300, 2))
    runs = pd.DataFrame({"wall": wall, "span": span, "cost": np.where(fails(wall, span), np.nan, 2 + wall - span)})
    learned = PLoM(inputs=["wall", "span"]).fit(read(runs, missing="failed")).sample(150)
    low, high = (end[:, 0] for end in learned.given(["wall", "span"], points).exceedance_band("cost", 50))
    is_far = (points[:, 0] > 0.55) | (points[:, 1] < 0.5)
    assert high.min() >= 0.1 / 150 and high[is_far].max() < 0.05 and low[~fails(*points.T)].max() < 0.5
    assert np.mean(high[fails(*points.T)] > 0.5) > 0.9
    best = optimize(learned, ["wall", "span"], "cost", [Probability("cost", above=50) < 0.1], confidence=0.9)
    assert best.feasible and not fails(*best.x) and best.fun < 1.55  # the least is 1.3


def test_the_posterior_of_a_separated_regression_against_quadrature():
    x = np.linspace(-1.7, 1.7, 40)[:, None]
    events = 1.0 * (x[:, 0] > 0.8)
    fit = fit_logistic(x, events)
    grid = np.stack(np.meshgrid(np.linspace(-400, 20, 300), np.linspace(-20, 450, 300))).reshape(2, -1)
    signed, at = (1 - 2 * events[:, None]) * fit.design(x), fit.design(np.zeros((1, 1)))[0]
    weights = np.exp(-np.logaddexp(0, signed @ grid).sum(axis=0) - fit.penalty @ grid**2 / 2)
    drawn = np.quantile(at @ fit.posterior_draws(x, events), [0.05, 0.5, 0.95])
    levels = [weights[at @ grid < value].sum() / weights.sum() for value in drawn]
    assert levels == pytest.approx([0.05, 0.5, 0.95], abs=0.05)
