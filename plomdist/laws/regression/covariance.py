"""The covariance of the Gaussian process that smooths a response, and its low-rank basis."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from plomdist.arrays import Array
from plomdist.laws.regression.correlations import choose_pivots, correlate, correlate_with_slopes

_JITTER = 1e-10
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

    def correlation(self, left: Array, right: Array) -> Array:
        """(P, d) and (Q, d) -> (P, Q)."""
        values = np.empty((len(left), len(right)))
        correlate(*self._scaled(left, right), self.roughness, values)
        return values

    def with_slopes(self, left: Array, right: Array) -> Array:
        """As `correlate_with_slopes`."""
        return correlate_with_slopes(*self._scaled(left, right), self.roughness)

    def pivots(self, inputs: Array, most: int) -> Array:
        """The few inputs that stand for all."""
        points, enough = self._scaled(inputs, inputs[:0])[0], _UNSEEN / max(self.signal, 1e-100)
        return inputs[choose_pivots(points, self.roughness, min(most, len(inputs)), enough, 10 * _JITTER)]

    def _scaled(self, left: Array, right: Array) -> tuple[Array, Array]:
        return np.ascontiguousarray(left / self.lengths, float), np.ascontiguousarray((right / self.lengths).T, float)


def inverse_root(matrix: Array, jitter: float = _JITTER) -> Array:
    """L⁻¹, where L Lᵀ = matrix + jitter I. The jitter grows until rounding errors no longer matter."""
    try:
        lower = cholesky(matrix + jitter * np.eye(len(matrix)), lower=True, check_finite=False)
    except np.linalg.LinAlgError:
        return inverse_root(matrix, 100 * jitter)
    return dtrtri(lower, lower=1, overwrite_c=1)[0]
