"""predict, optimize, validate and the design example, as a user runs them, on every engine."""

import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import plomdist
from plomdist.cli.main import main

ROOT = Path(__file__).parents[2]
MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A constrained result, with its data beside it."""
    folder, rng = tmp_path_factory.mktemp("prediction"), np.random.default_rng(0)
    a, b, noise = rng.random((3, 80))
    table = pd.DataFrame({"a": a, "b (mm)": b, "=y": (a - 0.4) ** 2 + b + 0.1 * noise, "z": a + 0.2 * noise**2})
    table.to_csv(folder / "data.csv", index=False)
    constraint = plomdist.Moments("z", mean=0.6)
    plomdist.learn(folder / "data.csv", folder / "run.zarr", 500, constraints=constraint)
    return folder / "run.zarr"


@pytest.fixture
def command(capsys, monkeypatch, tmp_path, run):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        assert main(shlex.split(line.replace("RUN", str(run)))) == status
        return capsys.readouterr()[status]

    return call


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("a,b (mm)\n0.5,0.25\n9,0.5\n", ""),
        ("case;B (mm);a;z\nfirst;0,25;0,5;\nsecond;0,5;9;\n", ""),
        ("0.5 0.25\n9 0.5\n", "--given a 'b (mm)'"),
        ("a,z,b (mm),other\n0.5,1,0.25,3\n9,1,0.5,4\n", "--given a 'b (mm)'"),
    ],
)
def test_predict(command, run, table, options):
    Path("points.csv").write_text(table)
    result = pd.read_csv(io.StringIO(command(f"predict RUN points.csv --above 0.5 {options}")))
    given = plomdist.load(run).given([0, 1], [[0.5, 0.25], [9, 0.5]])
    np.testing.assert_allclose(result["'=y_mean"], given.mean("=y")[:, 0], rtol=1e-5)
    np.testing.assert_allclose(result["z_q95"], given.quantile("z", 0.95)[:, 0], rtol=1e-5)
    np.testing.assert_allclose(result["z_above_0.5"], given.exceedance("z", 0.5)[:, 0], rtol=1e-5)
    assert result["outside_data"].tolist() == [0, 1]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_predictions_are_written_once(command, suffix):
    line = f"predict RUN --at a=0.5 --outputs z --quantiles --out out.{suffix}"
    command(line)
    assert plomdist.read(f"out.{suffix}").columns.names == ["a", "z_mean", "z_std", "outside_data"]
    assert "--overwrite" in command(line, 1)
    command(f"{line} --overwrite")


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ("a,b (m)\n0.5,0.2\n", "", r"Did you mean 'b \(mm\)'"),
        ("a,z\n0.5,0.2\n0.4,high\n0.3,0.1\n", "", "'high' in line 3"),
        ("0.5,0.2\n0.4,0.3\n", "", "--given"),
        ("a\n0.5\n", "--given a z", "has no column z"),
        ("a\n0.5\n", "--at a=1", "either"),
        ("a\n0.5\n", "--out out.txt", "format"),
    ],
)
def test_predict_refusals(command, table, options, words):
    Path("points.csv").write_text(table)
    assert re.search(words, command(f"predict RUN points.csv {options}", 1))


def test_optimize(command, run):
    start = "optimize RUN --design a 'b (mm)' --minimize 'quantile(=y, 90%)' --bounds 'b (mm)=0.2:'"
    printed = json.loads(command(f"{start} --subject-to 'probability(z > 0.4) < 0.1' 'z>-1' --json"))
    limits = [plomdist.Probability("z", above=0.4) < 0.1, plomdist.Mean("z") > -1]
    expected = plomdist.optimize(plomdist.load(run), [0, 1], plomdist.Quantile("=y", 0.9), limits, {1: (0.2, None)})
    assert printed == expected.to_json()
    assert "No design is feasible" in command(f"{start} --subject-to z", 1)
    assert "not understood" in command(f"{start} --subject-to 'z < a'", 1)


def test_bands_noise_and_combinations(command, run):
    line = "predict RUN --at a=0.5 --outputs 'max(=y, z)' --quantiles 0.9 --above 0.8 --band 0.8 --noise a=10%"
    result = pd.read_csv(io.StringIO(command(line)))
    given = plomdist.load(run).given("a", 0.5, noise="10%")
    largest = plomdist.Derived(lambda rows: rows.max(axis=1), [2, 3])
    assert result["max(=y, z)_above_0.8_high"][0] == pytest.approx(given.exceedance_band(largest, 0.8, 0.8)[1].item())
    assert result["max(=y, z)_q90_low"][0] == pytest.approx(given.quantile_band(largest, 0.9, 0.8)[0].item())
    assert "not a given column" in command("predict RUN --at a=0.5 --noise z=1", 1)
    line = "optimize RUN --design a --maximize a --subject-to 'probability(sum(=y,z) > 1.6) < 0.2' --confidence 0.9"
    assert json.loads(command(f"{line} --json"))["probability"] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_sensitivity(command, run, suffix):
    assert "first_order" in command(f"sensitivity RUN --inputs 0:2 --out indices.{suffix}")
    table = getattr(pd, f"read_{suffix.replace('xlsx', 'excel')}")(f"indices.{suffix}")
    assert table["output"][0] == ("'=y" if suffix == "csv" else "=y")
    np.testing.assert_allclose(table["total"], plomdist.load(run).sensitivity(None, [0, 1]).total.ravel())


def test_chaos_and_suggest(command, run):
    learned = plomdist.load(run)
    assert "degree" in command("chaos RUN --inputs 0:2 --outputs z --out chaos.json")
    assert json.loads(Path("chaos.json").read_text()) == learned.chaos("z", [0, 1]).to_json()
    command("suggest RUN --inputs 0:2 --count 4 --out next.csv")
    pd.testing.assert_frame_equal(pd.read_csv("next.csv"), learned.suggest(4, inputs=[0, 1]))
    assert "never" in command(f"suggest RUN --inputs 0:2 --out {run.parent / 'data.csv'} --overwrite", 1)


def test_suggested_categories_are_written_as_text(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": rng.random(40), "metal": rng.choice(["tin", "iron", "zinc"], 40)})
    table["y"] = table["t"] * table["metal"].map({"tin": 1, "iron": 3, "zinc": 2})
    learned = plomdist.learn(table, "metals.zarr", 40, model=plomdist.PLoM(inputs=["t", "metal"]))
    command("suggest metals.zarr --count 5 --out next.csv")
    assert pd.read_csv("next.csv")["metal"].tolist() == learned.suggest(5)["metal"].tolist()


def test_validate(command, run):
    assert "coverage" in command(f"validate {run.parent / 'data.csv'} --given 0:2 --outputs z --out rows.csv")
    np.testing.assert_allclose(pd.read_csv("rows.csv")["z_observed"], pd.read_csv(run.parent / "data.csv")["z"])


def test_design_example(command):
    output = command("example design --rows 300 --samples 600")
    assert Path("design-example/contours.png").exists()
    assert command(output.splitlines()[-1].replace("plomdist", "", 1)) in output


def test_the_example_script(capsys):
    runpy.run_path(str(ROOT / "examples" / "predict_and_optimize.py"))
    assert "Found the best feasible design" in capsys.readouterr().out


def answers(run, engine):
    learned, points = plomdist.load(run), np.random.default_rng(1).random((50, 2))
    parts = [plomdist.optimize(learned, [0, 1], 2, plomdist.Mean(3) < 0.4, engine=engine).x]
    for options in ({}, {"tuning": "shared"}, {"method": "kernel"}):
        given = learned.given([0, 1], points, engine=engine, **options)
        parts += [given.mean(), given.std(), given.quantile(None, 0.9), given.sample(None, 3)]
        parts += given.exceedance_band(None, 0.5)
    asked = {"inputs": [0, 1], "engine": engine}
    parts += [
        learned.sensitivity(**asked).total,
        learned.chaos(**asked).coefficients,
        learned.suggest(3, **asked).values,
    ]
    field = np.sin(points[:30, :1] * np.linspace(0, 3, 300)) + points[:30, 1:] ** 2
    data = {"w": points[:30], "u": field, "suggested": np.arange(30) >= 25}
    wide = plomdist.PLoM(inputs="w").fit(data, engine).sample(30, engine=engine)
    parts += [
        wide.sensitivity(engine=engine).total,
        wide.chaos(engine=engine).error,
        wide.suggest(3, engine=engine).values,
    ]
    parts.append(plomdist.validate(run.parent / "data.csv", [0, 1], folds=2, engine=engine).low)
    return np.concatenate([part.ravel() for part in parts])


@pytest.fixture(scope="module")
def expected(run):
    return answers(run, 3)


def test_dask_gives_the_same_bits(run, expected):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        np.testing.assert_array_equal(answers(run, client), expected)


@pytest.mark.skipif(not MPIEXEC, reason="no mpiexec")
def test_mpi_gives_the_same_bits(run, expected, tmp_path):
    subprocess.run([MPIEXEC, "-n", "2", sys.executable, __file__, run, tmp_path], check=True, timeout=300)
    for rank in range(2):
        np.testing.assert_array_equal(np.load(tmp_path / f"{rank}.npy"), expected)


if __name__ == "__main__":
    from mpi4py import MPI

    np.save(Path(sys.argv[2], f"{MPI.COMM_WORLD.rank}.npy"), answers(Path(sys.argv[1]), MPI.COMM_WORLD))


def test_failures_masks_and_readings_are_named(command):
    a = np.random.default_rng(0).random(60)
    table = pd.DataFrame({"a": a, "b": a[::-1], "y": np.where(a > 0.8, np.nan, a**2), "hole": np.nan})
    data = {"a": a, "y": table.y.to_numpy(), "u": table[["b", "hole"]].to_numpy()}
    plomdist.learn(plomdist.read(data, missing="failed"), "f.zarr", 60)
    names = command("predict f.zarr --at a=0.5 --above 0.3 --band 0.9").splitlines()[0].split(",")
    assert {"y_above_0.3_or_failed", "y_above_0.3_or_failed_high", "u[0]_above_0.3"} <= set(names)
    assert "u[1] is masked" in command("predict f.zarr --at a=0.5 --outputs u[1]", 1)
    assert "once with --outputs 'max(u)'" in command("sensitivity f.zarr --outputs y max(u)", 1)
    table.iloc[:, :3].dropna().to_csv("runs.csv", index=False)
    Path("read.csv").write_text("column,value,noise\ny,0.25,0.02\n")
    printed = command("learn runs.csv --constraints read.csv --out m.zarr")
    assert "10,000 samples" in printed and "posterior given 1 reading" in printed and "Newton" not in printed
