"""The diffusion-maps basis, and the choice of ε and m (Section 5.8.1)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.laws.reduced.kde import Weigh, kernel_means
from plomdist.linalg import squared_distances
from plomdist.reduction.pca import with_fixed_signs

_GAP = 0.1  # Eq. 88
_DENSE_ROWS = 400
_SPARE_VECTORS = 4
MAX_BASIS_ENTRIES = 50_000_000

Once = Callable[..., Any]


class DiffusionBasis(NamedTuple):
    epsilon: float
    size: int
    eigenvalues: Array  # the leading ones
    vectors: Array  # orthonormal, spanning the first `size` eigenvectors; no columns when those span everything


def diffusion_basis(latent: Array, epsilon: float | None, size: int | None, weigh: Weigh, once: Once) -> DiffusionBasis:
    """`once` makes each decomposition in one process: another processor might choose other eigenvectors."""
    n_rows, n_components = latent.shape
    spectrum = _Spectrum(latent, weigh, once)
    count = min(n_components + 2, n_rows)
    if epsilon is None:
        epsilon, size = _plateau_start(spectrum, count), size or count
    while size is None:
        values = spectrum.solve(epsilon, count)[0]
        below = np.flatnonzero(values[2:] < _GAP * values[1])
        size = int(below[0]) + 3 if len(below) else n_rows if count == n_rows else None
        count = min(2 * count, n_rows)
    if size == n_rows:
        return DiffusionBasis(epsilon, size, spectrum.solve(epsilon, count)[0], np.zeros((n_rows, 0)))
    values, vectors = spectrum.solve(epsilon, size, accuracy=1e-3)
    # The constant is the first eigenvector; with a tiny ε it is one of many with eigenvalue 1.
    centred = once(np.linalg.svd, vectors - vectors.mean(axis=0), False)[0][:, : size - 1]
    vectors = np.column_stack([np.full(n_rows, n_rows**-0.5), with_fixed_signs(centred)])
    return DiffusionBasis(epsilon, size, values, vectors)


def _plateau_start(spectrum: "_Spectrum", count: int) -> float:
    """The smallest ε from which Eq. 88 stays at ν + 2 (Eq. 89), to 3%.

    As ε grows, the ν linear functions' eigenvalues fall like 1/ε and all others faster, so ν + 2 is the
    last plateau. Eq. 88 is not monotone at small ε, so the search comes down from a smooth kernel.
    """
    epsilon = max(8.0, float((spectrum.latent**2).sum(axis=1).max()))
    if count < spectrum.latent.shape[1] + 2:
        return epsilon  # the rows are the corners of a simplex, and no ε opens a gap
    low, high = 0.0, np.inf
    for _ in range(30):
        values = np.maximum(spectrum.solve(epsilon, count)[0], 1e-12)
        excess = np.log(max(values[-1] / values[1] / _GAP, _GAP * values[1] / values[-2]))
        low, high = (epsilon, high) if excess >= 0 else (low, epsilon)
        if -0.03 < excess < 0 or high < 1.03 * low or high < 0.1:
            break
        epsilon *= np.exp(np.clip(excess + 0.015, -1, 1))  # the ratio falls about as 1/ε
        if not low * 1.01 < epsilon < high / 1.01:
            epsilon = (low * high) ** 0.5
    return float(high if np.isfinite(high) else epsilon)


class _Spectrum:
    """The leading eigenpairs of the transition matrix. With many rows, the matrix is never formed."""

    def __init__(self, latent: Array, weigh: Weigh, once: Once) -> None:
        self.latent, self.weigh, self.once = latent, weigh, once
        self.guess = np.column_stack([np.ones(len(latent)), latent, (latent**2).sum(axis=1)])

    def solve(self, epsilon: float, count: int, accuracy: float = 0.05) -> tuple[Array, Array]:
        n_rows = len(self.latent)
        if count * n_rows > MAX_BASIS_ENTRIES:
            raise PlomError(
                f"A basis of {count:,} vectors of {n_rows:,} rows is over the limit of {MAX_BASIS_ENTRIES:,} "
                "numbers. Give a larger epsilon or pca_tol, or a smaller n_basis."
            )
        if n_rows <= max(_DENSE_ROWS, 8 * count):
            return self.once(self._solve_dense, epsilon, count)
        return self._solve_iteratively(epsilon, count, accuracy)

    def _solve_dense(self, epsilon: float, count: int) -> tuple[Array, Array]:
        kernel = np.exp(squared_distances(self.latent, self.latent) / (-4 * epsilon))
        root = np.sqrt(kernel.sum(axis=1))[:, None]
        symmetric, n_rows = kernel / root / root.T, len(kernel)
        values, vectors = np.empty(0), np.empty(0)
        if 4 * count < n_rows:
            values, vectors = scipy.linalg.eigh(symmetric, subset_by_index=(n_rows - count, n_rows - 1))
        if len(values) != count:  # LAPACK's subset solver can return fewer when eigenvalues coincide
            values, vectors = np.linalg.eigh(symmetric)
        return values[::-1][:count], vectors[:, ::-1][:, :count] / root

    def _solve_iteratively(self, epsilon: float, count: int, accuracy: float) -> tuple[Array, Array]:
        """Restarted block Lanczos on the symmetrised matrix, from the vectors of the last ε.

        SciPy's `eigsh` takes nine times as long, and in `lobpcg` each MPI rank would choose its own eigenvectors.
        """
        latent, width = self.latent, count + _SPARE_VECTORS
        root = np.exp(kernel_means(latent, latent, 2 * epsilon, latent[:, :1], self.weigh)[1] / 2)[:, None]

        def apply(block: Array) -> Array:
            return root * kernel_means(latent, latent, 2 * epsilon, block / root, self.weigh)[0]

        fresh = np.random.default_rng(0).normal(size=(len(latent), max(0, width - self.guess.shape[1])))
        space = self.once(np.linalg.qr, root * np.column_stack([self.guess[:, :width], fresh]))[0]
        image = apply(space)
        for _ in range(40):
            values, space, image, fresh = self.once(_rayleigh_ritz, space, image, count, accuracy)
            if fresh is None:
                break
            space, image = np.hstack([space, fresh]), np.hstack([image, apply(fresh)])
        self.guess = space[:, :width] / root
        return values[:count], self.guess[:, :count]


def _rayleigh_ritz(space: Array, image: Array, count: int, accuracy: float) -> tuple[Array, Array, Array, Array | None]:
    """The best eigenvalues in a space, their vectors and images, and the directions to add if they are not exact."""
    projected, width = space.T @ image, count + _SPARE_VECTORS
    values, rotation = np.linalg.eigh((projected + projected.T) / 2)
    values, rotation = values[::-1], rotation[:, ::-1][:, : 2 * width]
    space, image = space @ rotation, image @ rotation
    residual = image[:, :width] - space[:, :width] * values[:width]
    if (np.linalg.norm(residual, axis=0)[:count] < accuracy * values[:count] + 2e-6).all():  # float32 allows no better
        return values, space, image, None
    for _ in range(2):
        residual = np.linalg.qr(residual - space @ (space.T @ residual))[0]
    return values, space, image, residual
