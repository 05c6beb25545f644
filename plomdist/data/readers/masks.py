"""The cells of a field that have no value in any run. They are learned as constants, and delivered as NaN."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.absences import Absences, refusal_of
from plomdist.data.readers.dataset import Dataset
from plomdist.data.readers.source import Edit, Edited, Source
from plomdist.errors import NotFiniteError, PlomError

Result = TypeVar("Result")
_SMALL = 1 << 22  # values


class Filled(Edited):
    """Zeros in the columns `mask`. Unless the mask is `certain`, a value found there reads as NaN, to be refused."""

    def __init__(self, source: Source, mask: Array, certain: bool) -> None:
        super().__init__(source)
        self.mask, self.certain = mask, certain

    def edit(self, rows: slice, columns: slice) -> Edit:
        return partial(_fill, np.flatnonzero(self.mask[columns]), self.certain)


def _fill(places: Array, certain: bool, block: Array) -> None:
    block[:, places] = 0.0 if certain else np.where(np.isnan(block[:, places]), 0.0, np.nan)


def masked(data: Dataset, mask: Array, *, certain: bool = True) -> Dataset:
    if not mask.any():
        return data
    data = replace(data, source=Filled(data.source, mask, certain), columns=data.columns.marked(mask=mask))
    return data.noting(f"{mask.sum():,} of {len(mask):,} columns are masked, and come back as NaN.")


def with_mask(data: Dataset, work: Callable[[Dataset], Result], everywhere: Callable[..., Array]) -> Result:
    """`work(data)`, with the data's mask found and filled. `work` raises NotFiniteError if it reads a NaN.

    No pass over the data is spent on this, unless `work` meets a NaN that the first row does not explain.
    """
    (count, width), tall = data.shape, data.source.chunks[0]
    guess = np.zeros(width, bool)
    if 8 * tall <= count or count * width <= _SMALL:
        guess = everywhere(lambda: np.isnan(data.source.read(slice(0, 1), slice(None))[0]))
    try:
        return work(data if guess.all() else masked(data, guess, certain=False))
    except NotFiniteError:
        mask = everywhere(_scanned_mask, data)
        if np.array_equal(mask, guess):  # the value is infinite, or too large
            raise
    return work(masked(data, mask))


def _scanned_mask(data: Dataset) -> Array:
    found = Absences.of(data.source)
    if found.incomplete.any():
        columns = np.flatnonzero((found.in_column > 0) & ~found.everywhere)
        raise refusal_of(data, np.flatnonzero(found.incomplete), columns) from None
    if found.everywhere.all():
        raise PlomError(f"{data.origin} holds no values: every cell is NaN, or marked as absent.") from None
    return found.everywhere
