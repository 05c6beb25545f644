"""Standard output and error that cannot stop a job, whether they are closed, full, or a pipe that nobody reads."""

import os
import sys
from typing import Any, TextIO


class ForgivingStream:
    """After its first `failure`, it discards what it is given."""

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
