"""The laws of k responses at P points: location + scale × a weighted set of standard residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomdist.arrays import Array
from plomdist.maths.admissible import Admissible, midpoints
from plomdist.maths.shaping import MOST_LEVELS

_DENSITY_NODES = 1000
_TINY = 1e-300


@dataclass(frozen=True)
class Atoms:
    """(N, k) values that the laws are made of. They are sorted once, if a quantile is asked for."""

    values: Array

    @cached_property
    def ranked(self) -> tuple[Array, Array]:
        order = np.argsort(np.ascontiguousarray(self.values.T), axis=1, kind="stable")
        return np.take_along_axis(self.values.T, order, axis=1), order


@dataclass(frozen=True)
class Law:
    centre: Array  # (P, k), the mean
    scale: Array  # (P, k)
    atoms: Atoms
    weights: Array  # (P, N), or (1, N) where all points share them
    admissible: Admissible

    def std(self) -> Array:
        values = self.atoms.values
        stds = self.scale * np.sqrt(np.maximum(self.weights @ values**2 - self._offset**2, 0))
        for column, levels in self._few_levels.items():
            shares = self._level_shares(column, self._location[:, column])
            stds[:, column] = np.sqrt((shares * (levels - (shares @ levels)[:, None]) ** 2).sum(axis=1))
        return stds

    def quantile(self, levels: Array) -> Array:
        """(P, L, k) for `levels` that broadcast to that."""
        standard = self._interpolate(levels, to_levels=False)
        return self.admissible(self._location[:, None] + self.scale[:, None] * standard)

    def exceedance(self, thresholds: Array) -> Array:
        """(P, L, k) probabilities of a value above `thresholds`, which broadcast to that."""
        location, scale = self._location[:, None], self.scale[:, None]
        if not self.admissible.is_everything:
            reach = 1e3 * scale + 2 * abs(thresholds - location) + 1
            limits = thresholds
            thresholds = _bisect(
                lambda x: self.admissible(x) <= limits, location - reach, location + reach, 80
            )
        return 1 - self._cumulative(thresholds)

    def density(self, values: Array) -> Array:
        """(P, V) for the first response, at `values` (P, V) or (1, V): a kernel estimate of the law."""
        nodes = self.quantile((np.arange(_DENSITY_NODES)[None, :, None] + 0.5) / _DENSITY_NODES)[..., 0]
        mean, std = nodes.mean(axis=1, keepdims=True), nodes.std(axis=1, keepdims=True) + _TINY
        # Silverman's rule for the Gaussian of equal entropy, which keeps separate modes apart.
        spacings = (nodes[:, 50:] - nodes[:, :-50]) * _DENSITY_NODES / 50 + 0.02 * std
        spread = np.minimum(np.exp(np.log(spacings).mean(axis=1, keepdims=True)) / 3.6, std)
        width = 1.06 * spread * self.effective_rows**-0.2
        nodes = mean + (nodes - mean) * np.sqrt(np.maximum(1 - (width / std) ** 2, 0))
        low, high = self.admissible.bounds[:, 0]
        mirrored = np.hstack([nodes, *(2 * bound - nodes for bound in (low, high) if np.isfinite(bound))])
        values = np.broadcast_to(values, (len(nodes), values.shape[1]))
        sums = np.empty(values.shape)
        for index in range(values.shape[1]):
            scores = np.minimum(abs(values[:, index, None] - mirrored), 30 * width) / width
            sums[:, index] = (np.exp(-(scores**2) / 2) * (scores < 29)).sum(axis=1)
        return np.where((low <= values) & (values <= high), sums, 0) / (
            _DENSITY_NODES * width * (2 * np.pi) ** 0.5
        )

    def sample(self, uniforms: Array, weights: Array) -> Array:
        """(P, S, k) from `uniforms` (P, S, 2).

        Each draw takes one row by `weights`, and gives every response the rank that its residual has in that
        row. So the responses depend on each other as the residuals do, even if they were fitted apart.
        """
        order = self.atoms.ranked[1]
        levels = np.empty((*uniforms.shape[:2], len(order)))
        below = np.empty(order.shape)
        for point, (picks, jitters) in enumerate(uniforms.transpose(0, 2, 1)):
            if point < len(weights):
                shares = weights[point]
                np.put_along_axis(below, order, np.cumsum(shares[order], axis=1) - shares[order], axis=1)
            rows = np.searchsorted(np.cumsum(shares)[:-1], picks)
            levels[point] = (below[:, rows] + jitters * shares[rows]).T
        return self.quantile(levels)

    @property
    def effective_rows(self) -> Array:
        return 1 / (self.weights**2).sum(axis=1, keepdims=True)

    def shifted(self, shift: Array) -> "Law":
        return replace(self, centre=self.centre + shift)

    @cached_property
    def _offset(self) -> Array:
        return self.weights @ self.atoms.values

    @cached_property
    def _few_levels(self) -> dict[int, Array]:
        return {column: own for column, own in self.admissible.levels.items() if 1 < len(own) <= MOST_LEVELS}

    @cached_property
    def _location(self) -> Array:
        """Where the residuals sit. Snapping to a few levels would move the mean, so that is made up for."""
        location = self.centre - self.scale * self._offset
        for column, levels in self._few_levels.items():

            def falls_short(trial: Array, column: int = column, levels: Array = levels) -> Array:
                return self._level_shares(column, trial) @ levels <= self.centre[:, column]

            reach = 10 * self.scale[:, column] + np.ptp(levels)
            location[:, column] = _bisect(
                falls_short, location[:, column] - reach, location[:, column] + reach, 30
            )
        return location

    def _level_shares(self, column: int, location: Array) -> Array:
        cuts = (midpoints(self._few_levels[column]) - location[:, None]) / (
            self.scale[:, column, None] + _TINY
        )
        below = self._interpolate(cuts[..., None], to_levels=True, columns=slice(column, column + 1))
        return np.diff(below[..., 0], prepend=0, append=1)

    def _cumulative(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scores = (values - self._location[:, None]) / (self.scale[:, None] + _TINY)
        return self._interpolate(scores, to_levels=True)

    def _interpolate(self, at: Array, to_levels: bool, columns: slice = slice(None)) -> Array:
        from plomdist.maths.weighted import interpolate  # Numba is slow to import, and a mean needs none

        values, order = (np.ascontiguousarray(part[columns]) for part in self.atoms.ranked)
        at = np.broadcast_to(at, (len(self.centre), at.shape[1], len(values))).astype(float, order="C")
        return interpolate(values, order, self.weights, at, to_levels)


def _bisect(holds: Callable[[Array], Array], low: Array, high: Array, steps: int) -> Array:
    """The largest values for which `holds` is true."""
    for _ in range(steps):
        middle = (low + high) / 2
        true = holds(middle)
        low, high = np.where(true, middle, low), np.where(true, high, middle)
    return low
