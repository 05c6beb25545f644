"""What a command needs because it owns its process: ranks, signals, standard streams and memory limits.

A library must leave those alone, so they have no public names.
"""

import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any, TextIO

from plomdist import PlomError
from plomdist.aborting import defer_to_lower_ranks as defer_to_lower_ranks
from plomdist.aborting import end_job as end_job
from plomdist.aborting import own_rank as own_rank
from plomdist.aborting import running_world
from plomdist.launcher import in_launched_shell, launch
from plomdist.resources import room_under_ulimit

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_LEAST_BYTES = 700_000_000  # NumPy, SciPy and Numba's compiler, loaded
_SYMPTOMS = re.compile(r"allocat|map segment|shared object|new thread|memory|temporarily unavailable", re.IGNORECASE)
_REMEDY = "Raise the limit of `ulimit -v` (or -d), to 2 GB for each worker."


def is_launched() -> bool:
    """Whether a launcher such as mpiexec started several copies of this process."""
    return launch().copies != 1


def has_other_ranks() -> bool:
    return is_launched() or bool(running_world())


def mpi_world() -> Any:
    """The communicator of all ranks."""
    if in_launched_shell():  # MPI would wait for the other ranks
        raise PlomError(
            "A command that is typed in this shell runs only once, so it has no other ranks. Put mpiexec or "
            "`srun --overlap` before it, or drop --engine mpi to use this node's cores."
        )
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise PlomError(
            f"MPI cannot be used ({str(error).splitlines()[0]}). On a cluster, load the site's MPI and run "
            '`pip install ".[mpi]"`; on a laptop, `pip install ".[mpich]"`. To do without MPI, give '
            "--engine local."
        ) from None
    return MPI.COMM_WORLD


def on_stop_signal(stop: Callable[[signal.Signals], None]) -> None:
    """At SIGTERM or Ctrl-C, call `stop` from a thread of its own. It must end the process.

    Python runs handlers in the main thread only, and that can be deep in LAPACK or MPI for minutes.
    """
    inbox, outbox = socket.socketpair()
    outbox.setblocking(False)
    signal.set_wakeup_fd(outbox.detach())

    def watch() -> None:
        while (number := inbox.recv(1)[0]) not in _STOPPING:
            pass
        stop(signal.Signals(number))

    watcher = threading.Thread(target=watch, name="plomdist-signals", daemon=True)
    watcher.start()
    for number in _STOPPING:
        signal.signal(number, lambda *_: threading.Event().wait())


class ForgivingStream:
    """A stream that cannot stop a job, even if closed, full or unread. After a `failure` it discards its text."""

    def __init__(self, stream: TextIO | None, descriptor: int) -> None:
        if stream is None:  # closed. The next file to be opened would get its number, and all that is printed.
            os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
        self._stream = stream or os.fdopen(descriptor, "w", closefd=False)
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def writelines(self, lines: Any) -> None:
        self._attempt(self._stream.writelines, lines)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, action: Any, *arguments: Any) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.failure = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def forgive_streams() -> ForgivingStream:
    """Replace both streams, and return standard output."""
    output = ForgivingStream(sys.stdout, 1)
    sys.stdout, sys.stderr = output, ForgivingStream(sys.stderr, 2)
    return output


def check_ulimit() -> None:
    """Refuse a `ulimit -v` under which libraries would abort. Call this before NumPy is imported."""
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
