"""The kernel density estimate of the latent rows (Eqs. 22–24)."""

from collections.abc import Callable

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.kernels import Gaussians, padded

# `kernels.weighted_means`, or a stand-in that spreads its tiles over workers.
Weigh = Callable[[Gaussians, Array, int, Array, Array], None]


def bandwidths(n_rows: int, n_components: int) -> tuple[float, float]:
    """Silverman's s, and the ŝ that keeps the covariance at I (Eq. 24)."""
    silverman = (4 / (n_rows * (2 + n_components))) ** (1 / (n_components + 4))
    return silverman, silverman / (silverman**2 + (n_rows - 1) / n_rows) ** 0.5


def kernel_means(points: Array, centres: Array, variance: float, values: Array, weigh: Weigh) -> tuple[Array, Array]:
    """Per point, the mean of `values` weighted by exp(−|point − centre|² / 2 variance); and the log of
    the total weight."""
    cloud = padded(points.T)
    means, mass = padded(np.zeros((values.shape[1], len(points)))), padded(np.zeros((2, len(points))), 1)
    weigh(Gaussians.of(centres, variance, values), cloud, 0, means, mass)
    total, peak = mass[:, : len(points)].astype(np.float64)
    log_mass = np.log(total) + peak * np.log(2) - (points**2).sum(axis=1) / (2 * variance)
    return means[: values.shape[1], : len(points)].T.astype(np.float64), log_mass
