"""Zarr arrays (format 3) chunked along their first axis, each chunk raw bytes and a CRC-32C.

Chunks are read and written here rather than through the zarr library, which reads a lost chunk as
zeros and copies each chunk several times on a single thread. So is an array's description: its bytes then
never depend on zarr's version, and comparing them catches an altered one.
"""

import json
import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from plomdist.arrays import Array, slices
from plomdist.errors import PlomError, UnreachableError
from plomdist.storage.files import write_atomically


def checksum(values: Array) -> int:
    return google_crc32c.value(np.ascontiguousarray(values).reshape(-1).view(np.uint8))


def damaged(path: Path, cause: str) -> PlomError:
    return PlomError(f"The store is damaged: {path} {cause}. Restore it from a copy, or learn it again.")


@dataclass
class StoredArray:
    path: Path
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int
    dimensions: tuple[str, ...]
    # Kept apart from the chunks too, so that a chunk of another run or position is noticed.
    checksums: list[int] = field(default_factory=list)

    @classmethod
    def from_json(cls, path: Path, entry: dict[str, Any]) -> "StoredArray":
        shape, dimensions = tuple(entry["shape"]), tuple(entry["dimensions"])
        return cls(path, shape, entry["dtype"], entry["chunk_rows"], dimensions, entry["checksums"])

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "path"}

    def create(self) -> None:
        (self.path / "c").mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / "zarr.json", self._metadata())

    def write(self, values: Any) -> "StoredArray":
        """Write an array, or anything that gives its rows by slices. Returns this array, with its checksums."""
        self.create()
        pieces = slices(len(values), self.chunk_rows)
        self.checksums = [self.write_chunk(index, values[rows]) for index, rows in enumerate(pieces)]
        return self

    def write_chunk(self, index: int, values: Array) -> int:
        """Write one chunk, and return its checksum."""
        chunk = np.ascontiguousarray(values, self._stored_type)
        if len(chunk) < self.chunk_rows:
            chunk = np.concatenate([chunk, np.zeros((self.chunk_rows - len(chunk), *self.shape[1:]), chunk.dtype)])
        self._require_folder()
        self._file(index).parent.mkdir(exist_ok=True)
        crc = checksum(chunk)
        write_atomically(self._file(index), chunk.data, crc.to_bytes(4, "little"))
        return crc

    def as_written(self) -> "StoredArray":
        """With the checksums that end its chunks, once the workers have written them all."""
        checksums = []
        for index in range(-(-self.shape[0] // self.chunk_rows)):
            self._check_size(index)
            with self._file(index).open("rb") as stream:
                stream.seek(-4, os.SEEK_END)
                checksums.append(int.from_bytes(stream.read(), "little"))
        return replace(self, checksums=checksums)

    def read_chunk(self, index: int, expected: int | None = None) -> Array:
        """One chunk, which must have the `expected` checksum: by default, the one in `checksums`."""
        expected = self.checksums[index] if expected is None else expected
        self._check_size(index)
        raw = np.fromfile(self._file(index), np.uint8)
        if not checksum(raw[:-4]) == int.from_bytes(raw[-4:].tobytes(), "little") == expected:
            raise damaged(self._file(index), "fails its checksum, or was replaced since the store was opened")
        chunk = raw[:-4].view(self._stored_type).reshape(self.chunk_rows, *self.shape[1:])
        return chunk[: self.shape[0] - index * self.chunk_rows]

    def __getitem__(self, rows: Array) -> Array:
        """The given rows, reading only the chunks that hold them."""
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        order = np.argsort(rows, kind="stable")
        chunks, starts = np.unique(rows[order] // self.chunk_rows, return_index=True)
        for index, places in zip(chunks, np.split(order, starts[1:]), strict=False):
            values[places] = self.read_chunk(index)[rows[places] % self.chunk_rows]
        return values

    def read(self) -> Array:
        values = np.empty(self.shape, self.dtype)
        for index, rows in enumerate(slices(len(values), self.chunk_rows)):
            values[rows] = self.read_chunk(index)
        return values

    def check(self, contents: bool = False) -> None:
        """Refuse an array with a lost or cut chunk and, with `contents`, one with any wrong bit."""
        description = self.path / "zarr.json"
        if not description.is_file() or description.read_bytes() != self._metadata():
            raise damaged(description, "is missing or altered")
        for index in range(len(self.checksums)):
            (self.read_chunk if contents else self._check_size)(index)

    def copy_to(self, path: Path) -> "StoredArray":
        """A copy, with the same checksums. Chunks never change in place, so on one disk hard links do."""
        copy = replace(self, path=path)
        if path != self.path:
            self.check()
            shutil.rmtree(path, ignore_errors=True)
            try:
                shutil.copytree(self.path, path, copy_function=os.link)
            except shutil.Error:
                copy.create()
                for index in range(len(self.checksums)):
                    copy.write_chunk(index, self.read_chunk(index))
        return copy

    @property
    def _stored_type(self) -> np.dtype:
        return np.dtype(self.dtype).newbyteorder("<")

    def _file(self, index: int) -> Path:
        return self.path.joinpath("c", str(index), *"0" * (len(self.shape) - 1))

    def _require_folder(self) -> None:
        if not self.path.parent.is_dir():
            raise UnreachableError(f"{self.path.parent} cannot be found.")

    def _check_size(self, index: int) -> None:
        file = self._file(index)
        if not file.is_file():
            self._require_folder()
            raise damaged(file, "is missing")
        if file.stat().st_size != self.chunk_rows * np.prod(self.shape[1:]) * self._stored_type.itemsize + 4:
            raise damaged(file, "has the wrong size")

    def _metadata(self) -> bytes:
        chunk = [max(1, length) for length in (self.chunk_rows, *self.shape[1:])]
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "NaN" if self._stored_type.kind == "f" else 0,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
            "attributes": {},
            "dimension_names": self.dimensions,
        }
        return json.dumps(metadata).encode()
