"""The nonlinear features: of a marginal density, of measured rows, and of a user's function."""

from collections.abc import Callable

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.laws.reduced.features import Nonlinear
from plomdist.laws.reduced.kde import bandwidths, squared_distances
from plomdist.reduction.shaping import Ranges

_KNOT_LEVELS = np.linspace(0.01, 0.99, 17)
PROBE_LEVELS = np.linspace(0.02, 0.98, 49)
_FINE_STEP = 1e-3
_WIDE_STEPS = (0.15, 0.4, 1.0, 3.0)
_BATCH_NUMBERS = 1 << 21


class SmoothSteps(Nonlinear):
    """Steps that rise between quantiles of a target density, so that their means trace its distribution.

    Their targets are their means under that density, which allows for their smoothing. Their slopes are
    hat functions, so the force is piecewise linear. The exact distribution is watched too.
    """

    def __init__(self, forms: Array, quantiles: Array) -> None:
        """`quantiles` are the target's at evenly spaced levels."""
        self.forms, self.directions, self.quantiles = forms, forms[:, :-1], quantiles
        self.knots, self.probes = np.quantile(quantiles, _KNOT_LEVELS), np.quantile(quantiles, PROBE_LEVELS)
        self.size = len(self.knots) - 2
        self.width = self.size + len(self.probes)
        self.targets = self._steps(quantiles[:, None]).mean(axis=0)
        self.heights = np.vstack([np.zeros(self.size), np.diag(4 / self._spans), np.zeros(self.size)])

    @property
    def _spans(self) -> Array:
        return self.knots[2:] - self.knots[:-2]

    def _steps(self, values: Array) -> Array:
        """From 0 to 2, as an indicator is in units of its greatest standard deviation."""
        gaps = np.diff(self.knots)
        passed = np.clip((values - self.knots[:-1]) / gaps, 0, 1)
        rising = passed**2 * gaps
        return 2 * (rising[:, :-1] + (2 * passed * gaps - rising)[:, 1:]) / self._spans

    def values_at(self, variables: Array) -> Array:
        return np.hstack([self._steps(variables) - self.targets, variables <= self.probes])

    def gradient(self, latent: Array, multipliers: Array) -> Array:
        return np.interp(self.variables(latent), self.knots, self.heights @ multipliers) * self.directions

    def gradients(self, latent: Array) -> Array:
        values = self.variables(latent)
        return np.stack([np.interp(values, self.knots, heights) for heights in self.heights.T], axis=1)

    def first_move(self, cloud: Array) -> Array:
        """Each row goes to the target's quantile of its own rank, which is the least motion."""
        values, direction = self.variables(cloud)[:, 0], self.forms[0, :-1]
        levels = (np.argsort(np.argsort(values, kind="stable")) + 0.5) / len(values)
        moves = np.quantile(self.quantiles, levels) - values
        return cloud + np.outer(moves, direction / max(direction @ direction, 1e-300))


class Bumps(Nonlinear):
    """A Gaussian bump at each measured row, in the latent directions that the measurements see."""

    def __init__(self, forms: Array, centres: Array, training: Array) -> None:
        self.forms, self.directions, self.centres = forms, forms[:, :-1], centres
        self.size = self.width = len(centres)
        self.reach = centres.shape[1] * bandwidths(*centres.shape)[0] ** 2
        own, data = self._bumps(centres), self._bumps(self.variables(training))
        self.targets = own.mean(axis=0)
        self.units = np.maximum(np.maximum(own.std(axis=0), data.std(axis=0)), 1e-12)

    def _bumps(self, variables: Array) -> Array:
        return np.exp(-squared_distances(variables, self.centres) / self.reach)

    def values_at(self, variables: Array) -> Array:
        return (self._bumps(variables) - self.targets) / self.units

    def gradient(self, latent: Array, multipliers: Array) -> Array:
        variables = self.variables(latent)
        weights = self._bumps(variables) * (2 * multipliers / self.units / self.reach)
        return (weights @ self.centres - weights.sum(axis=1, keepdims=True) * variables) @ self.directions

    def gradients(self, latent: Array) -> Array:
        variables = self.variables(latent)
        weights = self._bumps(variables) * (2 / self.units / self.reach)
        return weights[:, :, None] * (self.centres - variables[:, None])


