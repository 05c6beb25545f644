"""Ensembles that come as one file for each run, with a table of inputs."""

import pickle
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

from plomdist import PLoM, PlomError, read
from plomdist.reduction import blocks

RNG = np.random.default_rng(0)
RUNS = RNG.random((12, 5, 6))
RUNS[:, 0], RUNS[:, 2, 3] = np.nan, np.nan  # a mask, with a whole line in it
ROWS = RUNS.reshape(12, -1)
LOAD = RNG.random(12)


def save_hdf5(path, run):
    with h5py.File(path, "w") as file:
        file["T"] = run


def as_xarray(run):
    return xr.Dataset({"T": (("y", "x"), run)}, {"x": np.arange(6.0), "started": np.nansum(run)})


SAVERS = {
    "T_{}.npy": np.save,
    "{:03}.npz": lambda path, run: np.savez(path, T=run),
    "T_{}.csv": lambda path, run: np.savetxt(path, run, delimiter=","),
    "T{}.txt": np.savetxt,
    "T-{}.csv": lambda path, run: pd.DataFrame(run).to_csv(path, header=False, index=False),
    "T {}.csv": lambda path, run: pd.DataFrame(run).to_csv(path, sep=";", decimal=","),
    "T_{}.xlsx": lambda path, run: pd.DataFrame(run).to_excel(path),
    "run{}.h5": save_hdf5,
    "run{}.mat": lambda path, run: scipy.io.savemat(path, {"T": run}),
    "run{}.nc": lambda path, run: as_xarray(run).expand_dims("member").to_netcdf(path),
    "run{}.zarr": lambda path, run: as_xarray(run).to_zarr(path, consolidated=False),
    "workdir.{}/T.npy": np.save,
}


def save_runs(folder, pattern="T_{}.npy", numbers=range(1, 13)):
    paths = [folder / pattern.format(number) for number in numbers]
    for path, number in zip(paths, numbers, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        SAVERS.get(pattern, np.save)(path, RUNS[number - 1])
    return paths


def assert_holds(data, expected):
    np.testing.assert_allclose(data.to_numpy(), expected, rtol=1e-14)
    window = pickle.loads(pickle.dumps(data.source.window(slice(2, 5), slice(7, 14))))
    np.testing.assert_array_equal(window(), data.source.read(slice(2, 5), slice(7, 14)))


@pytest.mark.parametrize("pattern", SAVERS)
def test_a_folder_a_pattern_and_a_list_give_a_row_for_each_run(tmp_path, pattern):
    paths = save_runs(tmp_path / "runs", pattern)
    (tmp_path / "runs" / ".DS_Store").touch()
    for given in (tmp_path / "runs", f"{tmp_path}/runs/*", sorted(paths)):
        data = read(given)
        assert_holds(data, ROWS)
        assert data.columns.spans == {"T": (0, (5, 6))}


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, xr.DataArray, as_xarray, np.ma.masked_invalid])
def test_a_list_of_arrays_is_stacked(wrap):
    assert_holds(read([wrap(run) for run in RUNS]), ROWS)
    assert_holds(read({"T": [wrap(run) for run in RUNS], "load": LOAD}), np.c_[ROWS, LOAD])


def test_tables_of_curves_are_matched_by_name(tmp_path):
    for number, run in enumerate(RUNS):
        frame = pd.DataFrame({"u": run[1], "v": run[3]})
        frame.iloc[:, :: -1 if number % 2 else 1].to_csv(tmp_path / f"{number}.csv", index=False)
    data = read(tmp_path)
    assert_holds(data, np.c_[RUNS[:, 1], RUNS[:, 3]])
    assert list(data.columns.spans) == ["u", "v"]


def test_two_fields_and_a_stray_file_in_one_folder(tmp_path):
    save_runs(tmp_path), save_runs(tmp_path, "p_{:02}.npy")
    np.save(tmp_path / "mesh.npy", RUNS[0])
    data = read(tmp_path)
    assert list(data.columns.spans) == ["p", "T"]
    assert "mesh.npy" in " ".join(data.notes)


def test_folders_that_hold_several_files_of_a_run(tmp_path):
    save_runs(tmp_path, "case{}/t_0.npy"), save_runs(tmp_path, "case{}/t_1.npy")
    for folder in tmp_path.iterdir():
        (folder / "log.txt").write_text("solver started\nconverged\n")
    for given in (tmp_path, list(tmp_path.iterdir())):
        assert_holds(read(given), np.c_[ROWS, ROWS])
    save_runs(tmp_path / "b", "batch1/{}.npy"), save_runs(tmp_path / "b", "batch2/{}.npy")
    with pytest.raises(PlomError, match="a folder or a file"):
        read(tmp_path / "b")
    assert read(tmp_path / "b", stack=True).shape == (24, 30)


def test_a_number_in_the_names_may_be_an_input(tmp_path):
    for number, run in enumerate(RUNS, 1):
        np.save(tmp_path / f"Re_{100 * number}.npy", run)
    table = pd.DataFrame({"Re": np.arange(100, 1300, 100), "load": LOAD})
    assert_holds(read([table[::-1], tmp_path]), np.c_[table, ROWS])


KEYS = {
    "numbers": {"run": np.arange(1, 13)},
    "numbers under any name": {"Versuch": np.arange(1, 13)},
    "names": {"name": [f"T_{i}" for i in range(1, 13)]},
    "files": {"file": [f"runs\\T_{i}.npy" for i in range(1, 13)]},
    "other names with the numbers": {"case": [f"case-{i:04}" for i in range(1, 13)]},
}


