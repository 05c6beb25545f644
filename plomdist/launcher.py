"""Life under an MPI launcher: what it says through the environment, and how to end its job."""

import os
import sys
import time
from functools import cache
from types import TracebackType
from typing import NoReturn


def launched_copies() -> int:
    """How many copies of this program a launcher started; 0 without a launcher."""
    return _first_set("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_rank() -> int:
    return _first_set("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def _first_set(*names: str) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), 0)


def defer_to_first_rank(status: int) -> None:
    """Most errors strike every rank. Rank 0 gets the time to report it and end the job."""
    if rank := launched_rank():
        time.sleep(2 + min(rank, 20) / 10)
        if _world_size() == 1:  # no MPI job joins these copies, so nobody will end this one
            os._exit(status)


def end_job(status: int) -> NoReturn:
    """Exit at once, and take the other ranks along: they would wait for this one for ever."""
    sys.stdout.flush()
    sys.stderr.flush()
    if _world_size() > 1:
        time.sleep(0.1)  # the launcher drops output that it has not yet forwarded
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPICH would add a line of its own
        sys.modules["mpi4py.MPI"].COMM_WORLD.Abort(status)
    os._exit(status)


@cache
def end_job_on_error() -> None:
    """From now on, an uncaught error on any rank is printed once and ends the job."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        defer_to_first_rank(1)
        show(kind, error, trace)
        end_job(1)

    sys.excepthook = hook


def _world_size() -> int:
    world = getattr(sys.modules.get("mpi4py.MPI"), "COMM_WORLD", None)
    return world.size if world else 1
