"""zarr arrays and groups, and which of their chunks were ever written."""

import asyncio
import base64
import math
import os
import struct
import zipfile
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.errors import GroupNotFoundError
from zarr.storage import LocalStore, MemoryStore, ZipStore

from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.data.readers.containers.variables import Variable, from_lone_array, from_variables
from plomdist.data.readers.dataset import Dataset, Options, join
from plomdist.data.readers.gridded import Box, Gridded
from plomdist.data.readers.refusals import check_reachable, option, refusing_unreadable
from plomdist.data.readers.runs.run_names import ZARR_MARKS
from plomdist.data.readers.source import Window
from plomdist.errors import PlomError

_ABSENT = 2**64 - 1  # a chunk's offset in a shard that lacks it
zarr.config.set({"array.rectilinear_chunks": True})  # else zarr refuses to open them, on workers too


def open_path(path: str, options: Options) -> Dataset:
    """A store in a folder, in a zip, or at a URL."""
    store: Any = path
    inside = ""
    if "://" in path and not find_spec("aiohttp" if path.startswith("http") else "fsspec"):
        raise PlomError(
            'Reading from a URL needs the extra "remote". In plomdist\'s folder, run: pip install ".[remote]"'
        )
    if os.path.isfile(path):
        with zipfile.ZipFile(path) as archive:  # it may hold the store's folder, or what is in that folder
            roots = [os.path.dirname(name) for name in archive.namelist() if os.path.basename(name) in ZARR_MARKS]
        store, inside = ZipStore(path, mode="r"), min(roots, key=len, default="")
    try:
        node = zarr.open(store, path=inside, mode="r", storage_options=options.storage_options)
    except (GroupNotFoundError, FileNotFoundError) as error:
        raise PlomError(
            f"{path} is not a zarr store: it has no zarr.json, .zarray or .zgroup. Give a store or a file."
        ) from error
    return open_object(node, options, os.path.basename(path.rstrip("/")))


def open_object(node: Any, options: Options, origin: str = "the zarr store") -> Dataset:
    """A zarr array, group or store."""
    node = _reopened_for_reading(node)
    if not isinstance(node, zarr.Array | zarr.Group):
        return open_object(zarr.open(node, mode="r"), options, origin)
    if isinstance(node, zarr.Group):
        return _open_group(node, options, origin)
    if options.sample_dim is not None:
        return from_variables({node.basename or "samples": _variable(node)}, options, origin)
    return from_lone_array(_variable(node), options, origin)


def _open_group(group: zarr.Group, options: Options, origin: str) -> Dataset:
    if "plomdist" in group.attrs:
        raise PlomError(
            f"{origin} is a result of plomdist, not data. To learn from its samples, write them out with "
            "`plomdist export`, and give that file."
        )
    members = dict(group.members(max_depth=None))
    for name in options.variables or ():  # a web server may serve a folder that it will not list
        if name not in members and not set(name) & set("*?[") and name in group:
            members[name] = group[name]
    arrays = {name: node for name, node in sorted(members.items()) if isinstance(node, zarr.Array)}
    if not arrays:
        raise PlomError(f"No arrays can be listed in {origin}. Name them with {option('variables')}.")
    auxiliary = str(group.attrs.get("coordinates", "")).split()
    found = {name: replace(_variable(array), is_coordinate=name in auxiliary) for name, array in arrays.items()}
    if "plomdist_export" in group.attrs and {"samples", "column"} <= found.keys() and not options.variables:
        return _open_export(found, np.asarray(arrays["column"][:]), options, origin)
    return from_variables(found, options, origin)


def _open_export(found: dict[str, Variable], labels: Any, options: Options, origin: str) -> Dataset:
    """An export keeps a table's columns in `samples`, and their names in `column`."""
    table = from_lone_array(found.pop("samples"), Options(), origin)
    del found["column"]
    if labels.dtype.kind != "i":
        table = replace(table, columns=Columns.named(labels.tolist()))
    words = [name for name, variable in found.items() if variable.is_text]
    others = replace(options, variables=words) if len(words) == len(found) else options
    return join([table, from_variables(found, others, origin)], origin) if found else table


def _variable(array: Any) -> Variable:
    attrs = dict(array.attrs)
    dims = getattr(array.metadata, "dimension_names", None) or attrs.get("_ARRAY_DIMENSIONS")
    # xarray keeps the marker of absent values as the fill value in format 2, and a float's in base64 in format 3.
    if "_ARRAY_DIMENSIONS" in attrs and (array.fill_value or "scale_factor" in attrs):
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(marker := attrs.get("_FillValue"), str) and array.dtype.kind == "f":
        attrs["_FillValue"] = struct.unpack("<d", base64.b64decode(marker))[0] if marker[-1:] == "=" else float(marker)
    named = tuple(dims) if dims and all(dims) else None
    return Variable(array.shape, array.dtype, partial(ZarrArray, array), named, attrs, partial(array.__getitem__, ...))


class ZarrArray(Gridded):
    """A zarr array, on disk, in memory or at a URL."""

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
        if isinstance(store, MemoryStore) or _is_writable_zip(store):  # no other process can open these
            return partial(np.array, self._block(rows, columns))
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


def _is_writable_zip(store: Any) -> bool:
    """A ZipStore reopens its file when it is unpickled, or read after `close`. In mode "w", that empties it."""
    return isinstance(store, ZipStore) and store._zmode != "r"


def _reopened_for_reading(node: Any) -> Any:
    """An array, group or store, read-only if it lies in a zip that has been closed."""
    store = getattr(node, "store", node)
    if not _is_writable_zip(store) or store._is_open:
        return node
    return zarr.open(ZipStore(store.path, mode="r"), path="" if node is store else node.path, mode="r")
