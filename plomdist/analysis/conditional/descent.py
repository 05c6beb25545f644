"""Pooling the samples that descend from one training row.

M samples hold no more information than the N rows behind them. With each row's descendants pooled into one,
holding out a row holds out its whole family, and the cost of a fit does not grow with M.
"""

import numpy as np

from plomdist.arrays import Array, slices

_LEAST_LIKENESS = 0.9
_MOST_MATRICES, _MOST_ROWS = 8, 16_384


def pool_descendants(training: Array, latent: Array) -> Array:
    """Latent rows that follow the samples' law. The first N, or all if fewer, are independent.

    They are each family's mean, stretched to the samples' covariance. Where points have hopped between
    kernels, those means no longer resemble their training rows, and some whole matrices serve instead.
    """
    n_rows, size = training.shape
    if len(latent) <= n_rows:
        return latent.astype(np.float64)
    sums, counts, products = np.zeros((n_rows, size)), np.zeros((n_rows, 1)), np.zeros((size, size))
    for span in slices(len(latent), n_rows):
        matrix = latent[span].astype(np.float64)
        sums[: len(matrix)] += matrix
        counts[: len(matrix)] += 1
        products += matrix.T @ matrix
    mean = sums.sum(axis=0) / len(latent)
    families = sums / counts
    families -= families.mean(axis=0)
    covariance = families.T @ families / n_rows
    if np.vdot(families @ _power(covariance, -0.5), training) / training.size < _LEAST_LIKENESS:
        return _some_matrices(latent, n_rows)
    # The linear map between two covariances that moves the rows least.
    root, inverse_root = _power(covariance, 0.5), _power(covariance, -0.5)
    target = products / len(latent) - np.outer(mean, mean)
    return mean + families @ (inverse_root @ _power(root @ target @ root, 0.5) @ inverse_root)


def _some_matrices(latent: Array, n_rows: int) -> Array:
    whole = len(latent) // n_rows
    count = max(1, min(whole, _MOST_MATRICES, _MOST_ROWS // n_rows))
    starts = np.linspace(0, whole - 1, count).astype(int) * n_rows
    return np.vstack([latent[start : start + n_rows] for start in starts]).astype(np.float64)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-13 * values[-1]
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T