class Function(Nonlinear):
    """A user's function of some columns, less its target, in units of its spread over the data."""

    def __init__(
        self,
        forms: Array,
        ranges: Ranges,
        levels: dict[int, Array],
        function: Callable[[Array], Array],
        derivative: Callable[[Array], Array] | None,
        target: Array,
        training: Array,
    ) -> None:
        self.forms, self.ranges, self.function, self.derivative, self.target = (
            forms,
            ranges,
            function,
            derivative,
            target,
        )
        self.levels = levels  # variables that the function sees at their nearest level, and cannot move
        self.size = self.width = len(target)
        slopes = forms[:, :-1] * np.isin(np.arange(len(forms)), list(levels), invert=True)[:, None]
        # Differences are taken along the columns or along the latent axes, whichever are fewer.
        if len(slopes) < slopes.shape[1]:
            spreads = np.linalg.norm(slopes, axis=1)
            self.moves, self.directions = np.diag(spreads), slopes / np.maximum(spreads, 1e-300)[:, None]
        else:
            self.moves, self.directions = slopes.T, np.eye(slopes.shape[1])
        variables = self.variables(training)
        values = self._confined(variables)
        self.data_mean, spread = values.mean(axis=0), values.std(axis=0, ddof=1)
        self.constant = spread <= 1e-12 * abs(self.data_mean)
        self.units = np.where(self.constant, np.maximum(abs(target), 1e-300) * 1e-4, spread)
        # An indicator has no slope at any row, so it is differenced over a wide step.
        moving = self._differences(variables, 0, _FINE_STEP).any(axis=2).mean(axis=0)
        self.stepwise = (moving < 0.02) & ~self.constant

    def values_at(self, variables: Array) -> Array:
        return (self.function(variables) - self.target) / self.units

    def values(self, latent: Array) -> Array:
        return self.values_at(self._confine(self.variables(latent))[0])

    def gradients(self, latent: Array) -> Array:
        variables = self.variables(latent)
        if self.derivative:
            return self.given_slopes(variables) @ self.moves.T / self.units[:, None]
        slopes = self._differences(variables, 0, _FINE_STEP)
        if self.stepwise.any():
            wide = np.mean([self._differences(variables, -step, step) for step in _WIDE_STEPS], axis=0)
            slopes[:, self.stepwise] = wide[:, self.stepwise]
        return slopes / np.where(self.constant, np.inf, self.units)[:, None]

    def given_slopes(self, variables: Array) -> Array:
        assert self.derivative
        inside, slopes = self._confine(variables)
        return self.derivative(inside) * slopes[:, None]

    def derivative_error(self, latent: Array) -> float:
        """The given gradient's relative error, for the worst output, at a typical row."""
        variables = self.variables(latent)
        numerical = self._differences(variables, -_FINE_STEP, _FINE_STEP)
        errors = np.linalg.norm(self.given_slopes(variables) @ self.moves.T - numerical, axis=2)
        typical = np.linalg.norm(numerical, axis=2).mean(axis=0)
        return float((np.quantile(errors, 0.9, axis=0) / np.maximum(typical, 1e-300))[~self.stepwise].max(initial=0))

    def _confine(self, variables: Array) -> tuple[Array, Array]:
        inside, slopes = self.ranges.confine(variables)
        for place, levels in self.levels.items():
            inside[:, place] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, inside[:, place])]
        return inside, slopes

    def _confined(self, variables: Array) -> Array:
        return self.function(self._confine(variables)[0])

    def _differences(self, variables: Array, back: float, forth: float) -> Array:
        """Difference quotients along `moves`, (rows, size, moves)."""
        offsets = np.concatenate([forth * self.moves, back * self.moves if back else 0 * self.moves[:1]])
        values = np.concatenate(
            [
                self._confined((variables + offsets[batch, None]).reshape(-1, variables.shape[1]))
                for batch in slices(len(offsets), _BATCH_NUMBERS // variables.size)
            ]
        ).reshape(len(offsets), len(variables), -1)
        return (values[: len(self.moves)] - values[len(self.moves) :]).transpose(1, 2, 0) / (forth - back)
