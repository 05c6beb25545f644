"""How well the papers' chains mix."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from plomdist.analysis.quality.statistics import evenly
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import squared_distances

_TILE_NUMBERS = 1 << 21
_MOST_MATRICES = 512  # of a chain


class Mixing(NamedTuple):
    r_hat: float
    r_hat_noise: float  # what well-mixed chains this short exceed once in a thousand runs
    correlation_time: float  # in matrices; 1 if they are independent


def chain_series(latent: Array, n_rows: int, chains: int) -> Array:
    """(chains, matrices of each, coordinates), cut to a bounded size. Matrix k is chain k % chains's."""
    length = min(len(latent) // (n_rows * chains), _MOST_MATRICES)
    matrices = latent[: length * chains * n_rows].reshape(length, chains, n_rows, latent.shape[1])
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
