"""xarray objects and NetCDF files."""

from functools import partial
from typing import Any

from plomdist.arrays import Array
from plomdist.data.columns import Coordinate
from plomdist.data.columns.extras import need
from plomdist.data.columns.fields import plain_attributes
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.files import refusing_unreadable
from plomdist.data.readers.gridded import Box, Gridded, Sliceable
from plomdist.data.readers.raw import check_reachable
from plomdist.data.readers.variables import Variable, from_variables


class NetcdfVariable(Gridded):
    """Opens the file for each block, so that it pickles as a path and holds no handle."""

    def __init__(self, path: str, name: str, variable: Any, sample_axis: int) -> None:
        super().__init__(variable.shape, sample_axis, _grain(variable))
        self.path, self.name = path, name

    def fill(self, target: Array, box: Box) -> None:
        check_reachable(self.path)
        with refusing_unreadable(self.path), _open_netcdf(self.path, decode_times=False) as file:
            target[...] = file[self.name].variable[box].values


def open_path(path: str, options: Options) -> Dataset:
    with _open_netcdf(path) as file:
        return from_variables(variables_of(file, path), options, path, coordinates_of(file))


def open_object(data: Any, options: Options) -> Dataset:
    if not hasattr(data, "data_vars"):
        data = need("xarray", "xarray", "Reading it").DataArray(data)
        data = data.to_dataset(name="samples" if data.name is None else data.name)
    return from_variables(variables_of(data), options, "the xarray Dataset", coordinates_of(data))


def variables_of(dataset: Any, path: str | None = None) -> dict[str, Variable]:
    found = {}
    for name, array in dataset.data_vars.items():
        variable = array.variable
        opener = partial(NetcdfVariable, path, name, variable) if path else partial(_source, variable)
        dims = tuple(map(str, variable.dims))
        found[str(name)] = Variable(variable.shape, variable.dtype, opener, dims, plain_attributes(array.attrs))
    return found


def coordinates_of(dataset: Any) -> dict[str, Coordinate]:
    return {
        str(name): Coordinate(tuple(map(str, array.dims)), array.values, plain_attributes(array.attrs))
        for name, array in dataset.coords.items()
    }


def _open_netcdf(path: str, **settings: Any) -> Any:
    xarray = need("xarray", "netcdf", "Reading NetCDF")
    with open(path, "rb") as file:
        classic = file.read(3) == b"CDF"
    if not classic:
        need("h5netcdf", "netcdf", "Reading NetCDF")
    engine = "scipy" if classic else "h5netcdf"
    return xarray.open_dataset(path, engine=engine, cache=False, decode_timedelta=False, **settings)


def _grain(variable: Any) -> list[int]:
    preferred = variable.encoding.get("preferred_chunks", {})
    return [preferred.get(dim, 1) for dim in variable.dims]


def _source(variable: Any, sample_axis: int) -> Gridded:
    if variable.chunks:
        return Sliceable(variable.data, sample_axis, variable.data.chunksize)
    return Sliceable(variable, sample_axis, _grain(variable))
