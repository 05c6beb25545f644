"""Real faults, met from the command line and from a user's script."""

import ipaddress
import os
import signal
from contextlib import contextmanager

import pytest
import scenarios
from processes import (
    OPEN_MPI,
    PLOMDIST,
    contents,
    family,
    finish,
    is_alive,
    listening_addresses,
    mpiexec,
    namespaces,
    run,
    started,
    succeed,
    wait_until,
)
from scenarios import LEARN

import plomdist
from plomdist import PlomError
from plomdist.cli.main import main
from plomdist.resources import free_memory

ENGINES = {"local": [], "mpi": [], "dask": ["--engine", "dask", "--workers", "2"]}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return contents(scenarios.unbroken(tmp_path_factory.mktemp("whole")))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return scenarios.prepare(tmp_path)


@contextmanager
def held(command, folder):
    """A job that is in the middle of its tasks, and stays there for the length of the block."""
    (folder / "hold").touch()
    with started(command, folder) as job:
        wait_until(lambda: any(folder.glob("held-*")), job)
        yield job
    (folder / "hold").unlink()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_signal_stops_the_job_and_says_how_to_resume(folder, whole, engine, number):
    with held([*(mpiexec(2) if engine == "mpi" else []), *PLOMDIST, *LEARN, *ENGINES[engine]], folder) as job:
        members = family(job)
        if engine != "mpi":  # whose sockets are the launcher's business
            addresses = listening_addresses(members)
            assert bool(addresses) == (engine == "dask")
            assert all(ipaddress.ip_address(address.ip).is_loopback for address in addresses)
        (os.killpg if number == signal.SIGINT else os.kill)(job.pid, number)  # a terminal signals the group
        result = finish(job)
        wait_until(lambda: not any(map(is_alive, members)))
    assert result.returncode == 128 + number or (engine == "mpi" and result.returncode), result.stdout
    assert result.stdout.count("run the same command with --resume") == 1, result.stdout
    assert "Traceback" not in result.stdout and "Warning" not in result.stdout, result.stdout
    assert main([*LEARN, "--resume"]) == 0
    assert contents(folder / "my run.zarr") == whole


def test_a_signal_is_heard_during_a_long_call_into_c(folder):
    (folder / "my.py").write_text(
        "import hashlib\nprint('busy', flush=True)\nhashlib.pbkdf2_hmac('sha512', b'', b'', 10**9, 6400)\n"
    )
    with started([*PLOMDIST, *LEARN], folder) as job:
        job.stdout.readline()
        job.terminate()
        assert finish(job).returncode == 128 + signal.SIGTERM


def test_a_second_job_on_the_same_output_is_refused(folder, whole, capsys):
    with held([*PLOMDIST, *LEARN], folder) as job:
        for option in (["--resume"], ["--overwrite"]):
            assert main([*LEARN, *option, "--seed", "1"]) == 1
            assert "Another job is writing" in capsys.readouterr().err
        (folder / "hold").rename(folder / "released")
        assert finish(job).returncode == 0
        (folder / "hold").touch()
    assert contents(folder / "my run.zarr") == whole


def test_progress_is_printed_once_in_whole_lines(folder, whole):
    lines = succeed([*mpiexec(2), *PLOMDIST, *LEARN], folder).splitlines()
    for text in ("Reading: done", "Sampling: done", "500 samples of"):
        assert sum(text in line for line in lines) == 1
    assert all(line.isprintable() for line in lines)
    assert contents(folder / "my run.zarr") == whole


@pytest.mark.parametrize(
    ("launcher", "env"), [("mpiexec", {}), ("mpirun.openmpi", OPEN_MPI)], ids=["MPICH", "Open MPI"]
)
def test_an_error_on_one_rank_ends_the_command_with_one_message(folder, launcher, env):
    (folder / "fail-on-1").touch()
    result = run([*mpiexec(2, launcher), *PLOMDIST, *LEARN], folder, env)
    assert result.returncode
    assert result.stdout.count("a fault in the user's function") == 1, result.stdout
    assert "Traceback" not in result.stdout


def test_errors_in_a_users_script_end_the_job_with_one_message():
    result = run([*mpiexec(3), *scenarios.python(scenarios.fail_outside_plomdist, 1, 2)])
    assert result.returncode
    assert result.stdout.count("ZeroDivisionError: a fault in the user's script") == 1, result.stdout


def test_a_rank_that_cannot_see_the_input_is_named(folder):
    (folder / "elsewhere").mkdir()
    command = [*PLOMDIST, *LEARN]
    result = run([*mpiexec(1), *command, ":", "-n", 1, "-wdir", folder / "elsewhere", *command], folder)
    assert result.returncode
    assert result.stdout.count("error") == 1 and "MPI rank 1 on " in result.stdout, result.stdout


