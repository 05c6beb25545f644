"""A store gives back what was saved, or an error."""

import gc
import json
import os
import pickle
import shutil
from functools import partial

import numpy as np
import pytest
import scenarios
import xarray as xr
import zarr
from processes import TESTS, contents, succeed
from scenarios import mixed_table

import plomdist
from plomdist import PLoM, PlomError, load

TARGETS = plomdist.Moments([0], [0.3], [1.1])


@pytest.fixture(scope="module")
def learned():
    return PLoM(positive=[1]).fit(mixed_table()).sample(200, TARGETS)


@pytest.fixture
def store(learned, tmp_path):
    learned.save(tmp_path / "run.zarr")
    return tmp_path / "run.zarr"


@pytest.mark.parametrize("columns", [5, 30_000], ids=["tall", "wide"])
def test_every_way_to_a_store_gives_the_same_files(tmp_path, columns):
    data, make = mixed_table(columns), partial(PLoM, positive=[1])
    model = make().fit(data)
    learned = model.sample(200, TARGETS)
    learned.save(tmp_path / "saved")
    model.sample(200, TARGETS, store=tmp_path / "sampled")
    make().fit(data, store=tmp_path / "fitted").sample(200, TARGETS, store=tmp_path / "beside")
    plomdist.load_model(tmp_path / "fitted").sample(200, TARGETS).save(tmp_path / "fitted")
    make().fit(data, store=tmp_path / "both").sample(200, TARGETS, store=tmp_path / "both")
    returned = plomdist.learn(data, tmp_path / "learned", 200, model=make(), constraints=TARGETS)
    load(tmp_path / "learned").save(tmp_path / "copied")
    load(tmp_path / "learned").model.sample(200, TARGETS, store=tmp_path / "again")
    assert len(os.listdir(tmp_path)) == 8
    for folder in tmp_path.iterdir():
        assert contents(folder) == contents(tmp_path / "saved"), folder.name
    assert np.array_equal(returned.to_numpy(), learned.to_numpy())
    shutil.rmtree(tmp_path / "learned")
    assert np.array_equal(load(tmp_path / "copied").to_numpy(), learned.to_numpy())


@pytest.mark.parametrize("where", ["memory", "store", "temporary folder"])
def test_a_model_outlives_its_input(tmp_path, monkeypatch, where):
    data = scenarios.table(40, 30_000)
    expected = PLoM().fit(data).sample(50).to_numpy()
    if where == "temporary folder":
        monkeypatch.setattr("plomdist.results.fitting._BASIS_IN_MEMORY", 0)
    np.save(tmp_path / "data.npy", data)
    model = PLoM().fit(tmp_path / "data.npy", store=tmp_path / "model.zarr" if where == "store" else None)
    (tmp_path / "data.npy").unlink()
    gc.collect()
    assert np.array_equal(model.sample(50).to_numpy(), expected)


def test_a_refused_job_leaves_the_model_and_the_disk_as_they_were(tmp_path):
    model = PLoM().fit(scenarios.table())
    before = model.sample(50).to_numpy()
    far = plomdist.Moments([0], [99.0])
    with pytest.raises(PlomError):
        plomdist.learn(scenarios.table(20, 60_000), tmp_path / "new/run.zarr", 50, model=model, constraints=far)
    assert not os.listdir(tmp_path)
    assert np.array_equal(model.sample(50).to_numpy(), before)


def test_any_lost_cut_or_flipped_file_is_an_error(store):
    rng = np.random.default_rng(0)
    for name, raw in contents(store).items():
        flipped = [bytearray(raw) for _ in range(3)]
        for copy in flipped:
            # Not a digit of the manifest, where a last place can change and mean the same number.
            places = [at for at, byte in enumerate(raw) if name != "zarr.json" or chr(byte) not in "0123456789e"]
            copy[rng.choice(places)] ^= 1 << rng.integers(8)
        for damaged in [None, b"", raw[:-1], *flipped]:
            (store / name).unlink() if damaged is None else (store / name).write_bytes(damaged)
            with pytest.raises(PlomError, match="damaged"):
                load(store)
        (store / name).write_bytes(raw)
    load(store, verify=True)


