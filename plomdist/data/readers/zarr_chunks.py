"""Reading a local zarr array's chunk files directly.

zarr sends every chunk through one event loop and several copies, so threads gain little with it.
Here a chunk costs one read, one decompression and one copy, none of which holds the interpreter's lock.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, BinaryIO

import google_crc32c
import numcodecs
import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.gridded import Box
from plomdist.data.readers.raw import read_box

ABSENT = 2**64 - 1


@dataclass(frozen=True)
class ShardIndex:
    """The table of (offset, length) that finds a shard's chunks."""

    shape: tuple[int, ...]
    at_end: bool
    checksum: bool
    dtype: str

    @classmethod
    def of(cls, array: Any) -> "ShardIndex":
        settings = array.metadata.codecs[0].to_dict()["configuration"]
        codecs = settings["index_codecs"]
        shape = tuple(outer // inner for outer, inner in zip(array.shards, array.chunks, strict=True))
        return cls(shape, settings["index_location"] == "end", len(codecs) > 1, _byte_order(codecs[0]) + "u8")

    @property
    def size(self) -> int:
        return 16 * math.prod(self.shape) + 4 * self.checksum

    def parse(self, content: bytes) -> Array:
        content = _verified(content) if self.checksum else content
        return np.frombuffer(content, self.dtype).reshape(*self.shape, 2)

    def read(self, file: BinaryIO) -> Array:
        file.seek(-self.size if self.at_end else 0, 2 if self.at_end else 0)
        return self.parse(file.read(self.size))


@dataclass(frozen=True)
class ChunkFiles:
    template: str  # of a chunk's key
    folder: str
    chunks: tuple[int, ...]
    dtype: Any
    fortran: bool
    fill_value: float
    codecs: tuple[Any, ...]  # in the order of decoding; None is the checksum
    index: ShardIndex | None

    @classmethod
    def of(cls, array: Any, folder: str) -> "ChunkFiles | None":
        """None if the array uses a codec that only zarr can undo."""
        metadata, dtype, index = array.metadata, array.dtype, None
        if metadata.zarr_format == 2:
            if metadata.filters:
                return None
            codecs, fortran = [metadata.compressor] if metadata.compressor else [], metadata.order == "F"
        else:
            chain = [codec.to_dict() for codec in metadata.codecs]
            if array.shards and len(chain) == 1:
                index, chain = ShardIndex.of(array), list(chain[0]["configuration"]["codecs"])
            names = [codec["name"] for codec in chain]
            if names[0] != "bytes" or not {"zstd", "gzip", "blosc", "crc32c"}.issuperset(names[1:]):
                return None
            codecs = [None if name == "crc32c" else numcodecs.get_codec({"id": name}) for name in names[:0:-1]]
            dtype, fortran = dtype.newbyteorder(_byte_order(chain[0])), False
        template = metadata.encode_chunk_key((0,) * array.ndim).replace("0", "{}")
        fill_value = float(array.fill_value or 0)
        return cls(template, folder, array.chunks, dtype, fortran, fill_value, tuple(codecs), index)

    def grain(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Any part of an uncompressed chunk can be read alone, but opening its file has a cost.

        The part is as long as keeps a strip across the array near 32 MB.
        """
        if self.codecs:
            return self.chunks
        grain, left = [], min(32_768, max(4096, (1 << 22) // max(1, shape[-1 if self.fortran else 0])))
        for size in self.chunks if self.fortran else self.chunks[::-1]:
            grain.append(min(size, max(1, left)))
            left //= size
        return tuple(grain if self.fortran else grain[::-1])

    def fill(self, target: Array, box: Box) -> None:
        per_file = self.index.shape if self.index else (1,) * len(box)
        along = [_overlaps(*axis) for axis in zip(box, self.chunks, per_file, strict=True)]
        scratch = np.empty(math.prod(self.chunks) if self.codecs else 0, self.dtype)
        for position in itertools.product(*along):
            pieces = itertools.product(*(axis[i] for axis, i in zip(along, position, strict=True)))
            try:
                file: Any = open(f"{self.folder}/{self.template.format(*position)}", "rb", buffering=0)  # noqa: SIM115
            except FileNotFoundError:
                for piece in pieces:
                    target[tuple(place for _, _, place in piece)] = self.fill_value
                continue
            with file:
                table = self.index.read(file) if self.index else None
                for piece in pieces:
                    inner, part, place = zip(*piece, strict=True)
                    offset, length = (0, -1) if table is None else table[inner].tolist()
                    if offset == ABSENT:
                        target[place] = self.fill_value
                    elif self.fortran:
                        self._read(file, offset, length, part[::-1], target[place].T, scratch)
                    else:
                        self._read(file, offset, length, part, target[place], scratch)

    def _read(self, file: BinaryIO, offset: int, length: int, part: Box, target: Array, scratch: Array) -> None:
        shape = self.chunks[::-1] if self.fortran else self.chunks
        if not self.codecs:
            read_box(file, offset, shape, self.dtype, part, target)
            return
        if offset or self.index:
            file.seek(offset)
        content: Any = file.read(length)
        *first, last = self.codecs
        for codec in first:
            content = _verified(content) if codec is None else codec.decode(content)
        if last is None:
            target[...] = np.frombuffer(_verified(content), self.dtype).reshape(shape)[part]
        elif target.shape == shape and target.dtype == self.dtype and target.flags.c_contiguous:
            _decode_into(last, content, target)
        else:
            _decode_into(last, content, scratch)
            target[...] = scratch.reshape(shape)[part]


def _overlaps(side: slice, size: int, per_file: int) -> dict[int, list[tuple[int, slice, slice]]]:
    """Along one axis, by file: each chunk's number in the file, its wanted part, and where that goes."""
    found = defaultdict(list)
    for chunk in range(side.start // size, (side.stop - 1) // size + 1):
        start = chunk * size
        low, high = max(start, side.start), min(start + size, side.stop)
        part, place = slice(low - start, high - start), slice(low - side.start, high - side.start)
        found[chunk // per_file].append((chunk % per_file, part, place))
    return found


def _decode_into(codec: Any, content: Any, target: Array) -> None:
    """A codec silently fills only the start of a target that is too large, so its end is marked first."""
    end = target.reshape(-1).view(np.uint8)[-4:]
    end[:] = 0xA5
    codec.decode(content, target)
    if (end == 0xA5).all() and len(codec.decode(content)) != target.nbytes:
        raise ValueError("a chunk is smaller than the array's metadata say")


def _byte_order(bytes_codec: dict[str, Any]) -> Any:
    return ">" if bytes_codec.get("configuration", {}).get("endian") == "big" else "<"


def _verified(content: Any) -> bytes:
    body = bytes(content[:-4])
    if google_crc32c.value(body) != int.from_bytes(content[-4:], "little"):
        raise ValueError("a chunk does not match its checksum")
    return body
