"""The way from a row's coordinates back to the user's columns. In memory, or in a store.

A row's coordinates are the values of the scalar columns, and then the whitened principal components of the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.cells import unwarp_cells
from plomdist.storage.chunks import StoredArray


class Modes(NamedTuple):
    """Some k columns: the data's statistics, and x = unwarp(centre + coordinates @ vectors.T)."""

    mean: Array
    std: Array
    low: Array
    high: Array
    centre: Array
    vectors: Array  # (k, coordinates)
    warps: Array  # (k, 2), as in `unwarp_cells`

    def expand(self, coordinates: Array) -> Array:
        values = coordinates.astype(np.float64, copy=False) @ self.vectors.T
        values += self.centre
        unwarp_cells(values, self.warps)
        return values

    @property
    def is_warped(self) -> Array:
        return self.warps[:, 0] >= 0

    @property
    def forms(self) -> Array:
        """Columns that are not warped, as linear forms of (coordinates, 1)."""
        return np.column_stack([self.vectors, self.centre])


@dataclass
class Basis:
    summary: Array | StoredArray  # (n, 4): mean, std, minimum, maximum
    vectors: Array | StoredArray  # (n, components), of the warped columns
    block: int  # columns that are best read together
    warps: Array | StoredArray | None = None  # (n, 3): power, reach, and the warped column's mean
    scalars: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # rising
    temporary: Any = None  # a temporary folder that must outlive the arrays in it

    def take(self, indices: Array) -> Modes:
        mean, std, low, high = self.summary[indices].T
        unwarped = np.column_stack([np.full((len(indices), 2), np.nan), mean])
        warps = unwarped if self.warps is None else self.warps[indices]
        vectors = self.vectors[indices].astype(np.float64, copy=False)
        if len(self.scalars):
            own = indices[:, None] == self.scalars
            vectors, warps[own.any(axis=1), 2] = np.hstack([own, vectors]), 0
        return Modes(mean, std, low, high, warps[:, 2], vectors, warps[:, :2])

    def window(self, indices: Array) -> Callable[[], Modes]:
        """`take(indices)` as a small job for a worker, who reads a stored basis by itself."""
        stored = isinstance(self.vectors, StoredArray)
        return partial(self.take, indices) if stored else partial(Modes, *self.take(indices))

    def groups(self, indices: Array) -> list[Array]:
        """Positions in `indices`, grouped by the block that holds their columns."""
        order = np.argsort(indices, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(indices[order] // self.block)) + 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "temporary": None}
