"""Sums follow one tree on every engine, and held results stay on their workers."""

import gc
import os
import signal
import sys
import time
import weakref

import numpy as np
import pytest
import reductions
import scenarios
from processes import mpiexec, succeed, wait_until

from plomdist import open_engine


@pytest.fixture(scope="module")
def client():
    with scenarios.engine_named("dask") as client:
        yield client


def test_the_order_of_additions_matters_to_the_check():
    values = [reductions.term(index)["matrix"] for index in range(37)]
    assert not np.array_equal(reductions.pairwise(values), sum(values))


@pytest.mark.parametrize("workers", [1, 3])
def test_threads(workers):
    with open_engine(workers) as pool:
        reductions.check_sums(pool)


def test_ranks():
    succeed([*mpiexec(5), sys.executable, "-c", "import reductions; reductions.check_ranks()"])


def test_dask(client, monkeypatch):
    monkeypatch.setattr("plomdist.engines.dask._FAN_IN", 4)
    with open_engine(client) as pool:
        reductions.check_sums(pool)


def test_arrays_come_back_from_dask_aligned(client):
    with open_engine(client) as pool:
        results = pool.map(lambda index: (np.ones(100_001, "f4"), "x" * index, np.ones(100_001)), range(32))
    assert all(first.flags.aligned and second.flags.aligned for first, _, second in results)


def test_threads_keep_few_partial_sums():
    alive, most = weakref.WeakSet(), []

    class Counted:
        def __init__(self):
            alive.add(self)
            most.append(len(alive))

        def __add__(self, other):
            return Counted()

    with open_engine(2) as pool:
        pool.sum(lambda _: {"term": Counted()}, range(2048))
    assert max(most) <= 3 * 11 + 4


def test_dask_keeps_held_results_in_place_recomputes_lost_ones_and_frees_them(client):
    def start(index):
        time.sleep(0.02)
        return reductions.Chain(index, os.getpid(), np.zeros(1 << 20))

    with open_engine(client) as pool:
        held = pool.hold(start, range(8))
        for _ in range(2):  # by the second round, Dask knows that moving a chain takes longer than its task
            makers, runners = zip(*pool.map(lambda chain: (chain.made_by, os.getpid()), held), strict=True)
        assert len(set(makers)) == 2 and sum(np.equal(makers, runners)) >= 6
        os.kill(makers[0], signal.SIGKILL)
        assert pool.sum(lambda chain: {"index": np.array(chain.index)}, held)["index"] == 28
    del held
    gc.collect()
    wait_until(lambda: not any(client.has_what().values()))
