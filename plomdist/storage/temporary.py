"""A temporary folder that lasts as long as its owner does, in this process or in any that is forked from it."""

import atexit
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any


class TemporaryFolder:
    """Call it for its path; the first call makes it. `once` is the engine's."""

    def __init__(self, once: Callable[..., Any] | None = None) -> None:
        self._once = once
        self._path: Path | None = None

    def __call__(self) -> Path:
        if self._path is None:
            self._path = self._once(self._make) if self._once else self._make()
        return self._path

    @property
    def is_made(self) -> bool:
        return self._path is not None

    def _make(self) -> Path:
        path = Path(tempfile.mkdtemp(prefix="plomdist-"))
        weakref.finalize(self, _let_go, path, *os.pipe())
        return path


def _let_go(path: Path, reader: int, writer: int) -> None:
    """A fork inherits the pipe, so its reader sees the end only when every process has let go or died."""
    os.close(writer)
    if not _remove_if_unused(path, reader):
        atexit.register(_remove_if_unused, path, reader)


def _remove_if_unused(path: Path, reader: int) -> bool:
    if hasattr(os, "fork"):
        os.set_blocking(reader, False)
    try:
        os.read(reader, 1)
    except BlockingIOError:
        return False
    os.close(reader)
    shutil.rmtree(path, ignore_errors=True)
    return True
