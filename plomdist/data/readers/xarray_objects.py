"""xarray's Datasets and DataArrays."""

from functools import partial
from typing import Any

from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Gridded, Sliceable
from plomdist.data.readers.variables import Variable, from_variables

_NETCDF_FILL = 9.969209968386869e36  # of floats that were never written. xarray takes it for a value.


def open_object(data: Any, options: Options) -> Dataset:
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
            own.shape, own.dtype, partial(_source, own), dims, attrs, own.to_numpy, name in data.coords
        )
    return from_variables(found, options, "the xarray Dataset")


def _source(variable: Any, sample_axis: int | None) -> Gridded:
    if variable.chunks:
        return Sliceable(variable.data, sample_axis, variable.data.chunksize)
    preferred = variable.encoding.get("preferred_chunks", {})
    return Sliceable(variable, sample_axis, [preferred.get(dim, 1) for dim in variable.dims])
