import argparse
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from processes import contents

from plomdist import PLoM, PlomError, load, open_engine, read
from plomdist.cli import export as export_command
from plomdist.data.columns import Columns, Coordinate, Field
from plomdist.storage.export import arrangement
from plomdist.storage.export import writing as export
from plomdist.storage.export.table_files import csv_lines
from plomdist.storage.row_view import RowView

NAMES = ["=1+1", "<script>", "a,b", "durée", "-x"]
TABLE = Columns.named(NAMES)
LATENT = np.random.default_rng(0).standard_normal((50, 2)).astype(np.float32)


def expand(indices, latent):
    return latent[:, :1].astype(float) * (indices + 1) / 3 + latent[:, 1:]


def run_export(path, columns=TABLE, picked=None, engine=1, latent=LATENT, expand=expand, **options):
    indices = columns.resolve(picked)
    options = {"fingerprint": "run", **options}
    with open_engine(engine) as pool:
        export.export_samples(
            pool, RowView(latent), lambda own: partial(partial, expand, own), columns, indices, path, **options
        )
    return expand(indices, latent)


def use_small_tiles(patch):
    for module, name, size in (
        (export, "CHUNK_COLUMNS", 3),
        (arrangement, "CHUNK_COLUMNS", 3),
        (export, "_TILE_VALUES", 24),
        (export, "_TEXT_VALUES", 24),
        (arrangement, "_CHUNK_VALUES", 24),
    ):
        patch.setattr(module, name, size)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("suffix", [".csv", ".npy", ".parquet", ".zarr", ".xlsx"])
def test_exports_read_back(tmp_path, monkeypatch, suffix, tiled):
    if tiled:
        use_small_tiles(monkeypatch)
    path = tmp_path / f"out{suffix}"
    expected = run_export(path, picked=[4, 0, 1, 2, 3], engine=2)
    data = read(path)
    assert np.allclose(data.to_numpy(), expected, rtol=1e-15 if suffix == ".xlsx" else 0, atol=0)
    assert data.columns.names == (None if suffix == ".npy" else [NAMES[4], *NAMES[:4]])
    assert os.listdir(tmp_path) == [path.name]


def test_names_stay_text_in_spreadsheets(tmp_path):
    run_export(tmp_path / "a.csv")
    assert list(pd.read_csv(tmp_path / "a.csv")) == ["'=1+1", "<script>", "a,b", "durée", "'-x"]
    run_export(tmp_path / "a.xlsx")
    header = openpyxl.load_workbook(tmp_path / "a.xlsx").active[1]
    assert [(cell.value, cell.data_type) for cell in header] == [(name, "s") for name in NAMES]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(float, st.tuples(st.integers(1, 4), st.integers(1, 4)), elements=st.floats(allow_nan=False)))
def test_csv_digits_give_back_every_bit(values):
    lines = csv_lines(values).decode().splitlines()
    assert np.array([[float(cell) for cell in line.split(",")] for line in lines]).tobytes() == values.tobytes()


@pytest.mark.filterwarnings("error")
def test_xarray_opens_fields(tmp_path, monkeypatch):
    use_small_tiles(monkeypatch)
    coordinates = {
        "t": Coordinate(("t",), np.array(["2020-01-01", "2020-03-01"], "M8[ns]")),
        "site": Coordinate(("x",), np.array(list("abcdé"))),
        "level": Coordinate((), np.array(2.5)),
    }
    columns = Columns([Field("u", (2, 5), ("t", "x"), {"units": "m"}), Field("w", ()), ["p/q"]], None, coordinates)
    values = run_export(tmp_path / "a.zarr", columns)
    found = xr.open_zarr(tmp_path / "a.zarr")
    xr.testing.assert_equal(found[["u", "w"]], columns.to_xarray(values[:, :11], np.arange(11)))
    assert found.u.attrs == {"units": "m"}
    assert np.array_equal(found.samples.sel(column="p/q"), values[:, 11])


