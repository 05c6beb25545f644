"""Means, standard deviations, covariances and correlations (Section 4.1)."""

from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers, one_each
from plomdist.constraints.base import Constraint, Setting, far_means, far_spreads, unmoved
from plomdist.errors import PlomError
from plomdist.laws.reduced.features import Products
from plomdist.laws.reduced.solver.system import DEFAULT_TOLERANCE
from plomdist.laws.reduced.solver.targets import WORST_MISS, Assessment, Summary, Targets
from plomdist.reduction.pca import Modes


class Moments(Constraint):
    """Targets for some columns' moments.

    `mean` and `std` hold one number per column, or one for all. `covariance` and `correlation` are
    square matrices over the columns; for two columns, one number does. NaN means no target.
    A column with a correlation target keeps the data's std, unless some constraint sets it.
    """

    def __init__(
        self,
        columns: Any,
        mean: Any = None,
        std: Any = None,
        *,
        covariance: Any = None,
        correlation: Any = None,
        tolerance: float = DEFAULT_TOLERANCE,
        name: str | None = None,
    ) -> None:
        super().__init__(columns, tolerance, name)
        given = {"mean": mean, "std": std, "covariance": covariance, "correlation": correlation}
        self.mean, self.std, self.covariance, self.correlation = arrays = [
            numbers(f"{self.name}'s {what}", values, gaps=True) for what, values in given.items()
        ]
        # A pandas Series says itself which column each value is for.
        self._labelled = {what: values.axes for what, values in given.items() if hasattr(values, "loc")}
        if all(np.isnan(values).all() for values in arrays):
            raise PlomError(f"{self.name} has no target. Give a mean, a std, a covariance or a correlation.")
        if (self.std < 0).any():
            raise PlomError(
                f"{self.name} has the negative std {np.nanmin(self.std):g} at position {np.nanargmin(self.std)}. "
                "A standard deviation is 0 or more."
            )
        if (abs(self.correlation) > 1 + 1e-9).any():
            raise PlomError(
                f"{self.name} has a correlation of size {np.nanmax(abs(self.correlation)):g}. Give -1 to 1."
            )

    def bind(self, setting: Setting) -> tuple[Targets, list[Any]]:
        indices = self.resolve(setting)
        names = setting.columns.labels(indices)
        mean, std = self._per_column("mean", setting), self._std(setting)
        covariance, correlation = (self._per_pair(what, setting)[1] for what in ("covariance", "correlation"))
        setting.check_count(int((~np.isnan([mean, std])).sum()) + len(covariance[1]) + len(correlation[1]))
        modes = setting.basis.take(indices)
        # The cheapest way to a correlation can be to crush a spread, so free spreads are held at the data's.
        held = np.isin(np.arange(len(indices)), correlation[0]) & ~np.isin(indices, np.hstack(setting.set_spreads))
        moments = _BoundMoments(modes, names, mean, np.where(held, modes.std, std), covariance, correlation)
        targets = Targets(
            self.name,
            self.tolerance,
            moments.labels,
            moments.wanted,
            moments.modes.forms,
            moments.products(),
            moments.assess,
            pairs=moments.pairs,
            columns=indices,
            moves_mean=indices[moments.has_mean],
            moves_spread=indices[moments.has_std],
            objections=moments.objections(),
        )
        return targets, [indices, mean, std, *covariance, *correlation]

    def spread_columns(self, setting: Setting) -> Array:
        indices = self.resolve(setting)
        return indices[~np.isnan(self._std(setting))]

    def _std(self, setting: Setting) -> Array:
        std, variances = self._per_column("std", setting), self._per_pair("covariance", setting)[0]
        if (variances < 0).any() or (abs(np.sqrt(abs(variances)) - std) > 0.01 * std).any():
            raise PlomError(
                f"{self.name}: the covariance's diagonal must be the square of std. Correct it, or drop std."
            )
        return np.where(np.isnan(std), np.sqrt(variances), std)

    def _per_column(self, what: str, setting: Setting) -> Array:
        values = getattr(self, what)
        values = values[self.order(self._labelled[what][0], setting)] if what in self._labelled else values
        return one_each(f"{self.name}'s {what}", values, len(self.resolve(setting)), "column")

    def _per_pair(self, what: str, setting: Setting) -> tuple[Array, tuple[Array, Array]]:
        """A matrix's diagonal, and its other targets as (pairs, values)."""
        matrix, count = getattr(self, what), len(self.resolve(setting))
        if np.isnan(matrix).all():
            return np.full(count, np.nan), (np.zeros((2, 0), int), np.zeros(0))
        if what in self._labelled and matrix.ndim == 2:
            rows, columns = (self.order(labels, setting) for labels in self._labelled[what])
            matrix = matrix[rows][:, columns]
        if matrix.size == 1 and count == 2:
            matrix = np.where(np.eye(2), np.nan, matrix.item())
        if matrix.shape != (count, count):
            raise PlomError(f"{self.name}'s {what} has shape {matrix.shape}. Give a {count} × {count} matrix.")
        matrix = np.where(np.isnan(matrix), matrix.T, matrix)
        scale = np.sqrt(abs(np.nan_to_num(np.outer(matrix.diagonal(), matrix.diagonal()))))
        if (abs(matrix - matrix.T) > 1e-6 * (abs(matrix) + scale)).any():
            raise PlomError(f"{self.name}'s {what} is not symmetric. Correct it, or leave one triangle NaN.")
        pairs = np.stack(np.nonzero(np.triu(~np.isnan(matrix), 1)))
        return matrix.diagonal(), (pairs, matrix[tuple(pairs)])


