"""An array of any dimension seen as a matrix: one axis counts the samples, and the rest are flattened."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers.source import Source, Unwritten, Window, side_by_side
from plomdist.errors import PlomError

Box = tuple[slice, ...]
_FIRST_STRIP, _BLOCK = 64, 1 << 21  # columns, and values
_NARROW = 8  # with fewer columns than this, a row of zeros is no surprise


class Gridded(Source):
    """`extent` is the array's own shape, and `grain` that of its chunks. With no sample axis, it is one row."""

    fill_value: float | None = None  # what the format gives where nothing was written

    def __init__(self, extent: Sequence[int], sample_axis: int | None, grain: Sequence[int] | None = None) -> None:
        self.extent, self.sample_axis = tuple(map(int, extent)), sample_axis
        grain = [min(int(g), size) for g, size in zip(grain or [1] * len(extent), self.extent, strict=True)]
        rows, tall = (1, 1) if sample_axis is None else (self.extent[sample_axis], max(1, grain[sample_axis]))
        self.shape = (rows, math.prod(self.field_shape))
        self.chunks = (tall, _flat_grain(self.field_shape, self.without_samples(grain)))

    @property
    def field_shape(self) -> tuple[int, ...]:
        return self.without_samples(self.extent)

    @abstractmethod
    def fill(self, target: Array, box: Box) -> None:
        """`target[...] = array[box]`."""

    def stored_chunks(self) -> tuple[Array, tuple[int, ...]] | None:
        """For each chunk, whether it exists; and the chunks' shape. None if the format does not tell."""
        return None

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        return partial(self._block, rows, columns)

    def _block(self, rows: slice, columns: slice) -> Array:
        block, start = np.empty((rows.stop - rows.start, columns.stop - columns.start)), 0
        for box in self._boxes(rows, columns):
            sizes = self.without_samples([side.stop - side.start for side in box])
            # Splitting the last axis always gives a view.
            target = block[:, start : start + math.prod(sizes)].reshape(len(block), *sizes)
            self.fill(target[0, ...] if self.sample_axis is None else np.moveaxis(target, 0, self.sample_axis), box)
            start += math.prod(sizes)
        return block

    def unwritten(self, columns: Array) -> list[Unwritten]:
        if self.fill_value is None or self.sample_axis is None:
            return []
        blank, gaps, tall = np.zeros(self.shape[0], bool), np.zeros(self.shape[0], bool), None
        if stored := self.stored_chunks():
            present, sizes = np.moveaxis(stored[0], self.sample_axis, 0), stored[1]
            tall = sizes[self.sample_axis]
            bands = _bands_lacking_chunks(present, self.without_samples(sizes), self.field_shape, columns)
            blank, gaps = (band[np.arange(self.shape[0]) // tall] for band in bands)
        if tall != 1:  # a chunk that exists may hold rows that were never written
            blank = blank | _rows_of_fill(self, self.fill_value, ~blank)
        return [Unwritten(blank, gaps & ~blank, columns)] if not blank.all() else []

    def _boxes(self, rows: slice, columns: slice) -> Iterator[Box]:
        axis = self.sample_axis
        for box in _boxes_of_cells(self.field_shape, columns.start, columns.stop):
            yield box if axis is None else (*box[:axis], rows, *box[axis:])

    def without_samples(self, per_axis: Sequence[Any]) -> tuple[Any, ...]:
        """The entries of all axes but that of the samples."""
        return tuple(entry for axis, entry in enumerate(per_axis) if axis != self.sample_axis)


class Sliceable(Gridded):
    """A NumPy or dask array, or an xarray variable: a slice of it pickles without the rest."""

    def __init__(self, array: Any, sample_axis: int | None = 0, grain: Sequence[int] | None = None) -> None:
        super().__init__(array.shape, sample_axis, grain)
        self.array = array

    def fill(self, target: Array, box: Box) -> None:
        target[...] = _computed(self.array[box])

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        pieces = [Sliceable(_culled(self.array[box]), self.sample_axis) for box in self._boxes(rows, columns)]
        return side_by_side([partial(piece._block, *map(slice, (0, 0), piece.shape)) for piece in pieces])


def is_numeric(dtype: Any) -> bool:
    """Whether it holds real numbers."""
    return getattr(dtype, "kind", "O") in "biuf"


def check_array(shape: Sequence[int], dtype: Any, origin: str, single_run: bool = False) -> None:
    """Refuse an array that cannot be rows of real numbers."""
    if getattr(dtype, "kind", "") == "c":
        raise PlomError(f"{origin} holds complex numbers. Give the real and imaginary parts as two arrays.")
    if not is_numeric(dtype):
        raise PlomError(f"{origin} holds values of the type {dtype}, and PLoM needs real numbers.")
    if not len(shape) and not single_run:
        raise PlomError(f"{origin} is a single number, and PLoM needs one row for each sample.")


def _is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_keys__")


def _culled(piece: Any) -> Any:
    if not _is_dask(piece):
        return piece
    import dask

    return dask.optimize(piece)[0]


def _computed(piece: Any) -> Array:
    if _is_dask(piece):
        from distributed import futures_of, get_client

        # The caller is already one task among many. Only persisted pieces need their cluster.
        piece = piece.compute(scheduler=get_client() if futures_of(piece) else "synchronous")
    if type(piece) is not np.ndarray and np.ma.isMaskedArray(piece):  # numpy.ma is slow to import
        return np.ma.filled(piece.astype(float), np.nan)
    return np.asarray(piece)


def _flat_grain(shape: tuple[int, ...], grain: tuple[int, ...]) -> int:
    """The shortest stretch of flattened columns that is made of whole chunks."""
    for axis, size in enumerate(grain):
        if size > 1:
            return max(1, size * math.prod(shape[axis + 1 :]))
    return 1


def _boxes_of_cells(shape: tuple[int, ...], start: int, stop: int) -> Iterator[Box]:
    """The few boxes that make up the cells [start, stop) of a C-ordered array, in order."""
    if start < stop and not shape:
        yield ()
        return
    inner = math.prod(shape[1:])
    while start < stop:
        index, offset = divmod(start, inner)
        if whole := 0 if offset else (stop - start) // inner:
            yield (slice(index, index + whole), *(slice(0, size) for size in shape[1:]))
            start += whole * inner
        else:
            end = min(inner, stop - index * inner)
            yield from ((slice(index, index + 1), *box) for box in _boxes_of_cells(shape[1:], offset, end))
            start = index * inner + end


def _bands_lacking_chunks(
    present: Array, sizes: tuple[int, ...], shape: tuple[int, ...], columns: Array
) -> tuple[Array, Array]:
    """For each band of rows: whether it has no chunk at all, and whether it lacks one that other bands have.

    `present` is (bands, chunks along each axis of one sample). A sample has `shape`, and its chunks `sizes`.
    """
    strips = np.zeros(1, np.int64)
    if shape:
        chunks = tuple(position // size for position, size in zip(np.unravel_index(columns, shape), sizes, strict=True))
        strips = np.flatnonzero(np.bincount(np.ravel_multi_index(chunks, present.shape[1:])))
    present = present.reshape(len(present), -1)
    wanted = present[:, strips]
    return np.all(~present, axis=1) & wanted.any(), np.any(wanted.any(axis=0) & ~wanted, axis=1)


def _rows_of_fill(source: Source, fill_value: float, suspects: Array) -> Array:
    """Which of the rows `suspects`, (N,), hold only the fill value. A row is read until it shows another."""
    (count, width), (tall, wide) = source.shape, source.chunks
    blank = suspects & ~np.isnan(fill_value)  # NaN is refused as a missing value anyway
    start, length = 0, wide * max(1, _FIRST_STRIP // wide)
    while start < width and blank.any():
        for band in slices(count, tall * max(1, _BLOCK // (tall * length))):
            if blank[band].any():
                blank[band] &= (source.read(band, slice(start, start + length)) == fill_value).all(axis=1)
        start, length = start + length, wide * max(1, min(4 * length, _BLOCK // tall) // wide)
    written = np.flatnonzero(suspects & ~blank)
    if width < _NARROW and len(written) and (blank[: written[-1]].any() or blank.sum() < 2):
        blank[:] = False  # unless they are all at the end
    return blank
