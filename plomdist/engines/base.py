"""What every engine offers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

from plomdist.arrays import Array

T = TypeVar("T")


class Engine(ABC):
    """Runs pure tasks. Results come in task order, so they never depend on the number of workers.

    Under MPI every method is collective, and every rank gets the same result or the same error.
    """

    workers: int
    is_root = True
    shares_steps = True  # whether a round of tasks is cheap enough to make one per integrator step

    @abstractmethod
    def map(self, task: Callable[..., T], items: Sequence[Any], *shared: Any, label: str | None = None) -> list[T]:
        """`[task(item, *shared) for item in items]`, with progress reported under `label`."""

    def stack(
        self, task: Callable[..., dict[str, Array]], items: Sequence[Any], *shared: Any, label: str | None = None
    ) -> dict[str, Array]:
        """Like `map`, for tasks whose named arrays agree in shape: each gains a first axis of tasks."""
        results = self.map(task, items, *shared, label=label)
        # Not np.stack, which keeps the tasks' memory layout: sums round differently over another layout.
        return {name: np.array([result[name] for result in results], order="C") for name in results[0]}

    def everywhere(self, action: Callable[..., T], *arguments: Any) -> T:
        """Run `action` in each process that runs the loop. If it fails in one, it fails in all."""
        return action(*arguments)

    def once(self, action: Callable[..., T], *arguments: Any) -> T:
        """Run `action` in one process only, as an action on shared files must be."""
        return action(*arguments)


_controller = cache(ThreadpoolController)
_limit_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """A threaded BLAS would fight the workers for cores, and round differently with their number.

    The limit is process-wide, so the last thread to leave restores what the first one found.
    """
    with _limit_lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limit_lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
