"""How the features' means answer a move of the germ: from their best quadratic approximations in it.

For a standard normal germ g and features h ≈ c + b·g + ½ gᵀB g, the tilt exp(−⟨λ, h⟩) is, to first order, the
move g → g exp(−⟨λ, B⟩/2) − ⟨λ, b⟩. The Jacobian is the covariance of those quadratics, as in Eq. 52.
"""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.linalg import affine

ALL_AXES = 12  # a longer germ is stretched only along the axes that the features depend on
_MOST_AXES = 36
_CLEAR = 4.5  # standard errors
_ROUNDING = 1e-3  # of a feature's sum of squares, below which float32 cannot tell what is unexplained


def small_move(linear: Array, quadratic: Array) -> Array:
    """The `affine` map for the tilt with these ⟨λ, b⟩ and ⟨λ, B⟩."""
    curvatures, axes = np.linalg.eigh(quadratic)
    return affine((axes * np.exp(-curvatures / 2)) @ axes.T, -linear)


def hermite_terms(germs: Array, axes: Array) -> Array:
    """(rows, p) polynomials that are orthonormal for normal germs: 1, the germs, and products along the axes."""
    along, (first, second) = np.ascontiguousarray((germs @ axes.astype(germs.dtype)).T), np.triu_indices(axes.shape[1])
    products = along[first] * along[second]
    products[first == second] = (products[first == second] - 1) * 0.5**0.5
    return np.vstack([np.ones((1, len(germs)), germs.dtype), germs.T, products]).T


def fitting_sums(germs: Array, features: Array, axes: Array) -> dict[str, Array]:
    """Sums over the rows: of the terms' products with one another, and with the (rows, r) features."""
    gram = products = scatter = np.zeros(())
    centred = (features - features.mean(axis=0, dtype=np.float64)) ** 2
    for tile in slices(len(germs), 2048):
        terms = hermite_terms(germs[tile], axes)
        gram, products = gram + terms.T @ terms, products + terms.T @ features[tile]
        scatter = scatter + np.square(terms[:, 1 + germs.shape[1] :]).T @ centred[tile]
    return {"gram": gram, "products": products, "scatter": scatter, "squares": (features**2).sum(0, np.float64)}


def influential_axes(linear: Array, even: Array, noise: float) -> Array:
    """(d, axes) from the features' (d, r) correlations with the germs and with their squares, each this noisy."""
    strengths, axes = np.linalg.eigh(linear @ linear.T + np.diag(np.maximum((even**2).sum(axis=1) - 4 * noise, 0)))
    return axes[:, -int(np.clip((strengths > 4 * noise).sum() + 2, ALL_AXES // 2, _MOST_AXES)) :]


@dataclass(frozen=True)
class FittedQuadratics:
    """The features' coefficients on `hermite_terms`, less the constant."""

    axes: Array
    coefficients: Array  # (p − 1, r)

    @classmethod
    def of(cls, axes: Array, sums: dict[str, Array]) -> "FittedQuadratics":
        """By least squares on `fitting_sums`.

        A term is dropped unless some feature clearly depends on it. Moves would chase its noise, and change columns
        that the targets do not touch.
        """
        count, products, squares = sums["gram"][0, 0], sums["products"], sums["squares"]
        coefficients = np.linalg.solve(sums["gram"], products)
        unexplained = np.maximum(squares - (coefficients * products).sum(axis=0), _ROUNDING * squares)
        linear, quadratic = np.split(coefficients[1:], [len(axes)])

        def are_clear(terms: Array, variances: Array) -> Array:
            return (abs(terms) * count > _CLEAR * np.sqrt(variances)).any(axis=1)

        # A product of germs is largest in the tails, where a feature may be too, so its error is taken row by row.
        # Few pass that test under heavy tails, so products along axes that clearly matter are kept as well.
        matter, (first, second) = are_clear(axes.T @ linear, unexplained), np.triu_indices(axes.shape[1])
        kept = are_clear(quadratic, sums["scatter"]) | (matter[first] & matter[second])
        return cls(axes, coefficients[1:] * np.r_[are_clear(linear, unexplained), kept][:, None])

    def jacobian(self) -> Array:
        """(r, r), the quadratics' covariance."""
        return self.coefficients.T @ self.coefficients

    def move(self, change: Array) -> Array:
        """The `affine` map for this (r,) change of the multipliers."""
        linear, products = np.split(self.coefficients @ change, [len(self.axes)])
        half = np.zeros((self.axes.shape[1],) * 2)
        half[np.triu_indices(len(half))] = products
        half[np.diag_indices(len(half))] *= 0.5**0.5
        return small_move(linear, self.axes @ (half + half.T) @ self.axes.T)