WORDS = ["=oak", "a,b", "béton"]


def expand_words(indices, latent):
    values = expand(indices, latent)
    values[:, indices == 1] = (np.abs(latent[:, :1]) * 10).astype(int) % 3
    values[:, indices == 2] = np.where(latent[:, :1] > 1, np.nan, 1.5)
    return values


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".zarr", ".xlsx", ".nc"])
def test_categories_are_text_and_absent_values_stay_so(tmp_path, suffix):
    columns = Columns.named(["x", "kind", "y"]).marked({1: WORDS})
    expected = run_export(tmp_path / f"a{suffix}", columns, expand=expand_words)
    data = read(tmp_path / f"a{suffix}", columns=["x", "kind", "y"], missing="failed")
    assert data.columns.categories == {1: WORDS}
    np.testing.assert_allclose(data.to_numpy()[:, :3], expected, rtol=1e-15)


@pytest.mark.filterwarnings("ignore:Unable to decode time")
@pytest.mark.parametrize("suffix", [".zarr", ".nc"])
def test_far_dates_and_awkward_names_and_attributes(tmp_path, monkeypatch, suffix):
    use_small_tiles(monkeypatch)
    times = np.array(["2020-01-01", "2300-03-01"], "M8[s]")
    attrs = {"units": "m", "_FillValue": [-1.0], "settings": {"fast": True}}
    columns = Columns([Field("a/u", (2, 5), ("t", "x"), attrs), NAMES], None, {"t": Coordinate(("t",), times)})
    values = run_export(tmp_path / f"a{suffix}", columns)
    with xr.open_dataset(tmp_path / f"a{suffix}", decode_times=xr.coders.CFDatetimeCoder(time_unit="s")) as found:
        assert np.array_equal(found.t, times) and found.a_u.units == "m"
        assert np.array_equal(found.a_u.values.reshape(50, 10), values[:, :10])


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    values = np.random.default_rng(0).standard_normal((30, 5))
    learned = PLoM().fit(pd.DataFrame(values, columns=NAMES)).sample(90, seed=0)
    path = tmp_path_factory.mktemp("run") / "run.zarr"
    learned.save(path)
    return path, learned


def command(*arguments):
    parser = argparse.ArgumentParser()
    export_command.add_arguments(parser)
    export_command.run(parser.parse_args(list(map(str, arguments))))


def test_the_command(saved_run, tmp_path, capsys):
    run, learned = saved_run
    command(run, "--out", tmp_path / "a.csv", "--columns", "durée", "0:2", "--rows", "10:50")
    assert "40 rows of 3 columns" in capsys.readouterr().out
    assert np.allclose(read(tmp_path / "a.csv").to_numpy(), learned.to_numpy([3, 0, 1])[10:50], rtol=1e-12)
    before = contents(run)
    for out, message in ((run, "never replaced"), (run / "a.csv", "inside the run")):
        with pytest.raises(PlomError, match=message):
            command(run, "--out", out, "--overwrite")
    assert contents(run) == before


def test_dask_gives_the_same_bits(saved_run, tmp_path):
    learned = load(saved_run[0])
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **loopback) as client:
        for suffix in (".zarr", ".npy", ".csv", ".parquet"):
            learned.export(tmp_path / f"local{suffix}")
            learned.export(tmp_path / f"dask{suffix}", engine=client)
            assert contents(tmp_path / f"local{suffix}") == contents(tmp_path / f"dask{suffix}")


def test_a_flipped_bit_in_a_zarr_export_is_noticed(tmp_path):
    run_export(tmp_path / "a.zarr")
    chunk = tmp_path / "a.zarr/samples/c/0/0"
    chunk.write_bytes(bytes([chunk.read_bytes()[0] ^ 1]) + chunk.read_bytes()[1:])
    with pytest.raises(ValueError, match="checksum"):
        zarr.open(tmp_path / "a.zarr")["samples"][:]


