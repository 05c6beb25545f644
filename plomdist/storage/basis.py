"""The PCA basis: per column, the data's statistics and the map from latent rows. In memory or in a store."""

from dataclasses import dataclass
from typing import Any

from plomdist.arrays import Array
from plomdist.maths.pca import Modes
from plomdist.storage.chunks import StoredArray


@dataclass
class Basis:
    summary: Array | StoredArray  # (n, 4): mean, std, minimum, maximum
    vectors: Array | StoredArray  # (n, ν)
    block: int  # columns that are best read together
    temporary: Any = None  # a temporary folder that must outlive the arrays in it

    def take(self, indices: Array) -> Modes:
        mean, std, low, high = self.summary[indices].T
        return Modes(mean, std, low, high, self.vectors[indices])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "temporary": None}
