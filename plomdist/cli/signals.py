"""Stopping at SIGTERM or Ctrl-C. Every file is written atomically, so no task is worth waiting for."""

import signal
import socket
import threading
from collections.abc import Callable

_STOPPING = (signal.SIGINT, signal.SIGTERM)


def on_stop_signal(stop: Callable[[signal.Signals], None]) -> None:
    """Call `stop`, which must end the process, from a thread of its own.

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
