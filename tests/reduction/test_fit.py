"""Scaling, PCA and diffusion maps against direct computations, on every layout of the input."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import zarr
from families import make
from hypothesis import given, settings
from hypothesis import strategies as st

from plomdist import PLoM, PlomError
from plomdist.reduction import blocks
from plomdist.reduction import passes as reduce


def rebuilt(model):
    return model.basis.take(np.arange(len(model.columns))).expand(model.fitted.coordinates)


def transition_spectrum(eta, epsilon):
    squares = (eta**2).sum(axis=1)
    kernel = np.exp(-(squares[:, None] + squares - 2 * eta @ eta.T) / (4 * epsilon))
    root = np.sqrt(kernel.sum(axis=1))
    values, vectors = np.linalg.eigh(kernel / np.outer(root, root))
    return values[::-1], vectors[:, ::-1] / root[:, None]


def equation_88(eta, epsilon):
    values = transition_spectrum(eta, epsilon)[0]
    return next(alpha for alpha in range(3, len(eta) + 1) if values[alpha - 1] / values[1] < 0.1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(4, 40), st.integers(1, 60), st.sampled_from([1e-2, 1e-6, 1e-13]), st.integers(0, 99))
def test_pca_is_that_of_the_scaled_data(n_rows, n_columns, tolerance, seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(n_rows, 8)) * 0.2 ** np.arange(8) @ rng.normal(size=(8, n_columns))
    data = (data + 100) * 10.0 ** rng.integers(-20, 20, n_columns)
    scaled = (data - data.min(0)) / np.ptp(data, axis=0)
    variances = np.linalg.svd(scaled - scaled.mean(0), compute_uv=False) ** 2 / (n_rows - 1)
    count = next(k for k in range(1, 99) if variances[k:].sum() <= tolerance * variances.sum())
    model = PLoM(pca_tol=tolerance, law="reduced").fit(data)
    assert model.n_components_ == count
    np.testing.assert_allclose(model.pca_variances_[:count], variances[:count], rtol=1e-5)
    np.testing.assert_allclose(np.atleast_2d(np.cov(model.latent_.T)), np.eye(count), atol=1e-6)
    lost = (((rebuilt(model) - data) / np.ptp(data, axis=0)) ** 2).sum() / (n_rows - 1)
    assert lost <= tolerance * variances.sum() + 1e-20


LAYOUTS = {
    "rows": lambda shape: {"chunks": (1, shape[1])},
    "columns": lambda shape: {"chunks": (shape[0], 7)},
    "both": lambda shape: {"chunks": (9, 11)},
    "whole": lambda shape: {"chunks": shape},
    "long tiles": lambda shape: {"chunks": (shape[0] // 2 + 1, shape[1] // 2 + 1)},
    "sharded": lambda shape: {"chunks": (5, 10), "shards": (20, 40)},
    "format 2": lambda shape: {"chunks": (7, 50), "zarr_format": 2},
}


@pytest.mark.parametrize("shape", [(23, 410), (410, 23)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_chunking_gives_the_fit_of_the_array(tmp_path, monkeypatch, shape, layout):
    data = np.random.default_rng(0).normal(size=shape)
    data[:, 3], data[:, 5] = 0.1, data[:, 5] > 0
    whole = PLoM(law="reduced").fit(data)
    monkeypatch.setattr(blocks, "_BLOCK_NUMBERS", 1000)
    monkeypatch.setattr(blocks, "_LARGEST_BLOCK_NUMBERS", 2000)
    zarr.create_array(
        tmp_path / "data.zarr",
        data=data,
        write_data=True,
        config={"write_empty_chunks": True},
        **LAYOUTS[layout](shape),
    )
    model = PLoM(law="reduced").fit(tmp_path / "data.zarr", store=tmp_path / "model.zarr")
    shutil.rmtree(tmp_path / "data.zarr")
    np.testing.assert_allclose(model.latent_, whole.latent_, atol=1e-8)
    np.testing.assert_allclose(rebuilt(model), data, atol=1e-10)
    samples = model.sample(50).to_numpy([3, 5])
    assert set(samples[:, 0]) == {0.1} and set(samples[:, 1]) == {0, 1}


def test_memory_does_not_grow_with_the_columns(tmp_path):
    def peak(n_columns):
        rng = np.random.default_rng(0)
        data = zarr.create_array(
            tmp_path / f"{n_columns}", shape=(40, n_columns), chunks=(1, n_columns), dtype="f8", compressors=None
        )
        for row in range(40):
            data[row] = rng.random(n_columns)
        tracemalloc.start()
        PLoM(law="reduced").fit(data, engine=1, store=tmp_path / f"{n_columns}.zarr")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(750_000) < 1.2 * peak(250_000) < 8 * 40 * 250_000


@pytest.mark.parametrize(("unit", "kind"), [(1.0, "float32"), (1e-40, "float64")])
def test_a_large_truncated_basis_is_single_precision_if_its_units_allow(monkeypatch, unit, kind):
    data = make("wide") * unit
    exact = PLoM(1e-4, law="reduced").fit(data)
    monkeypatch.setattr(reduce, "_SINGLE_NUMBERS", 1000)
    model = PLoM(1e-4, law="reduced").fit(data)
    assert model.basis.vectors.dtype == kind
    np.testing.assert_allclose(rebuilt(model), rebuilt(exact), atol=1e-5 * unit)


def test_one_column_beside_a_large_field_keeps_its_variance():
    rng = np.random.default_rng(0)
    data = np.outer(rng.normal(size=12), np.linspace(1, 2, 3_000_000))
    data[:, 0] = rng.normal(size=12)
    assert PLoM(law="reduced").fit(data).sample(20_000).std(0) == pytest.approx(data[:, 0].std(ddof=1), rel=1e-3)


@pytest.mark.parametrize(
    "data", [make("ap1"), make("helix", 400), make("gaussian", 900, 5), make("heavy-tailed", 700, 3)]
)
def test_epsilon_is_where_equation_88_settles(data):
    model = PLoM(law="reduced").fit(data)
    eta, epsilon, size = model.latent_, model.epsilon_, model.n_basis_
    assert size == model.n_components_ + 2
    assert [equation_88(eta, factor * epsilon) for factor in (1.03, 1.2, 1.5)] == [size] * 3
    assert equation_88(eta, 0.9 * epsilon) != size


@pytest.mark.parametrize(("n_rows", "epsilon"), [(150, 1.0), (900, 1.0), (900, 20.0)])
def test_the_basis_spans_the_leading_eigenvectors(n_rows, epsilon):
    model = PLoM(epsilon=epsilon).fit(make("uniform", n_rows, 3))
    values, vectors = transition_spectrum(model.latent_, epsilon)
    size, basis = model.n_basis_, model.fitted.recipe.diffusion.vectors
    assert (model.epsilon_, size) == (epsilon, equation_88(model.latent_, epsilon))
    np.testing.assert_allclose(model.diffusion_values_, values[:size], rtol=1e-3)
    leading = vectors[:, : size - 1] / np.linalg.norm(vectors[:, : size - 1], axis=0)
    assert np.linalg.norm(leading - basis @ (basis.T @ leading), axis=0).max() < 0.01


def test_many_rows_never_make_a_square_matrix():
    data = make("gaussian", 8000, 5)
    tracemalloc.start()
    PLoM(law="reduced").fit(data).sample(100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2  # a byte per entry


@pytest.mark.parametrize("shape", [(30, 4), (8, 40)])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_named_and_nothing_is_written(tmp_path, shape, value):
    data = np.random.default_rng(0).normal(size=shape)
    data[5, 3] = value
    with pytest.raises(PlomError, match=r"row 5, column 3\b"):
        PLoM().fit(data, store=tmp_path / "new" / "model.zarr")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: PLoM().fit(np.eye(3)), "too few rows"),
        (lambda: PLoM().fit(np.full((9, 2), 0.3)), "Every column is constant"),
        (lambda: PLoM().fit(np.broadcast_to(1.0, (300_000, 2))), "limit is 200,000"),
        (lambda: PLoM().fit(np.broadcast_to(1.0, (20_000, 20_000))), "limit is 10,000"),
        (lambda: PLoM(n_basis=50).fit(make("gaussian", 20)), "n_basis is 50"),
        (lambda: PLoM(pca_tol=1.5), "pca_tol"),
        (lambda: PLoM(epsilon=-1), "epsilon"),
        (lambda: PLoM().sample(5), "not fitted"),
        (lambda: PLoM(positive="b").fit(pd.DataFrame(make("gaussian"), columns=list("abc"))), "Column b runs from"),
        (lambda: PLoM(bounds={0: (2, 1)}).fit(make("gaussian")), r"Give \(low, high\)"),
    ],
)
def test_refusals(action, message):
    with pytest.raises(PlomError, match=message):
        action()


@pytest.mark.parametrize(("n_modes", "law"), [(6, "regression"), (300, "reduced")])
def test_a_field_with_more_modes_than_the_rows_can_show_gets_the_papers_law(n_modes, law):
    """As in AP2, the modes fade so slowly that the last of the N components still matter."""
    rng, orders = np.random.default_rng(0), np.arange(n_modes)
    modes = np.cos(np.pi * orders[:, None] * np.linspace(0, 1, 600)) * np.exp(-orders[:, None] / 140)
    assert PLoM().fit(rng.normal(size=(200, n_modes)) @ modes).law_ == law
