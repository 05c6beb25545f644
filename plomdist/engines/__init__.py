"""Three thin engines that run pure tasks: local threads, MPI ranks and Dask workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from plomdist.engines.engine import Engine, Held, single_threaded_blas
from plomdist.engines.threads import LocalEngine
from plomdist.errors import PlomError

__all__ = ["Engine", "Held", "open_engine"]


@contextmanager
def open_engine(engine: Any = None) -> Iterator[Engine]:
    """The engine for None (all local cores), a number of cores, an mpi4py communicator or a Dask client."""
    with single_threaded_blas():
        yield _choose(engine)


def _choose(engine: Any) -> Engine:
    if isinstance(engine, Engine):
        return engine
    if engine is None or isinstance(engine, int):
        return LocalEngine(engine)
    if hasattr(engine, "Allreduce"):
        from plomdist.engines.mpi import MpiEngine

        return MpiEngine(engine)
    if hasattr(engine, "scheduler_info") and hasattr(engine, "submit"):
        from plomdist.engines.dask import DaskEngine

        return DaskEngine(engine)
    raise PlomError(
        f"engine={engine!r} is not an engine. Pass None for the local cores, a number of cores, "
        "an mpi4py communicator or a distributed.Client."
    )
