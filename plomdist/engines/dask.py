"""The Dask engine. Nothing is scattered, so the scheduler can recompute whatever a dead worker held."""

import io
import pickle
import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from itertools import cycle
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, as_completed, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from plomdist import progress
from plomdist.engines.base import Engine, T, single_threaded_blas
from plomdist.errors import PlomError, ResumableError, UnreachableError

_LARGE_JOB_BYTES = 1 << 17  # a larger one is sent once, rather than with each task


class DaskEngine(Engine):
    shares_steps = False

    def __init__(self, client: Client) -> None:
        self.client = client
        self._count_workers()

    def map(self, task: Callable[..., T], items: Sequence[Any], *shared: Any, label: str | None = None) -> list[T]:
        progress.report(label, 0, len(items))
        try:
            self._count_workers()  # they come and go
            return self._collect(self._submit(task, items, shared), label)
        except KilledWorker as error:
            raise ResumableError(
                f"One task killed {error.allowed_failures + 1} Dask workers in turn, most likely for lack "
                "of memory. Give each worker 2 GB per thread, then run again with --resume."
            ) from error
        except (CancelledError, CommClosedError, ClosedClientError) as error:
            raise ResumableError(
                "The Dask scheduler was lost, or it cancelled the tasks. Start the cluster again, then run "
                "again with --resume (resume=True)."
            ) from error

    def _count_workers(self) -> None:
        scheduler = self.client.scheduler  # a client that has lost it drops this
        threads = self.client.sync(scheduler.ncores) if scheduler else {}
        turns = range(max(threads.values(), default=0))
        self._slots = [address for turn in turns for address, count in threads.items() if turn < count]
        self.workers = max(1, len(self._slots))

    def _submit(self, task: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]) -> list[Any]:
        key = f"plomdist-{uuid.uuid4().hex}"
        # As bytes, because Dask would otherwise search the arguments for keys and collections.
        try:
            job: Any = _dumps((task, shared))
        except (TypeError, pickle.PicklingError) as error:
            raise PlomError(
                f"A function that you gave cannot be sent to Dask's workers ({error}). Let it open its files "
                "and connections when it is called, or use another engine."
            ) from error
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            pieces = [_dumps(item) for item in items]
            keys = [f"{key}-{index}" for index in range(len(items))]
            if len(job) <= _LARGE_JOB_BYTES or len(items) == 1:
                return self.client.map(_run, pieces, [job] * len(items), key=keys)
            # Dask would queue the tasks where the job lies, so they are dealt out; any worker may still take them.
            job = self.client.submit(bytes, job, key=f"{key}-job")
            return [
                self.client.submit(_run, piece, job, key=name, workers=slot, allow_other_workers=slot is not None)
                for piece, name, slot in zip(pieces, keys, cycle(self._slots or [None]))
            ]

    def _collect(self, futures: list[Any], label: str | None) -> list[Any]:
        try:
            for done, future in enumerate(as_completed(futures, loop=self.client.loop), 1):
                if future.status in ("error", "cancelled"):
                    future.result()
                progress.report(label, done, len(futures))
            return self.client.gather(futures)
        finally:
            for future in futures:  # a traceback would keep them alive, and the cluster busy with them
                future.release()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A zarr ZipStore reopens its file when it is unpickled, and in mode "w" that empties it."""
        if type(value).__name__ != "ZipStore" or value._zmode == "r":
            return super().reducer_override(value)
        if value._is_open:
            raise PlomError(
                f"{value.path} is open for writing, so workers cannot read it. Close it, and give its path."
            )
        return partial(value.__class__, mode="r"), (value.path,)


def _dumps(value: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _run(item: bytes, job: bytes) -> Any:
    task, shared = pickle.loads(job)
    try:
        with single_threaded_blas():
            return task(pickle.loads(item), *shared)
    except UnreachableError as error:
        raise error.seen_by(f"Dask worker {get_worker().address}") from None
