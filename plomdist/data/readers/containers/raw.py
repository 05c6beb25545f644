"""Uncompressed arrays in files. On strips of columns, a memory map takes twice the time and nine times the memory."""

import math
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers.gridded import Box, Gridded
from plomdist.data.readers.refusals import check_reachable
from plomdist.errors import PlomError

_BUFFER = 1 << 20  # bytes; stays in the cache
_SKIP = 1 << 14  # reading this many unwanted bytes costs about as much as one more call


class RawFile(Gridded):
    """The array of shape `extent` that starts `offset` bytes into a file."""

    def __init__(
        self, path: str, offset: int, extent: Sequence[int], dtype: Any, fortran: bool, sample_axis: int | None
    ) -> None:
        super().__init__(extent, sample_axis)
        self.path, self.offset, self.dtype, self.fortran = os.path.abspath(path), offset, dtype, fortran

    def fill(self, target: Array, box: Box) -> None:
        check_reachable(self.path)
        with open(self.path, "rb", buffering=0) as file:
            if self.fortran:
                _read_box(file, self.offset, self.extent[::-1], self.dtype, box[::-1], target.T)
            else:
                _read_box(file, self.offset, self.extent, self.dtype, box, target)


def _read_box(file: BinaryIO, offset: int, extent: Sequence[int], dtype: Any, box: Box, target: Array) -> None:
    """`target[...] = array[box]`, for the C-ordered array of shape `extent` at `offset` in `file`."""
    if not extent:
        return _read_box(file, offset, (1,), dtype, (slice(0, 1),), target[None])
    first, inner = box[0], extent[1:]
    stride = math.prod(inner) * dtype.itemsize
    offset += first.start * stride
    whole = target.shape[1:] == tuple(inner)
    if whole and target.dtype == dtype and target.flags.c_contiguous:
        _read_runs(file, offset, 0, target.reshape(1, -1))
    elif stride > _BUFFER or stride - target[0].size * dtype.itemsize > _SKIP:
        if target.ndim == 2 and target.dtype == dtype and target[0].flags.c_contiguous:
            _read_runs(file, offset + box[1].start * dtype.itemsize, stride, target)
            return
        for index, layer in enumerate(target):
            _read_box(file, offset + index * stride, inner, dtype, box[1:], layer)
    else:
        for band in slices(len(target), _BUFFER // stride):
            layers = np.empty((band.stop - band.start, *inner), dtype)
            _read_runs(file, offset + band.start * stride, 0, layers.reshape(1, -1))
            target[band] = layers[(slice(None), *box[1:])]


def _read_runs(file: Any, offset: int, stride: int, runs: Array) -> None:
    """Fill each row of `runs` from the file, where they lie `stride` bytes apart."""
    for index, left in enumerate(runs.view(np.uint8)):
        position = offset + index * stride
        while (count := _read_at(file, position, left)) < len(left):
            if not count:
                raise PlomError(f"{file.name} ends too soon: it was cut short. Copy or write it again.")
            position, left = position + count, left[count:]


def _read_at(file: Any, position: int, buffer: Any) -> int:
    if hasattr(os, "preadv"):  # one call, not two: threads queue for the interpreter after each
        return os.preadv(file.fileno(), [buffer], position)
    file.seek(position)
    return file.readinto(buffer)
