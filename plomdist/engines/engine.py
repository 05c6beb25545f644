"""What every engine offers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

from plomdist.engines.sums import Terms

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Held:
    """Tasks' results, left on the workers that made them. Dropping this frees them."""

    count: int
    parts: list[Any]  # only the engine that made them knows what these are

    def __len__(self) -> int:
        return self.count


Items = Sequence[Any] | Held


class Engine(ABC):
    """Runs pure tasks, whose results never depend on the number of workers.

    `items` may be a `Held`: each task then runs where its item lies, and must leave the item unchanged.
    Progress is reported under `label`. Under MPI every method is collective, and every rank gets the same
    result or the same error.
    """

    workers: int
    is_root = True
    shares_steps = True  # whether a round of tasks is cheap enough to make one per integrator step

    @abstractmethod
    def map(self, task: Callable[..., T], items: Items, *shared: Any, label: str | None = None) -> list[T]:
        """`[task(item, *shared) for item in items]`."""

    @abstractmethod
    def hold(self, task: Callable[..., Any], items: Items, *shared: Any, label: str | None = None) -> Held:
        """Like `map`, but each result stays on the worker that made it."""

    @abstractmethod
    def sum(self, task: Callable[..., Terms], items: Items, *shared: Any, label: str | None = None) -> Terms:
        """The sums, name by name, of the arrays that the tasks return. The order of additions is fixed."""

    def everywhere(self, action: Callable[..., T], *arguments: Any) -> T:
        """Run `action` in each process that runs the loop. If it fails in one, it fails in all."""
        return action(*arguments)

    def once(self, action: Callable[..., T], *arguments: Any) -> T:
        """Run `action` in one process, and give all its result: for shared files, and for decompositions."""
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
