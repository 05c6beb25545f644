"""The scripts in launch/. Those for Slurm run under a real one, in a network of its own."""

import shlex
import stat
import sys

import pytest
import scenarios
from processes import (
    OPEN_MPI,
    TESTS,
    contents,
    finish,
    mpiexec,
    need,
    need_namespaces,
    run,
    started,
    succeed,
    wait_until,
)
from scenarios import LEARN

from plomdist.cli.main import main

LAUNCH = TESTS.parent / "launch"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return contents(scenarios.unbroken(tmp_path_factory.mktemp("whole")))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my work").mkdir()
    return scenarios.prepare(tmp_path / "my work")


@pytest.fixture(scope="module")
def slurm():
    """The prefix of a command that runs beside Slurm."""
    need("slurmctld", "slurmd", "munged", "ip")
    need_namespaces()
    with started([TESTS / "with-slurm.sh", "sh", "-c", 'echo "$SLURM_CONF"; exec cat']) as holder:
        settings = [f"SLURM_CONF={holder.stdout.readline().strip()}", "PLOMDIST_INTERFACE=cluster"]
        prefix = ["nsenter", "--target", holder.pid, "--net", "env", *settings]
        # An address apart from loopback, or a port on "the network" could not be told from a private one.
        succeed([*prefix, "ip", "link", "add", "name", "cluster", "type", "veth"])
        succeed([*prefix, "ip", "address", "add", "10.99.0.1/24", "dev", "cluster"])
        succeed([*prefix, "ip", "link", "set", "cluster", "up"])
        succeed([*prefix, "ip", "link", "set", "veth0", "up"])
        yield prefix
        run([*prefix, "scancel", "--me", "--signal=KILL", "--full"])
        wait_for_jobs(prefix)
        finish(holder)


def submit(slurm, script, tasks=2):
    return [*slurm, "sbatch", f"--ntasks={tasks}", "--output=job.log", LAUNCH / script, *LEARN]


def wait_for_jobs(slurm):
    wait_until(lambda: not succeed([*slurm, "squeue", "--noheader"]), pause=0.2)


def log_of_finished_job(slurm, folder):
    wait_for_jobs(slurm)
    return (folder / "job.log").read_text()


@pytest.mark.parametrize(
    "env",
    [{"PLOMDIST_LAUNCHER": "srun --mpi=pmi2"}, {"PLOMDIST_LAUNCHER": "mpirun.openmpi", **OPEN_MPI}],
    ids=["MPICH by srun", "Open MPI"],
)
def test_slurm_and_mpi(slurm, folder, whole, env):
    need("mpiexec", env["PLOMDIST_LAUNCHER"].split()[0])
    succeed(submit(slurm, "slurm-mpi.sbatch"), folder, env)
    assert log_of_finished_job(slurm, folder).count("500 samples of") == 1
    assert contents(folder / "my run.zarr") == whole


def test_a_cancelled_slurm_job_continues_when_submitted_again(slurm, folder, whole):
    need("mpiexec")
    (folder / "hold").touch()
    job = succeed(submit(slurm, "slurm-mpi.sbatch"), folder).split()[-1]
    wait_until(lambda: len(list(folder.glob("held-*"))) == 2)
    succeed([*slurm, "scancel", job])
    assert "--resume" in log_of_finished_job(slurm, folder)
    (folder / "hold").unlink()
    succeed(submit(slurm, "slurm-mpi.sbatch", 3), folder)
    assert "The fit is done already" in log_of_finished_job(slurm, folder)
    assert contents(folder / "my run.zarr") == whole


def check_cluster_then_release(slurm, folder):
    """While its tasks wait: the cluster speaks TLS, and its HTTP ports are on loopback."""
    wait_until(lambda: any(folder.glob("held-*")))
    (settings,) = folder.glob(".plomdist-dask.*/tls.yaml")
    assert stat.S_IMODE(settings.parent.stat().st_mode) == 0o700
    scheduler = min(folder.glob("held-*")).read_text()
    look = [*slurm, *scenarios.python(scenarios.describe_cluster, scheduler)]
    found = succeed(look, folder, {"DASK_CONFIG": str(settings)})
    assert found.splitlines()[-1] == "tls 127.0.0.1"
    (folder / "hold").unlink()


