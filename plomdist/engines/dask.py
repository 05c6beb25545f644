"""The Dask engine. Nothing is scattered, so the scheduler can recompute whatever a dead worker held.

Dask spends a millisecond or so on each of its tasks, so in `hold` and `sum` one of them runs a batch of ours.
A batch is a node of the tree of sums.
"""

import logging
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from distributed import Client, Future, KilledWorker, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from plomdist import progress
from plomdist.arrays import slices
from plomdist.engines.engine import Engine, Held, Items, T, single_threaded_blas
from plomdist.engines.shipping import Results, as_bytes
from plomdist.engines.sums import Terms, tree_sum
from plomdist.errors import ResumableError, UnreachableError

_LARGE_JOB_BYTES = 1 << 17  # a larger one is sent once, rather than with each task
_BATCHES_PER_WORKER = 4  # at least
_FAN_IN = 16  # a power of two, so that the additions keep their order
_POLL_SECONDS = 1
_IDLE_POLLS = 10  # a worker that died is usually back sooner

_log = logging.getLogger("plomdist")

Finish = Callable[[Iterable[Any], int], Any]  # from a batch's results and their number, to what Dask keeps


class DaskEngine(Engine):
    shares_steps = False

    def __init__(self, client: Client) -> None:
        self.client = client
        self._count_workers()

    def map(self, task: Callable[..., T], items: Items, *shared: Any, label: str | None = None) -> list[T]:
        with self._round(len(items), label) as futures:
            futures += self._submit(_keep, task, items, shared, batched=False)
            self._wait(futures, len(items), label)
            return [result for batch in self.client.gather(futures) for result in batch.values]

    def hold(self, task: Callable[..., Any], items: Items, *shared: Any, label: str | None = None) -> Held:
        with self._round(len(items), label) as futures:
            futures += self._submit(_keep, task, items, shared)
            self._wait(futures, len(items), label)
            held = Held(len(items), futures.copy())
            futures.clear()
            return held

    def sum(self, task: Callable[..., Terms], items: Items, *shared: Any, label: str | None = None) -> Terms:
        with self._round(len(items), label) as futures:
            futures += (level := self._submit(tree_sum, task, items, shared))
            while len(level) > _FAN_IN:
                groups = [level[group] for group in slices(len(level), _FAN_IN)]
                named = zip(groups, _keys(_add_up, len(groups)), strict=True)
                futures += (level := [self.client.submit(_add_up, *group, key=key) for group, key in named])
            self._wait(futures, len(items), label)
            return _add_up(*self.client.gather(level))

    @contextmanager
    def _round(self, count: int, label: str | None) -> Iterator[list[Future]]:
        """A list of futures, which are released at the end: a traceback would keep the cluster busy with them."""
        progress.report(label, 0, count)
        futures: list[Future] = []
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                yield futures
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
        finally:
            for future in futures:
                future.release()

    def _count_workers(self) -> None:
        scheduler = self.client.scheduler  # a client that has lost it drops this
        threads = self.client.sync(scheduler.ncores) if scheduler else {}
        turns = range(max(threads.values(), default=0))
        self._slots = [address for turn in turns for address, count in threads.items() if turn < count]
        self.workers = max(1, len(self._slots))

    def _submit(
        self, finish: Finish, task: Callable[..., Any], items: Items, shared: tuple[Any, ...], batched: bool = True
    ) -> list[Future]:
        """A future for each batch."""
        if isinstance(items, Held):
            batches = items.parts
        else:
            self._count_workers()  # they come and go
            most = max(1, len(items) // (_BATCHES_PER_WORKER * self.workers)) if batched else 1
            spans = slices(len(items), 1 << (most.bit_length() - 1))
            batches = [as_bytes([items[index] for index in range(span.start, span.stop)]) for span in spans]
        job: Any = as_bytes((finish, task, shared))
        keys = _keys(task, len(batches))
        is_large = len(job) > _LARGE_JOB_BYTES and len(batches) > 1
        if is_large:
            job = self.client.submit(bytes, job, key=_keys(bytes, 1)[0])
        if isinstance(items, Held) or not is_large:
            return self.client.map(_run, batches, [job] * len(batches), key=keys) if batches else []
        # Dask would queue the tasks where the job lies, so they are dealt out; any worker may still take them.
        return [
            self.client.submit(_run, batch, job, key=key, workers=slot, allow_other_workers=slot is not None)
            for batch, key, slot in zip(batches, keys, cycle(self._slots or [None]))
        ]

    def _wait(self, futures: list[Future], count: int, label: str | None) -> None:
        """Until all are done, or one has failed."""
        idle = 0
        for done, future in enumerate(futures, 1):
            while not future.done():
                try:
                    future.exception(timeout=_POLL_SECONDS)  # waits, and fetches no result
                except TimeoutError:
                    _raise_failure(futures)
                    self._count_workers()
                    idle = 0 if self._slots else idle + 1
                    if idle == _IDLE_POLLS:
                        _log.warning("plomdist: the Dask cluster has no workers. Waiting for one to join.")
            _raise_failure([future])
            progress.report(label, done * count // len(futures), count)


def _raise_failure(futures: list[Future]) -> None:
    for future in futures:
        if future.status in ("error", "cancelled"):
            future.result()


def _keys(task: Callable[..., Any], count: int) -> list[tuple[str, int]]:
    """Named after the task, since Dask learns how long tasks take by their names."""
    name = "".join(filter(str.isalpha, getattr(task, "__name__", "task")))
    group = f"plomdist_{name}-{uuid.uuid4().hex}"
    return [(group, index) for index in range(count)]


def _keep(results: Iterable[Any], _: int) -> Results:
    return Results(list(results))


def _add_up(*terms: Terms) -> Terms:
    return tree_sum(terms, len(terms))


def _run(batch: bytes | Results, job: bytes) -> Any:
    finish, task, shared = pickle.loads(job)
    items = batch.values if isinstance(batch, Results) else pickle.loads(batch)
    try:
        with single_threaded_blas():
            return finish((task(item, *shared) for item in items), len(items))
    except UnreachableError as error:
        raise error.seen_by(f"Dask worker {get_worker().address}") from None
