"""Which rows' residuals give a point's distribution its shape."""

import numpy as np
from scipy.special import softmax

from plomdist.analysis.conditional.distribution import Deviates
from plomdist.analysis.conditional.support import SAME_PLACE
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import spread_rows
from plomdist.linalg import squared_distances

_FEWEST_NEIGHBOURS = 12
_PROBES = 500
_BINS = 20


def neighbour_weights(inputs: Array, rows: Array, neighbours: int, own: Array | None = None) -> Array:
    """(P, N) weights that fade at the given number of nearest rows; (1, N) if that is all of them.

    `own` holds, for each of `inputs`, a row to leave out.
    """
    if neighbours >= len(rows) and own is None:
        return np.full((1, len(rows)), 1 / len(rows))
    squares = squared_distances(inputs, rows)
    if neighbours >= len(rows):
        squares[:] = 0
    else:
        squares /= np.partition(squares, neighbours, axis=1)[:, neighbours, None] + SAME_PLACE**2
    np.minimum(squares, 20, out=squares)
    if own is not None:
        squares[np.arange(len(own)), own] = 100
    return softmax(-2 * squares, axis=1)


def centred(weights: Array, deviates: Array) -> Array:
    """Weights under which one column's `deviates` (N, 1) have a mean near 0.

    A shift would do that too, but would move the branches of a many-valued response off the data.
    """
    for _ in range(2):
        mean = weights @ deviates
        slope = mean / np.maximum(weights @ deviates**2 - mean**2, 0.01)
        weights = weights * np.clip(1 - slope * (deviates.T - mean), 0.3, 3)
        weights /= weights.sum(axis=1, keepdims=True)
    return weights


def choose_neighbours(inputs: Array, deviates: Array, repeats: float) -> tuple[int, float]:
    """All rows share one shape, unless held-out rows are clearly likelier under that of their neighbours.

    Returns how many rows share a shape, and the held-out rows' mean log density.
    """
    from plomdist.analysis.conditional.weighted import interpolate

    probes = spread_rows(len(inputs), min(_PROBES, 2_000_000 // len(inputs) + 100))
    levels = np.tile((np.arange(_BINS)[:, None] + 0.5) / _BINS, (len(probes), 1, deviates.shape[1]))
    ranked = Deviates(deviates).ranked

    def log_densities(neighbours: int) -> Array:
        """Of a kernel on each quantile, as wide as the gap to the nearer quantile beside it."""
        weights = neighbour_weights(inputs[probes], inputs, neighbours, own=probes)
        if deviates.shape[1] == 1 and neighbours < len(inputs):
            weights = centred(weights, deviates)
        quantiles = interpolate(*ranked, weights, levels, False) - (weights @ deviates)[:, None]
        gaps = np.diff(quantiles, axis=1, prepend=-np.inf, append=np.inf)
        widths = np.minimum(gaps[:, 1:], gaps[:, :-1]) + 0.02
        kernels = np.exp(-np.minimum(abs(deviates[probes, None] - quantiles) / widths, 50)) / widths
        return np.log(kernels.mean(axis=1) + 1e-3).mean(axis=1)

    best, best_gain, shared = len(inputs), 0.0, log_densities(len(inputs))
    neighbours = len(inputs) // 3
    while neighbours >= _FEWEST_NEIGHBOURS * repeats:
        gains = log_densities(neighbours) - shared
        if gains.mean() > max(best_gain, 2.5 * gains.std() / np.sqrt(len(gains))):
            best, best_gain = neighbours, gains.mean()
        neighbours //= 2
    return best, shared.mean() + best_gain
