"""The sizes beyond which a job is refused at once. docs/limits.md explains them."""

import shutil
from pathlib import Path

from plomdist.checks import size_text
from plomdist.errors import PlomError
from plomdist.resources import free_memory

FEWEST_ROWS = 4
MOST_ROWS = 200_000
MOST_COLUMNS = 100_000_000
MOST_SHORT_SIDE = 10_000  # the smaller of rows and columns
MOST_TARGETS = 1_000_000
MOST_TARGET_NUMBERS = 25_000_000  # targets times components
MOST_NONLINEAR_TARGETS = 2_000


def refuse_over(limit: int, count: int, what: str, remedy: str) -> None:
    if count > limit:
        raise PlomError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    if n_bytes > 1e8 and n_bytes > (free := free_memory()):
        raise PlomError(f"{what} would take {size_text(n_bytes)} of memory, and {size_text(free)} is free. {remedy}")


def require_disk(n_bytes: float, folder: Path, what: str, remedy: str) -> None:
    """What an earlier attempt wrote in `folder` counts towards `n_bytes`."""
    written = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    free = shutil.disk_usage(next(above for above in folder.parents if above.exists())).free
    if n_bytes - written > free:
        raise PlomError(f"{what} would take {size_text(n_bytes)} of disk, and {size_text(free)} is free. {remedy}")
