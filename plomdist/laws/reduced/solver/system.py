"""All the constraints as one system of independent features (the projection of Section 5.3)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from plomdist.arrays import Array
from plomdist.laws.reduced.features import Features, Products, Tilt
from plomdist.laws.reduced.solver.targets import Assessment, Targets
from plomdist.laws.reduced.subspace import Subspace
from plomdist.linalg import homogeneous, second_moment

DEFAULT_TOLERANCE = 0.03
_REDUNDANT = 1e-4  # a feature that others explain but for this share of its variance gets no multiplier
_CANDIDATES = 96
_MOST_PIVOTS = 1500
_MOST_FACTOR_NUMBERS = 50_000_000


class Residual(NamedTuple):
    reduced: Array  # of the solver's features
    beyond: list[Array]  # per constraint, the weighted part that no tilt can change


class System:
    """The solver's features are orthonormal combinations of the constraints' own.

    Those are first weighted, so that the squared norm of a residual is the sum over the constraints of
    their mean square miss, each relative to its tolerance. The combinations are of a few `pivots` that
    span the products, followed by all the nonlinear features.
    """

    def __init__(self, targets: list[Targets], rank_tolerance: float | None = None) -> None:
        self.targets = targets
        self._counts = [len(part.products.left) for part in targets]
        sizes = [part.nonlinear.size if part.nonlinear else 0 for part in targets]
        self.weights = [
            DEFAULT_TOLERANCE / part.tolerance / max(count + size, 1) ** 0.5
            for part, count, size in zip(targets, self._counts, sizes, strict=True)
        ]
        products = Products.joined([part.products for part in targets])
        pivots, factor = _independent_products(products)
        weighted = factor * np.repeat(self.weights, self._counts)[:, None]
        variances, directions = np.linalg.eigh(weighted.T @ weighted)
        kept = variances > (rank_tolerance or 1e-12) * variances.max(initial=0)
        deviations, directions = np.sqrt(variances[kept]), directions[:, kept]
        self._range = weighted @ (directions / deviations)  # the papers' Ψ
        self._mixing = solve_triangular(factor[pivots], directions * deviations, lower=True, trans="T").T
        self._nonlinear_weights = np.repeat(self.weights, sizes)
        self.features = Features(products.pick(pivots), [part.nonlinear for part in targets if part.nonlinear])
        self.size = len(deviations) + sum(sizes)

    def tilt(self, multipliers: Array) -> Tilt:
        mixed, rest = np.split(multipliers, [len(self._mixing)])
        ends = np.cumsum([part.size for part in self.features.nonlinear], dtype=int)
        terms = list(zip(self.features.nonlinear, np.split(rest * self._nonlinear_weights, ends), strict=False))
        return Tilt.of(self.features.products, mixed @ self._mixing, terms)

    def assess(self, moment: Array, nonlinear_means: list[Array]) -> list[Assessment]:
        means = iter(nonlinear_means)
        return [part.assess_moment(moment, next(means) if part.nonlinear else np.zeros(0)) for part in self.targets]

    def residual(self, assessments: list[Assessment]) -> Residual:
        parts = [weight * a.residual for weight, a in zip(self.weights, assessments, strict=True)]
        products = np.concatenate([part[:count] for part, count in zip(parts, self._counts, strict=True)])
        reduced = products @ self._range
        others = [part[count:] for part, count in zip(parts, self._counts, strict=True)]
        beyond = np.split(products - self._range @ reduced, np.cumsum(self._counts)[:-1])
        return Residual(np.concatenate([reduced, *others]), beyond)

    def split_averages(self, averages: Array) -> tuple[Array, list[Array]]:
        """From `Features.averages`: the solver's features per matrix, and each nonlinear part's overall means."""
        ends = np.cumsum([len(self.features.products.left), *(part.width for part in self.features.nonlinear)])
        products, *others = np.split(averages, ends[:-1], axis=1)
        tilted = [values[:, : part.size] for values, part in zip(others, self.features.nonlinear, strict=True)]
        reduced = np.hstack([products @ self._mixing.T, *tilted])
        reduced[:, len(self._mixing) :] *= self._nonlinear_weights
        return reduced, [values.mean(axis=0) for values in others]

    def product_response(self, overlap: Array, compliance: Array) -> Array:
        """`response` for the products alone. A product's gradient is each factor's value times the other's
        direction, so of the cloud only `overlap` matters: its projection's mean second moment."""
        left, right = self.features.products
        a, b = left[:, :-1], right[:, :-1]
        left_overlap, b_compliance = left @ overlap, b @ compliance
        mixed = (left_overlap @ right.T) * (b_compliance @ a.T)
        gram = (left_overlap @ left.T) * (b_compliance @ b.T) + (right @ overlap @ right.T) * (a @ compliance @ a.T)
        return self._mixing @ (gram + mixed + mixed.T) @ self._mixing.T

    def response(self, cloud: Array, subspace: Subspace, compliance: Array) -> Array:
        """The Gauss–Newton Jacobian: how far each feature's mean falls per unit of each multiplier, if the
        cloud moves within `subspace` by `compliance` times the force."""
        (left, right), parts = self.features.products, self.features.nonlinear
        # The nonlinear features often act along a few axes only, and everything is done on those.
        axes = np.linalg.qr(np.vstack([part.directions for part in parts]).T)[0]
        fields = np.concatenate([part.gradients(cloud) @ (part.directions @ axes) for part in parts], axis=1)
        fields = subspace.coordinates(fields.reshape(len(cloud), -1)).reshape(-1, *fields.shape[1:])
        fields = fields.transpose(1, 0, 2) * self._nonlinear_weights[:, None, None]
        rows, yielding = subspace.coordinates(homogeneous(cloud)), compliance @ axes
        turned, flat = (rows.T @ fields, (fields @ np.linalg.cholesky(axes.T @ yielding)).reshape(len(fields), -1))
        cross = (left @ turned) * (right[:, :-1] @ yielding) + (right @ turned) * (left[:, :-1] @ yielding)
        cross = cross.sum(axis=2) @ self._mixing.T
        products = self.product_response(rows.T @ rows, compliance)
        return np.block([[products, cross.T], [cross, flat @ flat.T]]) / len(cloud)

    def free_response(self, rows: Array, compliance: Array) -> Array:
        """`response` when each row moves by itself."""
        if not self.features.nonlinear:
            return self.product_response(second_moment(rows) / len(rows), compliance)
        return self.response(rows, Subspace(np.zeros((len(rows), 0)), True), compliance)


