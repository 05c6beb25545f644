import argparse
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.array
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from plomdist import PlomError, read
from plomdist.cli.data_options import add_data_options, read_data
from plomdist.data.readers.containers import raw
from plomdist.data.readers.source import Picked
from plomdist.errors import UnreachableError

RNG = np.random.default_rng(1)
Q, W = RNG.random((9, 4, 5)), RNG.random(9)
BOTH = np.column_stack([Q.reshape(9, -1), W])
FIELDS = xr.Dataset({"Q": (("run", "y", "x"), Q), "W": ("run", W)}, {"x": np.linspace(0, 1, 5)})


def assert_reads(data, expected):
    """Whole, and in blocks that cut across every boundary, directly and as a worker would."""
    source = data.source
    assert source.shape == expected.shape
    for block in (np.s_[:, :], np.s_[2:7, 3:18], np.s_[8:, 19:], np.s_[1:2, 0:0]):
        for values in (source.read(*block), pickle.loads(pickle.dumps(source.window(*block)))()):
            assert np.array_equal(values, expected[block], equal_nan=True)
            assert values.dtype == np.float64 and values.flags.c_contiguous and values.flags.writeable
            assert not np.shares_memory(values, expected)


def save_hdf5(path, **layout):
    with h5py.File(path, "w") as file:
        file.create_dataset("Q", data=Q, **layout)
        file["W"], file["title"] = W, "a run"


def save_matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("Q", data=Q.T, compression="gzip").attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("W", data=W[:, None]).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("title", data=np.ones((9, 1), "u2")).attrs["MATLAB_class"] = np.bytes_("char")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVERS = {
    "plain.npz": lambda path: np.savez(path, Q=np.asfortranarray(Q), W=W.astype(">f8"), dt=0.1),
    "small.npz": lambda path: np.savez_compressed(path, Q=Q, W=W),
    "plain.h5": save_hdf5,
    "small.h5": lambda path: save_hdf5(path, chunks=(2, 3, 2), compression="gzip"),
    "old.mat": lambda path: scipy.io.savemat(path, {"Q": Q, "W": W, "title": "a run"}),
    "new.mat": save_matlab_73,
    "new.nc": lambda path: FIELDS.to_netcdf(path, engine="h5netcdf"),
    "old.nc": lambda path: FIELDS.to_netcdf(path, engine="scipy"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_files_of_several_arrays(tmp_path, name):
    SAVERS[name](tmp_path / name)
    data = read(tmp_path / name)
    assert_reads(data, BOTH)
    assert data.columns.labels([7, 20]) == ["Q[1,2]", "W"]
    assert_reads(read(tmp_path / name, variables=["W", "Q"]), np.roll(BOTH, 1, axis=1))
    with ThreadPoolExecutor(3) as threads:
        rows = threads.map(lambda row: data.source.read(slice(row, row + 1), slice(None)), range(9))
    assert np.array_equal(np.concatenate(list(rows)), BOTH)
    with pytest.raises(PlomError, match=r"no variable 'q'. It has: Q, W"):
        read(tmp_path / name, variables="q")


@pytest.mark.parametrize(
    "data",
    [
        BOTH,
        BOTH.tolist(),
        list(BOTH),
        [Q.reshape(9, -1), W],
        {"Q": Q, "W": W},
        [Q[:, :1], Q[:, 1:], W[:, None]],
        pd.DataFrame(BOTH),
        dask.array.from_array(BOTH, (4, 6)),
        FIELDS,
        FIELDS.transpose("y", "run", "x"),
        FIELDS.chunk({"run": 2, "x": 2}),
        [FIELDS.Q, pd.Series(W, name="W")],
    ],
)
def test_objects(data):
    assert_reads(read(data), BOTH)


def test_a_window_carries_only_its_block():
    wide = np.zeros((50, 4000))
    for data in (wide, xr.DataArray(wide), dask.array.from_array(wide, (50, 10)), [wide, wide]):
        assert len(pickle.dumps(read(data, drop=3).source.window(slice(None), slice(0, 10)))) < 20_000


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.data())
def test_any_block_of_any_npy_file(tmp_path_factory, data):
    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=4))
    dtype, order = data.draw(st.sampled_from(["<f8", ">f4", "<i2"])), data.draw(st.sampled_from("CF"))
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=order)
    path = tmp_path_factory.getbasetemp() / "any.npy"
    np.save(path, array)
    turned = data.draw(st.booleans())
    matrix = np.moveaxis(array, -1 if turned else 0, 0)
    matrix = matrix.reshape(len(matrix), -1)
    kept = data.draw(st.lists(st.integers(0, matrix.shape[1] - 1), min_size=1, unique=True))
    rows = sorted(data.draw(st.sets(st.integers(0, len(matrix) - 1), min_size=1)))
    with pytest.MonkeyPatch.context() as patch:  # small limits, to reach the paths that large files take
        patch.setattr(raw, "_BUFFER", data.draw(st.sampled_from([24, 1000])))
        patch.setattr(Picked, "SPAN", data.draw(st.sampled_from([3, 1000])))
        assert_reads(read(path, samples_in_columns=turned), matrix)
        assert_reads(read(path, samples_in_columns=turned, columns=kept, rows=rows), matrix[rows][:, kept])


