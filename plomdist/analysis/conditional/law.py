"""The laws of k responses at P points: location + scale × a weighted set of standard residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible, midpoints
from plomdist.arrays import Array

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
    is_observed: bool = False  # the atoms, once placed, are values that occurred

    def std(self) -> Array:
        values = self.atoms.values
        stds = self.scale * np.sqrt(np.maximum(self.weights @ values**2 - self._offset**2, 0))
        for column, (values, shares) in self._discrete.items():
            stds[:, column] = np.sqrt((shares * (values - (shares @ values)[:, None]) ** 2).sum(axis=1))
        return stds

    def quantile(self, levels: Array) -> Array:
        """(P, L, k) for `levels` that broadcast to that."""
        standard = self._interpolate(levels, to_levels=False)
        quantiles = self.admissible(self._location[:, None] + self.scale[:, None] * standard)
        for column, (values, shares) in self._discrete.items():
            wanted = np.broadcast_to(levels, quantiles.shape)[..., column, None]
            quantiles[..., column] = values[(np.cumsum(shares[:, None, :-1], axis=2) < wanted).sum(axis=2)]
        return quantiles

    def exceedance(self, thresholds: Array) -> Array:
        """(P, L, k) probabilities of a value above `thresholds`, which broadcast to that."""
        location, scale, cuts = self._location[:, None], self.scale[:, None], thresholds
        if not self.admissible.is_everything:
            reach = 1e3 * scale + 2 * abs(thresholds - location) + _TINY
            cuts = _bisect(lambda x: self.admissible(x) <= thresholds, location - reach, location + reach)[0]
        chances = 1 - self._interpolate(_scores(cuts, location, scale), to_levels=True)
        for column, (values, shares) in self._discrete.items():
            above = values > np.broadcast_to(thresholds, chances.shape)[..., column, None]
            chances[..., column] = np.minimum((shares[:, None] * above).sum(axis=2), 1)
        return chances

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
        return np.where((low <= values) & (values <= high), sums, 0) / (_DENSITY_NODES * width * (2 * np.pi) ** 0.5)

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
    def _location(self) -> Array:
        return self.centre - self.scale * self._offset

    @cached_property
    def _discrete(self) -> dict[int, tuple[Array, Array]]:
        """For each column with few values: those, and their (P, values) probabilities."""
        few = self.admissible.few_levels
        return {column: (values, self._shares(column, values)) for column, values in few.items()}

    def _shares(self, column: int, values: Array) -> Array:
        """Rounding to few values would move the mean, so the residuals slide until it is right again."""
        mean, scale = self.centre[:, column], self.scale[:, column]

        def shares_at(location: Array) -> Array:
            cuts = _scores(midpoints(values), location[:, None], scale[:, None])[..., None]
            below = self._interpolate(cuts, to_levels=True, columns=slice(column, column + 1))
            return np.diff(below[..., 0], prepend=0, append=1)

        if self.is_observed:
            return shares_at(self._location[:, column])
        reach = 10 * scale + np.ptp(values)
        ends = _bisect(lambda location: shares_at(location) @ values <= mean, mean - reach, mean + reach, 30)
        # Tied residuals make the mean jump, and a mixture of the two sides fills the gap.
        short, over = map(shares_at, ends)
        jump = np.maximum((over - short) @ values, 1e-12 * np.ptp(values))
        return short + np.clip((mean - short @ values) / jump, 0, 1)[:, None] * (over - short)

    def _interpolate(self, at: Array, to_levels: bool, columns: slice = slice(None)) -> Array:
        from plomdist.analysis.conditional.weighted import interpolate  # Numba is slow to import, and a mean needs none

        values, order = (np.ascontiguousarray(part[columns]) for part in self.atoms.ranked)
        at = np.broadcast_to(at, (len(self.centre), at.shape[1], len(values))).astype(float, order="C")
        return interpolate(values, order, self.weights, at, to_levels)


def _scores(values: Array, location: Array, scale: Array) -> Array:
    with np.errstate(over="ignore"):
        return (values - location) / (scale + _TINY)


def _bisect(holds: Callable[[Array], Array], low: Array, high: Array, steps: int = 64) -> tuple[Array, Array]:
    """The largest values for which `holds` is true, and the next ones."""
    for _ in range(steps):
        middle = (low + high) / 2
        true = holds(middle)
        low, high = np.where(true, middle, low), np.where(true, high, middle)
    return low, high
