"""A killed job continues, on any engine, to the bits of an unbroken one.

PLOMDIST_KILLS=50 sets the number of random kill points, and puts every engine among those killed.
"""

import json
import os
import shutil
import signal
import time

import numpy as np
import pytest
import scenarios
from processes import contents, kill_all, mpiexec, run, started, succeed, wait_until

import plomdist
from plomdist import PlomError

KILLS = int(os.environ.get("PLOMDIST_KILLS", 0))
TARGETS = plomdist.Moments([0], [0.4], [1.3])


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    """The data, and the files that an unbroken job makes of them."""
    folder = tmp_path_factory.mktemp("unbroken")
    scenarios.write_simulation(folder / "data.zarr")
    scenarios.learn_and_export(folder / "data.zarr", folder / "whole", 1)
    return folder / "data.zarr", contents(folder / "whole")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The same for a table with a positive and a discrete column."""
    folder = tmp_path_factory.mktemp("unbroken")
    np.save(folder / "data.npy", scenarios.mixed_table())
    scenarios.learn_and_export(folder / "data.npy", folder / "whole", 1)
    return folder / "data.npy", contents(folder / "whole")


@pytest.fixture(scope="module")
def client():
    with scenarios.engine_named("dask") as client:
        yield client


def on(engine, command):
    return [*mpiexec(2), *command] if engine == "mpi" else command


def resume(engine, data, folder, request):
    if engine == "mpi":
        succeed(on(engine, scenarios.python(scenarios.run_job, data, folder, engine)))
    else:
        scenarios.learn_and_export(data, folder, request.getfixturevalue("client") if engine == "dask" else 2)


def labels_of(job, *arguments, **options):
    seen = []
    with plomdist.listening(lambda label, *_: seen.append(label)):
        job(*arguments, **options)
    return seen


@pytest.mark.parametrize(
    ("stage", "first", "second"),
    list(
        zip(
            scenarios.STAGES,
            ["1", "1", "mpi", "1", "1", "dask", "1", "1"],
            ["dask", "dask", "2", "dask", "dask", "2", "mpi", "dask"],
            strict=True,
        )
    ),
)
def test_a_kill_in_each_stage(simulation, tmp_path, request, stage, first, second):
    data, whole = simulation
    killed = run(on(first, scenarios.python(scenarios.die_in, stage, first, "learn_and_export", data, tmp_path)))
    assert killed.returncode and "Traceback" not in killed.stdout, killed.stdout
    assert not (tmp_path / "samples.zarr").exists()
    if stage != "Exporting":
        with pytest.raises(PlomError, match=r"unfinished.*--resume"):
            plomdist.load(tmp_path / "run.zarr")
    resume(second, data, tmp_path, request)
    assert contents(tmp_path) == whole


@pytest.mark.parametrize("point", range(KILLS or 2))
def test_a_kill_at_random(tmp_path, request, point):
    """Even points die at a change to the file system, and odd ones at a moment by the clock."""
    (data, whole), rng = (
        request.getfixturevalue("simulation" if point % 4 in (1, 2) else "table"),
        np.random.default_rng(point),
    )
    engines = ["1", "2", "mpi", "dask"] if KILLS else ["1", "dask"]
    first = rng.choice(engines) if KILLS and point % 2 else "1"
    changes = 0 if point % 2 else rng.integers(1, 200)
    with started(on(first, scenarios.python(scenarios.run_job, data, tmp_path, first, changes))) as job:
        if changes:
            job.wait()
        else:
            wait_until(lambda: os.listdir(tmp_path), job)
            time.sleep(rng.uniform(0, 2 if first == "dask" else 1))
            kill_all(job)
    print(f"killed on {first}: {job.wait() != 0}, leaving {sorted(os.listdir(tmp_path))}")
    resume(rng.choice([engine for engine in engines if engine != first]), data, tmp_path, request)
    assert contents(tmp_path) == whole


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    """A small job that was interrupted when it had written its samples, and an unbroken one."""
    folder = tmp_path_factory.mktemp("stopped")

    def listener(label, done, total):
        if label == "Sampling" and done == total:
            raise KeyboardInterrupt

    with plomdist.listening(listener), pytest.raises(KeyboardInterrupt):
        learn(folder / "stopped" / "run.zarr")
    learn(folder / "whole.zarr")
    return folder


@pytest.fixture
def stopped(stopped_once, tmp_path):
    shutil.copytree(stopped_once / "stopped", tmp_path, dirs_exist_ok=True)
    return tmp_path / "run.zarr"


def learn(out, data=None, n_samples=400, constraints=TARGETS, **options):
    data = scenarios.table() if data is None else data
    return plomdist.learn(data, out, n_samples, constraints=constraints, **options)


def test_saved_work_is_not_repeated(stopped, stopped_once):
    written = (stopped.parent / "run.zarr.partial/result/coordinates/c/0/0").stat().st_mtime_ns
    assert "The fit is done already" in labels_of(learn, stopped, resume=True)
    assert (stopped / "coordinates/c/0/0").stat().st_mtime_ns == written
    assert contents(stopped) == contents(stopped_once / "whole.zarr")


@pytest.mark.parametrize("changed", ["code", "file"])
def test_a_changed_function_is_refused(tmp_path, changed):
    """No row of the data reaches either cap, but samples do."""
    data, offset = scenarios.table(), tmp_path / "offset"
    cap = data[:, 0].max() + 0.01

    def attempt(cap):
        capped = plomdist.Expectation(lambda v: np.minimum(v, cap) + float(offset.read_text()), 0.2, columns=[0])
        return learn(tmp_path / "run.zarr", data, constraints=capped, resume=True)

    offset.write_text("0")
    assert attempt(cap).fingerprint == attempt(cap).fingerprint
    offset.write_text("0.1" if changed == "file" else "0")
    with pytest.raises(PlomError, match="the constraints changed"):
        attempt(cap + (changed == "code"))


def test_a_finished_run_is_left_alone(tmp_path):
    first = learn(tmp_path / "run.zarr", resume=True)
    stamps = {file: file.stat().st_mtime_ns for file in (tmp_path / "run.zarr").rglob("*")}
    assert "Sampling" not in labels_of(learn, tmp_path / "run.zarr", resume=True)
    assert learn(tmp_path / "run.zarr", resume=True).fingerprint == first.fingerprint
    assert {file: file.stat().st_mtime_ns for file in stamps} == stamps
    assert os.listdir(tmp_path) == ["run.zarr"]


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": scenarios.table() + np.eye(150, 3) * 1e-12}, "the data changed"),
        ({"constraints": plomdist.Moments([0], [0.41], [1.3])}, "the constraints changed"),
        ({"constraints": ()}, "the constraints changed"),
        ({"seed": 1}, "seed was 0"),
        ({"n_samples": 401}, "n_samples was 400"),
        ({"model": plomdist.PLoM(pca_tol=1e-3)}, "pca_tol was 1e-06"),
    ],
)
def test_a_changed_job_is_refused_and_loses_nothing(stopped, finished, change, message):
    if finished:
        learn(stopped, resume=True)
    before = contents(stopped.parent)
    with pytest.raises(PlomError, match=message):
        learn(stopped, resume=True, **change)
    assert contents(stopped.parent) == before


def test_an_unfinished_run_needs_resume_or_overwrite(stopped):
    with pytest.raises(PlomError, match="started and not finished"):
        learn(stopped)
    assert learn(stopped, seed=1, overwrite=True).settings["seed"] == 1


@pytest.mark.parametrize(
    "victim", ["scratch/batch-*", "result/coordinates/c/0/0", "result/summary/c/0/0", "job/identity.json"]
)
@pytest.mark.parametrize("place", [0.02, 0.5, None])
def test_damaged_checkpoints_are_made_again(stopped, stopped_once, victim, place):
    file = min(stopped.parent.glob(f"*.partial/{victim}"))
    raw = bytearray(file.read_bytes())
    if place is None or victim.endswith(".json"):  # as a power cut leaves it
        del raw[int(len(raw) * (place or 0)) :]
    else:
        raw[int(len(raw) * place)] ^= 1
    file.write_bytes(raw)
    learn(stopped, resume=True)
    assert contents(stopped) == contents(stopped_once / "whole.zarr")


def test_another_environment_is_mentioned(stopped):
    file = stopped.parent / "run.zarr.partial/scratch/environment.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "numpy": "1.0"}))
    assert any("started with numpy 1.0" in label for label in labels_of(learn, stopped, resume=True))


def test_a_drawn_seed_is_kept(tmp_path):
    first, second = (learn(tmp_path / "run.zarr", seed=None, resume=True) for _ in range(2))
    assert first.settings["seed"] == second.settings["seed"]


def test_a_script_that_fits_and_samples_one_store_continues_its_sampling(tmp_path, stopped_once):
    killed = run(scenarios.python(scenarios.die_in, "Sampling", 1, "fit_then_sample", tmp_path))
    assert killed.returncode == -signal.SIGKILL
    for _ in range(2):
        assert "The fit is done already" in labels_of(scenarios.fit_then_sample, tmp_path, 2)
    assert contents(tmp_path / "run.zarr") == contents(stopped_once / "whole.zarr")
    assert os.listdir(tmp_path) == ["run.zarr"]


def test_resume_needs_a_store():
    with pytest.raises(PlomError, match="`store`"):
        plomdist.PLoM().fit(scenarios.table(), resume=True)
