"""Polynomials that are orthonormal under an input's law, and their products over several inputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array


class Recurrence(NamedTuple):
    """p₀ = 1 and b[n] pₙ₊₁ = (t − a[n]) pₙ − b[n − 1] pₙ₋₁, where t is the input or its logarithm."""

    a: Array
    b: Array
    logarithm: bool

    @classmethod
    def of(cls, values: Array, weights: Array, degree: int, logarithm: bool) -> "Recurrence":
        """By Stieltjes's procedure on a quadrature. That gives Legendre's and Hermite's polynomials for their laws."""
        nodes = np.log(values) if logarithm else values
        a, b = np.zeros((2, min(degree, len(nodes) - 1)))
        previous, current = np.zeros_like(nodes), np.ones_like(nodes)
        for n in range(len(a)):
            a[n] = weights @ (nodes * current**2)
            following = (nodes - a[n]) * current - b[n - 1] * previous
            b[n] = np.sqrt(weights @ following**2)
            previous, current = current, following / b[n]
        return cls(a, b, logarithm)

    def __call__(self, values: Array, degree: int) -> Array:
        """(P, degree + 1) polynomials at `values` (P,)."""
        nodes, table = np.log(values) if self.logarithm else values, np.zeros((degree + 1, len(values)))
        table[0] = 1
        for n in range(degree):
            table[n + 1] = ((nodes - self.a[n]) * table[n] - (self.b[n - 1] * table[n - 1] if n else 0)) / self.b[n]
        return table.T


def products(recurrences: Sequence[Recurrence], indices: Array, points: Array) -> Array:
    """(P, terms) values at `points` (P, d) of the products whose degrees are `indices` (terms, d)."""
    values = np.ones((len(points), len(indices)))
    for recurrence, degrees, own in zip(recurrences, indices.T, points.T, strict=True):
        values[:, degrees > 0] *= recurrence(own, degrees.max())[:, degrees[degrees > 0]]
    return values


def multi_indices(highest: Sequence[int], degree: int, most: int) -> Array | None:
    """(terms, d) degrees that sum to at most `degree`, each at most `highest`, in rising order of their sum.

    If they are more than `most`, products of many inputs are dropped (a hyperbolic truncation); failing that, None.
    """
    for norm in (1.0, 0.75, 0.5):
        indices = np.zeros((1, 0), int)
        for top in highest:
            degrees = np.arange(min(top, degree) + 1)
            rows, added = np.nonzero((indices**norm).sum(axis=1)[:, None] + degrees**norm <= degree**norm + 1e-9)
            indices = np.column_stack([indices[rows], added])
            if len(indices) > most:
                break
        else:
            return indices[np.lexsort([*-indices.T[::-1], indices.sum(axis=1)])]
    return None
