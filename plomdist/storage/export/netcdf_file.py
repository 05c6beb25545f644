"""Samples as a NetCDF-4 file, written by one process."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from plomdist import progress
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns, Coordinate
from plomdist.data.columns.description import as_texts
from plomdist.storage.export.arrangement import ExportedArray, arrange
from plomdist.storage.row_view import RowView

_TILE_VALUES = 1 << 20


def write_netcdf(
    path: Path, columns: Columns, indices: Array, samples: RowView, expander_for: Callable[[Array], Any], label: str
) -> None:
    from plomdist.data.readers.containers.netcdf import opened

    arrays, coordinates = arrange(columns, indices, len(samples), _legal_name, split_tables=True)
    _write_coordinates(path, coordinates)
    with opened(path, "a") as file:
        file.set_fill_off()  # else the file is written twice
        variables = {array.name: _create(file, array) for array in arrays}
        scalars = [array for array in arrays if not array.indices.shape]
        strips = [(array, box) for array in arrays if array.indices.shape for box in array.boxes().values()]
        if scalars:  # expanded together, since each expansion reads the basis
            expand = expander_for(np.array([array.indices for array in scalars]))
            for rows in slices(len(samples), max(512, _TILE_VALUES // len(scalars))):
                for array, values in zip(scalars, expand(samples[rows]).T, strict=True):
                    variables[array.name][rows] = (
                        as_texts(values, array.texts).astype(object) if array.texts else values
                    )
        for done, (array, box) in enumerate(strips):
            progress.report(label, done, len(strips))
            own = array.indices[box]
            expand = expander_for(own.ravel())
            for rows in slices(len(samples), array.chunks[0]):
                variables[array.name][(rows, *box)] = expand(samples[rows]).reshape(-1, *own.shape)
        progress.report(label, len(strips), len(strips))


def _write_coordinates(path: Path, coordinates: dict[str, Coordinate]) -> None:
    """xarray knows how NetCDF keeps dates and text."""
    import xarray

    described = {name: (own.dims, own.values, _attributes(own.attrs)) for name, own in coordinates.items()}
    xarray.Dataset(coords=described).to_netcdf(path, engine="netcdf4")


def _create(file: Any, array: ExportedArray) -> Any:
    for dim, size in zip(array.dims, (array.rows, *array.indices.shape), strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, size)
    if array.texts:
        return file.createVariable(array.name, str, array.dims)
    chunks = array.chunks if array.indices.shape else None
    variable = file.createVariable(array.name, "f8", array.dims, fill_value=math.nan, chunksizes=chunks)
    variable.setncatts(_attributes(array.attrs))
    return variable


def _attributes(attrs: dict[str, Any]) -> dict[str, Any]:
    """NetCDF holds text, numbers and lists of numbers. The rest becomes JSON text."""
    return {
        _legal_name(key): value if _is_plain(value) else json.dumps(value)
        for key, value in attrs.items()
        if key not in ("CLASS", "NAME")
    }


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) or all(
        type(item) in (int, float) for item in (value if isinstance(value, list) else [value])
    )


def _legal_name(name: str) -> str:
    name = re.sub(r"[/\x00-\x1f\x7f]", "_", name).rstrip()[:200]
    return name if re.match(r"\w", name) else f"x{name}"
