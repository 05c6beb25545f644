"""The options that say where a command's work runs."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import plomdist
from plomdist.cli.dask_cluster import connect, start_cluster
from plomdist.errors import PlomError
from plomdist.launcher import in_launched_shell, launch


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where to run")
    group.add_argument(
        "--engine",
        choices=["auto", "local", "mpi", "dask"],
        default="auto",
        help="auto (the default) uses MPI under an MPI launcher, Dask with --scheduler, else this machine's cores",
    )
    group.add_argument(
        "--workers", type=int, metavar="K", help="how many cores or Dask workers to use (default: all cores)"
    )
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="the address, or scheduler file (.json), of a running Dask cluster; without it, --engine dask "
        "starts one on this machine",
    )


def engine_kind(args: argparse.Namespace) -> str:
    if args.engine != "auto":
        return args.engine
    return "dask" if args.scheduler else "local" if launch().copies == 1 else "mpi"


@contextmanager
def chosen_engine(args: argparse.Namespace) -> Iterator[Any]:
    kind = engine_kind(args)
    if args.scheduler and kind != "dask":
        raise PlomError(f"--scheduler names a Dask cluster, but the engine is {kind}. Drop one of the two.")
    if args.workers is not None and args.workers < 1:
        raise PlomError(f"--workers is {args.workers}. Give 1 or more.")
    with ExitStack() as stack:
        engine = args.workers
        if kind == "mpi":
            engine = _mpi_world()
        elif args.scheduler:
            engine = stack.enter_context(connect(args.scheduler, args.workers or 1))
        elif kind == "dask":
            engine = stack.enter_context(start_cluster(args.workers))
        yield stack.enter_context(plomdist.open_engine(engine))


def _mpi_world() -> Any:
    if in_launched_shell():  # MPI would wait for the other ranks
        raise PlomError(
            "A command that is typed in this shell runs only once, so it has no other ranks. Put mpiexec or "
            "`srun --overlap` before it, or drop --engine mpi to use this node's cores."
        )
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise PlomError(
            f"MPI cannot be used ({str(error).splitlines()[0]}). On a cluster, load the site's MPI and run "
            '`pip install ".[mpi]"`; on a laptop, `pip install ".[mpich]"`. To do without MPI, give '
            "--engine local."
        ) from None
    return MPI.COMM_WORLD
