"""A fitted regression's mean, in the form that is quickest to evaluate at many points."""

from dataclasses import dataclass

from plomdist.arrays import Array, slices
from plomdist.laws.regression.covariance import Covariance

_TILE_ROWS = 1024


@dataclass(frozen=True)
class Predictor:
    """offset + points @ slopes + correlation(points, pivots) @ weights."""

    covariance: Covariance
    pivots: Array
    weights: Array
    slopes: Array
    offset: Array

    def __call__(self, points: Array) -> Array:
        """(P, inputs) -> (P, k)."""
        values = points @ self.slopes + self.offset
        for tile in slices(len(points) if self.covariance.signal else 0, _TILE_ROWS):
            values[tile] += self.covariance.correlation(self.pivots, points[tile]).T @ self.weights  # long inner loops
        return values
