"""Picking the runs that most reduce the mean posterior variance of Gaussian processes (Cohn's criterion)."""

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.regression.covariance import Covariance, inverse_root
from plomdist.linalg import squared_distances

_ROUNDING = 1e-11  # of the prior variance; a smaller noise is lost in the factorisation
_CLEARED = 0.25  # the share of the candidates that are passed over for lying beside a pick


def posterior_covariance(covariance: Covariance, strength: float, runs: Array, points: Array) -> tuple[Array, float]:
    """The (P, P) covariance at `points` after the `runs`, and the noise's variance in the same units."""

    def prior(left: Array, right: Array) -> Array:
        linear = covariance.trend * left @ right.T
        return 1 + strength * (covariance.signal * (covariance.correlation(left, right) + 1) + linear)

    among = prior(runs, runs)
    noise = max(1.0, _ROUNDING * among.diagonal().max())
    explained = inverse_root(among, noise) @ prior(runs, points)
    return prior(points, points) - explained.T @ explained, noise


def pick_runs(posteriors: list[tuple[Array, float, Array]], points: Array, count: int) -> Array:
    """The numbers of `count` of the `points` (P, d), the most useful first.

    posteriors: for each output, `posterior_covariance`, which is overwritten, and the weight (P,) of the variance
        at each point.
    """
    picks, is_free = np.empty(count, int), np.ones(len(points), bool)
    distances = np.full(len(points), np.inf)
    for step in range(count):
        gains = np.zeros(len(points))
        for covariance, noise, weights in posteriors:
            gains += np.einsum("ij,ij,j->i", covariance, covariance, weights) / (abs(covariance.diagonal()) + noise)
        picks[step] = pick = np.where(is_free, gains if gains.any() else distances, -1).argmax()
        for covariance, noise, _ in posteriors:
            covariance -= np.outer(covariance[pick], covariance[pick] / (abs(covariance[pick, pick]) + noise))
        squares = squared_distances(points[[pick]], points)[0]
        distances = np.minimum(distances, squares)
        is_free[np.argsort(squares, kind="stable")[: int(_CLEARED * len(points) / count)]] = is_free[pick] = False
    return picks