def test_a_mistake_in_the_arguments_is_reported_once():
    result = run([*mpiexec(2), *PLOMDIST, "learn"])
    assert result.returncode and result.stdout.count("required") == 1, result.stdout


def test_a_launcher_that_does_not_match_the_library_is_refused(folder):
    mpiexec(2, "mpirun.openmpi")
    result = run([*mpiexec(2), *PLOMDIST, *LEARN], folder, OPEN_MPI)
    assert result.returncode and result.stdout.count("does not match the MPI library") == 1, result.stdout
    assert not any(folder.glob("*.zarr*"))


def test_a_copy_that_mpi_finds_alone_is_refused(folder):
    """As under plain srun, but with no need of Slurm or of a second MPI."""
    result = run([*mpiexec(1)[:-3], *PLOMDIST, *LEARN], folder, {"SLURM_STEP_NUM_TASKS": "4"})
    assert result.returncode == 1 and "started 4 processes, but MPI sees 1" in result.stdout


def test_a_copy_on_the_local_engine_reports_its_own_error(folder):
    env = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "2"}
    (folder / "my data.npy").unlink()
    result = run([*PLOMDIST, *LEARN, "--engine", "local"], folder, env)
    assert result.returncode == 1 and "my data.npy" in result.stdout


def test_a_lost_dask_scheduler_leaves_a_run_that_resumes(tmp_path):
    from distributed import Client, LocalCluster

    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(processes=False, n_workers=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):

        def listener(label, *_):
            if label == "Sampling":
                client.shutdown()

        with plomdist.listening(listener), pytest.raises(PlomError, match="scheduler was lost"):
            plomdist.learn(scenarios.table(), tmp_path / "run.zarr", 300, engine=client)
    assert any(tmp_path.glob("*.partial/result/zarr.json"))
    assert len(plomdist.learn(scenarios.table(), tmp_path / "run.zarr", 300, resume=True)) == 300


def test_a_scheduler_file_that_never_appears_is_refused(folder, capsys):
    import dask

    with dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        assert main([*LEARN, "--scheduler", "absent.json"]) == 1
    assert "Cannot reach a Dask scheduler at absent.json" in capsys.readouterr().err


def test_a_full_disk_is_named_and_the_run_resumes(folder, whole):
    disk = folder / "disk"
    disk.mkdir()
    with namespaces("--mount") as (inside, _):
        shell = [*inside, "sh", "-c", 'cd "$0" && exec "$@"', folder]
        learn = [*shell, *PLOMDIST, *LEARN, "--out", disk / "run.zarr", "--resume"]
        succeed([*inside, "mount", "-t", "tmpfs", "tmpfs", disk])
        for size in ("24k", "92k"):  # full while the fit is written, then among the samples
            succeed([*inside, "mount", "-o", f"remount,size={size}", disk])
            result = run(learn)
            assert result.returncode == 1 and "Traceback" not in result.stdout, result.stdout
            assert "no room" in result.stdout and "--resume" in result.stdout
        succeed([*inside, "mount", "-o", "remount,size=20m", disk])
        assert "The fit is done already" in succeed(learn)
        succeed([*inside, "cp", "-r", disk / "run.zarr", folder])
    assert contents(folder / "run.zarr") == whole


def test_what_cannot_fit_is_refused_with_its_size(tmp_path):
    learned = plomdist.PLoM().fit(scenarios.table(10, 1_000_000)).sample(100)
    rows = [0] * 5_000_000
    with pytest.raises(PlomError, match=r"40(\.0)? TB of memory"):
        learned.to_numpy(rows=rows)
    with pytest.raises(PlomError, match=r"40\.\d TB"):
        learned.export(tmp_path / "samples.zarr", rows=rows)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("membership", "mount", "limit", "statistic"),
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_a_batch_jobs_memory_limit_counts(tmp_path, membership, mount, limit, statistic):
    files = {"proc/self/cgroup": f"1:cpu:/\n{membership}/job/step\n"}
    for group, most in (("job", "5000"), ("job/step", "max")):
        files[f"sys/fs/cgroup/{mount}/{group}/{limit}"] = most
        files[f"sys/fs/cgroup/{mount}/{group}/memory.stat"] = f"file 3000\n{statistic} 1000\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_memory(tmp_path) == 4000


def test_an_output_that_cannot_be_written_is_named(folder, capsys):
    assert main([*LEARN, "--out", "my.py/run.zarr"]) == 1
    assert "Cannot write" in capsys.readouterr().err
