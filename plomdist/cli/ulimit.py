"""Running out of memory under `ulimit -v`, where libraries abort, or fail with errors that name another cause."""

import os
import re
import sys

from plomdist.errors import PlomError
from plomdist.memory import room_under_ulimit

_LEAST_BYTES = 700_000_000  # NumPy, SciPy and Numba's compiler, loaded
_SYMPTOMS = re.compile(r"allocat|map segment|shared object|new thread|memory|temporarily unavailable", re.IGNORECASE)
_REMEDY = "Raise the limit of `ulimit -v` (or -d), to 2 GB for each worker."


def check_ulimit() -> None:
    """Call this before NumPy is imported."""
    room = room_under_ulimit()
    if room < _LEAST_BYTES:
        raise PlomError(f"This process may take {room / 1e9:.2f} GB of memory, too little for its libraries. {_REMEDY}")
    if room < sys.maxsize:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # it would reserve buffers for threads that are never used


def lack_of_memory(error: Exception) -> str | None:
    """The message for an error that a lack of memory caused; None for any other."""
    if room_under_ulimit() < sys.maxsize and (isinstance(error, MemoryError) or _SYMPTOMS.search(str(error))):
        return f"There is not enough memory ({str(error).partition(chr(10))[0] or 'none is left'}). {_REMEDY}"
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer workers per machine, or a machine with more."
    return None
