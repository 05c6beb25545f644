"""Features, the functions h of a latent row whose means are constrained; and the tilt ⟨λ, h⟩ (Eq. 62)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.linalg import homogeneous


class Products(NamedTuple):
    """Features that are a product of two linear forms of (latent, 1). Means, variances, covariances and
    linear equations all are, so together they tilt by one vector and one matrix."""

    left: Array
    right: Array

    @classmethod
    def linear(cls, forms: Array) -> "Products":
        one = np.zeros_like(forms)
        one[:, -1] = 1
        return cls(forms, one)

    @classmethod
    def half_squares(cls, forms: Array) -> "Products":
        return cls(forms, forms / 2)

    @classmethod
    def joined(cls, parts: list["Products"]) -> "Products":
        return cls(*(np.concatenate(side) for side in zip(*parts, strict=True)))

    def pick(self, indices: Array) -> "Products":
        return Products(self.left[indices], self.right[indices])


class Nonlinear(ABC):
    """Any other features: functions of a few variables, which are linear forms of (latent, 1).

    Of the `width` values, the first `size` are tilted and have the target 0. The others are only watched.
    """

    forms: Array
    directions: Array
    size: int
    width: int

    @abstractmethod
    def values_at(self, variables: Array) -> Array:
        """(rows, variables) -> (rows, features)."""

    @abstractmethod
    def gradients(self, latent: Array) -> Array:
        """(rows, ν) -> (rows, size, directions). Times `directions`, those are the gradients in the latent space."""

    def variables(self, latent: Array) -> Array:
        return latent @ self.forms[:, :-1].T + self.forms[:, -1]

    def values(self, latent: Array) -> Array:
        return self.values_at(self.variables(latent))

    def gradient(self, latent: Array, multipliers: Array) -> Array:
        """The gradient of ⟨multipliers, features⟩, (rows, ν)."""
        return multipliers @ self.gradients(latent) @ self.directions

    def first_move(self, cloud: Array) -> Array:
        """A cloud near this one that about meets the targets, where that is known in closed form."""
        return cloud


@dataclass
class Features:
    products: Products
    nonlinear: list[Nonlinear]

    def values(self, latent: Array) -> Array:
        rows, (left, right) = homogeneous(latent), self.products
        return np.hstack([(rows @ left.T) * (rows @ right.T), *(part.values(latent) for part in self.nonlinear)])

    def averages(self, clouds: Array, moments: Array) -> Array:
        """Each feature's mean over each of some homogeneous clouds, whose second moments are given."""
        count, n_rows, width = clouds.shape
        products = np.einsum("mkj,kj->mk", self.products.left @ moments, self.products.right) / n_rows
        latent = clouds.reshape(-1, width)[:, :-1]
        others = [part.values(latent).reshape(count, n_rows, -1).mean(axis=1) for part in self.nonlinear]
        return np.hstack([products, *others])


@dataclass
class Tilt:
    """The potential ⟨linear, u⟩ + ½ uᵀ quadratic u + Σ ⟨multipliers, features(u)⟩."""

    linear: Array
    quadratic: Array
    terms: list[tuple[Nonlinear, Array]]

    @classmethod
    def of(cls, products: Products, multipliers: Array, terms: list[tuple[Nonlinear, Array]]) -> "Tilt":
        half = products.left.T @ (multipliers[:, None] * products.right)
        whole = half + half.T
        return cls(whole[-1, :-1], whole[:-1, :-1], terms)

    def nonlinear_gradient(self, latent: Array) -> Array:
        latent = latent.astype(np.float64)
        return sum((part.gradient(latent, multipliers) for part, multipliers in self.terms), np.zeros_like(latent))

    def gradient(self, latent: Array) -> Array:
        return homogeneous(latent) @ np.vstack([self.quadratic, self.linear]) + self.nonlinear_gradient(latent)
