"""From a matrix of columns back to variables, dimensions and coordinates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.fields import Field
from plomdist.data.columns.layout import Layout

if TYPE_CHECKING:
    import xarray


def as_dataset(columns: Layout, values: Any, indices: Array) -> "xarray.Dataset":
    """A whole field gets its shape back. A part of one is a list of points, with their coordinates."""
    import xarray

    sample = columns.sample_dim
    owners, offsets = columns.locate(indices)
    variables: dict[str, Any] = {}
    coordinates: dict[str, Any] = {}
    for owner in dict.fromkeys(owners.tolist()):
        part, places = columns.parts[owner], np.flatnonzero(owners == owner)
        if not isinstance(part, Field):
            variables |= {part[offsets[place]]: (sample, values[:, place]) for place in places.tolist()}
        elif part.name is None:
            variables["samples"] = ((sample, "column"), _take(values, places))
            coordinates["column"] = indices[places]
        elif len(distinct := np.unique(offsets[places], return_index=True)[1]) == len(part):
            whole = _take(values, places[distinct]).reshape(values.shape[0], *part.shape)
            variables[part.name] = ((sample, *part.dimensions()), whole, part.attrs)
        else:
            variables[part.name] = ((sample, f"{part.name}_point"), _take(values, places), part.attrs)
            coordinates |= _point_coordinates(columns, part, offsets[places])
    dims = {dim for variable in variables.values() if isinstance(variable[0], tuple) for dim in variable[0]}
    for name, coordinate in columns.coordinates.items():
        if dims.issuperset(coordinate.dims):
            coordinates[name] = (coordinate.dims, coordinate.values, coordinate.attrs)
    return xarray.Dataset(variables, coordinates)


def _take(values: Any, places: Array) -> Any:
    """A slice where possible: it copies nothing, and keeps a dask array's chunks."""
    if (np.diff(places) == 1).all():
        return values[:, int(places[0]) : int(places[-1]) + 1]
    return values[:, places]


def _point_coordinates(columns: Layout, field: Field, offsets: Array) -> dict[str, Any]:
    point = f"{field.name}_point"
    along = dict(zip(field.dimensions(), np.unravel_index(offsets, field.shape), strict=True))
    found: dict[str, Any] = {
        f"{field.name}_{dim}" if field.dims else dim: (point, positions) for dim, positions in along.items()
    }
    for name, coordinate in columns.coordinates.items():
        if coordinate.dims and along.keys() >= set(coordinate.dims):
            at_points = coordinate.values[tuple(along[dim] for dim in coordinate.dims)]
            found[f"{field.name}_{name}"] = (point, at_points, coordinate.attrs)
    return found
