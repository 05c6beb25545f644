"""The Dask engine. Nothing is scattered, so the scheduler can recompute whatever a dead worker held."""

import pickle
import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, as_completed, get_worker

from plomdist import progress
from plomdist.engines.base import Engine, T, single_threaded_blas
from plomdist.errors import ResumableError, UnreachableError

_LARGE_JOB_BYTES = 1 << 22


class DaskEngine(Engine):
    shares_steps = False

    def __init__(self, client: Client) -> None:
        self.client = client
        self.workers = max(1, sum(client.nthreads().values()))

    def map(
        self, task: Callable[..., T], items: Sequence[Any], *shared: Any, label: str | None = None
    ) -> list[T]:
        progress.report(label, 0, len(items))
        key = f"plomdist-{uuid.uuid4().hex}"
        # As bytes, because Dask would otherwise search the arguments for keys and collections.
        job: Any = cloudpickle.dumps((task, shared))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if len(job) * len(items) > _LARGE_JOB_BYTES * self.workers:
                job = self.client.submit(bytes, job, key=f"{key}-job")
            keys = [f"{key}-{index}" for index in range(len(items))]
            futures = self.client.map(
                _run, [cloudpickle.dumps(item) for item in items], [job] * len(items), key=keys
            )
        try:
            for done, future in enumerate(as_completed(futures), 1):
                if future.status == "error":
                    break
                progress.report(label, done, len(items))
            return self.client.gather(futures)
        except KilledWorker as error:
            raise ResumableError(
                f"One task killed {error.allowed_failures + 1} Dask workers in turn, most likely for lack "
                "of memory. Give each worker 2 GB per thread, and resume."
            ) from error


def _run(item: bytes, job: bytes) -> Any:
    task, shared = pickle.loads(job)
    try:
        with single_threaded_blas():
            return task(pickle.loads(item), *shared)
    except UnreachableError as error:
        raise error.seen_by(f"Dask worker {get_worker().address}") from None
