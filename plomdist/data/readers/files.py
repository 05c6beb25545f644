"""What the readers of files have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from plomdist.errors import PlomError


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
