"""The PCA basis: per column, the data's statistics and the map from latent rows. In memory or in a store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.pca import Modes
from plomdist.storage.chunks import StoredArray


@dataclass
class Basis:
    summary: Array | StoredArray  # (n, 4): mean, std, minimum, maximum
    vectors: Array | StoredArray  # (n, ν)
    block: int  # columns that are best read together
    temporary: Any = None  # a temporary folder that must outlive the arrays in it

    def take(self, indices: Array) -> Modes:
        mean, std, low, high = self.summary[indices].T
        return Modes(mean, std, low, high, self.vectors[indices].astype(np.float64, copy=False))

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