@pytest.mark.parametrize("script", ["slurm-dask.sbatch", "dask-mpi.sbatch"])
def test_slurm_and_dask(slurm, folder, whole, script):
    pytest.importorskip("dask_mpi")
    (folder / "hold").touch()
    succeed(submit(slurm, script), folder)
    check_cluster_then_release(slurm, folder)
    assert "500 samples of" in log_of_finished_job(slurm, folder)
    assert contents(folder / "my run.zarr") == whole
    assert not any(folder.glob(".plomdist-dask.*"))


def test_dask_jobqueue(slurm, folder, whole):
    pytest.importorskip("dask_jobqueue")
    (folder / "hold").touch()
    with started([*slurm, LAUNCH / "jobqueue.py", "--jobs", 1, *LEARN], folder) as job:
        check_cluster_then_release(slurm, folder)
        assert finish(job).returncode == 0
    assert contents(folder / "my run.zarr") == whole
    assert not any(folder.glob(".plomdist-dask.*"))


def test_pbs_with_a_stand_in_for_qsub(folder, whole, tmp_path):
    (tmp_path / "nodes").write_text("localhost\n" * 2)
    (tmp_path / "qsub").write_text(
        f'#!/bin/sh\nexport PBS_O_WORKDIR="$PWD" PBS_NODEFILE="{tmp_path}/nodes" PATH=/usr/bin:/bin\n'
        'cd / && exec bash "$2"\n'
    )
    (tmp_path / "qsub").chmod(0o755)
    with_qsub = ["sh", "-c", 'PATH="$0:$PATH" exec "$@"', tmp_path]
    succeed([*mpiexec(2)[:-3], *with_qsub, LAUNCH / "pbs-mpi.sh", *LEARN], folder)
    assert contents(folder / "my run.zarr") == whole


def test_an_existing_scheduler_without_tls_is_refused(folder):
    from distributed import LocalCluster

    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=False, n_workers=0, **loopback) as cluster:
        result = run([LAUNCH / "dask-existing.sh", cluster.scheduler_address, *LEARN], folder)
    assert result.returncode == 1 and "encryption required" in result.stdout, result.stdout


def test_credentials_are_fresh_and_private(tmp_path, capsys):
    pytest.importorskip("cryptography")
    first, second = tmp_path / "a.yaml", tmp_path / "b.yaml"
    assert [main(["credentials", str(file)]) for file in (first, second, first)] == [0, 0, 1]
    assert "Give a new name" in capsys.readouterr().err
    assert first.read_text() != second.read_text()
    assert stat.S_IMODE(first.stat().st_mode) == 0o600


def test_a_command_typed_in_a_shell_of_srun_runs_alone(slurm, folder, whole):
    typed = shlex.join(["plomdist", *LEARN])
    (folder / "typed").write_text(
        f"{typed} --engine mpi; {typed} && mpiexec -launcher fork -n 2 {typed} --resume; exit\n"
    )
    shell = "import pty; pty.spawn('srun -n 4 --mpi=pmi2 --pty bash --norc'.split())"
    output = succeed([*slurm, "sh", "-c", '(cat typed; sleep 1) | "$@"', "sh", sys.executable, "-c", shell], folder)
    assert output.count("runs only once") == 1 and output.count("500 samples of") == 2, output
    assert contents(folder / "my run.zarr") == whole


def test_tasks_per_node_set_the_number_of_ranks(slurm, folder):
    env = {"PLOMDIST_LAUNCHER": "echo"}
    succeed(
        [*slurm, "sbatch", "--ntasks-per-node=3", "--output=job.log", LAUNCH / "slurm-mpi.sbatch", *LEARN], folder, env
    )
    assert log_of_finished_job(slurm, folder).startswith("3 plomdist learn")  # echo takes the -n for itself


def test_jobqueue_ends_when_its_batch_jobs_have(slurm, folder):
    pytest.importorskip("dask_jobqueue")
    (folder / "hold").touch()
    with started([*slurm, LAUNCH / "jobqueue.py", "--jobs", 1, *LEARN], folder) as job:
        wait_until(lambda: any(folder.glob("held-*")), job)
        succeed([*slurm, "scancel", "--me", "--signal=KILL", "--full"])
        result = finish(job)
    assert result.returncode and "batch jobs have ended" in result.stdout and "--resume" in result.stdout
    assert not any(folder.glob(".plomdist-dask.*"))
    result = run([*slurm, LAUNCH / "jobqueue.py", "--queue", "absent", *LEARN], folder)
    assert result.returncode and "cannot be submitted" in result.stdout, result.stdout
