"""The examples as a user runs them, with AP2 at a small size."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

import plomdist
from plomdist.cli.main import main
from plomdist.problems import ap1, ap2, helix
from plomdist.problems.measured_moments import moments_of

SCRIPTS = Path(__file__).parents[2] / "examples"
MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
MESH = ap2.Mesh((5, 2, 1))
SMALL = ["--mesh", "5", "2", "1", "--rows", "60", "--experiment-rows", "100", "--samples", "1000", "--assess", "100"]


def rerun(output):
    """Run the command that an example prints last, and return its result."""
    command = shlex.split(output.splitlines()[-1])
    assert main(command[1:]) == 0
    return plomdist.load(command[-1])


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The scripts' small problem, on one local thread."""
    folder = tmp_path_factory.mktemp("local")
    training = ap2.training_set(folder / "training.zarr", 60, mesh=MESH, engine=1)
    targets = moments_of(ap2.experiment(folder / "experiment.zarr", 100, mesh=MESH, engine=1)[:])
    model = plomdist.PLoM(pca_tol=1e-3)
    plomdist.learn(training, folder / "learned.zarr", 1000, model=model, constraints=targets, engine=1)
    return folder


@pytest.mark.parametrize("engine", ["mpi", "dask"])
def test_scripts_give_the_same_bits_as_one_thread(tmp_path, local, engine):
    if engine == "mpi" and not MPIEXEC:
        pytest.skip("no mpiexec")
    launcher = [MPIEXEC, "-n", "2"] if engine == "mpi" else []
    command = [*launcher, sys.executable, SCRIPTS / f"ap2_{engine}.py", tmp_path, "--small"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    for name in ("training.zarr", "experiment.zarr"):
        np.testing.assert_array_equal(zarr.open_array(tmp_path / name)[:], zarr.open_array(local / name)[:])
    learned = plomdist.load(local / "learned.zarr")
    np.testing.assert_array_equal(plomdist.load(tmp_path / "learned.zarr").to_numpy(), learned.to_numpy())
    solved = 1e3 * ap2.model_response(learned, 100, mesh=MESH)[:, MESH.reported_columns]
    assert result.stdout.count(str(solved.std(axis=0).round(2))) == 1


def test_model_response_solves_the_learned_fields(local):
    learned, beam = plomdist.load(local / "learned.zarr"), ap2.Beam(MESH)
    solved = ap2.model_response(learned, 60, mesh=MESH)
    for q, w in zip(solved, learned.to_numpy(rows=slice(60))[:, MESH.n_q :], strict=True):
        # The response is linear in the load, so whatever its angles, three loads span it.
        span = np.column_stack([beam.response(w, angles) for angles in np.eye(3)])
        np.testing.assert_allclose(span @ np.linalg.lstsq(span, q)[0], q, atol=1e-9)
    with pytest.raises(plomdist.PlomError, match="Pass the mesh"):
        ap2.model_response(learned, 60)


def test_ap2(tmp_path, capsys, local):
    assert main(["example", "ap2", "--out", str(tmp_path), *SMALL, "--sizes", "5", "40"]) == 0
    output = capsys.readouterr().out
    assert sorted(int(file.name.split("-")[1]) for file in tmp_path.glob("*.png")) == [5, 6, 7, 8, 9, 10]
    measured = 1e3 * zarr.open_array(local / "experiment.zarr")[:][:, [1, 6, 8]].std(axis=0, ddof=1)
    row = next(line.split() for line in output.splitlines() if line.split()[:2] == ["std", "learned"])
    error = 0.01 + 3 / np.sqrt(2 * 1000)  # the law's miss, and the sampling noise of 1,000 rows
    np.testing.assert_allclose([float(cell) for cell in row[2::3]], measured, rtol=error)
    assert row[4::3] == ["7.38)", "1.23)", "3.18)"]
    np.testing.assert_allclose(rerun(output).std(), plomdist.load(local / "learned.zarr").std(), rtol=1e-3)

    again = ["--dispersion", "0.4", "--lengths", "0.17", "--no-figures"]
    assert main(["example", "ap2", "--out", str(tmp_path), *SMALL, *again]) == 0
    assert zarr.open_array(tmp_path / "training.zarr")[0, 0] != zarr.open_array(local / "training.zarr")[0, 0]


def test_ap1(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["example", "ap1"]) == 0
    assert main(["example", "ap1", "--figures"]) == 0
    assert len(list(tmp_path.glob("ap1-example/figure-*.png"))) == 5
    samples, measured = rerun(capsys.readouterr().out).to_numpy(), ap1.experiment()
    for q in (samples[:, :200], ap1.response(samples[:, 200:])):
        for moment in (np.mean, np.std):
            wanted = moment(measured, axis=0)
            assert np.linalg.norm(moment(q, axis=0) - wanted) < 0.02 * np.linalg.norm(wanted)


def test_ap1_does_not_load_matplotlib(tmp_path):
    script = "import sys; from plomdist.cli.main import main; "
    script += "sys.exit(main(['example', 'ap1']) or 'matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_helix(tmp_path, capsys):
    assert main(["example", "helix", "--out", str(tmp_path), "--figures"]) == 0
    assert (tmp_path / "helix.png").exists()
    samples = rerun(capsys.readouterr().out).to_numpy()
    assert helix.distance(samples).mean() < 3 * helix.distance(helix.training_set()).mean()


def test_refusals_change_nothing(tmp_path, capsys):
    (tmp_path / "training.csv").write_text("mine")
    assert main(["example", "ap1", "--out", str(tmp_path)]) == 1
    assert "no example wrote" in capsys.readouterr().err
    assert main(["example", "ap2", "--out", str(tmp_path / "new"), "--dispersion", "0.9"]) == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
