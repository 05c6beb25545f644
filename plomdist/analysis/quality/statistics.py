"""Statistics that judge samples: how well chains mix, and how near rows lie to the training rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from plomdist.arrays import Array, slices
from plomdist.linalg import squared_distances

_TILE_NUMBERS = 1 << 21
_MOST_MATRICES = 512  # of a chain
_SAME_ROW = 1e-5  # a distance that is only rounding


class Mixing(NamedTuple):
    r_hat: float
    r_hat_noise: float  # what well-mixed chains this short exceed once in a thousand runs
    correlation_time: float  # in matrices; 1 if they are independent


def evenly(count: int, most: int) -> Array:
    """At most `most` of `range(count)`, evenly spread, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def chain_series(latent: Array, n_rows: int, chains: int) -> Array:
    """(chains, matrices of each, coordinates), cut to a bounded size. Matrix k is chain k % chains's."""
    length = min(len(latent) // (n_rows * chains), _MOST_MATRICES)
    matrices = latent[: length * chains * n_rows].reshape(chains, length, n_rows, latent.shape[1]).swapaxes(0, 1)
    rows = evenly(n_rows, max(1, _TILE_NUMBERS // max(1, length * chains * latent.shape[1])))
    series = matrices[:, :, rows].swapaxes(0, 1).astype(np.float64, order="C")
    return series.reshape(chains, length, len(rows) * latent.shape[1])


def mixing(series: Array, freedom: int) -> Mixing | None:
    """Of `chain_series`, of whose coordinates `freedom` move independently. None if they are too short.

    Each coordinate has a mean of its own, so the variances about those are pooled before they are compared.
    """
    half = series.shape[1] // 2
    # Halves of a chain count as chains, which shows a drift that all chains share.
    pieces = np.concatenate([series[:, :half], series[:, half : 2 * half]]) if half > 1 else series
    count, length = pieces.shape[:2]
    if count < 2 or length < 2:
        return None
    within = max(pieces.var(axis=1, ddof=1).mean(), 1e-30)
    variance = within * (length - 1) / length + pieces.mean(axis=1).var(axis=0, ddof=1).mean()
    freedom = min(freedom, series.shape[2])
    # The factor allows for the correlation, up to 0.2, that the default thinning leaves.
    chance = 1.5 * fdtri(freedom * (count - 1), freedom * count * (length - 1), 0.999)
    return Mixing(
        float(np.sqrt(variance / within)),
        float(np.sqrt((length - 1 + chance) / length)),
        _correlation_time(series, variance),
    )


def _correlation_time(series: Array, variance: float) -> float:
    """1 + 2 Σ (1 − lag/n) ρ(lag), up to the first ρ < 0. Differences spare ρ a fitted mean's bias."""
    chains, length, size = series.shape
    centred = series - series.mean(axis=1, keepdims=True)
    gaps = sum(squared_distances(chain, chain) for chain in centred) / (chains * size)
    total = 1.0
    for lag in range(1, length):
        correlation = 1 - np.diagonal(gaps, lag).mean() / (2 * variance)
        if correlation < 0:
            break
        total += 2 * (1 - lag / length) * correlation
    return float(total)


def nearest_distances(points: Array, training: Array, *, distinct: bool = False) -> Array:
    """From each point to the nearest training row, rms per coordinate. `distinct` skips its own copies."""
    squares = np.empty(len(points))
    for part in slices(len(points), _TILE_NUMBERS // len(training)):
        tile = squared_distances(points[part].astype(np.float64), training)
        if distinct:
            tile[tile < _SAME_ROW**2 * training.shape[1]] = np.inf
        squares[part] = tile.min(axis=1)
    return np.sqrt(squares / training.shape[1])


def nearest_is_origin(points: Array, origins: Array, nearest: Array) -> Array:
    """Whether no training row is nearer to each point than the one that it started from."""
    return np.sqrt(((points - origins) ** 2).mean(axis=1)) <= nearest + _SAME_ROW


def correlations(rows: Array) -> Array:
    """Pearson's, with 0 for a column that does not vary."""
    centred = rows - rows[0]
    centred -= centred.mean(axis=0)
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)  # squares of extreme units would overflow
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return centred.T @ centred
