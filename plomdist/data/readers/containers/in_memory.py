"""NumPy, dask and xarray objects, and lists of rows."""

import numbers
from functools import partial
from typing import Any

import numpy as np

from plomdist.data.readers.containers.variables import Variable, from_variables
from plomdist.data.readers.dataset import Dataset, Options, from_array, join
from plomdist.data.readers.gridded import Gridded, Sliceable, check_array
from plomdist.data.readers.tables.flaws import from_words
from plomdist.errors import PlomError

_NETCDF_FILL = 9.969209968386869e36  # of floats that were never written. xarray takes it for a value.


def is_row(item: Any) -> bool:
    """Whether an item of a list is one sample, as NumPy would take it, and not an array to join."""
    if isinstance(item, np.ndarray):
        return item.ndim <= 1
    return item is None or isinstance(item, numbers.Number | list | tuple)


def open_object(data: Any, options: Options, origin: str = "the array") -> Dataset:
    """Anything that NumPy takes for an array, or a dask array."""
    grain = getattr(data, "chunksize", None)
    if grain is None:
        data = _as_array(data)
    elif np.isnan(data.shape).any():
        raise PlomError("The dask array's shape is unknown. Call its compute_chunk_sizes() first.")
    if data.dtype.names:
        return join([open_object(data[name], options).called(name) for name in data.dtype.names], origin)
    if data.ndim == 1 and data.dtype.kind in "SUO" and not options.single_run:
        return from_words(data, None, options, origin)
    check_array(data.shape, data.dtype, origin, options.single_run)
    return from_array(Sliceable(data, options.sample_axis(data.ndim), grain), origin)


def _as_array(data: Any) -> Any:
    if hasattr(data, "toarray"):
        return data.toarray()
    try:
        if isinstance(data, list | tuple) and _has_mask(data):
            return np.array(_unmasked(data), float)
        array = np.asarray(data) if isinstance(data, np.matrix) else np.asanyarray(data)
        if array.dtype.kind == "O" and not (array.ndim == 1 and any(isinstance(cell, str) for cell in array)):
            return array.astype(float)
        return array
    except (TypeError, ValueError) as error:
        raise PlomError(
            f"The data ({type(data).__name__}) are not a table of numbers: {error}. Give rows of equal "
            "length, an array, a DataFrame, an xarray, zarr or dask object, or a path."
        ) from error


def _has_mask(rows: Any) -> bool:
    """NumPy drops the masks of the arrays in a list."""
    nested = rows and isinstance(rows[0], list | tuple) and rows[0] and isinstance(rows[0][0], np.ndarray)
    return any(map(_has_mask, rows)) if nested else any(map(np.ma.isMaskedArray, rows))


def _unmasked(rows: Any) -> Any:
    if isinstance(rows, list | tuple):
        return [_unmasked(row) for row in rows]
    return np.ma.filled(np.ma.asarray(rows, float), np.nan)


def open_xarray(data: Any, options: Options) -> Dataset:
    """A Dataset or a DataArray."""
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name="samples" if data.name is None else data.name)
    found = {}
    for name in (*data.data_vars, *data.coords):
        own = data.variables[name]
        attrs = dict(own.attrs)
        if own.dtype.kind == "f" and "source" in own.encoding and "_FillValue" not in own.encoding:
            attrs.setdefault("_FillValue", _NETCDF_FILL)
        if "scale_factor" in own.encoding:  # the valid range is that of the packed numbers
            attrs = {key: value for key, value in attrs.items() if not key.startswith("valid_")}
        dims = tuple(map(str, own.dims))
        found[str(name)] = Variable(
            own.shape, own.dtype, partial(_xarray_source, own), dims, attrs, own.to_numpy, name in data.coords
        )
    return from_variables(found, options, "the xarray Dataset")


def _xarray_source(variable: Any, sample_axis: int | None) -> Gridded:
    if variable.chunks:
        return Sliceable(variable.data, sample_axis, variable.data.chunksize)
    preferred = variable.encoding.get("preferred_chunks", {})
    return Sliceable(variable, sample_axis, [preferred.get(dim, 1) for dim in variable.dims])
