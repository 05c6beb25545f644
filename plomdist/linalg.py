"""Small operations on symmetric matrices."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from plomdist.arrays import Array


def power(matrix: Array, exponent: float, floor: float = 1e-12) -> Array:
    """A power of a symmetric matrix whose eigenvalues are first raised to `floor`."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, floor) ** exponent) @ vectors.T


def blend(model: Array, sampled: Array, degrees: int) -> Array:
    """A covariance between a noiseless model and an estimate with so many degrees of freedom.

    The estimate's size and shape each count as far as they depart from the model by more than their
    own noise (after Ledoit and Wolf).
    """
    size = len(model)
    root = np.linalg.cholesky(model + np.diag(1e-4 * model.diagonal() + 1e-9 * (model + sampled).trace() + 1e-100))
    white = solve_triangular(root, solve_triangular(root, sampled, lower=True).T, lower=True)
    ratio, square = white.trace() / size, (white**2).sum()
    departure = square - size * ratio**2
    noise = ((size * ratio) ** 2 + square) / (degrees + 2)
    share = 1 - noise / departure if departure > noise else 0.0
    scale = ratio ** (1 / (1 + 20 / (size * degrees)))  # the model is trusted to about 30%
    return share * sampled + (1 - share) * scale * model


def extreme_eigenvalues(apply: Callable[[Array], Array], start: Array, steps: int = 8) -> tuple[float, float]:
    """The lowest and highest eigenvalue of a symmetric operator, roughly, by Lanczos's method."""
    vectors, images = [start / np.linalg.norm(start)], []
    for _ in range(steps):
        images.append(apply(vectors[-1]))
        fresh = images[-1] - sum(np.vdot(vector, images[-1]) * vector for vector in vectors)
        if np.linalg.norm(fresh) <= 1e-6 * np.linalg.norm(images[-1]):
            break
        vectors.append(fresh / np.linalg.norm(fresh))
    projected = np.array([[np.vdot(vector, image) for image in images] for vector in vectors[: len(images)]])
    values = np.linalg.eigvalsh((projected + projected.T) / 2)
    return float(values[0]), float(values[-1])


def homogeneous(rows: Array) -> Array:
    """The rows with a last column of ones, so that an affine function of them is a linear form."""
    return np.concatenate([rows, np.ones((*rows.shape[:-1], 1))], axis=-1)


def second_moment(rows: Array) -> Array:
    """The sum of (row, 1)(row, 1)ᵀ over the rows. It holds their count, their sum and their squares."""
    total = np.zeros((rows.shape[1] + 1,) * 2)
    for start in range(0, len(rows), 8192):
        block = homogeneous(rows[start : start + 8192])
        total += block.T @ block
    return total


def mean_and_covariance(moment: Array) -> tuple[Array, Array]:
    """From a `second_moment`. The covariance is unbiased, as in Eq. 16."""
    count = moment[-1, -1]
    mean = moment[-1, :-1] / count
    return mean, (moment[:-1, :-1] - count * np.outer(mean, mean)) / max(count - 1, 1)
