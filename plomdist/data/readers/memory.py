"""NumPy and dask arrays, and lists of rows."""

import numbers
from typing import Any

import numpy as np

from plomdist.data.columns import Columns, Field
from plomdist.data.readers.dataset import Dataset, Options, join
from plomdist.data.readers.gridded import Gridded, Sliceable, check_array
from plomdist.errors import PlomError


def is_row(item: Any) -> bool:
    """Whether an item of a list is one sample, as NumPy would take it, and not an array to join."""
    if isinstance(item, np.ndarray):
        return item.ndim <= 1
    return item is None or isinstance(item, numbers.Number | list | tuple)


def open_object(data: Any, options: Options, origin: str = "the array") -> Dataset:
    grain = getattr(data, "chunksize", None)
    if grain is None:
        data = _as_array(data)
    elif np.isnan(data.shape).any():
        raise PlomError("The dask array's shape is unknown. Call its compute_chunk_sizes() first.")
    if data.dtype.names:
        return join([open_object(data[name], options).called(name) for name in data.dtype.names], origin)
    check_array(data.shape, data.dtype, origin)
    return from_array(Sliceable(data, options.sample_axis(data.ndim), grain), origin)


def from_array(source: Gridded, origin: str) -> Dataset:
    """A matrix has plain columns. With more dimensions, it is a field, so that it keeps its shape."""
    if len(source.field_shape) > 1:
        return Dataset(source, Columns([Field("samples", source.field_shape)]), origin, is_one_array=True)
    return Dataset(source, Columns.unnamed(source.shape[1]), origin)


def _as_array(data: Any) -> Any:
    if hasattr(data, "toarray"):
        return data.toarray()
    try:
        array = np.asarray(data) if isinstance(data, np.matrix) else np.asanyarray(data)
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise PlomError(
            f"The data ({type(data).__name__}) are not a table of numbers: {error}. Give rows of equal "
            "length, an array, a DataFrame, an xarray, zarr or dask object, or a path."
        ) from error
