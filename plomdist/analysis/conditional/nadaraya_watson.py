"""The estimator of Soize and Ghanem (2017): every sample weighted by a Gaussian kernel in the inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.distribution import Deviates, Distribution
from plomdist.analysis.conditional.responder import unit_draws
from plomdist.analysis.conditional.support import Places, extrapolation_error, flattened
from plomdist.arrays import Array


@dataclass(frozen=True)
class KernelResponse:
    inputs: Array  # (M, d), in standard coordinates
    offset: Array
    deviates: Deviates  # the samples less `offset`, so that their squares keep their digits
    admissible: Admissible
    n_training: int

    @classmethod
    def of(cls, inputs: Array, n_training: int, values: Array, admissible: Admissible) -> "KernelResponse":
        return cls(inputs, values[0], Deviates(values - values[0]), admissible, n_training)

    def mean(self, places: Places) -> Array:
        return self.offset + self.weights(places) @ self.deviates.values

    def distribution(self, places: Places) -> Distribution:
        weights, repeats = self.weights(places), max(len(self.inputs) / self.n_training, 1)
        mean = self.offset + weights @ self.deviates.values
        ones, sampling = np.ones_like(mean), np.sqrt(np.minimum(repeats * (weights**2).sum(axis=1, keepdims=True), 1))
        error = ones * np.hypot(sampling, extrapolation_error(places.excess))
        return Distribution(
            mean, ones, ones, error, self.deviates, weights, self.admissible, repeats=repeats, is_observed=True
        )

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        weights = np.column_stack([places.inputs[0], np.ones(len(places.points))]) @ self._exponents
        weights -= weights.max(axis=1, keepdims=True)
        np.exp(np.maximum(weights, -200, out=weights), out=weights)
        weights /= weights.sum(axis=1, keepdims=True)
        return flattened(weights, places.excess)

    def error_draws(self, places: Places, count: int, seed: list[int]) -> Array:
        """The errors are those of N samples, since more add nothing to what N training runs tell."""
        return unit_draws(self.weights(places)[:, : self.n_training], count, seed)

    @cached_property
    def _exponents(self) -> Array:
        """Up to a constant, the kernels' logs are linear in (point, 1). The bandwidth is Silverman's."""
        count, dimension = len(self.inputs), self.inputs.shape[1] + 1  # the inputs and one response
        bandwidth = (4 / (count * (dimension + 2))) ** (1 / (dimension + 4))
        return np.vstack([self.inputs.T, -(self.inputs**2).sum(axis=1) / 2]).copy("C") / bandwidth**2
