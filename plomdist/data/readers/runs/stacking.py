"""Runs that are one file, or one array, each, stacked as the rows of a matrix."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Field
from plomdist.data.readers.dataset import Dataset
from plomdist.data.readers.refusals import check_reachable, listed
from plomdist.data.readers.source import Source, Window
from plomdist.errors import PlomError

_PIECE = 1 << 20  # values of one run that are read at a time, where its format allows


@dataclass(frozen=True)
class _Template:
    """What every run must hold, taken from the first."""

    open_run: Callable[[Any], Dataset]
    columns: Columns
    name: str

    def window(self, run: Any, name: str, span: slice) -> Window:
        """One run's values, (1, span). A file is opened only when its window is called."""
        if run is None:
            return partial(np.full, (1, span.stop - span.start), np.nan)
        return partial(self._read, run, name, span) if isinstance(run, str) else self._window(run, name, span)

    def _read(self, path: str, name: str, span: slice) -> Array:
        check_reachable(path)
        return self._window(path, name, span)()

    def _window(self, run: Any, name: str, span: slice) -> Window:
        data = self.open_run(run)
        own, first = _shapes(data.columns), _shapes(self.columns)
        if own != first:
            odd = {key for key in {*own, *first} if own.get(key) != first.get(key)}
            here, there = (_described({key: shapes[key] for key in shapes if key in odd}) for shapes in (own, first))
            raise PlomError(
                f"The runs differ in shape: {name} holds {here or 'nothing'}, where {self.name} holds "
                f"{there or 'nothing'}. Put them on one grid, or leave that run out."
            )
        for axis, coordinate in self.columns.coordinates.items():
            if axis in data.columns.coordinates and not _agree(
                coordinate.values, data.columns.coordinates[axis].values
            ):
                raise PlomError(
                    f"The coordinate {axis!r} differs between {self.name} and {name}. Put them on one grid."
                )
        if list(own) == list(first):
            return data.source.window(slice(None), span)
        order = np.concatenate([data.columns.resolve(variable) for variable in first])
        return partial(np.array, data.to_numpy()[:, order[span]])


class Stacked(Source):
    """A row for each run: a path, an object, or None for a run that left no file, which reads as NaN."""

    def __init__(self, template: _Template, runs: Sequence[Any], names: Sequence[str], piece: int) -> None:
        self.template, self.runs, self.names = template, list(runs), list(names)
        self.shape, self.chunks = (len(runs), len(template.columns)), (1, piece)

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        pairs = zip(self.runs[rows], self.names[rows], strict=True)
        windows = [self.template.window(run, name, columns) for run, name in pairs]
        return partial(_one_above_another, windows, columns.stop - columns.start)

    def arranged(self, places: Sequence[int | None], names: Sequence[str]) -> "Stacked":
        """These runs in another order, with None for one that is absent."""
        runs = [None if place is None else self.runs[place] for place in places]
        return Stacked(self.template, runs, names, self.chunks[1])


def stack(
    runs: Sequence[Any], names: list[str], open_run: Callable[[Any], Dataset], field: str, origin: str
) -> Dataset:
    """Only the first run is opened now. A bare array in it is called `field`."""
    present = [None if isinstance(run, str) and not os.path.getsize(run) else run for run in runs]
    place = next((place for place, run in enumerate(present) if run is not None), None)
    if place is None:
        raise PlomError(f"Every file of {origin} is empty.")
    first = open_run(runs[place])
    width, grain = first.shape[1], first.source.chunks[1]
    source = Stacked(
        _Template(open_run, first.columns, names[place]), present, names, min(width, -(-_PIECE // grain) * grain)
    )
    note = f"Stacked {len(runs):,} runs, {names[0]} to {names[-1]}, each of {_described(_shapes(first.columns))}."
    named = replace(first, source=source, origin=origin, notes=[note, *first.notes], row_names=names)
    return replace(named.called(field), is_one_array=False) if field else named


def _one_above_another(windows: list[Window], width: int) -> Array:
    block = np.empty((len(windows), width))
    for row, window in zip(block, windows, strict=True):
        row[:] = window()
    return block


def _shapes(columns: Columns) -> dict[str, tuple[int, ...]]:
    """The shape of each variable of a run, by name."""
    if columns.is_unnamed and isinstance(columns.parts[0], Field):
        return {"samples": columns.parts[0].shape}
    return {name: shape for name, (_, shape) in columns.spans.items()}


def _described(shapes: dict[str, tuple[int, ...]]) -> str:
    sizes = {name: " × ".join(map(str, shape)) for name, shape in shapes.items()}
    return listed([f"{size} values" if name == "samples" else f"{name} ({size or 1})" for name, size in sizes.items()])


def _agree(first: Array, second: Array) -> bool:
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=0, atol=1e-5 * np.ptp(first[np.isfinite(first)]), equal_nan=True)