def test_files_are_joined_under_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("Q.npy", Q)
    np.save("W.npy", W)
    parser = argparse.ArgumentParser()
    add_data_options(parser)
    data = read_data(parser.parse_args(["Q.npy", "W.npy", "--drop", "Q[0]", "--rows", "1:"]))
    monkeypatch.chdir("/")
    assert_reads(data, BOTH[1:, 5:])
    assert data.columns.labels([0, 15]) == ["Q[1,0]", "W"]
    (tmp_path / "Q.npy").unlink()
    with pytest.raises(UnreachableError, match=r"Q.npy cannot be found"):
        data.to_numpy()


def test_parquet(tmp_path):
    frame = pd.DataFrame({"id": [7, 3, 5], "a": [1.5, 2.5, 9.0], "b": [True, False, True]})
    frame.to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    assert (data.columns.names, data.to_numpy().tolist()) == (["a", "b"], [[1.5, 1], [2.5, 0], [9, 1]])


def test_missing_values_in_arrays_pass_through_or_are_dropped():
    holes = np.ma.masked_array(BOTH.copy())
    holes[:, 2] = holes[4, 0] = np.ma.masked
    assert_reads(read(holes), holes.filled(np.nan))
    assert_reads(read(holes, missing="drop-rows"), np.delete(np.delete(BOTH, 4, 0), 2, 1))
    assert_reads(read(holes, missing="drop-columns"), np.delete(BOTH, [0, 2], 1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([BOTH, BOTH[1:]], "same number of samples"),
        ([[1, 2], [3]], "rows of equal length"),
        (BOTH + 1j, "complex"),
        (np.array([["a"]]), "needs real numbers"),
        (np.empty((0, 3)), "no data"),
        (pd.DataFrame({"a": [1, 2], "kind": ["1 kN", "2 kN"]}), "'kind' .* text.*--drop kind"),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}), "'a' .* row 1.*drop-rows"),
        ([FIELDS, FIELDS], "'Q' is in more than one"),
        (xr.Dataset({"a": (("i", "j"), BOTH), "b": ("j", BOTH[0])}), "--sample-dim"),
        ("no such file.csv", "cannot be found"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(PlomError, match=message):
        read(data)


def test_pickles_and_damaged_files_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    np.savez(tmp_path / "objects.npz", a=np.array([{}, {}]))
    np.save(tmp_path / "cut.npy", BOTH)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-8])
    cases = {"objects.npy": "type object", "objects.npz": "no array of numbers", "cut.npy": "cut short"}
    for suffix in ("npy", "npz", "h5", "mat", "nc", "parquet", "xlsx"):
        (tmp_path / f"wrong.{suffix}").write_text("not what its name says")
        cases[f"wrong.{suffix}"] = "cannot be read"
    for name, message in cases.items():
        with pytest.raises(PlomError, match=message):
            read(tmp_path / name)


def test_a_csv_file_needs_no_heavy_import(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1.5,2\n3,4\n")
    script = "import sys, plomdist; plomdist.read(sys.argv[1]).to_numpy(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True).split()
    assert {"pandas", "xarray", "dask", "h5py", "zarr", "scipy", "pyarrow"}.isdisjoint(loaded)
