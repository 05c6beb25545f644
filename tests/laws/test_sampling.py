"""The papers' law without constraints: their moments, their manifold, and that they are real draws."""

import numpy as np
import pandas as pd
import pytest
from families import FAMILIES, make, successive_correlation, whitener
from scipy import stats

from plomdist import PLoM, PlomError
from plomdist.laws.reduced.kde import bandwidths
from plomdist.problems import helix


def keeps_moments(data, rows):
    std = data.std(0, ddof=1)
    return (
        abs((rows.mean(0) - data.mean(0)) / std).max() < 0.025
        and abs(rows.std(0) / std - 1).max() < 0.025
        and abs(np.corrcoef(rows.T) - np.corrcoef(data.T)).max() < 0.05
    )


@pytest.mark.parametrize("family", [*FAMILIES, "wide", "ap1", "table"])
def test_samples_keep_the_datas_moments_and_are_fresh_draws(family):
    data = make(family, seed=11)
    learned = PLoM(law="reduced").fit(data).sample(max(40_000, 100 * len(data)))
    rows, diagnostics = learned.to_numpy(), learned.diagnostics
    assert keeps_moments(data, rows)
    assert diagnostics.correction < 0.03, "the last correction must not be what keeps them"
    assert abs(successive_correlation(whitener(data)(rows), len(data))) < 0.3


@pytest.mark.parametrize(("family", "variance"), [("gaussian", 0.003), ("ap1", 0.7), ("table", 0.63)])
def test_the_papers_sampler_shrinks_and_the_check_rejects_it(family, variance):
    data = make(family, 500)
    learned = PLoM(balance=False, continuous=0).fit(data).sample(20_000)
    assert not keeps_moments(data, learned.to_numpy())
    assert learned.latent.var(axis=0).mean() == pytest.approx(variance, abs=0.07)


@pytest.mark.parametrize(("family", "published"), [("ap1", 0.014), ("table", 0.028)])
def test_concentration_is_near_the_published(family, published):
    data = make(family)
    learned, whiten = PLoM(law="reduced").fit(data).sample(100 * len(data)), whitener(data)
    moves = whiten(learned.to_numpy()).reshape(100, len(data), -1) - whiten(data)
    concentration = (moves**2).sum() / 100 / (whiten(data) ** 2).sum()
    assert published / 2 < concentration < published * 2
    assert learned.diagnostics.concentration == pytest.approx(concentration, rel=0.15)  # before levels are restored


@pytest.mark.parametrize(
    ("law", "n_rows", "noise"),
    [("reduced", 400, 0.02), ("auto", 400, 0.02), ("auto", 150, 0.01), ("auto", 1500, 0.005), ("kernels", 400, 0.003)],
)
def test_samples_stay_on_a_thin_curve(law, n_rows, noise):
    data = helix.training_set(n_rows, noise, seed=5)
    thickness = helix.distance(data).mean()
    assert helix.distance(PLoM(law=law).fit(data).sample(5000).to_numpy()).mean() < 3 * thickness


def test_the_whole_basis_samples_the_kde_itself():
    data = make("clustered", 120, 1, seed=3)
    learned = PLoM(n_basis=120, balance=False).fit(data).sample(60_000, chains=10)
    silverman, width = bandwidths(120, 1)
    centres = learned.model.latent_[:, 0] * width / silverman
    grid = np.linspace(-3, 3, 61)
    exact = stats.norm.cdf(grid[:, None], centres, width).mean(axis=1)
    below = (learned.latent.reshape(-1, 120, 1) <= grid).mean(axis=1)
    chains = learned.diagnostics.chains
    per_chain = np.array([chain.mean(axis=0) for chain in np.array_split(below, chains)])
    error = per_chain.std(axis=0, ddof=1).max() / np.sqrt(chains)
    assert abs(below.mean(axis=0) - exact).max() < 5 * error < 0.03


def test_few_samples_are_a_start_of_more_and_not_forced_to_the_mean():
    data = make("gaussian", 50)
    model = PLoM(law="reduced").fit(data)
    one, some = model.sample(1), model.sample(777)
    assert one.to_numpy().shape == (1, 3) and len(some) == 777
    np.testing.assert_array_equal(one.to_numpy()[0], some.to_numpy(rows=0)[0])
    assert np.isfinite(one.std()).all()
    assert not np.array_equal(model.sample(1, seed=1).to_numpy(), one.to_numpy())


def test_a_drawn_seed_is_recorded():
    model = PLoM(law="reduced").fit(make("gaussian", 50))
    first = model.sample(10, seed=None)
    np.testing.assert_array_equal(model.sample(10, seed=first.settings["seed"]).latent, first.latent)
    assert model.sample(10, seed=None).settings["seed"] != first.settings["seed"]


@pytest.mark.parametrize("chains", [1, 7, 10_000])
def test_any_number_of_chains_up_to_one_per_matrix(chains):
    data = make("skewed", 200)
    learned = PLoM(law="reduced").fit(data).sample(20_000, chains=chains)
    assert learned.diagnostics.chains == min(chains, 100)
    assert keeps_moments(data, learned.to_numpy()) and learned.diagnostics.correction < 0.03


@pytest.mark.parametrize("law", ["reduced", "auto"])
def test_rows_and_columns_expand_on_demand(law):
    frame = pd.DataFrame(make("mixed-unit", 40, 4), columns=list("abcd"))
    model = PLoM(law=law).fit(frame)
    learned = model.sample(1000)
    whole = learned.to_numpy()
    model.fit(frame * 2)
    np.testing.assert_allclose(learned.to_numpy(["d", 1], [5, -1]), whole[[5, -1]][:, [3, 1]], rtol=1e-14)
    np.testing.assert_allclose(learned.to_dask(rows=slice(3, 90)).compute(), whole[3:90], rtol=1e-14)
    pd.testing.assert_frame_equal(learned.to_pandas(), pd.DataFrame(whole, columns=frame.columns))
    np.testing.assert_allclose(learned.mean(), whole.mean(0), rtol=1e-12)
    np.testing.assert_allclose(learned.std("c"), whole[:, 2].std(ddof=1), rtol=1e-9)
    assert learned.to_numpy(rows=[]).shape == (0, 4)
    with pytest.raises(PlomError, match="1,000 samples"):
        learned.to_numpy(rows=1000)


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_samples": 0},
        {"n_samples": 2.5},
        {"seed": -1},
        {"chains": 0},
        {"f0": 1},
        {"engine": "mpi"},
        {"constraints": [3]},
        {"n_samples": 10**13},
        {"n_samples": 10**15, "store": "run.zarr"},
    ],
)
def test_bad_arguments_are_refused(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PlomError):
        PLoM(law="reduced").fit(make("gaussian", 20)).sample(**{"n_samples": 5, **arguments})
