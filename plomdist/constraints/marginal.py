"""A given probability density for one column (Appendix A.2)."""

from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.constraint import Constraint, Setting, far_means, far_spreads, unmoved
from plomdist.constraints.targets import DEFAULT_TOLERANCE, Assessment, Targets
from plomdist.errors import PlomError

_QUANTILES = 4000
_LEVELS = np.linspace(0.02, 0.98, 49)  # at which the distribution function is judged
_INDICATOR_STD = 0.5
_WORST_DISTANCE = 0.035  # at those levels and the default tolerance; between them it can be a little more
_TAIL_WEIGHT = 2.0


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

    def targets(self, setting: Setting) -> Targets:
        """The distribution function at the density's quantiles."""
        indices = self.resolve(setting)
        if len(indices) != 1:
            raise PlomError(f"{self.name} names {len(indices)} columns. Give one Marginal per column.")
        name, (data_mean, data_std, _, _) = setting.columns.label(indices[0]), setting.basis.summary[indices].T
        quantiles = self._quantiles()
        mean, std = quantiles.mean(keepdims=True), quantiles.std(keepdims=True)
        # The steps act between the outer quantiles. The ends of the points, the mean and the variance reach the tails.
        steps = np.r_[np.quantile(quantiles, _LEVELS), self.points[[0, -1]]]
        return Targets(
            setting.quantities(indices).standardised(mean, std),
            partial(_features, (steps - mean) / std),
            _LEVELS,
            np.full(len(_LEVELS), _INDICATOR_STD),
            [f"P({name} <= {step:.4g})" for step in steps[: len(_LEVELS)]],
            _assess,
            np.r_[np.ones(len(_LEVELS)), np.full(4, _TAIL_WEIGHT)],
            unmoved([f"std of {name}"], std, data_std == 0)
            or far_means([f"mean of {name}"], mean, data_mean, data_std)
            + far_spreads([f"std of {name}"], std, data_std),
            worst_miss=_WORST_DISTANCE / _INDICATOR_STD * self.tolerance / DEFAULT_TOLERANCE,
        )

    def stated_spreads(self, setting: Setting) -> dict[int, float]:
        """That of the density."""
        return {int(self.resolve(setting)[0]): float(self._quantiles().std())}

    def _quantiles(self) -> Array:
        """At evenly spaced levels. Between two points the distribution function is a parabola."""
        widths = np.diff(self.points)
        below = np.concatenate([[0], np.cumsum(widths * (self.density[:-1] + self.density[1:]) / 2)])
        levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * below[-1]
        piece = np.searchsorted(below, levels) - 1
        start, area = self.density[piece], levels - below[piece]
        slope = (self.density[piece + 1] - start) / widths[piece]
        return self.points[piece] + 2 * area / (start + np.sqrt(np.maximum(start**2 + 2 * slope * area, 0)))


def _features(steps: Array, scores: Array) -> Array:
    return np.hstack([((scores <= steps) - np.r_[_LEVELS, 0, 1]) / _INDICATOR_STD, scores, (scores**2 - 1) / 2])


def _assess(means: Array, count: int) -> Assessment:
    miss = means[: len(_LEVELS)]
    return Assessment(_LEVELS + _INDICATOR_STD * miss, miss, means)
