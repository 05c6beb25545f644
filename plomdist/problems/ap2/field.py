"""The non-Gaussian random matrix field G₀ = LᵀL of Appendix C."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import gammainccinv, gammaincinv, ndtr

from plomdist import PlomError
from plomdist.arrays import Array
from plomdist.problems.ap2.mesh import UPPER, Mesh

_DIAGONAL = UPPER[0] == UPPER[1]
_MAX_DISPERSION = np.sqrt(7 / 11)
_GERM_RANGE = 8.5  # a Gaussian falls outside it with a probability of 2e-17
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class FieldLaw:
    """The correlation lengths L₁, L₂, L₃ in metres, and the dispersion δ."""

    correlation_lengths: tuple[float, ...]
    dispersion: float

    def __post_init__(self) -> None:
        lengths = self.correlation_lengths
        if len(lengths) != 3 or not all(0 < length < np.inf for length in lengths):
            raise PlomError(f"The correlation lengths are {lengths}. Give three positive lengths, in metres.")
        if not 0 < self.dispersion < _MAX_DISPERSION:
            raise PlomError(
                f"The dispersion is {self.dispersion}. Give a value above 0 and below {_MAX_DISPERSION:.4f}, "
                "beyond which the displacements have no variance."
            )


TRAINING_LAW = FieldLaw((0.2, 0.2, 0.2), 0.25)
EXPERIMENT_LAW = FieldLaw((0.16, 0.16, 0.16), 0.45)


class RandomField:
    """Draws W: at each integration point, L's upper triangle by rows, with the log of its diagonal."""

    def __init__(self, mesh: Mesh, law: FieldLaw) -> None:
        self._sigma = law.dispersion / np.sqrt(7)
        self._roots = [
            _correlation_root(axis, length)
            for axis, length in zip(mesh.point_axes, law.correlation_lengths, strict=True)
        ]
        self._log_diagonal = _log_diagonal_series(self._sigma)

    def draw(self, rng: np.random.Generator) -> Array:
        """One realization, of shape (n_w,)."""
        return self.from_germs(self.draw_germs(rng))

    def draw_germs(self, rng: np.random.Generator) -> Array:
        """21 independent Gaussian fields, of shape (21, points). Their correlation is separable."""
        first, second, third = self._roots
        white = rng.standard_normal((len(_DIAGONAL), *(root.shape[1] for root in self._roots)))
        planes = (second @ white @ third.T).reshape(*white.shape[:2], -1)
        return (first @ planes).reshape(len(white), -1)

    def from_germs(self, germs: Array) -> Array:
        entries = self._sigma * germs
        position = np.clip(germs[_DIAGONAL] / _GERM_RANGE, -1, 1)
        entries[_DIAGONAL] = chebyshev.chebval(position, self._log_diagonal[:, :, None], tensor=False)
        return entries.T.ravel()


def matrices_of(w: Array) -> Array:
    """The upper triangle of G₀ = LᵀL at every point, of shape (21, points)."""
    factor = w.reshape(-1, len(_DIAGONAL)).T.copy()
    factor[_DIAGONAL] = np.exp(factor[_DIAGONAL])
    products = np.zeros_like(factor)
    starts = np.flatnonzero(_DIAGONAL)
    for index, start in enumerate(starts):
        row = factor[start : start + 6 - index]
        for offset, target in enumerate(starts[index:]):
            products[target : target + len(row) - offset] += row[offset] * row[offset:]
    return products


def _correlation_root(coordinates: Array, length: float) -> Array:
    """R with RRᵀ the correlation along one axis. The spectrum is compact, so R has few columns."""
    correlation = np.sinc((coordinates[:, None] - coordinates) / (2 * length)) ** 2
    values, vectors = np.linalg.eigh(correlation)
    kept = values > _NEGLIGIBLE * values[-1]
    signs = np.copysign(1, vectors[0, kept])  # LAPACK builds differ in sign
    return vectors[:, kept] * signs * np.sqrt(values[kept])


def _log_diagonal_series(sigma: float) -> Array:
    """Chebyshev coefficients (terms, 6) of log L_jj = log(σ sqrt(2 h)) as a function of its germ.

    Inverting the gamma distribution at every point would cost more than the finite-element solve.
    """
    shapes = 1 / (2 * sigma**2) - np.arange(6) / 2
    nodes = chebyshev.chebpts1(64)
    germ = _GERM_RANGE * nodes[:, None]
    tail = ndtr(-np.abs(germ))  # each half from its own tail, where the probability keeps its digits
    gamma = np.where(germ < 0, gammaincinv(shapes, tail), gammainccinv(shapes, tail))
    series = chebyshev.chebfit(nodes, np.log(2 * sigma**2 * gamma) / 2, len(nodes) - 1)
    return series[: 1 + np.flatnonzero(np.abs(series).max(axis=1) > _NEGLIGIBLE).max(initial=1)]
