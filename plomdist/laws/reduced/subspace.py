"""The directions among the N rows in which a cloud can move."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array


@dataclass(frozen=True)
class Subspace:
    """Orthonormal vectors that span it, or its complement if that is smaller."""

    vectors: Array
    complement: bool

    @classmethod
    def spanned_by(cls, vectors: Array) -> "Subspace":
        """From orthonormal columns. None at all stands for the whole space."""
        n_rows, size = vectors.shape
        if 2 * size > n_rows:
            return cls(np.linalg.qr(vectors, mode="complete")[0][:, size:], True)
        return cls(vectors, size == 0)

    @property
    def size(self) -> int:
        n_rows, count = self.vectors.shape
        return n_rows - count if self.complement else count

    def project(self, cloud: Array) -> Array:
        part = self.vectors @ (self.vectors.T @ cloud)
        return cloud - part if self.complement else part
