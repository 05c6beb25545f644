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
from plomdist.data.readers.zarr_chunks import ABSENT, ChunkFiles, ShardIndex
from plomdist.data.readers.zipped import is_writable_zip


class ZarrSource(Gridded):
    """Local chunks with the usual codecs are decoded directly. Everything else goes through zarr."""

    def __init__(self, array: Any, sample_axis: int | None) -> None:
        self.folder = None
        if isinstance(array.store, LocalStore):
            self.folder = os.path.abspath(array.store.root / array.path)
            if not array.store.root.is_absolute():
                root = os.path.abspath(array.store.root)
                array = zarr.open_array(root, path=array.path, mode="r", zarr_format=array.metadata.zarr_format)
        self.array, self.fill_value = array, float(array.fill_value or 0)
        self.is_regular = type(getattr(array.metadata, "chunk_grid", None)).__name__[:11] != "Rectilinear"
        self.files = ChunkFiles.of(array, self.folder) if self.folder and self.is_regular else None
        grain = self.files.grain(array.shape) if self.files else array.chunks if self.is_regular else None
        super().__init__(array.shape, sample_axis, grain)

    def fill(self, target: Array, box: Box) -> None:
        if self.folder:
            check_reachable(self.folder)
        with refusing_unreadable(self.folder or str(self.array.store_path)):
            if self.files:
                self.files.fill(target, box)
            else:
                target[...] = self.array[box]

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        store = getattr(self.array, "store", None)
        if isinstance(store, MemoryStore) or is_writable_zip(store):  # no other process can open these
            return partial(np.array, self.read(rows, columns))
        return super().bounded_window(rows, columns)

    def __getstate__(self) -> dict[str, Any]:
        # A worker that reads the files directly needs nothing of zarr's.
        return {**vars(self), "array": None} if self.files else vars(self)

    def stored_chunks(self) -> tuple[Array, tuple[int, ...]] | None:
        return (self._present(), self.array.chunks) if self.is_regular else None

    def _present(self) -> Array:
        """For each (inner) chunk, whether it is stored."""
        array = self.array
        outer = array.shards or array.chunks
        grid = [math.ceil(size / step) for size, step in zip(array.shape, outer, strict=True)]
        keys = [array.metadata.encode_chunk_key(position) for position in np.ndindex(*grid)]
        with refusing_unreadable(self.folder or str(array.store_path)):
            if array.shards:
                return self._present_in_shards(grid, keys)
            if self.folder:
                return np.reshape([os.path.exists(f"{self.folder}/{key}") for key in keys], grid)
            return np.reshape(sync(_each(lambda key: (array.store_path / key).exists(), keys)), grid)

    def _present_in_shards(self, grid: list[int], keys: list[str]) -> Array:
        array, index = self.array, ShardIndex.of(self.array)
        request = SuffixByteRequest(index.size) if index.at_end else RangeByteRequest(0, index.size)
        found = sync(_each(lambda key: (array.store_path / key).get(default_buffer_prototype(), request), keys))
        present = np.zeros(np.multiply(grid, index.shape), bool)
        for position, content in zip(np.ndindex(*grid), found, strict=True):
            if content is not None:
                place = tuple(slice(i * n, (i + 1) * n) for i, n in zip(position, index.shape, strict=True))
                present[place] = index.parse(content.to_bytes())[..., 0] != ABSENT
        return present


async def _each(request: Any, keys: list[str]) -> list[Any]:
    answers: list[Any] = []
    for batch in slices(len(keys), 32):
        answers += await asyncio.gather(*map(request, keys[batch]))
    return answers
