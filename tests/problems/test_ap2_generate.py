"""Simulation of AP2's data: the paper's statistics, and stores that survive a kill."""

import subprocess
import sys
import time

import numpy as np
import pytest
import zarr

from plomdist import PlomError
from plomdist.problems import ap2

SMALL = ap2.Mesh((10, 4, 3))  # wide enough for two chunks of columns


def files_of(store):
    return {file.relative_to(store): file.read_bytes() for file in store.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("law", "mean", "std"),
    [
        (ap2.TRAINING_LAW, [-4.01, -6.82, -6.98], [5.78, 1.04, 1.52]),
        (ap2.EXPERIMENT_LAW, [-4.75, -7.95, -7.95], [7.12, 1.50, 3.59]),
    ],
)
def test_full_size_model_agrees_with_table_1(tmp_path, law, mean, std):
    rows = 48
    q = 1e3 * ap2.experiment(tmp_path / "q.zarr", rows, law=law)[:][:, [1, 30, 32]]
    error = np.array(std) / np.sqrt(rows)
    assert np.all(np.abs(q.mean(axis=0) - mean) < 3 * error + 0.05 * np.abs(mean))
    assert np.all(np.abs(q.std(axis=0, ddof=1) - std) < 3 * error / np.sqrt(2) + 0.05 * np.array(std))


def test_a_row_depends_only_on_the_seed_and_its_number(tmp_path):
    many = ap2.training_set(tmp_path / "many", 20, mesh=SMALL, engine=2)[:]
    np.testing.assert_array_equal(ap2.training_set(tmp_path / "few", 11, mesh=SMALL, engine=1)[:], many[:11])
    other = ap2.training_set(tmp_path / "other", 2, mesh=SMALL, seed=1)[:]
    assert len(np.unique(np.vstack([many, other])[:, -1])) == 22
    assert many.shape == (20, SMALL.n_q + SMALL.n_w)
    assert not many[:, SMALL.n_q - 15 : SMALL.n_q].any()  # the clamped edge


def test_resumes_after_sigkill(tmp_path):
    """The child stops for ever in its third task, so the kill always finds it half-way."""
    store, stalled = tmp_path / "killed", tmp_path / "stalled"
    script = f"""
import itertools, pathlib, time
from plomdist.problems import ap2
calls, response = itertools.count(), ap2.Beam.response
def stalling(*arguments):
    if next(calls) == 19:
        pathlib.Path({str(stalled)!r}).touch()
        time.sleep(600)
    return response(*arguments)
ap2.Beam.response = stalling
ap2.training_set({str(store)!r}, 30, mesh=ap2.{SMALL!r}, engine=1)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as child:
        while child.poll() is None and not stalled.exists():
            time.sleep(0.02)
        child.kill()
    assert np.isnan(zarr.open_array(store)[:]).any(axis=1).tolist() == [False] * 16 + [True] * 14
    finished = (store / "c/0/0").stat().st_mtime_ns
    (store / "c/1/1.0123.partial").write_bytes(b"half")

    ap2.training_set(store, 30, mesh=SMALL)
    ap2.training_set(tmp_path / "whole", 30, mesh=SMALL)
    assert files_of(store) == files_of(tmp_path / "whole")
    assert (store / "c/0/0").stat().st_mtime_ns == finished


@pytest.mark.parametrize("kept_bytes", [0, 1000])
@pytest.mark.parametrize("chunk", ["c/0/0", "c/1/1"])
def test_a_damaged_chunk_is_simulated_again(tmp_path, chunk, kept_bytes):
    ap2.training_set(tmp_path, 10, mesh=SMALL)
    intact = files_of(tmp_path)
    (tmp_path / chunk).write_bytes((tmp_path / chunk).read_bytes()[:kept_bytes])
    ap2.training_set(tmp_path, 10, mesh=SMALL)
    assert files_of(tmp_path) == intact


def test_replaces_only_its_own_stores_and_only_when_asked(tmp_path):
    store = tmp_path / "q.zarr"
    first = ap2.experiment(store, 3, mesh=SMALL)[:]
    with pytest.raises(PlomError, match="other settings"):
        ap2.experiment(store, 3, mesh=SMALL, seed=1)
    assert not np.array_equal(ap2.experiment(store, 3, mesh=SMALL, seed=1, overwrite=True)[:], first)
    with pytest.raises(PlomError, match="not an AP2 simulation"):
        ap2.experiment(tmp_path, 3, mesh=SMALL, overwrite=True)
