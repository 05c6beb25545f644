"""A matrix of samples that is read a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from plomdist.arrays import Array, slices

Window = Callable[[], Array]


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

    def unwritten(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Two masks over `rows`: nothing of the row is stored; it lacks a piece that other rows have."""
        return np.zeros(len(rows), bool), np.zeros(len(rows), bool)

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

    def unwritten(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        blank, gaps = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        for source, start, stop in zip(self.sources, self.starts, self.starts[1:], strict=False):
            if len(own := columns[(columns >= start) & (columns < stop)] - start):
                own_blank, own_gaps = source.unwritten(rows, own)
                blank &= own_blank
                gaps |= own_gaps
        return blank, gaps

    def _overlaps(self, columns: slice) -> Iterator[tuple[Source, slice, slice]]:
        for source, start, stop in zip(self.sources, self.starts, self.starts[1:], strict=False):
            low, high = max(start, columns.start), min(stop, columns.stop)
            if low < high:
                yield (source, slice(low - start, high - start), slice(low - columns.start, high - columns.start))


class Picked(Source):
    """Some rows (in increasing order) and some columns (in any order) of another source."""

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

    def _pieces(self, down: Array, across: Array) -> Iterator["_Piece"]:
        if not len(down) or not len(across):
            return
        tall, wide = self.source.chunks
        width = wide * max(1, self.SPAN // (wide * min(int(down[-1] - down[0]) + 1, max(tall, 256))))
        strips = across // width
        for strip in np.unique(strips):
            places = np.flatnonzero(strips == strip)
            columns = _span(across[places])
            for band in slices(len(down), max(tall, self.SPAN // (columns.stop - columns.start))):
                rows = _span(down[band])
                wanted = np.ix_(down[band] - rows.start, across[places] - columns.start)
                yield self.source.window(rows, columns), wanted, (band, places)


_Piece = tuple[Window, tuple[Array, ...], tuple[slice, Array]]


def side_by_side(windows: Sequence[Window], height: int) -> Array:
    return np.concatenate([np.empty((height, 0)), *(window() for window in windows)], axis=1)


def _span(indices: Array) -> slice:
    return slice(int(indices.min()), int(indices.max()) + 1)


def _gather(shape: tuple[int, int], pieces: list[_Piece]) -> Array:
    block = np.empty(shape)
    _gather_into(block, iter(pieces))
    return block


def _gather_into(block: Array, pieces: Iterator[_Piece]) -> None:
    for window, wanted, place in pieces:
        block[place] = window()[wanted]
