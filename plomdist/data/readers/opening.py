"""Choosing the reader for whatever the user gave."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from plomdist.data.readers import memory
from plomdist.data.readers.choosing import choose
from plomdist.data.readers.dataset import Dataset, Options, join
from plomdist.data.readers.files import refusing_unreadable
from plomdist.errors import PlomError
from plomdist.originals import paths_of

# Each module has `open_path(path, options)`, and is imported only when needed. The rest is delimited text.
_READERS = {
    "numpy_files": (".npy", ".npz"),
    "zarr_stores": (".zarr", ".zip"),
    "frames": (".parquet", ".pq"),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "matlab": (".mat",),
    "labelled": (".nc", ".nc4", ".cdf", ".netcdf"),
}


def read(
    data: Any,
    *,
    columns: Any = None,
    drop: Any = None,
    rows: Any = None,
    variables: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    samples_in_columns: bool = False,
    sample_dim: str | None = None,
    missing: str = "refuse",
    accept_fill: bool = False,
    header: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Dataset:
    """Open data for `PLoM.fit`. Large arrays stay on disk.

    data: an array, DataFrame, xarray, zarr or dask object, a path or URL, or a list or dict of those,
        which are joined side by side.
    columns, drop: the columns to keep, and to leave out, by name, pattern, index or range.
    rows: the samples to keep, as a slice, indices or a mask.
    variables: the arrays to take from a file that holds several.
    sheet: a workbook's sheet, by name or 0-based index.
    samples_in_columns: the samples run along the last axis, not the first.
    sample_dim: the dimension that counts the samples, where dimensions have names.
    missing: "refuse", "drop-rows" or "drop-columns", for empty cells and NaN.
    accept_fill: read a zarr store's absent chunks as its fill value.
    header: the line of a table, counted from 1, that holds the names; 0 if there is none.
    delimiter, decimal, encoding: how a text file is written.
    storage_options: passed to fsspec, for a URL.
    """
    if isinstance(data, Dataset) and columns is drop is rows is None and missing == "refuse":
        return data
    options = Options(
        variables=[variables] if isinstance(variables, str) else variables,
        sheet=sheet,
        samples_in_columns=samples_in_columns,
        sample_dim=sample_dim,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        storage_options=storage_options,
    )
    chosen = choose(open_data(data, options), columns, drop, rows, missing, accept_fill)
    return replace(chosen, paths=tuple(paths_of(data)))


def open_data(data: Any, options: Options) -> Dataset:
    """Everything that `data` holds, with no column left out yet."""
    if isinstance(data, Dataset):
        return data
    if _is_path(data):
        return _open_path(os.fspath(data), options)
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    for package, reader in (("pandas", "frames"), ("xarray", "labelled"), ("zarr", "zarr_stores")):
        if package in packages:
            return import_module(f"plomdist.data.readers.{reader}").open_object(data, options)
    if isinstance(data, Mapping):
        return join([open_data(item, options).called(str(name), prefix=True) for name, item in data.items()])
    if isinstance(data, list | tuple) and not all(map(memory.is_row, data)):
        pieces = [open_data(item, options) for item in data]
        if len(pieces) == 1:
            return pieces[0]
        names = [Path(item).stem if _is_path(item) else None for item in data]
        for position, (piece, name) in enumerate(zip(pieces, names, strict=True)):
            if name and names.count(name) == 1:
                pieces[position] = piece.called(name)
            elif piece.is_one_array:
                pieces[position] = piece.called(f"array_{position}")
        return join(pieces)
    return memory.open_object(data, options)


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _open_path(text: str, options: Options) -> Dataset:
    path = text if "://" in text else os.path.abspath(os.path.expanduser(text))
    suffix = Path(path).suffix.lower()
    reader = next((name for name, suffixes in _READERS.items() if suffix in suffixes), "tables")
    if "://" in path:
        if reader != "zarr_stores" and suffix:
            raise PlomError(f"Only zarr stores are read from a URL. Download {text} first.")
        reader = "zarr_stores"
    elif not os.path.exists(path):
        raise PlomError(f"{text} cannot be found. Check the name; the current folder is {os.getcwd()}.")
    elif os.path.isdir(path) and reader != "frames":
        reader = "zarr_stores"
    with refusing_unreadable(text):
        return import_module(f"plomdist.data.readers.{reader}").open_path(path, options)
