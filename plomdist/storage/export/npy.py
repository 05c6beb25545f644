"""Samples as one .npy file, which the workers fill in place."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from plomdist.arrays import Array
from plomdist.errors import UnreachableError


@dataclass
class NpyFile:
    path: Path
    shape: tuple[int, int]

    def create(self) -> None:
        """Keeps what an earlier attempt wrote."""
        self.path.touch()
        with self.open("r+b") as file:
            file.write(self._header())
            file.truncate(len(self._header()) + 8 * self.shape[0] * self.shape[1])

    def write(self, row: int, column: int, values: Array) -> None:
        values, width = np.ascontiguousarray(values, "<f8"), self.shape[1]
        start = len(self._header()) + 8 * (row * width + column)
        with self.open("r+b") as file:
            _lock(file)
            for line, run in enumerate([values] if values.shape[1] == width else values):
                file.seek(start + 8 * width * line)
                file.write(run.data)

    def read(self, rows: slice) -> Array:
        width = self.shape[1]
        with self.open("rb") as file:
            file.seek(len(self._header()) + 8 * width * rows.start)
            return np.fromfile(file, "<f8", (rows.stop - rows.start) * width).reshape(-1, width)

    def open(self, mode: str) -> BinaryIO:
        try:
            return open(self.path, mode)  # type: ignore[return-value]
        except FileNotFoundError:
            raise UnreachableError(f"{self.path.parent} cannot be found.") from None

    def _header(self) -> bytes:
        header = io.BytesIO()
        npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": self.shape})
        return header.getvalue()


@dataclass
class NpyStrip:
    """The columns from `start` on. An empty file in `marks` records each tile that is written."""

    file: NpyFile
    start: int
    marks: Path

    def has(self, rows: slice) -> bool:
        return self._mark(rows).exists()

    def write(self, rows: slice, values: Array) -> None:
        self.file.write(rows.start, self.start, values)
        self._mark(rows).touch()

    def _mark(self, rows: slice) -> Path:
        return self.marks / f"tile-{rows.start}-{self.start}"


def _lock(file: BinaryIO) -> None:
    """On NFS, hosts that write parts of one page without a lock can undo each other. Closing unlocks."""
    with suppress(ImportError, OSError):  # Windows, and file systems that are coherent without locks
        import fcntl

        fcntl.lockf(file, fcntl.LOCK_EX)
