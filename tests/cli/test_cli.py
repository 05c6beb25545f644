"""`plomdist learn` and the help, as a user meets them."""

import argparse
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from families import make

import plomdist
from plomdist.cli.main import build_parser, main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(make("skewed", 80), columns=list("abc")).to_csv("data.csv", index=False)
    return tmp_path


def learn(*options, data="data.csv"):
    return main(["learn", data, "--samples=500", "--out=run.zarr", *options])


def test_the_command_gives_the_bits_of_the_python_call(folder, capsys):
    (folder / "targets.csv").write_text("column,mean,std\na,1.5,\n")
    assert (
        learn("--constraints=targets.csv", "--seed=3", "--positive", "a", "b", "--bounds", "c=0:50", "--chains=3") == 0
    )
    assert "constraints met" in capsys.readouterr().out
    model = plomdist.PLoM(positive=["a", "b"], bounds={"c": (0, 50)}).fit("data.csv")
    expected = model.sample(500, plomdist.Moments("a", 1.5), seed=3, chains=3)
    np.testing.assert_array_equal(plomdist.load("run.zarr").to_numpy(), expected.to_numpy())


def test_the_papers_parameters_are_recorded(folder):
    given = {"epsilon": 2.0, "n_basis": 9, "damping": 1.5, "time_step": 0.1, "burn_in": 7, "thinning": 4}
    assert learn("--no-balance", *(f"--{name.replace('_', '-')}={value}" for name, value in given.items())) == 0
    assert plomdist.load("run.zarr").settings.items() >= {**given, "balance": False, "seed": 0}.items()


def test_the_best_attempt_is_kept_only_on_request_and_marked(folder, capsys):
    (folder / "targets.csv").write_text("column,mean,std\na,99,\n")
    assert learn("--constraints=targets.csv") == 1 and not (folder / "run.zarr").exists()
    assert learn("--constraints=targets.csv", "--allow-unconverged") == 0
    assert "NOT MET" in capsys.readouterr().out and not plomdist.load("run.zarr").diagnostics.converged


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"data.csv": "a,b\n1.5,2\n3,inf\n5,7\n2,1\n4,4\n"}, [], "inf"),
        ({"data.csv": "a,b\n1.5,2\n3,1\n"}, [], "too few rows"),
        ({"t.csv": "column,mean,std\nd,1,1\n"}, ["--constraints=t.csv"], "'d'"),
        ({"t.csv": "column,mean,std\na,1,-1\n"}, ["--constraints=t.csv"], "negative"),
        ({"run.zarr": "mine"}, ["--overwrite"], "never replaced"),
        ({}, ["--constraints=absent.csv"], "absent.csv"),
        ({}, ["--samples=0"], "number of samples"),
        ({}, ["--bounds", "a=1"], "NAME=LOW:HIGH"),
        ({}, ["--positive", "z"], "'z'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(folder, capsys, files, options, message):
    for name, text in files.items():
        (folder / name).write_text(text)
    before = {path: path.read_bytes() for path in folder.rglob("*")}
    assert learn(*options) == 1
    errors = capsys.readouterr().err
    assert errors.count("plomdist: error:") == 1 and message in errors
    assert set(folder.rglob("*")) == set(before) and all(path.read_bytes() == data for path, data in before.items())


def test_every_option_says_what_it_is_for():
    def check(parser):
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for command in action.choices.values():
                    check(command)
            else:
                assert len(action.help or "") > 10, (parser.prog, action.dest)
        parser.format_help()

    check(build_parser())


def test_the_help_loads_no_numerical_library():
    script = "import sys; from plomdist.cli.main import build_parser; build_parser(); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
