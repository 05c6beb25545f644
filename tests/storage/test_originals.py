"""No output replaces or spoils a file of the user's."""

import os
import shutil
from pathlib import Path

import dask.array
import numpy as np
import pytest
import scenarios
import zarr
from distributed import Client
from processes import contents
from zarr.storage import ZipStore

import plomdist
from plomdist import PlomError
from plomdist.cli.main import main
from plomdist.storage.files import Destination

DATA = scenarios.table(40)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    np.savetxt(folder / "data.csv", DATA, delimiter=",", header="a,b,c", comments="")
    (folder / "points.csv").write_text("a\n0.1\n")
    (folder / "targets.csv").write_text("column,mean\na,0.1\n")
    (folder / "targets.toml").write_text('[[moments]]\nfile = "targets.csv"\n')
    zarr.create_group(folder / "group.zarr").create_array("x", data=DATA)
    plomdist.learn(folder / "data.csv", folder / "run.zarr", 200).export(folder / "samples.zarr")
    return folder


@pytest.fixture
def folder(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    os.link("data.csv", "hard.csv")
    os.symlink("data.csv", "soft.csv")
    os.symlink(tmp_path, "again")
    return tmp_path


def refused(folder, capsys, command):
    before = contents(folder)
    assert main([*command.split(), "--overwrite"]) == 1
    assert contents(folder) == before
    return capsys.readouterr().err


@pytest.mark.parametrize("spelling", ["data.csv", "hard.csv", "soft.csv", "again/run.zarr/../data.csv"])
@pytest.mark.parametrize(
    "command",
    ["validate data.csv --given a", "convergence data.csv", "export run.zarr", "predict run.zarr points.csv"],
)
def test_the_data_are_never_replaced(folder, capsys, command, spelling):
    assert "never replaced" in refused(folder, capsys, f"{command} --out {spelling}")


@pytest.mark.parametrize(
    "command",
    [
        "predict run.zarr points.csv --out points.csv",
        "convergence data.csv --constraints targets.csv --out targets.csv",
        "convergence data.csv --constraints targets.toml --out targets.csv",
        "convergence group.zarr --scratch group.zarr",
        "learn group.zarr --samples 50 --out group.zarr/run.zarr",
        "learn run.zarr --samples 50 --out again/run.zarr",
        "learn run.zarr/summary --samples 50 --out run.zarr",
        "report run.zarr --out run.zarr/report.html",
        "export run.zarr --out group.zarr/samples.zarr",
    ],
)
def test_no_other_input_is_written_to(folder, capsys, command):
    message = refused(folder, capsys, command)
    assert "the input" in message or "is inside" in message


@pytest.mark.parametrize("opened", [str, plomdist.read, zarr.open, lambda path: {"x": zarr.open(path)["x"]}])
def test_python_calls_keep_out_of_their_data(folder, opened):
    before = contents(folder)
    with pytest.raises(PlomError, match="is inside"):
        plomdist.PLoM().fit(opened("group.zarr"), store="again/group.zarr/run.zarr")
    with pytest.raises(PlomError, match="holds the input"):
        plomdist.learn(plomdist.read(zarr.open("run.zarr/summary")), "run.zarr", 50, overwrite=True)
    assert contents(folder) == before


def test_data_are_known_after_a_move_or_an_addition(folder):
    Path("data.csv").rename("moved.csv")
    with open("moved.csv", "a") as file:
        file.write("1,2,3\n")
    with pytest.raises(PlomError, match="learned from"):
        plomdist.load("run.zarr").export("moved.csv", overwrite=True)
    with pytest.raises(PlomError, match="learned from"):
        plomdist.PLoM().fit("samples.zarr").sample(50).export("samples.zarr", overwrite=True)
    for _ in range(2):  # another file of the same name is no input
        plomdist.load("run.zarr").export("data.csv", overwrite=True)


def meanwhile(action):
    """Do `action` once, in the middle of a job."""
    pending = [action]
    return plomdist.listening(lambda *_: pending and pending.pop()())


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("thesis", ["new.zarr", "new.zarr/thesis.tex"])
def test_what_appears_at_the_output_is_kept_beside_the_result(folder, thesis, overwrite):
    def write():
        Path(thesis).parent.mkdir(exist_ok=True)
        Path(thesis).write_text("mine")

    with meanwhile(write), pytest.raises(PlomError, match=r"The result is in .*new-1.zarr"):
        plomdist.learn(DATA, "new.zarr", 50, overwrite=overwrite)
    assert Path(thesis).read_text() == "mine"
    assert len(plomdist.load("new-1.zarr", verify=True)) == 50
    assert not Path("new.zarr.partial").exists()


@pytest.mark.parametrize("notes", ["run.zarr/notes.txt", "run.zarr/summary/notes.txt"])
def test_a_file_put_in_the_old_result_saves_it(folder, notes):
    with meanwhile(Path(notes).touch), pytest.raises(PlomError, match=r"run-1.zarr"):
        plomdist.learn(DATA, "run.zarr", 50, overwrite=True)
    assert Path(notes).exists() and len(plomdist.load("run.zarr")) == 200


@pytest.mark.parametrize("name", ["new.csv", "points.csv"])
def test_a_file_written_meanwhile_is_kept(folder, name):
    with meanwhile(lambda: Path(name).write_text("mine")), pytest.raises(PlomError, match=r"-1.csv"):
        plomdist.load("run.zarr").export(name, overwrite=True)
    destination = Destination(name, overwrite=True)
    with pytest.raises(PlomError, match=r"-2.csv"), destination.draft() as draft:
        draft.write_text("result")
        Path(name).write_text("mine again")
    assert Path(name).read_text() == "mine again"
    assert Path(name.replace(".", "-2.")).read_text() == "result"


def test_a_zip_that_was_opened_for_writing_is_only_read(tmp_path):
    wide, path = scenarios.table(10, 3000), tmp_path / "data.zip"
    expected = plomdist.PLoM().fit(wide).training_rows()
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, set_as_default=False, **loopback) as client:
        store = ZipStore(path, mode="w")
        array = zarr.create_array(store, name="x", data=wide)
        assert np.allclose(plomdist.PLoM().fit(array, client).training_rows(), expected)
        lazy = dask.array.from_array(array, name=False)
        with pytest.raises(PlomError, match="open for writing"):
            plomdist.PLoM().fit(lazy, client)
        store.close()
        before = path.read_bytes()
        for engine in (client, 1):
            assert np.allclose(plomdist.PLoM().fit(array, engine).training_rows(), expected)
    assert path.read_bytes() == before
    assert np.array_equal(plomdist.read(path).to_numpy(), wide)


def test_an_example_keeps_a_table_that_the_user_has_changed(tmp_path, capsys):
    example = f"example helix --rows 30 --samples 60 --out {tmp_path}"
    assert [main(example.split()) for _ in range(2)] == [0, 0]
    (tmp_path / "training.csv").write_text("x,y,z\n1,2,3\n")
    assert main(example.split()) == 1 and "has been changed" in capsys.readouterr().err
    assert (tmp_path / "training.csv").read_text() == "x,y,z\n1,2,3\n"


@pytest.mark.parametrize("given", ["runs", "runs/**/field.npy"])
def test_a_file_for_each_run_is_kept_too(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    for index, row in enumerate(scenarios.table(12, 6)):
        Path(f"runs/{index}").mkdir(parents=True)
        np.save(f"runs/{index}/field.npy", row)
    learned = plomdist.learn(given, "run.zarr", 50)
    with pytest.raises(PlomError, match="learned from"):
        learned.export("runs/7/field.npy", overwrite=True)
