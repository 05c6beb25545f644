"""Small operations on rows and symmetric matrices."""

import numpy as np

from plomdist.arrays import Array


def matrix_power(matrix: Array, exponent: float, floor: float = 1e-12) -> Array:
    """A power of a symmetric matrix, or of a stack of them, whose eigenvalues are first raised to `floor`."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, floor)[..., None, :] ** exponent) @ vectors.mT


def squared_distances(left: Array, right: Array) -> Array:
    """(P, d) and (Q, d) -> (P, Q)."""
    squares = (-2 * left) @ right.T
    squares += np.einsum("ij,ij->i", left, left)[:, None]
    squares += np.einsum("ij,ij->i", right, right)
    return np.maximum(squares, 0, out=squares)


def second_moment(rows: Array) -> Array:
    """The sum of (row, 1)(row, 1)ᵀ over the rows. It holds their count, their sum and their squares."""
    total = np.zeros((rows.shape[1] + 1,) * 2)
    for start in range(0, len(rows), 1024):  # float32 keeps its digits over so few
        block = rows[start : start + 1024]
        total[:-1, :-1] += block.T @ block
        total[-1, :-1] += np.ones(len(block), block.dtype) @ block
    total[:, -1] = *total[-1, :-1], len(rows)
    return total


def mean_and_covariance(moment: Array) -> tuple[Array, Array]:
    """From a `second_moment`. The covariance is unbiased, as in Eq. 16."""
    count = moment[-1, -1]
    mean = moment[-1, :-1] / count
    return mean, (moment[:-1, :-1] - count * np.outer(mean, mean)) / max(count - 1, 1)


def affine(matrix: Array, shift: Array) -> Array:
    """The square matrix A with (row, 1) @ A = (row @ matrix + shift, 1). Maps compose as their products."""
    return np.block([[matrix, np.zeros((len(matrix), 1))], [shift, np.ones(1)]])


def transformed(rows: Array, mapping: Array) -> Array:
    """The rows under an `affine` map, in their own precision."""
    mapping = mapping.astype(rows.dtype)
    moved = rows @ mapping[:-1, :-1]
    moved += mapping[-1, :-1]
    return moved


def spread(values: Array) -> Array:
    """Each column's standard deviation, with N − 1, in units too large or small to be squared as well."""
    span = np.ptp(values, axis=0)
    return span * ((values - values[0]) / np.where(span > 0, span, 1)).std(axis=0, ddof=min(1, len(values) - 1))
