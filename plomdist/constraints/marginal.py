"""A given probability density for one column (Appendix A.2)."""

from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.base import Constraint, Setting, far_means, far_spreads, unmoved
from plomdist.errors import PlomError
from plomdist.laws.reduced.features import Products
from plomdist.laws.reduced.solver.nonlinear import PROBE_LEVELS, SmoothSteps
from plomdist.laws.reduced.solver.system import DEFAULT_TOLERANCE
from plomdist.laws.reduced.solver.targets import Assessment, Summary, Targets

_QUANTILES = 4000
_INDICATOR_STD = 0.5
_WORST_DISTANCE = 0.04  # Kolmogorov–Smirnov, at the default tolerance
_MOMENT_WEIGHT = 0.5


class Marginal(Constraint):
    """The column has this density: linear between `points`, zero outside them, and normalised here.

    It is judged by its distribution function, a miss of 0.5 in probability being one standard deviation.
    """

    def __init__(
        self, column: Any, points: Any, density: Any, *, tolerance: float = DEFAULT_TOLERANCE, name: str | None = None
    ) -> None:
        super().__init__(column, tolerance, name)
        points, density = numbers(f"{self.name}'s points", points), numbers(f"{self.name}'s density", density)
        if points.ndim != 1 or points.shape != density.shape or len(points) < 2:
            raise PlomError(
                f"{self.name} has points of shape {points.shape} and a density of shape {density.shape}. Give two "
                "lists of the same length, 2 or more (for a histogram, the bins' centres)."
            )
        order = np.argsort(points, kind="stable")
        self.points, self.density = points[order], density[order]
        if (density < 0).any() or not np.trapezoid(self.density, self.points) > 0:
            raise PlomError(f"{self.name}'s density is negative somewhere, or has no area. Give values of 0 or more.")

    def bind(self, setting: Setting) -> tuple[Targets, list[Any]]:
        indices = self.resolve(setting)
        if len(indices) != 1:
            raise PlomError(f"{self.name} names {len(indices)} columns. Give one Marginal per column.")
        name, modes, quantiles = (setting.columns.label(indices[0]), setting.basis.take(indices), self._quantiles())
        steps, mean, std = SmoothSteps(modes.forms, quantiles), quantiles.mean(), quantiles.std()
        # The steps act between the outer quantiles; the mean and variance reach the tails.
        z = np.column_stack([modes.vectors, modes.mean - mean]) / std

        def assess(summary: Summary) -> Assessment:
            offset = (summary.mean - mean) / std
            moments = _MOMENT_WEIGHT * np.concatenate([offset, (summary.variance / std**2 + offset**2 - 1) / 2])
            smooth, below = np.split(summary.features, [steps.size])
            miss = (below - PROBE_LEVELS) / _INDICATOR_STD
            return Assessment(below, miss, np.concatenate([moments, smooth]), np.stack([PROBE_LEVELS, below]))

        left, right = Products.joined([Products.linear(z), Products.half_squares(z)])
        wanted_mean, wanted_std = np.array([mean]), np.array([std])
        targets = Targets(
            self.name,
            self.tolerance,
            [f"P({name} <= {probe:.4g})" for probe in steps.probes],
            PROBE_LEVELS,
            modes.forms,
            Products(_MOMENT_WEIGHT * left, right),
            assess,
            steps,
            columns=indices,
            moves_mean=indices,
            moves_spread=indices,
            objections=unmoved([f"std of {name}"], wanted_std, modes.std == 0)
            or far_means([f"mean of {name}"], wanted_mean, modes.mean, modes.std)
            + far_spreads([f"std of {name}"], wanted_std, modes.std),
            worst_miss=_WORST_DISTANCE / _INDICATOR_STD * self.tolerance / DEFAULT_TOLERANCE,
        )
        return targets, [indices, self.points, self.density]

    def spread_columns(self, setting: Setting) -> Array:
        return self.resolve(setting)

    def _quantiles(self) -> Array:
        """At evenly spaced levels. Between two points the distribution function is a parabola."""
        widths = np.diff(self.points)
        below = np.concatenate([[0], np.cumsum(widths * (self.density[:-1] + self.density[1:]) / 2)])
        levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * below[-1]
        piece = np.searchsorted(below, levels) - 1
        start, area = self.density[piece], levels - below[piece]
        slope = (self.density[piece + 1] - start) / widths[piece]
        return self.points[piece] + 2 * area / (start + np.sqrt(np.maximum(start**2 + 2 * slope * area, 0)))
