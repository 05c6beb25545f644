"""Choosing the reader for one file or object."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from plomdist.data.readers import in_memory
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.refusals import refusing_unreadable
from plomdist.errors import PlomError

# Each module has `open_path(path, options)`, and is imported only when needed. Other endings are delimited text.
_BY_ENDING = {
    "numpy_files": (".npy", ".npz"),
    "zarr_stores": (".zarr", ".zip"),
    "frames": (".parquet", ".pq"),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "matlab": (".mat",),
    "netcdf": (".nc", ".nc4", ".cdf", ".netcdf"),
    "text_tables": (".csv", ".tsv", ".txt", ".dat", ".out", ".xlsx", ".xlsm", ".gz", ".bz2", ".xz"),
}
_BY_PACKAGE = {"pandas": "frames", "xarray": "xarray_objects", "zarr": "zarr_stores", "h5py": "hdf5"}
DATA_ENDINGS = {ending: reader for reader, endings in _BY_ENDING.items() for ending in endings}


def open_one(data: Any, options: Options) -> Dataset:
    """Everything that a path, a URL or an object holds."""
    if isinstance(data, str):
        return _open_path(data, options)
    if reader := reader_of_object(data):
        return _reader(reader).open_object(data, options)
    return in_memory.open_object(data, options)


def reader_of_object(data: Any) -> str | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((_BY_PACKAGE[package] for package in packages if package in _BY_PACKAGE), None)


def _open_path(path: str, options: Options) -> Dataset:
    ending = Path(path).suffix.lower()
    reader = DATA_ENDINGS.get(ending, "text_tables")
    if "://" in path and reader != "zarr_stores" and ending:
        raise PlomError(f"Only zarr stores are read from a URL. Download {path} first.")
    if "://" in path or (os.path.isdir(path) and reader != "frames"):
        reader = "zarr_stores"
    with refusing_unreadable(path):
        return _reader(reader).open_path(path, options)


def _reader(name: str) -> Any:
    return import_module(f"plomdist.data.readers.{name}")
