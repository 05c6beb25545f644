"""The local engine. Threads need no set-up and no `__main__` guard, and the kernels release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from plomdist import progress
from plomdist.engines.engine import Engine, Held, Items, T
from plomdist.engines.sums import PartialSums, Terms
from plomdist.errors import PlomError
from plomdist.resources import usable_cores


class LocalEngine(Engine):
    def __init__(self, workers: int | None = None) -> None:
        if workers is not None and workers < 1:
            raise PlomError(f"The number of workers is {workers}. Give 1 or more.")
        self.workers = workers or usable_cores()

    def map(self, task: Callable[..., T], items: Items, *shared: Any, label: str | None = None) -> list[T]:
        progress.report(label, 0, len(items))
        threads = ThreadPoolExecutor(self.workers, "plomdist")
        try:
            futures = [threads.submit(task, item, *shared) for item in _values(items)]
            for done, future in enumerate(as_completed(futures), 1):
                if future.exception():
                    break
                progress.report(label, done, len(items))
            # In task order, so that the error raised is the first one in the data.
            return [future.result() for future in futures]
        finally:
            threads.shutdown(cancel_futures=True)

    def hold(self, task: Callable[..., Any], items: Items, *shared: Any, label: str | None = None) -> Held:
        return Held(len(items), self.map(task, items, *shared, label=label))

    def sum(self, task: Callable[..., Terms], items: Items, *shared: Any, label: str | None = None) -> Terms:
        values, sums = _values(items), PartialSums(len(items))
        self.map(lambda index: sums.include(index, task(values[index], *shared)), range(len(items)), label=label)
        return sums.total()


def _values(items: Items) -> Sequence[Any]:
    return items.parts if isinstance(items, Held) else items