def run_elsewhere(code, *arguments):
    script = f"import sys, pytest; from test_export import *; use_small_tiles(pytest.MonkeyPatch())\n{code}"
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)


@pytest.mark.parametrize("suffix", [".zarr", ".npy", ".csv"])
def test_a_killed_export_resumes_to_the_same_bits(tmp_path, monkeypatch, suffix):
    killing = """
def dying(indices, latent):
    if indices[0] > 0 and (latent == LATENT[40]).all(axis=1).any():
        os.kill(os.getpid(), signal.SIGKILL)
    return expand(indices, latent)
run_export(sys.argv[1], picked=[1, 2, 3] if sys.argv[1].endswith("csv") else None, expand=dying)
"""
    use_small_tiles(monkeypatch)
    path, whole = tmp_path / f"a{suffix}", tmp_path / f"whole{suffix}"
    picked = [1, 2, 3] if suffix == ".csv" else None
    assert run_elsewhere(killing, path).returncode == -signal.SIGKILL
    assert not path.exists()
    with pytest.raises(PlomError, match="--resume"):
        run_export(path, picked=picked)
    with pytest.raises(PlomError, match="the run changed"):
        run_export(path, picked=picked, resume=True, fingerprint="another")

    rows_expanded = []

    def counting(indices, latent):
        rows_expanded.append(len(latent))
        return expand(indices, latent)

    run_export(path, picked=picked, resume=True, engine=2, expand=counting)
    assert sum(rows_expanded[:-1]) < 30
    run_export(whole, picked=picked)
    assert contents(path) == contents(whole)


def test_a_disk_that_fills_is_named_and_the_export_resumes(tmp_path, monkeypatch):
    filling = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
try:
    run_export(sys.argv[1], picked=[0, 1, 2])
except PlomError as error:
    print(error)
"""
    assert "no room" in run_elsewhere(filling, tmp_path / "a.csv").stdout
    use_small_tiles(monkeypatch)
    expected = run_export(tmp_path / "a.csv", picked=[0, 1, 2], resume=True)
    assert np.array_equal(read(tmp_path / "a.csv").to_numpy(), expected)


def test_overwriting_is_explicit_and_spares_other_folders(tmp_path):
    for path in (tmp_path / "a.zarr", tmp_path / "a.csv"):
        run_export(path)
        with pytest.raises(PlomError, match="--overwrite"):
            run_export(path)
        expected = run_export(path, picked=[1, 2], overwrite=True)
        assert np.array_equal(read(path).to_numpy(), expected)
    run_export(tmp_path / "a.zarr", picked=[1, 2], resume=True)
    (tmp_path / "a.zarr" / "thesis.tex").touch()
    (tmp_path / "b.csv" / "inside").mkdir(parents=True)
    zarr.create_array(tmp_path / "data.zarr", data=LATENT)
    before = contents(tmp_path)
    for name in ("a.zarr", "b.csv", "data.zarr"):
        with pytest.raises(PlomError, match="never replaced"):
            run_export(tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "rows", "width", "message"),
    [
        ("a.npy", 4_000_000, 4_000_000, "takes 128.0 TB"),
        ("a.zarr", 4_000_000, 4_000_000, "takes 128.. TB"),
        ("a.csv", 4_000_000, 4_000_000, "TB.*free"),
        ("a.xlsx", 1_048_576, 1, "worksheet holds"),
        ("a.parquet", 1, 20_000, "at most 16,384"),
        ("a.txt", 1, 1, "one of .zarr"),
        ("a.csv", 0, 1, "nothing to export"),
    ],
)
def test_impossible_exports_are_refused_and_leave_nothing(tmp_path, name, rows, width, message):
    with pytest.raises(PlomError, match=message):
        run_export(tmp_path / name, Columns.unnamed(width), latent=np.ones((rows, 2), np.float32))
    assert not os.listdir(tmp_path)
