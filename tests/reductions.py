"""Checks of `hold` and `sum` that run on any engine, in this process or under mpiexec."""

import os
from dataclasses import dataclass

import numpy as np
import pytest

import plomdist
from plomdist import PlomError

COUNTS = [0, 1, 2, 3, 5, 8, 13, 37, 100, 300]


def term(index, scale=1.0):
    """Of sizes so unlike that any other order of additions changes the sum."""
    rng = np.random.default_rng(index)
    return {"matrix": scale * rng.normal(size=(5, 4)).T * 10.0 ** rng.integers(-8, 8), "count": np.array(1)}


def pairwise(values):
    while len(values) > 1:
        values = [sum(values[at + 1 : at + 2], start=values[at]) for at in range(0, len(values), 2)]
    return values[0]


@dataclass
class Chain:
    index: int
    made_by: int
    state: np.ndarray


def start_chain(index):
    return Chain(index, os.getpid(), np.zeros(1 << 10))


def refuse(index, culprit):
    if index == culprit:
        raise PlomError("a refusal")
    return term(index)


def check_sums(pool):
    for count in COUNTS:
        held = pool.hold(start_chain, range(count))
        indices = pool.hold(lambda chain: chain.index, held)
        assert len(held) == count and pool.map(int, indices) == list(range(count))
        for items in (range(count), indices):
            total = pool.sum(term, items, 3.0)
            if count:
                assert np.array_equal(total["matrix"], pairwise([term(i, 3.0)["matrix"] for i in range(count)]))
                assert total["matrix"].flags.c_contiguous and total["count"] == count
            else:
                assert total == {}
    for method in (pool.sum, pool.hold):
        with pytest.raises(PlomError, match="a refusal"):
            method(refuse, indices, 250)
    assert pool.sum(term, indices)["count"] == count


def check_ranks():
    from mpi4py import MPI

    with plomdist.open_engine(MPI.COMM_WORLD) as pool:
        check_sums(pool)
        assert all(pool.map(lambda chain: chain.made_by == os.getpid(), pool.hold(start_chain, range(20))))
        received, receive = [], pool.comm.recv
        pool.comm.recv = lambda **where: received.append(where) or receive(**where)
        pool.sum(term, range(1000))
        assert len(received) <= 10 and (received or not pool.is_root)
