"""The estimator of Soize and Ghanem (2017): every sample weighted by a Gaussian kernel in the inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.law import Atoms, Law
from plomdist.analysis.conditional.support import Places, doubt, evened
from plomdist.arrays import Array
from plomdist.laws.regression.smoother import unit_draws


@dataclass(frozen=True)
class KernelResponse:
    inputs: Array  # (M, d), in standard coordinates
    offset: Array
    atoms: Atoms  # the samples less `offset`, so that their squares keep their digits
    admissible: Admissible
    families: int  # the training rows behind the samples

    def mean(self, places: Places) -> Array:
        return self.offset + self.weights(places) @ self.atoms.values

    def standard_error(self, places: Places) -> Array:
        law = self.law(places)
        error = law.std() * np.linalg.norm(self._by_family(law.weights), axis=1, keepdims=True)
        return np.hypot(error, self.atoms.values.std(axis=0) * doubt(places.excess))

    def law(self, places: Places) -> Law:
        weights = self.weights(places)
        mean = self.offset + weights @ self.atoms.values
        return Law(mean, np.ones_like(mean), self.atoms, weights, self.admissible, is_observed=True)

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        weights = np.column_stack([places.inputs, np.ones(len(places.inputs))]) @ self._exponents
        weights -= weights.max(axis=1, keepdims=True)
        np.exp(np.maximum(weights, -200, out=weights), out=weights)
        weights /= weights.sum(axis=1, keepdims=True)
        return evened(weights, places.excess)

    def wobble(self, places: Places, count: int, seed: list[int]) -> Array:
        return unit_draws(self._by_family(self.weights(places)), count, seed)

    @cached_property
    def _exponents(self) -> Array:
        """Up to a constant, the kernels' logs are linear in (point, 1). The bandwidth is Silverman's."""
        count, dimension = len(self.inputs), self.inputs.shape[1] + 1  # the inputs and one response
        bandwidth = (4 / (count * (dimension + 2))) ** (1 / (dimension + 4))
        return np.vstack([self.inputs.T, -(self.inputs**2).sum(axis=1) / 2]).copy("C") / bandwidth**2

    def _by_family(self, weights: Array) -> Array:
        whole = np.pad(weights, [(0, 0), (0, -weights.shape[1] % self.families)])
        return whole.reshape(len(weights), -1, self.families).sum(axis=1)