@pytest.mark.parametrize("key", KEYS)
def test_a_shuffled_table_is_matched_with_the_runs(tmp_path, key):
    paths = save_runs(tmp_path / "runs")
    table = pd.DataFrame({**KEYS[key], "load": LOAD}).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "inputs.csv", index=False)
    given = [tmp_path / "inputs.csv", tmp_path / "runs"]
    assert_holds(read(given), np.c_[LOAD, ROWS])
    assert_holds(read([*paths, table.set_index(list(KEYS[key]))]), np.c_[ROWS, LOAD])

    paths[6].unlink()
    with pytest.raises(PlomError, match=r"no file for run T_7\. .*--missing failed"):
        read(given)
    assert_holds(read(given, missing="drop-rows"), np.delete(np.c_[LOAD, ROWS], 6, 0))
    failed = read(given, missing="failed")
    assert np.flatnonzero(failed.failed).tolist() == [6]
    assert failed.to_numpy()[6, 0] == LOAD[6]

    save_runs(tmp_path / "runs")
    table.drop(3).to_csv(tmp_path / "inputs.csv", index=False)
    with pytest.raises(PlomError, match=r"inputs.csv has no row for run T_4\."):
        read(given, missing="failed")


def test_a_table_that_names_no_runs(tmp_path):
    paths = save_runs(tmp_path / "runs")
    given = [tmp_path / "inputs.csv", tmp_path / "runs"]
    pd.DataFrame({"load": LOAD, "twice": 2 * LOAD}).to_csv(given[0])  # its index counts from 0, and the files from 1
    assert_holds(read(given), np.c_[LOAD, 2 * LOAD, ROWS])
    pd.DataFrame({"run": range(12), "load": LOAD}).to_csv(given[0], index=False)
    with pytest.raises(PlomError, match="from 0 and the other from 1"):
        read(given, missing="drop-rows")
    paths[4].unlink()
    with pytest.raises(PlomError, match="no file for run T_5"):
        read([LOAD[:, None], tmp_path / "runs"])


def test_tables_with_the_same_column_of_runs_are_matched(tmp_path):
    inputs = pd.DataFrame({"run": np.arange(1, 13), "load": LOAD})
    outputs = inputs.assign(load=2 * LOAD).rename(columns={"load": "drift"}).sample(frac=1, random_state=0)
    assert_holds(read([inputs, outputs]), np.c_[LOAD, 2 * LOAD])
    save_runs(tmp_path)
    assert_holds(read([inputs, tmp_path, outputs]), np.c_[LOAD, ROWS, 2 * LOAD])
    with pytest.raises(PlomError, match=r"no row for run 4\. .*--missing failed"):
        read([inputs, outputs.drop(3)])
    data = read([inputs, outputs.drop(3)], missing="failed")
    assert np.argwhere(np.isnan(data.to_numpy())).tolist() == [[3, 1]] and data.failed[3]


def test_a_few_numbered_files_are_ambiguous(tmp_path):
    paths = [tmp_path / f"features_{number}.csv" for number in (104, 105)]
    for path, values in zip(paths, (ROWS[:, 6:8], ROWS[:, 8:10]), strict=True):
        pd.DataFrame(values, columns=["V1", "V2"]).to_csv(path, index=False)
    for given in (paths, [LOAD[:, None], *paths], list(RUNS[:5]), [*RUNS, RUNS[0, :, 1:]]):
        with pytest.raises(PlomError, match=r"--stack.*--join"):
            read(given)
    joined = read(paths, join=True)
    assert_holds(joined, ROWS[:, 6:10])
    assert joined.columns.names[1:3] == ["features_104.V2", "features_105.V1"]
    assert read(paths, stack=True).shape == (2, 24)
    pd.DataFrame(ROWS[:, 8:10], columns=["V3", "V4"]).to_csv(paths[1], index=False)
    assert_holds(read(paths), ROWS[:, 6:10])


def test_many_listed_files_without_numbers_are_never_joined_unasked(tmp_path):
    paths = [tmp_path / f"{letter}.npy" for letter in "abcdefghijkl"]
    list(map(np.save, paths, RUNS))
    with pytest.raises(PlomError, match=r"--stack.*--join"):
        read(paths)
    assert_holds(read(paths, stack=True), ROWS)
    assert_holds(read([*paths, LOAD[:, None]]), np.c_[ROWS, LOAD])


def test_a_run_that_is_unlike_the_others_is_named(tmp_path):
    paths = save_runs(tmp_path / "a")
    np.save(paths[8], RUNS[8].T)
    with pytest.raises(PlomError, match="T_9 holds 6 × 5 values, where T_1 holds 5 × 6"):
        PLoM().fit(tmp_path / "a")
    paths[8].write_bytes(b"")
    with pytest.raises(PlomError, match=r"in run T_9, .*--missing failed"):
        PLoM().fit(tmp_path / "a")
    paths = save_runs(tmp_path / "b", "run{}.nc")
    as_xarray(RUNS[3]).assign_coords(x=np.arange(6.0)[::-1]).to_netcdf(paths[3])
    with pytest.raises(PlomError, match="'x' differs between run1 and run4"):
        PLoM().fit(tmp_path / "b")
    shutil.rmtree(tmp_path / "b"), (tmp_path / "b").mkdir()
    with pytest.raises(PlomError, match="no files of runs"):
        read(tmp_path / "b")


def test_runs_that_are_copied_to_scratch_fit_without_a_store(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_NUMBERS", 100)
    monkeypatch.setattr(blocks, "_LARGEST_BLOCK_NUMBERS", 100)
    save_runs(tmp_path)
    np.testing.assert_allclose(PLoM().fit(tmp_path).training_rows("T[1]"), RUNS[:, 1], atol=1e-6)
