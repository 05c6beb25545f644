"""Samples that stay in their store are read a chunk at a time, and give what they would give from memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scenarios
import zarr

import plomdist
from plomdist.engines.threads import LocalEngine
from plomdist.results import column_moments, records, sampling

COUNT = 60_000


@pytest.fixture(scope="module")
def model():
    """Scalars, a positive field, and a field that is linear in its components."""
    data, grid = scenarios.mixed_table(), np.linspace(0, 1, 40)
    curves = data[:, [0, 3]] @ [grid, 1 - grid]
    return plomdist.PLoM().fit({"table": data, "positive": np.exp(curves), "linear": curves})


@pytest.fixture(scope="module")
def stored(model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_SAMPLES_IN_MEMORY", 0)
        return model.sample(COUNT, store=tmp_path_factory.mktemp("streaming") / "run.zarr")


@pytest.fixture(scope="module")
def values(model):
    return model.sample(COUNT).to_numpy()


def test_means_and_spreads_over_many_tasks(stored, values, monkeypatch):
    monkeypatch.setattr(column_moments, "_TASK_NUMBERS", 200_000)
    monkeypatch.setattr(column_moments, "_TASK_COLUMNS", 7)
    columns = np.random.default_rng(0).permutation(values.shape[1])
    np.testing.assert_allclose(stored.mean(columns), values.mean(axis=0)[columns], rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(stored.std(columns), values.std(axis=0, ddof=1)[columns], rtol=1e-9)
    stored.mean(columns)[:] = 0
    assert stored.mean(columns).all()


@pytest.mark.parametrize("rows", [slice(4990, 15_000), slice(None, None, -7), [-1, 3, 3], np.arange(COUNT) % 9 == 0])
def test_picked_rows_and_their_export(stored, values, tmp_path, rows):
    np.testing.assert_allclose(stored.to_numpy(rows=rows), values[rows], rtol=1e-12, atol=1e-12)
    stored.export(tmp_path / "rows.npy", range(10), rows, engine=2)
    np.testing.assert_allclose(np.load(tmp_path / "rows.npy"), values[rows, :10], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("rows", [COUNT, [-COUNT - 1], [0.5], [True, False], [[0]], "a"])
def test_rows_that_pick_nothing_are_refused(stored, rows):
    with pytest.raises(plomdist.PlomError, match="rows does not pick"):
        stored.to_numpy(0, rows)


def test_no_step_holds_all_the_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_SAMPLES_IN_MEMORY", 0)
    monkeypatch.setattr(sampling, "HELD_NUMBERS", 1_000_000)
    model, count = plomdist.PLoM(law="reduced").fit(np.random.default_rng(0).normal(size=(50, 20))), 600_000
    model.sample(10).mean()
    tracemalloc.start()
    learned = model.sample(count, engine=1, store=tmp_path / "run.zarr")
    learned.std()
    learned.to_numpy(rows=[0, count - 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < zarr.open_group(tmp_path / "run.zarr")["coordinates"].nbytes / 3


@pytest.mark.parametrize("law", ["reduced", "regression"])
def test_what_a_newton_iteration_sends_does_not_grow_with_the_samples(tmp_path, law):
    class Counting(LocalEngine):
        largest = 0

        def sum(self, *arguments, label=None):
            sums = super().sum(*arguments, label=label)
            self.largest = max(self.largest, len(pickle.dumps(sums)))
            return sums

    model, target = plomdist.PLoM(law=law).fit(scenarios.table()), plomdist.Expectation(np.tanh, 0.1, columns=[0])
    engines = {10_000: Counting(1), 100_000: Counting(1)}
    for count, engine in engines.items():
        model.sample(count, target, engine=engine, store=tmp_path / f"{count}.zarr")
    assert 0 < engines[100_000].largest <= engines[10_000].largest + 16  # a larger count is a longer pickle
