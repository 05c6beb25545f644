"""NetCDF files of every version. The format's own library unpacks values, and masks the absent ones."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import netCDF4
import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.fields import PACKING_ATTRIBUTES
from plomdist.data.readers.containers.variables import Variable, from_variables
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Box, Gridded
from plomdist.data.readers.refusals import check_reachable, refusing_unreadable

_LOCK = threading.RLock()  # the library is not safe in threads


class NetcdfVariable(Gridded):
    """Opens the file for each block, so that it pickles as a path and holds no handle."""

    def __init__(self, path: str, name: str, extent: Any, grain: Any, sample_axis: int | None) -> None:
        super().__init__(extent, sample_axis, grain)
        self.path, self.name = path, name

    def fill(self, target: Array, box: Box) -> None:
        check_reachable(self.path)
        with refusing_unreadable(self.path), opened(self.path) as file:
            target[...] = np.ma.filled(np.ma.asarray(file[self.name][box or ...], float), np.nan)


@contextmanager
def opened(path: Any, mode: Any = "r") -> Iterator[Any]:
    """A `netCDF4.Dataset`, which one thread at a time may hold."""
    with _LOCK, netCDF4.Dataset(path, mode) as file:
        yield file


def open_path(path: str, options: Options) -> Dataset:
    """A NetCDF file, with its groups."""
    with opened(path) as file:
        return from_variables(dict(_variables(file, path, "")), options, path)


def _variables(group: Any, path: str, prefix: str) -> Iterator[tuple[str, Variable]]:
    for name, own in group.variables.items():
        shape, dims, dtype = own.shape, own.dimensions, np.dtype(own.dtype)
        if dtype == "S1":  # text, with an axis for its characters
            shape, dims = shape[:-1], dims[:-1]
        elif isinstance(own.datatype, netCDF4.VLType) and own.dtype is not str:
            dtype = np.dtype("V")
        grain = own.chunking() if isinstance(own.chunking(), list) else None
        attrs = {key: value for key, value in vars(own).items() if key not in PACKING_ATTRIBUTES}
        opener = partial(NetcdfVariable, path, prefix + name, shape, grain)
        listed = name in str(vars(group).get("coordinates", "")).split()
        yield prefix + name, Variable(shape, dtype, opener, dims, attrs, partial(_load, own), listed)
    for name, child in group.groups.items():
        yield from _variables(child, path, f"{prefix}{name}/")


def _load(variable: Any) -> Array:
    values = variable[...]
    if np.ma.is_masked(values) and values.dtype.kind in "iuf":
        return values.astype(float).filled(np.nan)
    values = np.asarray(values)
    return netCDF4.chartostring(values) if values.dtype == "S1" and values.ndim else values
