"""What every estimator offers once it is fitted to k columns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.distribution import Deviates, Distribution
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array


class Responder(Protocol):
    def mean(self, places: Places) -> Array:
        """(P, k)."""

    def distribution(self, places: Places) -> Distribution: ...

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        """(P, N) or (1, N) weights of the distribution's deviates, or those of a neighbourhood of another size."""

    def error_draws(self, places: Places, count: int, seed: list[int]) -> Array:
        """(P, count) draws of the first mean's error, in standard errors. A seed gives the same surfaces."""


@dataclass(frozen=True)
class Known:
    """The responder for columns that are given exactly: it returns the points' own `coordinates`, with no spread."""

    coordinates: Array

    def mean(self, places: Places) -> Array:
        return places.points[:, self.coordinates]

    def distribution(self, places: Places) -> Distribution:
        mean, count = self.mean(places), len(self.coordinates)
        zeros, deviates = np.zeros_like(mean), Deviates(np.zeros((2, count)))
        return Distribution(mean, zeros, zeros, zeros, deviates, self.weights(places), Admissible.anything(count))

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        return np.full((1, 2), 0.5)

    def error_draws(self, places: Places, count: int, seed: list[int]) -> Array:
        return np.zeros((len(places.points), count))


def unit_draws(loadings: Array, count: int, seed: list[int]) -> Array:
    """(P, count) standard normal variables that correlate as the rows of `loadings`, (P, r), do."""
    normals = np.random.default_rng(seed).standard_normal((loadings.shape[1], count))
    return loadings @ normals / np.linalg.norm(loadings, axis=1, keepdims=True)
