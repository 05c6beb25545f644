"""The papers' whitened principal coordinates η (Eqs. 16–20), from a row's scalars and its fields' components."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction import pca


@dataclass(frozen=True)
class Whitening:
    """η = ((coordinates − mean) / units) @ axes. Without scalars the coordinates are η already, and `axes` is None."""

    mean: Array
    units: Array
    axes: Array | None
    variances: Array  # of the scaled data along each principal component, those left out too

    @classmethod
    def of(cls, coordinates: Array, variances: Array, tolerance: float) -> "Whitening":
        """`variances` are those of the components, which are the last of the (N, D) coordinates."""
        scalars = coordinates[:, : coordinates.shape[1] - len(variances)]
        if not scalars.size:
            return cls(np.zeros(0), np.zeros(0), None, variances)
        span = pca.spans(scalars.min(axis=0), scalars.max(axis=0))
        mean, units = coordinates.mean(axis=0), np.r_[np.where(span > 0, span, np.inf), variances**-0.5]
        factor = pca.add_block(None, (coordinates - mean) / units, triangular=True)
        squares, vectors = pca.decompose(factor, triangular=True)
        variances = squares[: len(coordinates) - 1] / (len(coordinates) - 1)
        kept = pca.count_components(variances, max(tolerance, 1e-20))
        return cls(mean, units, vectors[:, :kept] / np.sqrt(variances[:kept]), variances)

    def apply(self, coordinates: Array) -> Array:
        return coordinates if self.axes is None else (coordinates - self.mean) / self.units @ self.axes

    def undo(self, latent: Array) -> Array:
        if self.axes is None:
            return latent
        scaled = latent @ (self.axes * self.variances[: self.axes.shape[1]]).T
        return self.mean + scaled * np.where(self.units < np.inf, self.units, 0)
