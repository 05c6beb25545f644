"""A matrix of samples that is read a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array

Window = Callable[[], Array]


class Unwritten(NamedTuple):
    """Where one stored array may never have been written."""

    blank: Array  # (N,), True where a row holds nothing but the fill value
    gaps: Array  # (N,), True where a row lacks a chunk that other rows have
    columns: Array  # the indices of the array's columns


class Source(ABC):
    """Rows are samples. `chunks` is the smallest block that is cheap to read. Safe in threads."""

    shape: tuple[int, int]
    chunks: tuple[int, int]

    @property
    def field_shape(self) -> tuple[int, ...]:
        """The shape of one sample before it is flattened."""
        return (self.shape[1],)

    def read(self, rows: slice, columns: slice) -> Array:
        """A fresh, writable, C-ordered float64 array."""
        return self.window(rows, columns)()

    def window(self, rows: slice, columns: slice) -> Window:
        """A picklable reader of one block, which carries no data from outside it."""
        down, across = range(self.shape[0])[rows], range(self.shape[1])[columns]
        if not down or not across:
            return partial(np.empty, (len(down), len(across)))
        return self.bounded_window(slice(down.start, down.stop), slice(across.start, across.stop))

    @abstractmethod
    def bounded_window(self, rows: slice, columns: slice) -> Window:
        """`window`, for slices that are not empty, and have explicit ends within the shape."""

    def unwritten(self, columns: Array) -> list[Unwritten]:
        """One entry for each array behind these columns that reads as a fill value where it was not written."""
        return []


class Joined(Source):
    """Sources side by side."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        self.starts = np.cumsum([0, *(source.shape[1] for source in sources)]).tolist()
        self.shape = (sources[0].shape[0], self.starts[-1])
        self.chunks = max(sources, key=lambda source: source.shape[1]).chunks

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        windows = [
            source.window(rows, slice(max(columns.start - start, 0), columns.stop - start))
            for source, (start, stop) in zip(self.sources, pairwise(self.starts), strict=True)
            if start < columns.stop and columns.start < stop
        ]
        return side_by_side(windows)

    def unwritten(self, columns: Array) -> list[Unwritten]:
        found = []
        for source, (start, stop) in zip(self.sources, pairwise(self.starts), strict=True):
            if len(own := columns[(columns >= start) & (columns < stop)] - start):
                found += [entry._replace(columns=entry.columns + start) for entry in source.unwritten(own)]
        return found


class Edited(Source):
    """Another source, whose blocks `edit` changes in place as they are read.

    Its arguments are the block, and the block's parts of `by_row`, (N, ...), and `by_column`, (n,), where given.
    """

    def __init__(
        self, source: Source, edit: Callable[..., None], by_row: Array | None = None, by_column: Array | None = None
    ) -> None:
        self.source, self.shape, self.chunks = source, source.shape, source.chunks
        self.edit, self.by_row, self.by_column = edit, by_row, by_column

    @property
    def field_shape(self) -> tuple[int, ...]:
        return self.source.field_shape

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        parts = [own[span] for own, span in ((self.by_row, rows), (self.by_column, columns)) if own is not None]
        return partial(_read_edited, self.source.window(rows, columns), self.edit, *parts)

    def unwritten(self, columns: Array) -> list[Unwritten]:
        return self.source.unwritten(columns)


class Picked(Source):
    """Some rows and some columns of another source, in any order."""

    SPAN = 1 << 21  # values read at a time, of which few may be wanted

    def __init__(self, source: Source, rows: Array, columns: Array) -> None:
        self.source, self.rows, self.columns = source, rows, columns
        self.shape = (len(rows), len(columns))
        self.chunks = (min(source.chunks[0], len(rows)), min(source.chunks[1], len(columns)))

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        down, across = self.rows[rows], self.columns[columns]
        if (np.diff(down) == 1).all() and (np.diff(across) == 1).all():
            return self.source.window(_span(down), _span(across))
        return partial(_gather, (len(down), len(across)), list(self._pieces(down, across)))

    def unwritten(self, columns: Array) -> list[Unwritten]:
        return [
            Unwritten(blank[self.rows], gaps[self.rows], columns[np.isin(self.columns[columns], own)])
            for blank, gaps, own in self.source.unwritten(self.columns[columns])
        ]

    def _pieces(self, down: Array, across: Array) -> Iterator["_Piece"]:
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


def side_by_side(windows: Sequence[Window]) -> Window:
    """One window on the blocks of several."""
    return windows[0] if len(windows) == 1 else partial(_read_all, windows)


def _read_all(windows: Sequence[Window]) -> Array:
    return np.hstack([window() for window in windows])


def _read_edited(window: Window, edit: Callable[..., None], *parts: Array) -> Array:
    edit(block := window(), *parts)
    return block


def _span(indices: Array) -> slice:
    return slice(int(indices.min()), int(indices.max()) + 1)


def _gather(shape: tuple[int, int], pieces: list[_Piece]) -> Array:
    block = np.empty(shape)
    for window, wanted, place in pieces:
        block[place] = window()[wanted]
    return block
