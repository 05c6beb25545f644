"""The options that say where a command's work runs."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import plomdist
from plomdist import PlomError
from plomdist.cli.dask_cluster import connect, start_cluster
from plomdist.cli.process import is_launched, mpi_world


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
    return "dask" if args.scheduler else "mpi" if is_launched() else "local"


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
            engine = mpi_world()
        elif args.scheduler:
            engine = stack.enter_context(connect(args.scheduler, args.workers or 1))
        elif kind == "dask":
            engine = stack.enter_context(start_cluster(args.workers))
        yield stack.enter_context(plomdist.open_engine(engine))
