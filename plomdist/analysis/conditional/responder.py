"""What every estimator offers once it is fitted to k columns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.law import Atoms, Law
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array


class Responder(Protocol):
    def mean(self, places: Places) -> Array:
        """(P, k)."""

    def standard_error(self, places: Places) -> Array:
        """(P, k), of the mean."""

    def law(self, places: Places) -> Law: ...

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        """(P, N) or (1, N) weights of the law's atoms, or those of a neighbourhood of another size."""

    def wobble(self, places: Places, count: int, seed: list[int]) -> Array:
        """(P, count) draws of the first mean's error, in standard errors. A seed gives the same surfaces."""


@dataclass(frozen=True)
class Known:
    """Given columns, asked for again."""

    coordinates: Array

    def mean(self, places: Places) -> Array:
        return places.points[:, self.coordinates]

    def standard_error(self, places: Places) -> Array:
        return np.zeros_like(self.mean(places))

    def law(self, places: Places) -> Law:
        count = len(self.coordinates)
        atoms, anything = Atoms(np.zeros((2, count))), Admissible.anything(count)
        return Law(self.mean(places), self.standard_error(places), atoms, self.weights(places), anything)

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        return np.full((1, 2), 0.5)

    def wobble(self, places: Places, count: int, seed: list[int]) -> Array:
        return np.zeros((len(places.points), count))
