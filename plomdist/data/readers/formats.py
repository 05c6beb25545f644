"""Choosing the reader for one file or object."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from plomdist.data.readers.containers import in_memory
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.refusals import refusing_unreadable
from plomdist.errors import PlomError

# Each module has `open_path(path, options)`, and is imported only when needed. Other endings are delimited text.
_TEXT, _PANDAS, _ZARR = "tables.text", "tables.pandas_frames", "containers.zarr_stores"
_BY_ENDING = {
    "containers.numpy_files": (".npy", ".npz"),
    "containers.hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "containers.matlab": (".mat",),
    "containers.netcdf": (".nc", ".nc4", ".cdf", ".netcdf"),
    _ZARR: (".zarr", ".zip"),
    _PANDAS: (".parquet", ".pq"),
    _TEXT: (".csv", ".tsv", ".txt", ".dat", ".out", ".xlsx", ".xlsm", ".gz", ".bz2", ".xz"),
}
_BY_PACKAGE = {"pandas": _PANDAS, "zarr": _ZARR, "h5py": "containers.hdf5"}
DATA_ENDINGS = {ending: reader for reader, endings in _BY_ENDING.items() for ending in endings}


def open_one(data: Any, options: Options) -> Dataset:
    """Everything that a path, a URL or an object holds."""
    if isinstance(data, str):
        return _open_path(data, options)
    if (package := package_of(data)) in _BY_PACKAGE:
        return _reader(_BY_PACKAGE[package]).open_object(data, options)
    return in_memory.open_xarray(data, options) if package else in_memory.open_object(data, options)


def package_of(data: Any) -> str:
    """ "pandas", "xarray", "zarr" or "h5py" for an object of theirs, and "" for any other."""
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((package for package in packages if package in (*_BY_PACKAGE, "xarray")), "")


def is_text_file(path: str) -> bool:
    """Whether its ending is that of delimited text or a workbook, or unknown."""
    return _reader_of(path) == _TEXT


def is_parquet(path: str) -> bool:
    """Whether its ending is Parquet's, which a folder may have too."""
    return _reader_of(path) == _PANDAS


def _reader_of(path: str) -> str:
    return DATA_ENDINGS.get(Path(path).suffix.lower(), _TEXT)


def _open_path(path: str, options: Options) -> Dataset:
    reader = _reader_of(path)
    if "://" in path and reader != _ZARR and Path(path).suffix:
        raise PlomError(f"Only zarr stores are read from a URL. Download {path} first.")
    if "://" in path or (os.path.isdir(path) and reader != _PANDAS):
        reader = _ZARR
    with refusing_unreadable(path):
        return _reader(reader).open_path(path, options)


def _reader(name: str) -> Any:
    return import_module(f"plomdist.data.readers.{name}")