def _independent_products(products: Products) -> tuple[Array, Array]:
    """Pivots among the products, and F such that F Fᵀ is their covariance under a standard Gaussian.

    This is a Cholesky factorisation that draws its pivots a block at a time, each in proportion to the
    variance still unexplained, so the covariance of thousands of features is never formed.
    """
    a, b = products.left[:, :-1], products.right[:, :-1]
    linear = a * products.right[:, -1:] + b * products.left[:, -1:]
    curved = np.flatnonzero(b.any(axis=1))
    a, b = a[curved], b[curved]
    variances = (linear**2).sum(axis=1)
    variances[curved] += (a * a).sum(axis=1) * (b * b).sum(axis=1) + (a * b).sum(axis=1) ** 2
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    unexplained, random = (variances > 0).astype(float), np.random.default_rng(0)
    most = min(len(linear), _MOST_PIVOTS, _MOST_FACTOR_NUMBERS // max(len(linear), 1))
    factor, pivots = np.zeros((most, len(linear))), np.zeros(0, int)
    while (open_count := int((unexplained > _REDUNDANT).sum())) and len(pivots) < most:
        keys = random.exponential(size=len(linear)) / np.where(unexplained > _REDUNDANT, unexplained, 1e-100)
        drawn = np.argsort(keys)[: min(_CANDIDATES, open_count, most - len(pivots))]
        block = linear[drawn] @ linear.T
        c, d = products.left[drawn, :-1], products.right[drawn, :-1]
        block[:, curved] += (c @ a.T) * (d @ b.T) + (c @ b.T) * (d @ a.T)
        block /= np.outer(scales[drawn], scales)
        done = factor[: len(pivots)]
        block -= done[:, drawn].T @ done
        floor = max(_REDUNDANT / 2, unexplained[drawn].max() / 100)  # strong pivots first, or F is ill-conditioned
        root, order, rank, _ = lapack.dpstrf(block[:, drawn], tol=floor, lower=True)
        chosen = order[:rank] - 1
        fresh = solve_triangular(root[:rank, :rank], block[chosen], lower=True, check_finite=False)
        factor[len(pivots) : len(pivots) + rank] = fresh
        pivots = np.concatenate([pivots, drawn[chosen]])
        unexplained -= (fresh**2).sum(axis=0)
    return pivots, (factor[: len(pivots)] * scales).T
