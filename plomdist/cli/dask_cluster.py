"""A Dask client for the command line: of a cluster started here, on loopback, or of a running one."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import plomdist
from plomdist import PlomError


@contextmanager
def start_cluster(workers: int | None) -> Iterator[Any]:
    import dask
    from distributed import Client, LocalCluster

    with plomdist.open_engine(workers) as local:
        workers = local.workers
    # Dask's default makes workers hand every freed array back to the system, which slows the chains by a fifth.
    keep_memory = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    with _quiet_children(), dask.config.set(keep_memory):
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # it would listen on every interface, whatever `host` says
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextmanager
def _quiet_children() -> Iterator[None]:
    """Workers end when this process does. Those started here do not each answer Ctrl-C with a traceback."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    sys.warnoptions.append("ignore:resource_tracker")  # it would call the tidying up after a signal a leak
    resource_tracker.ensure_running()
    sys.warnoptions.pop()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def connect(scheduler: str, workers: int) -> Iterator[Any]:
    """A client of the cluster with this address or scheduler file, once it has so many workers."""
    from distributed import Client

    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its failures become our messages
    in_file = scheduler.endswith(".json")
    try:
        if in_file:
            _await_file(scheduler)
        # As Dask's default client: any other that fails to connect holds up the exit for a minute.
        client = Client(scheduler_file=scheduler) if in_file else Client(scheduler)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise PlomError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address and, for tls://, "
            "Dask's certificate settings."
        ) from None
    with client:
        if len(client.nthreads()) < workers:
            print(f"Waiting for {workers} Dask worker(s) to join", file=sys.stderr, flush=True)
        client.wait_for_workers(workers)
        yield client


def _await_file(path: str) -> None:
    """Dask itself would wait for ever, and say nothing."""
    import dask

    seconds = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    deadline = time.monotonic() + seconds
    while not os.path.exists(path):
        if time.monotonic() > deadline:
            raise FileNotFoundError(f"the file has not appeared in {seconds:g} s")
        time.sleep(0.1)
