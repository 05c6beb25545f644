"""The options that say where a command's work runs."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import plomdist
from plomdist import progress
from plomdist.errors import PlomError
from plomdist.launcher import launched_copies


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


@contextmanager
def chosen_engine(args: argparse.Namespace) -> Iterator[Any]:
    copies = launched_copies()
    kind = args.engine
    if kind == "auto":
        kind = "dask" if args.scheduler else "mpi" if copies > 1 else "local"
    if args.scheduler and kind != "dask":
        raise PlomError(f"--scheduler names a Dask cluster, but the engine is {kind}. Drop one of the two.")
    if args.workers is not None and args.workers < 1:
        raise PlomError(f"--workers is {args.workers}. Give 1 or more.")
    with ExitStack() as stack:
        engine = args.workers
        if kind == "mpi":
            engine = _mpi_world()
        elif kind == "dask":
            engine = _dask_client(args, stack)
        yield stack.enter_context(plomdist.open_engine(engine))


def _mpi_world() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise PlomError(
            f"MPI cannot be used ({str(error).splitlines()[0]}). On a cluster, load the site's MPI and run "
            '`pip install ".[mpi]"`; on a laptop, `pip install ".[mpich]"`.'
        ) from None
    return MPI.COMM_WORLD


def _dask_client(args: argparse.Namespace, stack: ExitStack) -> Any:
    from distributed import Client, LocalCluster

    if not args.scheduler:
        with plomdist.open_engine(args.workers) as local:
            workers = local.workers
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(Client(stack.enter_context(cluster)))
    where = "scheduler_file" if args.scheduler.endswith(".json") else "address"
    try:
        client = stack.enter_context(Client(**{where: args.scheduler}))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise PlomError(
            f"Cannot reach a Dask scheduler at {args.scheduler} ({error}). Check the address and, for tls://, "
            "Dask's certificate settings."
        ) from None
    if not client.nthreads():
        progress.report("Waiting for a Dask worker to join")
    client.wait_for_workers(args.workers or 1)
    return client