class _BoundMoments:
    """With z = (column − target mean) / target std, the features are z, (z² − 1) / 2 and products of two z.
    Where a target is not given, the data's own value stands in for it in z."""

    def __init__(
        self,
        modes: Modes,
        names: list[str],
        mean: Array,
        std: Array,
        covariance: tuple[Array, Array],
        correlation: tuple[Array, Array],
    ) -> None:
        self.modes, self.has_mean, self.has_std = modes, ~np.isnan(mean), ~np.isnan(std)
        self.pairs = np.hstack([covariance[0], correlation[0]])
        self.is_correlation = np.arange(self.pairs.shape[1]) >= len(covariance[1])
        self.pair_targets = np.concatenate([covariance[1], correlation[1]])
        self.centre, self.spread = (np.where(self.has_mean, mean, modes.mean), np.where(self.has_std, std, modes.std))
        self.varies = np.linalg.norm(modes.vectors, axis=1) > 1e-3 * modes.std
        # A constant column is held to what printing or a solver's rounding leaves of its value.
        rounding = 1e-4 * abs(modes.mean) + 1e-10 * modes.std.max() + 1e-150
        self.unit = np.where(self.varies, np.where(self.spread > 0, self.spread, modes.std), rounding + modes.std)
        self.wanted = np.concatenate([mean[self.has_mean], std[self.has_std], self.pair_targets])
        names = [f"column {name}" if name.isdigit() else name for name in names]
        self.labels = [f"mean of {names[i]}" for i in np.flatnonzero(self.has_mean)]
        self.labels += [f"std of {names[i]}" for i in np.flatnonzero(self.has_std)]
        self.labels += [
            f"{'correlation' if is_correlation else 'covariance'} of {names[i]} and {names[j]}"
            for i, j, is_correlation in zip(*self.pairs, self.is_correlation, strict=True)
        ]

    def products(self) -> Products:
        z = np.column_stack([self.modes.vectors, self.modes.mean - self.centre]) * (self.varies / self.unit)[:, None]
        # x y − ρ (x² + y²) / 2, which has mean 0 at the correlation ρ, is a product of two turned axes.
        angle = np.arcsin(-np.clip(self.pair_targets * self.is_correlation, -1, 1))[:, None] / 2
        x, y = z[self.pairs[0]], z[self.pairs[1]]
        pairs = Products(np.cos(angle) * x + np.sin(angle) * y, np.sin(angle) * x + np.cos(angle) * y)
        return Products.joined([Products.linear(z[self.has_mean]), Products.half_squares(z[self.has_std]), pairs])

    def assess(self, summary: Summary) -> Assessment:
        (first, second), std = self.pairs, np.sqrt(summary.variance)
        offset = (summary.mean - self.centre) / self.unit * self.varies
        widening = (std - self.spread) / self.unit * self.varies
        square = ((std / self.unit) ** 2 - 1 + offset**2 * self.has_mean) / 2 * self.varies
        units, stds = self.unit[first] * self.unit[second], np.maximum(std[first] * std[second], 1e-300)
        pair = np.where(self.is_correlation, summary.covariance / stds, summary.covariance)
        pair_miss = (pair - self.pair_targets) / np.where(self.is_correlation, 1, units)
        pair_residual = pair_miss * np.where(self.is_correlation, stds / units, 1)
        # Eq. 59 is on the columns as Eq. 5 scales them, and their squares.
        span = np.where(self.varies, self.modes.high - self.modes.low, np.inf)
        means = (np.stack([self.centre, summary.mean]) - self.modes.low) / span
        squares = means**2 + (np.stack([self.spread, std]) / span) ** 2
        pairs = np.stack([self.pair_targets, pair]) / np.where(self.is_correlation, 1, span[first] * span[second])
        return Assessment(
            np.concatenate([summary.mean[self.has_mean], std[self.has_std], pair]),
            np.concatenate([offset[self.has_mean], widening[self.has_std], pair_miss]),
            np.concatenate([offset[self.has_mean], square[self.has_std], pair_residual]),
            np.hstack([means[:, self.has_mean], squares[:, self.has_std], pairs]),
        )

    def objections(self) -> list[str]:
        mean, std, fixed = self.modes.mean, self.modes.std, ~self.varies
        has_mean, has_std, n_means = self.has_mean, self.has_std, int(self.has_mean.sum())
        stuck = np.concatenate(
            [
                (fixed & (abs(self.centre - mean) > WORST_MISS * self.unit))[has_mean],
                (fixed & (self.spread > 1e-3 * self.unit))[has_std],
                fixed[self.pairs].any(axis=0) & (self.pair_targets != 0),
            ]
        )
        return [
            *unmoved(self.labels, self.wanted, stuck),
            *far_means(self.labels, self.centre[has_mean], mean[has_mean], np.where(fixed, np.inf, std)[has_mean]),
            *far_spreads(self.labels[n_means:], self.spread[has_std], np.where(fixed, np.nan, std)[has_std]),
        ]
