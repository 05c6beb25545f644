"""A zarr array as a source, and which of its chunks were ever written."""

import asyncio
import math
import os
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import LocalStore, MemoryStore

from plomdist.arrays import Array, slices
from plomdist.data.readers.gridded import Box, Gridded
from plomdist.data.readers.refusals import check_reachable, refusing_unreadable
from plomdist.data.readers.source import Window
from plomdist.data.readers.zipped import is_writable_zip

_ABSENT = 2**64 - 1  # a chunk's offset in a shard that lacks it
zarr.config.set({"array.rectilinear_chunks": True})  # else zarr refuses to open them, on workers too


class ZarrSource(Gridded):
    def __init__(self, array: Any, sample_axis: int | None) -> None:
        self.folder = None
        if isinstance(array.store, LocalStore):
            self.folder = os.path.abspath(array.store.root / array.path)
            if not (array.store.root.is_absolute() and array.read_only):  # a worker may have another current folder
                root = os.path.abspath(array.store.root)
                array = zarr.open_array(root, path=array.path, mode="r", zarr_format=array.metadata.zarr_format)
        self.array, self.fill_value = array, float(array.fill_value or 0)
        try:
            self.grain = array.chunks
        except NotImplementedError:  # the chunks are of several sizes
            self.grain = None
        super().__init__(array.shape, sample_axis, self.grain or array.shape)

    def fill(self, target: Array, box: Box) -> None:
        if self.folder:  # else zarr would read a store that is gone as its fill value
            check_reachable(self.folder)
        with refusing_unreadable(self.folder or str(self.array.store_path)):
            if box:
                self.array.get_basic_selection(box, out=default_buffer_prototype().nd_buffer(target))  # type: ignore[arg-type]
            else:
                target[...] = self.array[()]

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        store = self.array.store
        if isinstance(store, MemoryStore) or is_writable_zip(store):  # no other process can open these
            return partial(np.array, self.read(rows, columns))
        return super().bounded_window(rows, columns)

    def stored_chunks(self) -> tuple[Array, tuple[int, ...]] | None:
        if not self.grain:
            return None
        array = self.array
        grid = [math.ceil(size / step) for size, step in zip(array.shape, array.shards or self.grain, strict=True)]
        keys = [array.metadata.encode_chunk_key(position) for position in np.ndindex(*grid)]
        with refusing_unreadable(self.folder or str(array.store_path)):
            if array.shards:
                return _present_in_shards(array, grid, keys), self.grain
            if self.folder:
                return np.reshape([os.path.exists(f"{self.folder}/{key}") for key in keys], grid), self.grain
            return np.reshape(sync(_each(lambda key: (array.store_path / key).exists(), keys)), grid), self.grain


def _present_in_shards(array: Any, grid: list[int], keys: list[str]) -> Array:
    """From each shard's table of (offset, length), since zarr does not tell which chunks a shard lacks."""
    settings = array.metadata.codecs[0].to_dict()["configuration"]
    inner = tuple(outer // size for outer, size in zip(array.shards, array.chunks, strict=True))
    size = 16 * math.prod(inner) + 4 * (len(settings["index_codecs"]) > 1)  # with a checksum
    request = SuffixByteRequest(size) if settings["index_location"] == "end" else RangeByteRequest(0, size)
    tables = sync(_each(lambda key: (array.store_path / key).get(default_buffer_prototype(), request), keys))
    present = np.zeros(np.multiply(grid, inner), bool)
    for position, table in zip(np.ndindex(*grid), tables, strict=True):
        if table is not None:
            offsets = np.frombuffer(table.to_bytes(), np.uint64, 2 * math.prod(inner))[::2].reshape(inner)
            present[tuple(slice(i * n, (i + 1) * n) for i, n in zip(position, inner, strict=True))] = offsets != _ABSENT
    return present


async def _each(request: Any, keys: list[str]) -> list[Any]:
    answers: list[Any] = []
    for batch in slices(len(keys), 32):
        answers += await asyncio.gather(*map(request, keys[batch]))
    return answers
