"""The covariance of the Gaussian process that smooths a response, and its low-rank basis."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from plomdist.arrays import Array
from plomdist.linalg import squared_distances

_JITTER = 1e-10
_LARGEST_EXPONENT = 200.0  # beyond it lie denormals, which are slow
_UNSEEN = 0.1  # a direction with this much signal, over all rows and in noise variances, changes no fit


def spread_rows(count: int, limit: int) -> Array:
    """At most `limit` of `count` row numbers, with no stride that could beat against a gridded design."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, limit, replace=False))


@dataclass(frozen=True)
class Covariance:
    """signal × ((1 − roughness) Gaussian + roughness Matérn 3/2) + trend × linear, in noise variances."""

    lengths: Array  # one per input, or one for all
    signal: float
    trend: float
    roughness: float

    def parts(self, left: Array, right: Array) -> tuple[Array, Array, Array]:
        """The Gaussian and the Matérn correlation, and the exponential factor of the latter."""
        squares = squared_distances(left / self.lengths, right / self.lengths)
        np.minimum(squares, _LARGEST_EXPONENT, out=squares)
        reach = np.sqrt(squares)
        decay = np.exp(-reach)
        reach += 1
        reach *= decay
        squares *= -0.5
        return np.exp(squares, out=squares), reach, decay

    def blend(self, gaussian: Array, matern: Array) -> Array:
        blended = matern - gaussian
        blended *= self.roughness
        blended += gaussian
        return blended

    def correlation(self, left: Array, right: Array) -> Array:
        return self.blend(*self.parts(left, right)[:2])

    def pivots(self, inputs: Array, most: int) -> Array:
        """The few inputs that stand for all, by a pivoted Cholesky factorisation."""
        most = min(most, len(inputs))
        factor, missing, chosen = np.empty((most, len(inputs))), np.ones(len(inputs)), []
        for step in range(most):
            pivot = int(missing.argmax())
            chosen.append(pivot)
            column = self.correlation(inputs[pivot : pivot + 1], inputs)[0]
            factor[step] = (column - factor[:step, pivot] @ factor[:step]) / np.sqrt(missing[pivot])
            missing -= factor[step] ** 2
            # What is missing spreads over about as many directions as were taken.
            if self.signal * missing.sum() < _UNSEEN * min(len(chosen), 100) or missing.max() < 10 * _JITTER:
                break
        return inputs[chosen]


def inverse_root(matrix: Array, jitter: float = _JITTER) -> Array:
    """L⁻¹, where L Lᵀ = matrix + jitter I. The jitter grows until rounding errors no longer matter."""
    try:
        lower = cholesky(matrix + jitter * np.eye(len(matrix)), lower=True, check_finite=False)
    except np.linalg.LinAlgError:
        return inverse_root(matrix, 100 * jitter)
    return dtrtri(lower, lower=1, overwrite_c=1)[0]
