"""The conditional distributions of k responses at P points."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from plomdist.analysis.conditional.admissible import Admissible, midpoints
from plomdist.analysis.conditional.warping import ColumnWarps
from plomdist.arrays import Array

_MOMENT_NODES, _DENSITY_NODES = 33, 1000
_TINY = 1e-300


@dataclass(frozen=True)
class Deviates:
    """(N, k) residuals or samples, whose weighted law is a distribution's shape. They are sorted when first needed."""

    values: Array

    @cached_property
    def ranked(self) -> tuple[Array, Array]:
        """(k, N) sorted values, and their rows."""
        order = np.argsort(np.ascontiguousarray(self.values.T), axis=1, kind="stable")
        return np.take_along_axis(self.values.T, order, axis=1), order


@dataclass(frozen=True)
class Distribution:
    """In warped coordinates, each is centre + scale × a weighted set of centred deviates. Answers are in user units."""

    centre: Array  # (P, k)
    scale: Array  # (P, k); it allows for the error of the centre
    noise: Array  # (P, k), the scale that would remain with unlimited runs
    error: Array  # (P, k) standard error of the centre, in the units of the scale
    deviates: Deviates
    weights: Array  # (P, N), or (1, N) where all points share them
    admissible: Admissible
    warps: ColumnWarps = field(default_factory=ColumnWarps)
    noise_error: Array | float = 0.0  # (P, k) standard error of log(noise), beyond that of its overall level
    repeats: float = 1.0  # deviates per training run
    is_observed: bool = False  # the deviates, once placed, are values that occurred

    def mean(self, nodes: int = _MOMENT_NODES) -> Array:
        """(P, k). Under a warp it is a quadrature on so many `nodes`."""
        if not self.warps:
            return np.clip(self.centre, *self.admissible.bounds)
        values, shares = self._quadrature(self.noise, nodes)
        means = shares @ values
        for column, (values, shares) in self._discrete.items():
            means[:, column] = shares @ values
        return np.clip(means, *self.admissible.bounds)

    def standard_error(self) -> Array:
        """(P, k), of the mean."""
        if not self.warps:
            return self.centre_error
        return (self.shifted(self.centre_error).mean() - self.shifted(-self.centre_error).mean()) / 2

    def std(self) -> Array:
        """(P, k)."""
        stds = self.scale * self.deviate_std
        if self.warps:
            values, shares = self._quadrature(self.scale, _MOMENT_NODES)
            stds = np.sqrt(shares @ (values - (shares @ values)[:, None]) ** 2) * (stds > 0)
        for column, (values, shares) in self._discrete.items():
            stds[:, column] = np.sqrt((shares * (values - (shares @ values)[:, None]) ** 2).sum(axis=1))
        return stds

    def quantile(self, levels: Array) -> Array:
        """(P, L, k) for `levels` that broadcast to that."""
        quantiles = self.delivered(self.warped_quantile(levels))
        for column, (values, shares) in self._discrete.items():
            wanted = np.broadcast_to(levels, quantiles.shape)[..., column, None]
            quantiles[..., column] = values[(np.cumsum(shares[:, None, :-1], axis=2) < wanted).sum(axis=2)]
        return quantiles

    def warped_quantile(self, levels: Array) -> Array:
        return self._location[:, None] + self.scale[:, None] * self._interpolate(levels, to_levels=False)

    def delivered(self, warped: Array) -> Array:
        """Warped values (..., k) as admissible ones, in the user's units."""
        return self.admissible(self.warps.inverse(warped))

    def exceedance(self, thresholds: Array) -> Array:
        """(P, L, k) probabilities of a value above `thresholds`, which broadcast to that."""
        cuts = self.admissible.preimage(thresholds)
        cuts = np.where(np.isinf(cuts), cuts, self.warps.forward(cuts))
        chances = 1 - self._interpolate(_scores(cuts, self._location[:, None], self.scale[:, None]), to_levels=True)
        for column, (values, shares) in self._discrete.items():
            above = values > np.broadcast_to(thresholds, chances.shape)[..., column, None]
            chances[..., column] = np.minimum((shares[:, None] * above).sum(axis=2), 1)
        return chances

    def density(self, values: Array) -> Array:
        """(P, V) for the first response, at `values` (P, V) or (1, V): a kernel estimate in warped coordinates."""
        levels = (np.arange(_DENSITY_NODES)[None, :, None] + 0.5) / _DENSITY_NODES
        nodes = self.warps.forward(self.quantile(levels))[..., 0]
        mean, std = nodes.mean(axis=1, keepdims=True), nodes.std(axis=1, keepdims=True) + _TINY
        # Silverman's rule for the Gaussian of equal entropy, which keeps separate modes apart.
        spacings = (nodes[:, 50:] - nodes[:, :-50]) * _DENSITY_NODES / 50 + 0.02 * std
        spread = np.minimum(np.exp(np.log(spacings).mean(axis=1, keepdims=True)) / 3.6, std)
        width = 1.06 * spread * self.effective_rows**-0.2
        nodes = mean + (nodes - mean) * np.sqrt(np.maximum(1 - (width / std) ** 2, 0))
        low, high = self.admissible.bounds[:, 0]
        mirrors = self.warps.forward(self.admissible.bounds)[np.isfinite(self.admissible.bounds)]
        mirrored = np.hstack([nodes, *(2 * mirror - nodes for mirror in mirrors)])
        values = np.broadcast_to(values, (len(nodes), values.shape[1]))
        warped, sums = self.warps.forward(values[..., None])[..., 0], np.empty(values.shape)
        for index in range(values.shape[1]):
            scores = np.minimum(abs(warped[:, index, None] - mirrored), 30 * width) / width
            sums[:, index] = (np.exp(-(scores**2) / 2) * (scores < 29)).sum(axis=1)
        # At its own bound a warp is infinitely steep.
        inside = (low <= values) & (values <= high) & ~np.isin(values, self.warps.bounds(1))
        slopes = np.exp(np.where(inside, self.warps.log_slope(values[..., None])[..., 0], -np.inf))
        return sums * slopes / (_DENSITY_NODES * width * (2 * np.pi) ** 0.5)

    def sample(self, uniforms: Array, weights: Array) -> Array:
        """(P, S, k) from `uniforms` (P, S, 2).

        Each draw takes one row by `weights`, and gives every response the rank that its residual has in that
        row. So the responses depend on each other as the residuals do, even if they were fitted apart.
        """
        order = self.deviates.ranked[1]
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
        """(P or 1, 1) number of training runs that give the distribution its shape."""
        return np.maximum(1 / (self.weights**2).sum(axis=1, keepdims=True) / self.repeats, 1)

    @cached_property
    def deviate_std(self) -> Array:
        return np.sqrt(np.maximum(self.weights @ self.deviates.values**2 - self._offset**2, 0))

    @property
    def centre_error(self) -> Array:
        """(P, k) standard error of the centre, in warped coordinates."""
        return self.error * self.deviate_std

    def with_unlimited_runs(self) -> "Distribution":
        """The best estimate of the true distribution, which the error of the centre does not widen."""
        return replace(self, scale=self.noise)

    def shifted(self, shift: Array) -> "Distribution":
        return replace(self, centre=self.centre + shift)

    def _quadrature(self, scale: Array, count: int) -> tuple[Array, Array]:
        """(P, count, k) values in the user's units, and their shares. Warped, their mean and variance are exact."""
        scores = np.linspace(-1, 1, count) * min(count**0.5, 3.2)
        shares = np.exp(-(scores**2) / 2) / np.exp(-(scores**2) / 2).sum()
        nodes = self._interpolate(ndtr(scores)[None, :, None], to_levels=False)
        nodes -= (shares @ nodes)[:, None]
        nodes *= (self.deviate_std / np.sqrt(shares @ nodes**2 + _TINY))[:, None]
        return self.warps.inverse(self.centre[:, None] + scale[:, None] * nodes), shares

    @cached_property
    def _offset(self) -> Array:
        return self.weights @ self.deviates.values

    @cached_property
    def _location(self) -> Array:
        return self.centre - self.scale * self._offset

    @cached_property
    def _discrete(self) -> dict[int, tuple[Array, Array]]:
        """For each column with few values: those, and their (P, values) probabilities."""
        few = self.admissible.few_levels
        return {
            column: (values, self._shares(column, self.warps.of_column(column, values)))
            for column, values in few.items()
        }

    def _shares(self, column: int, values: Array) -> Array:
        """Rounding to few values would move the mean, so the residuals slide until it is right again."""
        mean, scale = self.centre[:, column], self.scale[:, column]

        def shares_at(location: Array) -> Array:
            cuts = _scores(midpoints(values), location[:, None], scale[:, None])[..., None]
            below = self._interpolate(cuts, to_levels=True, columns=slice(column, column + 1))
            return np.diff(below[..., 0], prepend=0, append=1).clip(0)  # the weights' sum can round to over 1

        if self.is_observed:
            return shares_at(self._location[:, column])
        reach = 10 * scale + np.ptp(values)
        low, high = mean - reach, mean + reach
        for _ in range(30):
            middle = (low + high) / 2
            is_short = shares_at(middle) @ values <= mean
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        # Tied residuals make the mean jump, and a mixture of the two sides fills the gap.
        short, over = shares_at(low), shares_at(high)
        jump = np.maximum((over - short) @ values, 1e-12 * np.ptp(values))
        return short + np.clip((mean - short @ values) / jump, 0, 1)[:, None] * (over - short)

    def _interpolate(self, at: Array, to_levels: bool, columns: slice = slice(None)) -> Array:
        from plomdist.analysis.conditional.weighted import interpolate  # Numba is slow to import, and a mean needs none

        values, order = (np.ascontiguousarray(part[columns]) for part in self.deviates.ranked)
        at = np.broadcast_to(at, (max(len(at), len(self.weights)), at.shape[1], len(values))).astype(float, order="C")
        return interpolate(values, order, self.weights, at, to_levels)


def _scores(values: Array, location: Array, scale: Array) -> Array:
    with np.errstate(over="ignore"):
        return (values - location) / (scale + _TINY)
