"""Ending an MPI job after an error, with one message."""

import os
import sys
import time
from functools import cache
from types import TracebackType
from typing import Any, NoReturn

from plomdist.launcher import launch

_FAILED_TAG = 29_174
_FIRST_RANK_SECONDS = 2
_PATIENCE_SECONDS = 20


def own_rank() -> int:
    world = running_world()
    return world.rank if world else launch().rank


def defer_to_lower_ranks(status: int) -> None:
    """Most errors strike several ranks. This returns on the lowest, which reports it and ends the job."""
    if not (rank := own_rank()):
        return
    time.sleep(_FIRST_RANK_SECONDS)
    if not (world := running_world()):  # no MPI job joins these copies, so nobody may end this one
        time.sleep(_FIRST_RANK_SECONDS)
        os._exit(status)
    for higher in range(rank + 1, world.size):
        world.Isend(b"", higher, _FAILED_TAG)
    for _ in range(20):
        if world.Iprobe(tag=_FAILED_TAG):
            return time.sleep(_PATIENCE_SECONDS)
        time.sleep(0.05)


def end_job(status: int) -> NoReturn:
    """Exit at once, and take the other ranks along: they would wait for this one for ever."""
    if world := running_world():
        time.sleep(0.3)  # the launcher drops output that it has not yet forwarded
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPICH would add a line of its own
        world.Abort(status)
    os._exit(status)


@cache
def end_job_on_error() -> None:
    """From now on, an uncaught error on any rank is printed once and ends the job."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            defer_to_lower_ranks(1)
            show(kind, error, trace)
            sys.stderr.flush()
            sys.stdout.flush()
        finally:
            end_job(1)

    sys.excepthook = hook


def running_world() -> Any:
    """The communicator of all ranks, if MPI is running and there are several."""
    mpi: Any = sys.modules.get("mpi4py.MPI")
    running = hasattr(mpi, "Is_finalized") and mpi.Is_initialized() and not mpi.Is_finalized()
    return mpi.COMM_WORLD if running and mpi.COMM_WORLD.size > 1 else None
