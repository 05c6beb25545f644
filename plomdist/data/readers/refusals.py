"""The wording of the readers' refusals and notes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from plomdist.arrays import Array
from plomdist.errors import PlomError, UnreachableError


class UnclearError(PlomError):
    """Its arguments are a whole refusal, and a second remedy for files that are read with options."""

    def __str__(self) -> str:
        return " ".join(self.args)


class NoNumbersError(PlomError):
    """A text file that holds no table, such as a solver's log."""


@contextmanager
def refusing_unreadable(name: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file, and few of them are documented."""
    try:
        yield
    except (PlomError, MemoryError):
        raise
    except Exception as error:
        cause = (str(error) or type(error).__name__).rstrip(".")
        raise PlomError(
            f"{name} cannot be read: {cause}. Check that it is whole, and of the kind that its name says."
        ) from error


def check_reachable(path: str) -> None:
    """Raise the error that tells a worker cannot see a file."""
    if not os.path.exists(path):
        raise UnreachableError(f"{path} cannot be found.")


def option(name: str, value: object = None) -> str:
    """An option as both kinds of user write it. All are options of `read`."""
    flag = "--" + name.replace("_", "-")
    if value is None or value is True:
        return f"{flag} (in Python, plomdist.read(..., {name}={value or '...'}))"
    return f"{flag} {f'{value!r}' if ' ' in str(value) else value} (in Python, plomdist.read(..., {name}={value!r}))"


def listed(items: Sequence[str], limit: int = 6, count: int | None = None) -> str:
    """The first few of `count` items."""
    count = count or len(items)
    more = f" and {count - limit:,} more" if count > limit else ""
    return ", ".join(items[:limit]) + more


def ranges(rows: Array) -> str:
    """Rising numbers as "3, 6 to 8"."""
    stretches = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return listed([f"{own[0]} to {own[-1]}" if len(own) > 1 else str(own[0]) for own in stretches], 10)