def test_a_changed_number_in_the_manifest_is_an_error(store):
    (store / "zarr.json").write_text((store / "zarr.json").read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(PlomError, match="checksum"):
        load(store)


def test_a_large_basis_is_checked_as_it_is_read(tmp_path):
    store = tmp_path / "run.zarr"
    learned = plomdist.learn(scenarios.table(40, 60_000), store, 50)
    shutil.copy(store / "modes/c/0/0", store / "modes/c/1/0")  # whole, but in the wrong place
    for action in (
        learned.to_numpy,
        learned.mean,
        partial(learned.save, tmp_path / "copy.zarr"),
        partial(learned.export, tmp_path / "samples.zarr"),
        partial(load, store, verify=True),
    ):
        with pytest.raises(PlomError, match="damaged"):
            action()
    (store / "modes/c/1/0").unlink()
    with pytest.raises(PlomError, match="missing"):
        load(store)


def test_a_newer_format_is_refused(store):
    group = json.loads((store / "zarr.json").read_text())
    group["attributes"]["plomdist"]["format"] = 3
    (store / "zarr.json").write_text(json.dumps(group))
    with pytest.raises(PlomError, match=r"version 3.*Upgrade"):
        load(store)


def test_what_is_no_result_is_named(tmp_path):
    zarr.create_array(tmp_path / "data.zarr", data=np.ones(3))
    PLoM().fit(scenarios.table(), store=tmp_path / "model.zarr")
    messages = {"data.zarr": "not a plomdist result", "absent": "cannot be found", "model.zarr": "load_model"}
    for name, message in messages.items():
        with pytest.raises(PlomError, match=message):
            load(tmp_path / name)


def test_overwriting_is_explicit(store, learned):
    other, before = learned.model.sample(30, seed=1), contents(store)
    for action in (other.save, lambda path: learned.model.sample(30, store=path)):
        with pytest.raises(PlomError, match="--overwrite"):
            action(store)
    with pytest.raises(PlomError, match="far outside"):
        learned.model.sample(30, plomdist.Moments([0], [99.0]), store=store, overwrite=True)
    assert contents(store) == before
    other.save(store, overwrite=True)
    assert load(store).fingerprint == other.fingerprint
    assert os.listdir(store.parent) == [store.name]


@pytest.mark.parametrize("file", ["other/thesis.tex", "other.partial/thesis.tex", "other", "run.zarr/notes.txt"])
def test_a_users_files_are_never_replaced(store, learned, file):
    (store.parent / file).parent.mkdir(exist_ok=True)
    (store.parent / file).write_text("precious")
    before = contents(store.parent)
    with pytest.raises(PlomError, match="Move it"):
        learned.save(store.parent / file.split("/")[0].removesuffix(".partial"), overwrite=True)
    assert contents(store.parent) == before


def test_a_kill_while_replacing_leaves_one_whole_result(store, learned, tmp_path):
    learned.model.sample(30, seed=1).save(tmp_path / "new.zarr")
    output = succeed(scenarios.python(scenarios.replace_and_die, tmp_path / "new.zarr", store))
    assert output.split()[-3:] == ["old", "old", "new"]


def test_an_interrupted_replacement_keeps_the_old_result_and_resumes(store, learned):
    def interrupt(label, *_):
        if label == "Sampling":
            raise KeyboardInterrupt

    with plomdist.listening(interrupt), pytest.raises(KeyboardInterrupt):
        learned.model.sample(30, seed=1, store=store, overwrite=True)
    assert load(store).fingerprint == learned.fingerprint
    learned.model.sample(30, seed=1, store=store, resume=True)
    assert load(store).settings["seed"] == 1


def test_loading_runs_no_code(tmp_path, monkeypatch):
    model, calls = PLoM().fit(scenarios.table()), []
    target = plomdist.Expectation(lambda x: calls.append(1) or x[:, 0], 0.1)
    expected = model.sample(50, target, store=tmp_path / "run.zarr").to_numpy()
    calls.clear()
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    assert np.array_equal(load(tmp_path / "run.zarr", verify=True).to_numpy(), expected)
    assert not calls
    for name in contents(tmp_path / "run.zarr"):  # there is nothing but JSON and plain numbers to load
        assert name.endswith("zarr.json") or "/c/" in name
    types = {array.dtype.name for _, array in zarr.open_group(tmp_path / "run.zarr", mode="r").arrays()}
    assert types <= {"float32", "float64", "int64"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [3, 60_000])
def test_zarr_and_xarray_open_a_store(tmp_path, columns):
    learned = plomdist.learn(scenarios.table(40, columns), tmp_path / "run.zarr", 50, model=PLoM(law="reduced"))
    group = zarr.open_group(tmp_path / "run.zarr", mode="r")
    values = group["summary"][:, 0] + group["coordinates"][:] @ group["modes"][:].T
    assert np.allclose(values, learned.to_numpy(), rtol=1e-12, atol=1e-12)
    dataset = xr.open_zarr(tmp_path / "run.zarr", consolidated=False).load()
    assert dataset.coordinates.dims == ("sample", "coordinate")
    assert np.array_equal(dataset.coordinates, learned.latent)


def test_a_store_of_format_1_still_opens(tmp_path):
    """The archive is never made again: it stands for the results that users keep."""
    shutil.unpack_archive(TESTS / "stores" / "format-1.zip", tmp_path)
    learned = load(tmp_path / "run.zarr", verify=True)
    expected = np.loadtxt(tmp_path / "samples.csv", delimiter=",", skiprows=1)
    assert np.allclose(learned.to_numpy(), expected, rtol=1e-12, atol=1e-12)
    assert learned.model.columns.names == ["load", "stiffness", "cracked", "drift", "tilt"]
    assert learned.diagnostics.converged and learned.diagnostics.targets.target.tolist() == [0.3, 1.1]
    assert learned.model.sample(100).to_numpy("stiffness").min() > 0
    with pytest.raises(PlomError, match="an earlier version of plomdist started it"):
        plomdist.learn(scenarios.mixed_table(), tmp_path / "run.zarr", 100, resume=True)


@pytest.mark.parametrize("law", ["regression", "reduced"])
def test_a_store_of_format_2_still_opens(tmp_path, law):
    """Made by `scenarios.write_format_archive`."""
    shutil.unpack_archive(TESTS / "stores" / "format-2.zip", tmp_path)
    learned = load(tmp_path / f"{law}.zarr", verify=True)
    assert np.allclose(learned.to_numpy(), np.load(tmp_path / f"{law}.npy"), rtol=1e-12, atol=1e-12)
    assert learned.model.law_ == law and learned.diagnostics.targets.target.tolist() == [0.3]
    again = learned.model.sample(1000)
    assert again.to_numpy(["table.stiffness", "stress"]).min() >= 0 and abs(again.to_numpy("sway")).max() < 1
    assert np.unique(again.to_numpy(["table.cracked", "yielded"])).tolist() == [0, 1]
