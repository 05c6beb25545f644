"""One seed gives the same bits on every engine, with any number of workers."""

import threading

import numpy as np
import pytest
import scenarios
from distributed import WorkerPlugin
from processes import OPEN_MPI, contents, mpiexec, succeed, wait_until

import plomdist
from plomdist import PlomError
from plomdist.laws.reduced.tiles import is_long


@pytest.fixture(scope="module")
def one_worker():
    return scenarios.results(1)


@pytest.fixture(scope="module")
def client():
    with scenarios.engine_named("dask") as client:
        yield client


def test_two_threads(one_worker):
    assert is_long(4000, 30)  # or the last job would share no tiles
    assert len(set(one_worker.values())) == 18
    assert scenarios.results(2) == one_worker


@pytest.mark.parametrize(
    ("ranks", "launcher", "env"),
    [(2, "mpiexec", {}), (3, "mpiexec", {}), (2, "mpirun.openmpi", OPEN_MPI)],
    ids=["2", "3", "Open MPI"],
)
def test_mpi(one_worker, tmp_path, ranks, launcher, env):
    succeed([*mpiexec(ranks, launcher), *scenarios.python(scenarios.save_results, tmp_path)], env=env)
    for rank in range(ranks):
        assert (tmp_path / f"rank-{rank}").read_text() == repr(one_worker)
    plomdist.learn(scenarios.table(), tmp_path / "local.zarr", 300)
    assert contents(tmp_path / "run.zarr") == contents(tmp_path / "local.zarr")
    assert contents(tmp_path / "copy.zarr") == contents(tmp_path / "local.zarr")


def test_dask(one_worker, client):
    assert scenarios.results(client) == one_worker


def test_a_dask_worker_that_cannot_see_the_input_is_named(client, tmp_path):
    np.save(tmp_path / "data.npy", scenarios.table(20, 30_000))
    vanishing = plomdist.listening(lambda *_: (tmp_path / "data.npy").unlink(missing_ok=True))
    with vanishing, pytest.raises(PlomError, match=r"Dask worker tcp://127.0.0.1:\d+: .*data.npy cannot be found"):
        plomdist.PLoM().fit(tmp_path / "data.npy", client)


def test_a_function_that_cannot_travel_is_refused(client):
    lock = threading.Lock()
    stuck = plomdist.Expectation(lambda x: x[:, 0] + lock.locked(), 0.1)
    with pytest.raises(PlomError, match="cannot be sent"):
        plomdist.PLoM().fit(scenarios.table()).sample(100, stuck, engine=client)


class DieOnOrder(WorkerPlugin):
    """The first worker to start a task while `order` exists takes the file, and is killed."""

    def __init__(self, order):
        self.order = order

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            try:
                self.order.unlink()
            except FileNotFoundError:
                return
            scenarios.die()


def test_a_dask_worker_killed_in_each_stage_costs_only_time(client, tmp_path):
    """More workers die than the cluster began with, so the ones that join mid-run finish the job."""
    data, order = tmp_path / "data.zarr", tmp_path / "order"
    scenarios.write_simulation(data)
    scenarios.learn_and_export(data, tmp_path / "whole", 1)
    waiting = set(scenarios.STAGES)

    def have_started():
        return all(
            nanny.process and nanny.process.status.name == "running" for nanny in client.cluster.workers.values()
        )

    def listener(label, done, total):
        if label in waiting:
            assert not order.exists()
            waiting.remove(label)
            wait_until(have_started)  # Dask does not restart a worker that dies while it starts
            order.touch()

    client.register_plugin(DieOnOrder(order), name="die")
    with plomdist.listening(listener):
        scenarios.learn_and_export(data, tmp_path / "dask", client)
    assert not waiting and not order.exists()
    assert contents(tmp_path / "dask") == contents(tmp_path / "whole")


@pytest.mark.parametrize("engine", ["mpi", 0, 1.5])
def test_what_is_no_engine_is_refused(engine):
    with pytest.raises(PlomError, match=r"not an engine|1 or more"):
        plomdist.PLoM().fit(scenarios.table(), engine)
