"""HDF5 files."""

import os
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import h5py
import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.containers.raw import RawFile
from plomdist.data.readers.containers.variables import Variable, from_lone_array, from_variables
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Box, Gridded, Sliceable, is_numeric
from plomdist.data.readers.refusals import check_reachable, refusing_unreadable
from plomdist.errors import PlomError

_MATLAB_NUMBERS = {"double", "single", "logical", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


class Hdf5Array(Gridded):
    """Opens the file for each block, so that it pickles as a path and holds no handle."""

    def __init__(self, node: Any, reverse: bool, sample_axis: int | None) -> None:
        order = slice(None, None, -1 if reverse else 1)
        super().__init__(node.shape[order], sample_axis, node.chunks and node.chunks[order])
        self.path, self.name, self.reverse = os.path.abspath(node.file.filename), node.name, reverse

    def fill(self, target: Array, box: Box) -> None:
        check_reachable(self.path)
        with refusing_unreadable(self.path), open_file(self.path) as file:
            target[...] = file[self.name][box[::-1]].T if self.reverse else file[self.name][box]

    def stored_chunks(self) -> tuple[Array, tuple[int, ...]] | None:
        with refusing_unreadable(self.path), open_file(self.path) as file:
            node = file[self.name]
            if node.is_virtual:
                return self._rows_with_files(node)
            if not node.chunks:
                return None
            present, starts = np.zeros(-(-np.array(node.shape) // node.chunks), bool), list[Any]()
            node.id.chunk_iter(lambda chunk: starts.append(chunk.chunk_offset))
            present[tuple((np.reshape(starts, (-1, node.ndim)).astype(int) // node.chunks).T)] = True
            return present, node.chunks

    def _rows_with_files(self, node: Any) -> tuple[Array, tuple[int, ...]] | None:
        """A virtual data set reads as its fill value where the file behind it is gone."""
        axis, present = self.sample_axis or 0, np.ones(self.shape[0], bool)
        for space, file, *_ in node.virtual_sources():
            beside = os.path.join(os.path.dirname(self.path), file)
            if file != "." and not os.path.exists(file) and not os.path.exists(beside):
                first, last = space.get_select_bounds()
                present[first[axis] : last[axis] + 1] = False
                if not present.any():
                    raise PlomError(f"{node.name} in {self.path} is made of {file}, which is missing. Put it back.")
        sizes = tuple(1 if own == axis else size for own, size in enumerate(node.shape))
        return None if present.all() else (present.reshape(np.array(node.shape) // sizes), sizes)


def open_path(path: str, options: Options) -> Dataset:
    """An HDF5 file."""
    with open_file(path) as file:
        if "_NCProperties" not in file.attrs:
            return from_variables(dict(variables_in(file)), options, path)
    return import_module("plomdist.data.readers.containers.netcdf").open_path(path, options)  # NetCDF-4 is HDF5 inside


def open_object(node: Any, options: Options) -> Dataset:
    """An open h5py file, group or data set."""
    if node.file.mode != "r":
        node.file.flush()
    if isinstance(node, h5py.Dataset):
        return from_lone_array(_variable(node, False), options, node.name)
    return from_variables(dict(variables_in(node)), options, node.file.filename)


def variables_in(group: Any, matlab: bool = False, above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Variable]]:
    """Every array by its path, in other files too. MATLAB stores its arrays with their axes reversed."""
    if "pandas_type" in group.attrs:
        raise PlomError(f"{group.file.filename} holds a pandas table. Save it as Parquet, or pass `read_hdf`'s result.")
    for name, node in group.items():
        if name.startswith("#") or isinstance(group.get(name, getlink=True), h5py.SoftLink):
            continue
        if isinstance(node, h5py.Group) and not (matlab and "MATLAB_sparse" in node.attrs):
            inner = () if node in (*above, group) else variables_in(node, matlab, (*above, group))
            yield from ((f"{name}/{own}", variable) for own, variable in inner)
        elif isinstance(node, h5py.Dataset) and node.shape is not None and not node.is_scale:
            yield name, _variable(node, matlab)
        else:  # such as a link to a file that is gone; a note names it
            yield name, Variable((), "no array", partial(Sliceable, None))


def _variable(node: Any, matlab: bool) -> Variable:
    shape, dtype = node.shape[:: -1 if matlab else 1], node.dtype
    if dtype.names == ("real", "imag"):
        dtype = np.dtype(complex)
    elif matlab and not _is_matlab_matrix(node):
        dtype = "MATLAB object"
    load = partial(node.asstr().__getitem__, ()) if h5py.check_string_dtype(node.dtype) else None
    dtype = "sequences" if dtype == np.dtype("O") and not load else dtype
    return Variable(shape, dtype, partial(_source, node, matlab), None, {} if matlab else dict(node.attrs), load)


def _source(node: Any, matlab: bool, sample_axis: int | None) -> Gridded:
    source: Gridded = Hdf5Array(node, matlab, sample_axis)
    as_in_numpy = is_numeric(node.dtype) and node.id.get_type() == h5py.h5t.py_create(node.dtype)
    if node.file.driver != "sec2":  # held in memory, or in several files
        source = Sliceable(node[()].T if matlab else node[()], sample_axis)
    elif as_in_numpy and node.id.get_storage_size() and (offset := node.id.get_offset()) is not None:
        # Plain reads need no library, and so no lock.
        source = RawFile(node.file.filename, offset, source.extent, node.dtype, matlab, sample_axis)
    source.fill_value = None if matlab else float(node.fillvalue)
    return source


def _is_matlab_matrix(node: Any) -> bool:
    kind = node.attrs.get("MATLAB_class", b"")
    is_number = (kind.decode() if isinstance(kind, bytes) else kind) in _MATLAB_NUMBERS
    return is_number and "MATLAB_empty" not in node.attrs and "MATLAB_object_decode" not in node.attrs


def open_file(path: str) -> Any:
    """Without a lock, which many cluster file systems lack, unless this process holds the file with one."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError:
        file = h5py.File(path, "r")
    if file.mode != "r":
        file.flush()
    return file
