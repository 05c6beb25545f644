"""Starting, watching and stopping real processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pytest

TESTS = Path(__file__).parent
PATH = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
PLOMDIST = [sys.executable, "-m", "plomdist"]
PATIENCE = 300  # seconds; only a hang takes this long
OPEN_MPI = {
    "MPI4PY_LIBMPI": "libmpi.so.40",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}
_LOOPBACK_UP = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
os.execvp(sys.argv[1], sys.argv[1:])
"""


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name, path=PATH)]:
        pytest.skip(f"needs {', '.join(missing)}")


@cache
def has_namespaces():
    return bool(shutil.which("unshare")) and not run(["unshare", "--net", "--mount", "true"]).returncode


def need_namespaces():
    need("nsenter")
    if not has_namespaces():
        pytest.skip("needs the right to create namespaces")


def off_the_network(*command):
    """MPI launchers listen on every interface, so they get a network of their own where that is allowed."""
    private = ["unshare", "--net", sys.executable, "-S", "-c", _LOOPBACK_UP] if has_namespaces() else []
    return [*private, *command]


def mpiexec(ranks, program="mpiexec"):
    pytest.importorskip("mpi4py")
    need(program)
    return off_the_network(program, "-n", ranks)


@contextmanager
def started(command, cwd=None, env=None):
    """A process whose output is one pipe. It and its descendants do not outlive the block."""
    search = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(TESTS)]))
    with subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, "PATH": PATH, "PYTHONPATH": search, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_all(process)


def finish(process):
    """The pipe closes only when every process that inherited it has ended."""
    output = process.communicate(timeout=PATIENCE)[0]
    return subprocess.CompletedProcess(process.args, process.returncode, output)


def run(command, cwd=None, env=None):
    with started(command, cwd, env) as process:
        return finish(process)


def succeed(command, cwd=None, env=None):
    result = run(command, cwd, env)
    assert result.returncode == 0, result.stdout
    return result.stdout


def family(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def kill_all(process):
    for member in (members := family(process)):
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, members)))


def is_alive(member):
    with suppress(psutil.NoSuchProcess):
        # A zombie whose other threads are still ending keeps its files, and their locks.
        return member.is_running() and (member.status() != psutil.STATUS_ZOMBIE or member.num_threads() > 1)
    return False


def listening_addresses(members):
    return {
        connection.laddr
        for member in members
        if is_alive(member)
        for connection in member.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }


def wait_until(condition, process=None, pause=0.01):
    """`process` is the one that should bring the condition about."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process is None or process.poll() is None, finish(process).stdout
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


@contextmanager
def namespaces(*kinds):
    """New namespaces, such as "--net": the command prefix that enters them, and a process in them."""
    need_namespaces()
    with started(["unshare", *kinds, "sh", "-c", "echo; exec cat"]) as holder:
        holder.stdout.readline()
        yield ["nsenter", "--target", holder.pid, *kinds], holder


def contents(path):
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    return {str(file.relative_to(path)): file.read_bytes() for file in files if file.is_file()}
