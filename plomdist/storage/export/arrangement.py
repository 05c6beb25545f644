"""The exported columns as named arrays, with their dimensions and coordinates, cut into chunks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Coordinate, Field
from plomdist.data.columns.fields import plain_attributes

CHUNK_COLUMNS = 4096
_CHUNK_VALUES = 1 << 20


@dataclass
class ExportedArray:
    name: str
    rows: int
    indices: Array  # the column at each point of one sample
    dims: tuple[str, ...]
    attrs: dict[str, Any] = field(default_factory=dict)
    texts: list[str] | None = None  # of a category

    @property
    def chunks(self) -> tuple[int, ...]:
        """Of nearly equal sizes along each axis, since the last one is padded."""
        sides, left = [], CHUNK_COLUMNS
        for size in self.indices.shape[::-1]:
            sides.append(even_size(size, left))
            left //= sides[-1]
        return even_size(self.rows, _CHUNK_VALUES // math.prod(sides)), *sides[::-1]

    @property
    def stored_bytes(self) -> int:
        grid = np.ceil(np.divide((self.rows, *self.indices.shape), self.chunks))
        return int(grid.prod()) * (8 * math.prod(self.chunks) + 4)

    def boxes(self) -> dict[tuple[int, ...], tuple[slice, ...]]:
        """The part of one sample that each chunk holds, by its position in the grid of chunks."""
        sides = self.chunks[1:]
        grid = [math.ceil(size / side) for size, side in zip(self.indices.shape, sides, strict=True)]
        return {
            at: tuple(slice(i * n, (i + 1) * n) for i, n in zip(at, sides, strict=True)) for at in np.ndindex(*grid)
        }


def even_size(length: int, limit: int) -> int:
    return math.ceil(length / math.ceil(length / max(1, limit)))


def arrange(
    columns: Columns, indices: Array, rows: int, legal: Callable[[str], str], *, split_tables: bool = False
) -> tuple[list[ExportedArray], dict[str, Coordinate]]:
    """An array for each whole field and each category, and `samples` for the other columns.

    `legal` makes a name one that the format allows. With `split_tables`, each column of a table is an array too.
    """
    arrays, loose = [], np.ones(len(indices), bool)
    owners, offsets = columns.locate(indices)
    for owner in dict.fromkeys(owners.tolist()):
        part, places = columns.parts[owner], np.flatnonzero(owners == owner)
        if isinstance(part, Field) and part.name and len(places) == len(np.unique(offsets[places])) == len(part):
            in_order = indices[places[np.argsort(offsets[places])]].reshape(part.shape)
            dims, texts = (columns.sample_dim, *part.dimensions()), columns.categories.get(int(in_order.flat[0]))
            arrays.append(ExportedArray(part.name, rows, in_order, dims, plain_attributes(part.attrs), texts))
            loose[places] = False
            continue
        for place in (
            places if split_tables and isinstance(part, list) else places[[*columns.categories_among(indices[places])]]
        ):
            index = int(indices[place])
            name = f"column_{index}" if columns.is_unnamed else columns.label(index)
            arrays.append(
                ExportedArray(name, rows, np.array(index), (columns.sample_dim,), {}, columns.categories.get(index))
            )
            loose[place] = False
    dims_in_use = {dim for array in arrays for dim in array.dims}
    coordinates = {
        legal(name): Coordinate(tuple(map(legal, own.dims)), own.values, plain_attributes(own.attrs))
        for name, own in columns.coordinates.items()
        if dims_in_use.issuperset(own.dims)
    }
    taken = {*map(legal, dims_in_use), *coordinates, columns.sample_dim}
    for array in arrays:
        array.name, array.dims = _unused(legal(array.name), taken), tuple(map(legal, array.dims))
    if loose.any():
        name, dim = _unused("samples", taken), _unused("column", taken)
        labels = indices[loose] if columns.is_unnamed else np.array(columns.labels(indices[loose]))
        arrays.append(ExportedArray(name, rows, indices[loose], (legal(columns.sample_dim), dim)))
        coordinates[dim] = Coordinate((dim,), labels)
    return arrays, coordinates


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"other_{name}"
    taken.add(name)
    return name
