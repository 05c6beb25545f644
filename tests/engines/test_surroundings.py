"""Jobs under other launchers, tight limits, broken streams and disks that cannot lock."""

import errno
import fcntl
import logging
import os
import sys
import threading

import pytest
import scenarios
from distributed import Client
from processes import PLOMDIST, mpiexec, run, succeed
from scenarios import LEARN

import plomdist
from plomdist import PlomError
from plomdist.launcher import launch
from plomdist.resources import free_memory, usable_cores


@pytest.fixture
def folder(tmp_path):
    return scenarios.prepare(tmp_path)


def in_shell(line, *command):
    return ["bash", "-o", "pipefail", "-c", line, "bash", *PLOMDIST, *command]


def test_a_launcher_that_gives_no_size_starts_one_job(folder):
    ranks = [*mpiexec(2), "-pmi-port", *PLOMDIST, *LEARN]
    assert succeed(ranks, folder).count("500 samples of") == 1
    (folder / "my.py").write_text("import os\nassert os.environ['PMI_ID'] == '0', 'a fault'\ntargets = []\n")
    result = run([*ranks, "--overwrite", "--engine", "mpi"], folder)
    assert result.returncode and result.stdout.count("plomdist: error") == 1, result.stdout


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1, 1)),  # a batch script
        ({"SLURM_PROCID": "9", "SLURM_STEP_NUM_TASKS": "23", "SLURM_STEP_TASKS_PER_NODE": "8(x2),7"}, (9, 23, 8)),
        ({"PMI_RANK": "0", "PMI_SIZE": "1", "SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_TASKS_PER_NODE": "4"}, (0, 1, 1)),
        ({"PMIX_RANK": "3"}, (3, None, 1)),
        ({"PALS_RANKID": "5", "PALS_LOCAL_SIZE": "4"}, (5, None, 4)),
    ],
)
def test_what_launchers_announce(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", variables)
    assert launch() == expected


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/job/step", "job/cpu.max": "550000 100000", "job/step/cpu.max": "max 100000"},
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/job/step",
            "cpu,cpuacct/job/cpu.cfs_quota_us": "550000",
            "cpu,cpuacct/job/step/cpu.cfs_quota_us": "-1",
            **{f"cpu,cpuacct/{group}/cpu.cfs_period_us": "100000" for group in ("job", "job/step")},
        },
    ],
    ids=["version 2", "version 1"],
)
def test_cores_respect_a_quota_and_the_other_ranks(tmp_path, monkeypatch, files):
    for name, text in files.items():
        file = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "environ", {})
    assert usable_cores(tmp_path) == 6
    os.environ.update(PMI_RANK="0", PMI_SIZE="9", MPI_LOCALNRANKS="3")
    assert usable_cores(tmp_path) == 2


def test_ranks_on_a_node_share_its_memory():
    code = "import os, plomdist.resources as m; os.write(1, b'%d ' % m.free_memory())"  # one write: ranks interleave
    shares = succeed([*mpiexec(3), sys.executable, "-c", code])
    assert [int(share) < free_memory() / 2 for share in shares.split()] == [True] * 3


def test_under_ulimit_a_job_runs_or_says_why_not(folder):
    result = run(in_shell('ulimit -v 400000; "$@"', *LEARN), folder)
    assert result.returncode == 1 and "ulimit -v" in result.stdout and len(result.stdout.splitlines()) == 1
    succeed(in_shell('ulimit -v 1500000; "$@"', *LEARN), folder)
    (folder / "my.py").write_text(
        "import plomdist\ntargets = plomdist.Expectation(lambda x: bytearray(2 * 10**9), 0.1, columns=[0])\n"
    )
    result = run(in_shell('ulimit -v 1500000; "$@"', *LEARN, "--overwrite"), folder)
    assert result.returncode == 1 and "ulimit -v" in result.stdout and "Traceback" not in result.stdout


def test_broken_streams_do_not_stop_a_job(folder):
    succeed(in_shell('"$@" 2> >(true)', *LEARN), folder)
    assert len(plomdist.load(folder / "my run.zarr", verify=True)) == 500
    for redirection, cause in {">/dev/full": "No space left on device", ">&-": "Bad file descriptor"}.items():
        result = run(in_shell(f'"$@" {redirection}', "info", "my run.zarr"), folder)
        assert result.returncode == 1
        assert result.stdout.endswith(f"plomdist: error: Cannot write to standard output: {cause}.\n")
        assert "Traceback" not in result.stdout
    result = run(in_shell('"$@" 2>&- | true', "info", "my run.zarr"), folder)
    assert (result.returncode, result.stdout) == (141, "")


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_that_cannot_lock_is_named_and_left_clean(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(PlomError, match="cannot lock files"):
        plomdist.learn(scenarios.table(), tmp_path / "run.zarr", 100)
    assert not os.listdir(tmp_path)


def test_a_cluster_without_workers_is_mentioned_and_waited_for(monkeypatch):
    monkeypatch.setattr("plomdist.engines.dask._POLL_SECONDS", 0.01)
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=0, set_as_default=False, **loopback) as client:
        said = []

        def add_worker(record):
            said.append(record.getMessage())
            threading.Thread(target=client.cluster.scale, args=(1,)).start()

        monkeypatch.setattr(logging.getLogger("plomdist"), "handle", add_worker)
        with plomdist.open_engine(client) as pool:
            assert pool.map(abs, [-1, 2]) == [1, 2]
    assert len(said) == 1 and "no workers" in said[0]
