"""Moments of quantities that are linear in the germ, as under the papers' law, are known from the germs' own."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from plomdist.arrays import Array
from plomdist.constraints.solver.moves import small_move
from plomdist.constraints.targets import Products, Targets

_REDUNDANT = 1e-4  # a feature that others explain but for this share of its variance gets no multiplier
_CANDIDATES = 96
_MOST_PIVOTS = 1500
_MOST_FACTOR_NUMBERS = 50_000_000


def has_closed_form(targets: list[Targets]) -> bool:
    """Whether all features are of at most second degree in the coordinates."""
    return all(isinstance(part.features, Products) and not part.quantities.terms for part in targets)


def product_means(targets: list[Targets], moment: Array) -> Array:
    """The features' means over rows whose coordinates have this `second_moment`."""
    means = [np.zeros(0)]
    for part in targets:
        forms, (left, right) = _with_one(part.quantities.forms), _products(part)
        means.append(np.einsum("kj,kj->k", (forms @ moment)[left], forms[right]) / moment[-1, -1])
    return np.concatenate(means)


@dataclass(frozen=True)
class ExactQuadratics:
    """Reduced features that are `mixing` of some products (left · (g, 1)) (right · (g, 1))."""

    left: Array
    right: Array
    mixing: Array

    @classmethod
    def of(cls, targets: list[Targets], weights: Array, tolerance: float) -> tuple["ExactQuadratics", Array]:
        """And the span, in the weighted features, of the combinations with over `tolerance` of the top variance."""
        sides = [[_with_one(part.quantities.forms)[side] for side in _products(part)] for part in targets]
        left, right = (np.vstack(side)[weights > 0] for side in zip(*sides, strict=True))
        pivots, factor = _independent_products(left, right)
        weighted = factor * weights[weights > 0, None]
        variances, directions = np.linalg.eigh(weighted.T @ weighted)
        kept = variances > tolerance * variances.max(initial=0)
        deviations, directions = np.sqrt(variances[kept]), directions[:, kept]
        mixing = solve_triangular(factor[pivots], directions * deviations, lower=True, trans="T").T
        span = np.zeros((len(weights), len(deviations)))
        span[weights > 0] = weighted @ (directions / deviations)
        return cls(left[pivots], right[pivots], mixing), span

    def after(self, move: Array) -> "ExactQuadratics":
        """As functions of the germs before the move."""
        return replace(self, left=self.left @ move.T, right=self.right @ move.T)

    def jacobian(self) -> Array:
        """(r, r), the features' covariance."""
        return self.mixing @ _covariance(self.left, self.right, self.left, self.right) @ self.mixing.T

    def move(self, change: Array) -> Array:
        """The `affine` map for this (r,) change of the multipliers."""
        half = self.left.T @ ((change @ self.mixing)[:, None] * self.right)
        whole = half + half.T
        return small_move(whole[-1, :-1], whole[:-1, :-1])


def _products(part: Targets) -> tuple[Array, Array]:
    assert isinstance(part.features, Products)
    return part.features.left, part.features.right


def _with_one(forms: Array) -> Array:
    return np.vstack([forms, np.eye(forms.shape[1])[-1]])


def _slopes(left: Array, right: Array) -> Array:
    return left[:, :-1] * right[:, -1:] + right[:, :-1] * left[:, -1:]


def _covariance(left: Array, right: Array, other_left: Array, other_right: Array) -> Array:
    """Of two sets of products under a standard normal germ, by Isserlis's theorem."""
    covariance = _slopes(left, right) @ _slopes(other_left, other_right).T
    rows, columns = (np.flatnonzero(side[:, :-1].any(axis=1)) for side in (right, other_right))
    a, b, c, d = left[rows, :-1], right[rows, :-1], other_left[columns, :-1], other_right[columns, :-1]
    are_squares = np.array_equal(a, b) and np.array_equal(c, d)
    covariance[np.ix_(rows, columns)] += (
        2 * (a @ c.T) ** 2 if are_squares else (a @ c.T) * (b @ d.T) + (a @ d.T) * (b @ c.T)
    )
    return covariance


def _independent_products(left: Array, right: Array) -> tuple[Array, Array]:
    """Pivots among the products, and F such that F Fᵀ is their covariance.

    This is a Cholesky factorisation that draws its pivots a block at a time, each in proportion to the
    variance still unexplained, so the covariance of thousands of features is never formed.
    """
    a, b, count = left[:, :-1], right[:, :-1], len(left)
    variances = (
        (_slopes(left, right) ** 2).sum(axis=1) + (a * a).sum(axis=1) * (b * b).sum(axis=1) + (a * b).sum(axis=1) ** 2
    )
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    unexplained, random = (variances > 0).astype(float), np.random.default_rng(0)
    most = min(count, _MOST_PIVOTS, _MOST_FACTOR_NUMBERS // max(count, 1))
    factor, pivots = np.zeros((most, count)), np.zeros(0, int)
    while (open_count := int((unexplained > _REDUNDANT).sum())) and len(pivots) < most:
        keys = random.exponential(size=count) / np.where(unexplained > _REDUNDANT, unexplained, 1e-100)
        drawn = np.argsort(keys)[: min(_CANDIDATES, open_count, most - len(pivots))]
        block = _covariance(left[drawn], right[drawn], left, right) / np.outer(scales[drawn], scales)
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
