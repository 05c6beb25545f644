"""Min-max scaling (Eqs. 5–6) and principal components (Eqs. 16–20), from sums over blocks."""

import numpy as np
from numba.extending import register_jitable

from plomdist.arrays import Array
from plomdist.compiling import compiled
from plomdist.reduction.wild import LARGEST_VALUE

# A Gram matrix squares the singular values, and so cannot resolve a smaller share of the variance.
GRAM_TOLERANCE = 1e-10
_TILE = 512
_EPSILON = np.finfo(float).eps


@register_jitable
def spans(low: Array, high: Array) -> Array:
    """Each column's range; 0 where it is only rounding error, which scaling would blow up."""
    span = high - low
    return np.where(span > 4 * _EPSILON * np.maximum(np.abs(low), np.abs(high)), span, 0.0)


def scale_in_place(block: Array, low: Array, span: Array) -> None:
    block -= low
    block *= np.divide(1.0, span, out=np.zeros_like(span), where=span > 0)


@compiled
def standardise_columns(block: Array, summary: Array) -> bool:
    """Scale and centre in place, a cache-sized tile at a time. `summary` gets four rows: each column's mean,
    scaled variance, minimum and maximum. False, with that tile untouched, at a value that is not finite or too large.
    """
    for start in range(0, block.shape[1], _TILE):
        first = block[0, start : start + _TILE].copy()
        low, high, excess, squares = first.copy(), first.copy(), np.zeros_like(first), np.zeros_like(first)
        for row in range(len(block)):
            values = block[row, start : start + _TILE]
            for j in range(len(values)):
                low[j], high[j] = min(low[j], values[j]), max(high[j], values[j])
                excess[j] += values[j] - first[j]  # so that a constant column's mean is exact
        if not (np.isfinite(excess.sum()) and max(-low.min(), high.max()) < LARGEST_VALUE):
            return False
        mean, span = first + excess / len(block), spans(low, high)
        gain = np.where(span > 0, 1 / span, 0.0)
        for row in range(len(block)):
            values = block[row, start : start + _TILE]
            for j in range(len(values)):
                values[j] = (values[j] - mean[j]) * gain[j]
                squares[j] += values[j] ** 2
        for j in range(len(first)):
            summary[0, start + j], summary[1, start + j] = mean[j], squares[j] / (len(block) - 1)
            summary[2, start + j], summary[3, start + j] = low[j], high[j]
    return True


def add_block(total: Array | None, block: Array, triangular: bool) -> Array:
    """Accumulate `block.T @ block`, or else its triangular factor R, which keeps small singular values."""
    if not triangular:
        return block.T @ block if total is None else total + block.T @ block
    start = np.zeros((block.shape[1],) * 2) if total is None else total
    return np.asarray(np.linalg.qr(np.vstack([start, block]), mode="r"))


def decompose(total: Array, triangular: bool) -> tuple[Array, Array]:
    """The non-zero squared singular values, falling, and their vectors, from a Gram matrix or from factors."""
    if triangular:
        _, singular, rows = np.linalg.svd(total, full_matrices=False)
        squares, vectors, floor = singular**2, rows.T, (100 * _EPSILON) ** 2
    else:
        squares, vectors = np.linalg.eigh(total)
        squares, vectors, floor = squares[::-1], vectors[:, ::-1], 100 * _EPSILON
    kept = squares > floor * squares[0]
    return squares[kept], with_fixed_signs(vectors[:, kept])


def count_components(variances: Array, tolerance: float) -> int:
    """Eq. 17: the fewest components that leave out at most `tolerance` of the variance."""
    return int((np.cumsum(variances[::-1]) > tolerance * variances.sum()).sum())


def with_fixed_signs(vectors: Array) -> Array:
    return vectors * np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
