"""A matrix of samples that is read a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array

Window = Callable[[], Array]
Edit = Callable[[Array], None]


class Unwritten(NamedTuple):
    """Where one stored array may never have been written."""

    blank: Array  # (N,), True where a row holds nothing but the fill value
    gaps: Array  # (N,), True where a row lacks a chunk that other rows have
    columns: Array  # the indices of the array's columns


class Source(ABC):
    """Rows are samples. `chunks` is the smallest block that is cheap to read. Safe in threads."""

    shape: tuple[int, int]
    chunks: tuple[int, int]

    def read(self, rows: slice, columns: slice) -> Array:
        """A fresh, writable, C-ordered float64 array."""
        rows, columns = self._bounded(rows, columns)
        block = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        if block.size:
            self.read_into(block, rows, columns)
        return block

    def window(self, rows: slice, columns: slice) -> Window:
        """A picklable reader of one block, which carries no data from outside it."""
        return self.bounded_window(*self._bounded(rows, columns))

    @abstractmethod
    def read_into(self, block: Array, rows: slice, columns: slice) -> None:
        """Fill `block`. The slices have explicit ends, within the shape."""

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        return partial(self.read, rows, columns)

    def unwritten(self, columns: Array) -> list[Unwritten]:
        """One entry for each array behind these columns that reads as a fill value where it was not written."""
        return []

    def _bounded(self, rows: slice, columns: slice) -> tuple[slice, slice]:
        down, across = range(self.shape[0])[rows], range(self.shape[1])[columns]
        return slice(down.start, down.start + len(down)), slice(across.start, across.start + len(across))


class Joined(Source):
    """Sources side by side."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        self.starts = np.cumsum([0, *(source.shape[1] for source in sources)]).tolist()
        self.shape = (sources[0].shape[0], self.starts[-1])
        self.chunks = max(sources, key=lambda source: source.shape[1]).chunks

    def read_into(self, block: Array, rows: slice, columns: slice) -> None:
        for source, own, place in self._overlaps(columns):
            source.read_into(block[:, place], rows, own)

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        windows = [source.window(rows, own) for source, own, _ in self._overlaps(columns)]
        return windows[0] if len(windows) == 1 else partial(side_by_side, windows, rows.stop - rows.start)

    def unwritten(self, columns: Array) -> list[Unwritten]:
        found = []
        for source, start, stop in zip(self.sources, self.starts, self.starts[1:], strict=False):
            if len(own := columns[(columns >= start) & (columns < stop)] - start):
                found += [entry._replace(columns=entry.columns + start) for entry in source.unwritten(own)]
        return found

    def _overlaps(self, columns: slice) -> Iterator[tuple[Source, slice, slice]]:
        for source, start, stop in zip(self.sources, self.starts, self.starts[1:], strict=False):
            low, high = max(start, columns.start), min(stop, columns.stop)
            if low < high:
                yield (source, slice(low - start, high - start), slice(low - columns.start, high - columns.start))


class Edited(Source):
    """Another source, whose blocks are changed in place as they are read."""

    def __init__(self, source: Source) -> None:
        self.source, self.shape, self.chunks = source, source.shape, source.chunks

    @abstractmethod
    def edit(self, rows: slice, columns: slice) -> Edit:
        """The change to one block. It pickles with nothing from outside the block."""

    def read_into(self, block: Array, rows: slice, columns: slice) -> None:
        self.source.read_into(block, rows, columns)
        self.edit(rows, columns)(block)

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        return partial(_read_edited, self.source.window(rows, columns), self.edit(rows, columns))

    def unwritten(self, columns: Array) -> list[Unwritten]:
        return self.source.unwritten(columns)


class Picked(Source):
    """Some rows and some columns of another source, in any order."""

    SPAN = 1 << 21  # values read at a time, of which few may be wanted

    def __init__(self, source: Source, rows: Array, columns: Array) -> None:
        self.source, self.rows, self.columns = source, rows, columns
        self.shape = (len(rows), len(columns))
        self.chunks = (min(source.chunks[0], len(rows)), min(source.chunks[1], len(columns)))

    def read_into(self, block: Array, rows: slice, columns: slice) -> None:
        _gather_into(block, self._pieces(self.rows[rows], self.columns[columns]))

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        down, across = self.rows[rows], self.columns[columns]
        if len(down) and len(across) and (np.diff(down) == 1).all() and (np.diff(across) == 1).all():
            return self.source.window(_span(down), _span(across))
        return partial(_gather, (len(down), len(across)), list(self._pieces(down, across)))

    def unwritten(self, columns: Array) -> list[Unwritten]:
        return [
            Unwritten(blank[self.rows], gaps[self.rows], columns[np.isin(self.columns[columns], own)])
            for blank, gaps, own in self.source.unwritten(self.columns[columns])
        ]

    def _pieces(self, down: Array, across: Array) -> Iterator["_Piece"]:
        if not len(down) or not len(across):
            return
        tall, wide = self.source.chunks
        width = wide * max(1, self.SPAN // (wide * min(int(np.ptp(down)) + 1, max(tall, 256))))
        strips, order = across // width, np.argsort(down, kind="stable")
        for strip in np.unique(strips):
            places = np.flatnonzero(strips == strip)
            columns = _span(across[places])
            bands = down[order] // (tall * max(1, self.SPAN // (tall * (columns.stop - columns.start))))
            for band in np.split(order, np.flatnonzero(np.diff(bands)) + 1):
                rows = _span(down[band])
                wanted = np.ix_(down[band] - rows.start, across[places] - columns.start)
                yield self.source.window(rows, columns), wanted, np.ix_(band, places)


_Piece = tuple[Window, tuple[Array, ...], tuple[Array, ...]]


def side_by_side(windows: Sequence[Window], height: int) -> Array:
    return np.concatenate([np.empty((height, 0)), *(window() for window in windows)], axis=1)


def _read_edited(window: Window, edit: Edit) -> Array:
    edit(block := window())
    return block


def _span(indices: Array) -> slice:
    return slice(int(indices.min()), int(indices.max()) + 1)


def _gather(shape: tuple[int, int], pieces: list[_Piece]) -> Array:
    block = np.empty(shape)
    _gather_into(block, iter(pieces))
    return block


def _gather_into(block: Array, pieces: Iterator[_Piece]) -> None:
    for window, wanted, place in pieces:
        block[place] = window()[wanted]
