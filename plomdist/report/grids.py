"""The fields among a data set's columns, each cut down to the curve or the map that a plot can show."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from plomdist.arrays import Array

_FEWEST_CELLS = 8
_FEWEST_UNNAMED = 30
_SHORTEST_AXIS = 4  # a shorter one lists a vector's components
_MOST_POINTS = {1: 2000, 2: 128}  # along each axis of a curve, and of a map
_NUMBERED = re.compile(r"(\D*)(\d+(?:\.\d+)?)(\D*)")


class Grid(NamedTuple):
    name: str
    indices: Array  # the column at each point of a curve or a map; -1 at a masked cell
    axes: list[tuple[str, Array]]  # for each axis of `indices`, its name and its points' positions

    @property
    def map_height(self) -> float:
        """Inches for one of five maps across the page, with its labels."""
        return float(np.clip(1.9 * self.indices.shape[0] / self.indices.shape[1], 1, 1.9)) + 0.75

    def thinned(self, most: int) -> "Grid":
        """With at most so many points along each axis."""
        steps = [slice(None, None, -(-size // most)) for size in self.indices.shape]
        axes = [(name, positions[step]) for (name, positions), step in zip(self.axes, steps, strict=True)]
        return Grid(self.name, self.indices[tuple(steps)], axes)

    def landscape(self) -> "Grid":
        """With the longer axis last, where a plot puts it across the page."""
        is_tall = self.indices.shape[0] > self.indices.shape[-1]
        return Grid(self.name, self.indices.T, self.axes[::-1]) if is_tall else self

    def filled(self, values: Array) -> Array:
        """(k, cells that are not masked) -> (k, *the grid's shape), with NaN at the masked cells."""
        layers = np.full((len(values), *self.indices.shape), np.nan)
        layers[:, self.indices >= 0] = values
        return layers


def grids_of(columns: Any, inputs: Any = ()) -> Iterator[Grid]:
    """The variables with dimensions, a table's runs of numbered names, and a wide unnamed array's outputs."""
    if columns.is_unnamed and all(len(part.shape) < 2 for part in columns.parts):
        outputs = np.setdiff1d(np.arange(len(columns)), inputs)
        if len(outputs) >= _FEWEST_UNNAMED:
            shown = outputs[_thinned(len(outputs), 1)]
            yield Grid("columns in order", shown, [("column", shown)])
        return
    for part, start in zip(columns.parts, columns.offsets.tolist(), strict=False):
        for name, cells, axes in _numbered_runs(part) if isinstance(part, list) else _section(part, columns):
            indices = _columns_at(columns, start + cells)
            if (indices >= 0).sum() >= _FEWEST_CELLS:
                yield Grid(name, indices, axes)


def _thinned(count: int, dimensions: int) -> Array:
    return np.arange(0, count, -(-count // _MOST_POINTS[dimensions]))


def _columns_at(columns: Any, cells: Array) -> Array:
    kept = columns.indices_of(cells.ravel())
    owners, offsets = columns.locate(kept)
    indices = np.full(cells.shape, -1)
    indices[np.isin(cells, columns.offsets[owners] + offsets)] = np.where(columns.masked(kept), -1, kept)
    return indices


def _numbered_runs(names: list[str]) -> Iterator[Grid]:
    """Neighbours such as stress_1, stress_2..., whose numbers are the curve's abscissae."""
    matches = enumerate(map(_NUMBERED.fullmatch, names))
    for stem, run in groupby(matches, lambda item: item[1] and item[1].group(1, 3)):
        if stem:
            cells, numbers = np.transpose([(cell, float(match[2])) for cell, match in run if match])
            shown = np.argsort(numbers, kind="stable")[_thinned(len(numbers), 1)]
            yield Grid("*".join(stem), cells[shown].astype(np.int64), [("number in the name", numbers[shown])])


def _section(field: Any, columns: Any) -> Iterator[Grid]:
    """Along the two longest axes, through the middle of the others."""
    shape = field.shape
    longest = sorted(range(len(shape)), key=lambda axis: -shape[axis])[:2]
    shown = sorted(axis for axis in longest if shape[axis] >= _SHORTEST_AXIS)
    if not shown:
        return
    places = [_thinned(size, len(shown)) if axis in shown else np.array([size // 2]) for axis, size in enumerate(shape)]
    cells = np.ravel_multi_index(np.ix_(*places), shape).squeeze()
    cut = ",".join(":" if axis in shown else str(size // 2) for axis, size in enumerate(shape))
    axes = []
    for axis in shown:
        name = field.dims[axis] if field.dims else f"index {axis}"
        axes.append((name, _positions(columns.coordinates.get(name), shape[axis])[places[axis]]))
    yield Grid((field.name or "field") + f"[{cut}]" * (len(shown) < len(shape)), cells, axes)


def _positions(coordinate: Any, count: int) -> Array:
    """A dimension's coordinates if they are numbers in order, else 0, 1, 2..."""
    if coordinate is not None and coordinate.values.shape == (count,) and coordinate.values.dtype.kind in "iuf":
        steps = np.diff(coordinate.values.astype(float))
        if (steps > 0).all() or (steps < 0).all():
            return coordinate.values.astype(float)
    return np.arange(count)
