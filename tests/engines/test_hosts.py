"""A job over two hosts, which are two network namespaces joined by a cable, gives one process's bits."""

import json
import shlex
from contextlib import ExitStack

import pytest
import scenarios
from processes import OPEN_MPI, PLOMDIST, TESTS, contents, namespaces, need, started, succeed, wait_until
from scenarios import LEARN

ADDRESSES = ["10.99.0.1", "10.99.0.2"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return contents(scenarios.unbroken(tmp_path_factory.mktemp("whole")))


@pytest.fixture
def hosts():
    """For each host, the prefix of a command that runs on it."""
    need("ip", "hostname")
    with namespaces("--net", "--uts") as (first, _), namespaces("--net", "--uts") as (second, holder):
        peer = ["peer", "name", "cable", "netns", holder.pid]
        succeed([*first, "ip", "link", "add", "name", "cable", "type", "veth", *peer])
        for host, address in zip((first, second), ADDRESSES, strict=True):
            setup = f"ip address add {address}/24 dev cable; ip link set cable up; ip link set lo up"
            succeed([*host, "sh", "-ec", f"hostname {address}; {setup}"])
        wait_until(lambda: cable_of(first)["operstate"] == cable_of(second)["operstate"] == "UP")
        # MPICH looks for interfaces in /sys, which shows those of the namespace that mounted it.
        own_sys = ["unshare", "--mount", "sh", "-ec", 'mount -t sysfs sysfs /sys; exec "$@"', "sh"]
        yield [*first, *own_sys], [*second, *own_sys]


def cable_of(host):
    (link,) = json.loads(succeed([*host, "ip", "-json", "-stats", "link", "show", "cable"]))
    return link


def bytes_sent_by(host):
    return cable_of(host)["stats64"]["tx"]["bytes"]


@pytest.mark.parametrize("launcher", ["mpiexec", "mpirun.openmpi"])
def test_mpi(hosts, whole, tmp_path, launcher):
    pytest.importorskip("mpi4py")
    need(launcher)
    login = tmp_path / "login"  # stands in for ssh
    login.write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nshift\n'
        f'exec {shlex.join(map(str, hosts[1]))} sh -c "$*"\n'
    )
    login.chmod(0o755)
    if launcher == "mpiexec":
        options = ["-launcher", "ssh", "-launcher-exec", login, "-iface", "cable", "-hosts"]
        env = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "cable"}  # not the memory that they share
    else:
        options, env = ["--mca", "plm_rsh_agent", login, "--mca", "btl", "tcp,self", "--host"], OPEN_MPI
    command = [*hosts[0], launcher, *options, ",".join(ADDRESSES), "-n", 2, *PLOMDIST, *LEARN]
    succeed(command, scenarios.prepare(tmp_path), env)
    assert contents(tmp_path / "my run.zarr") == whole
    assert bytes_sent_by(hosts[1]) > 15_000


def test_dask_with_tls(hosts, whole, tmp_path):
    pytest.importorskip("cryptography")
    scenarios.prepare(tmp_path)
    succeed([*PLOMDIST, "credentials", "tls.yaml"], tmp_path)
    env = {"DASK_CONFIG": str(tmp_path / "tls.yaml")}
    common = ["--scheduler-file", "scheduler.json", "--interface", "cable", "--protocol", "tls"]
    common += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(started([*hosts[0], "dask", "scheduler", *common], tmp_path, env))
        for host in hosts:
            worker = ["dask", "worker", *common, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
            stack.enter_context(started([*host, *worker], tmp_path, env))
        wait_until((tmp_path / "scheduler.json").exists, scheduler)
        script = TESTS.parent / "launch" / "dask-existing.sh"
        succeed([*hosts[0], script, "scheduler.json", *LEARN, "--workers", 2], tmp_path, env)
    assert contents(tmp_path / "my run.zarr") == whole
    assert bytes_sent_by(hosts[1]) > 15_000
