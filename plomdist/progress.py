"""Progress events. The library prints nothing; whoever wants a display listens here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Call `listener(label, done, total)` as work advances. A total of 0 marks a plain message."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(label: str | None, done: int = 0, total: int = 0) -> None:
    listener = _listener.get()
    if listener and label:
        listener(label, done, total)
