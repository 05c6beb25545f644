"""Signs that a stored array was left half written. zarr and HDF5 read such parts as a fill value."""

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers.source import Source

_FIRST_STRIP, _BLOCK = 64, 1 << 21  # columns, and values
_NARROW = 8  # with fewer columns than this, a row of zeros is no surprise


def bands_lacking_chunks(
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


def rows_of_fill(source: Source, fill_value: float, suspects: Array) -> Array:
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
