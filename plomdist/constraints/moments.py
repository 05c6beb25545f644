"""Means, standard deviations, covariances and correlations (Section 4.1)."""

from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers, one_each, whole_number
from plomdist.constraints.constraint import Constraint, Setting, far_means, far_spreads, unmoved
from plomdist.constraints.targets import DEFAULT_TOLERANCE, WORST_MISS, Assessment, Products, Targets, within_errors
from plomdist.errors import PlomError

_LEAST_SHARE_SCALE = 0.1  # so that a share of 0 or 1 is held to 0.3%


class Moments(Constraint):
    """Targets for some columns' moments.

    `mean` and `std` hold one number per column, or one for all. `covariance` and `correlation` are
    square matrices over the columns; for two columns, one number does. NaN means no target.
    The mean of "material=steel" is that text's share of a category.
    A column with a correlation target keeps the data's std, unless some constraint sets it.
    `count` is the number of tests that the statistics come from. Each is then met only within its standard error.
    """

    def __init__(
        self,
        columns: Any,
        mean: Any = None,
        std: Any = None,
        count: int | None = None,
        *,
        covariance: Any = None,
        correlation: Any = None,
        tolerance: float = DEFAULT_TOLERANCE,
        name: str | None = None,
    ) -> None:
        super().__init__(columns, tolerance, name)
        self.count = None if count is None else whole_number(f"{self.name}'s count", count)
        given = {"mean": mean, "std": std, "covariance": covariance, "correlation": correlation}
        self.mean, self.std, self.covariance, self.correlation = arrays = [
            numbers(f"{self.name}'s {what}", values, gaps=True) for what, values in given.items()
        ]
        # A pandas Series says itself which column each value is for.
        self._labelled = {what: values.axes for what, values in given.items() if hasattr(values, "loc")}
        if all(np.isnan(values).all() for values in arrays):
            raise PlomError(f"{self.name} has no target. Give a mean, a std, a covariance or a correlation.")
        if self.count == 1 and not all(np.isnan(values).all() for values in arrays[1:]):
            raise PlomError(f"{self.name}'s count is 1, and one test shows no spread. Give a mean, or a Measurement.")
        if (self.std < 0).any():
            raise PlomError(
                f"{self.name} has the negative std {np.nanmin(self.std):g} at position {np.nanargmin(self.std)}. "
                "A standard deviation is 0 or more."
            )
        if (abs(self.correlation) > 1 + 1e-9).any():
            raise PlomError(
                f"{self.name} has a correlation of size {np.nanmax(abs(self.correlation)):g}. Give -1 to 1."
            )

    def targets(self, setting: Setting) -> Targets:
        """The means, then the standard deviations, then the covariances and the correlations."""
        if levels := self._levels(setting):
            return self._shares(levels, setting)
        indices = self.resolve(setting)
        mean, std = self._per_column("mean", setting), self._std(setting)
        if (masked := setting.columns.masked(indices)).any():
            if self.mean.size == self.std.size == 1 < (~masked).sum():  # one number for a whole field
                mean, std = np.where(masked, np.nan, [mean, std])
            for index in indices[masked & ~np.isnan([mean, std]).all(axis=0)][:1]:
                raise PlomError(f"{self.name}: {setting.columns.label(index)} is masked. Drop its target.")
        covariance, correlation = (self._per_pair(what, setting)[1] for what in ("covariance", "correlation"))
        setting.check_count(int((~np.isnan([mean, std])).sum()) + len(covariance[1]) + len(correlation[1]))
        moments = _MomentFeatures(setting, indices, mean, std, covariance, correlation, self.count or np.inf)
        return Targets(
            setting.quantities(indices).standardised(moments.centre, np.where(moments.varies, moments.unit, np.inf)),
            moments.products,
            moments.wanted,
            moments.scale,
            moments.labels,
            moments.assess,
            moments.weights,
            moments.objections(),
            errors=moments.errors * moments.scale,
        )

    def stated_spreads(self, setting: Setting) -> dict[int, float]:
        """From `std`, or from the covariance's diagonal."""
        if self._levels(setting):
            return {}
        std = self._std(setting)
        return dict(zip(self.resolve(setting)[std > 0].tolist(), std[std > 0].tolist(), strict=True))

    def _levels(self, setting: Setting) -> list[tuple[int, int]]:
        """The columns and codes, if it names texts of categories, such as "material=steel"."""
        names = self.columns if isinstance(self.columns, list | tuple) else [self.columns]
        levels = [level for name in names if setting.columns.categories and (level := setting.columns.level(name))]
        has_more = not all(np.isnan(own).all() for own in (self.std, self.covariance, self.correlation))
        if levels and (has_more or len(levels) < len(names)):
            raise PlomError(f"{self.name} names a category's text, whose mean is its share. Give it no other target.")
        return levels

    def _shares(self, levels: list[tuple[int, int]], setting: Setting) -> Targets:
        """Targets on how often categories take some of their texts. Each of `levels` is a column and a code."""
        shares, (indices, codes) = one_each(self.name, self.mean, len(levels), "text"), np.array(levels).T
        columns, places = np.unique(indices, return_inverse=True)
        if not ((shares >= 0) & (shares <= 1)).all() or np.bincount(places, shares).max() > 1.001:
            raise PlomError(f"{self.name}'s shares must be from 0 to 1, and add up to 1 at most. Write 30% as 0.3.")
        labels = [f"share of {setting.columns.label(i)}={setting.columns.categories[i][code]}" for i, code in levels]
        scale = np.maximum(np.sqrt(shares * (1 - shares)), _LEAST_SHARE_SCALE)
        # Few tests may well miss a rare text, so its share is taken as at least that of one test.
        count = self.count or np.inf
        errors = np.sqrt(np.maximum(shares * (1 - shares), 1 / (count + 1)) / count)
        indicators = partial(_indicators, places, codes)
        return Targets(setting.quantities(columns), indicators, shares, scale, labels, errors=errors)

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


def _indicators(places: Array, codes: Array, values: Array) -> Array:
    return (np.rint(values[:, places]) == codes).astype(float)


class _MomentFeatures:
    """With z = (column − target mean) / target std, the features are each z, some z² and products of two z.
    Where a target is not given, the data's own value stands in for it in z."""

    def __init__(
        self,
        setting: Setting,
        indices: Array,
        mean: Array,
        std: Array,
        covariance: tuple[Array, Array],
        correlation: tuple[Array, Array],
        tests: float,
    ) -> None:
        modes, places = setting.basis.take(indices), np.arange(len(indices))
        self.data_mean, self.data_std = modes.mean, modes.std
        stated = np.array([setting.stated_spreads.get(index, np.nan) for index in indices.tolist()])
        # The cheapest way to a correlation can be to crush a spread, so free spreads are held at the data's.
        is_correlated = np.isin(places, correlation[0])
        is_tested = ~np.isnan(std)
        std = np.where(is_correlated & ~is_tested, np.where(np.isnan(stated), modes.std, stated), std)
        self.has_mean, self.has_std = ~np.isnan(mean), ~np.isnan(std)
        self.centre, self.spread = np.where(self.has_mean, mean, modes.mean), np.where(self.has_std, std, modes.std)
        self.varies = (modes.std > 0) & ((abs(modes.vectors).sum(axis=1) > 1e-3 * modes.std) | modes.is_warped)
        self.varies |= (modes.std > 0) & np.isin(indices, setting.basis.scalars)
        # A constant column is held to what printing or a solver's rounding leaves of its value.
        rounding = 1e-4 * abs(modes.mean) + 1e-10 * modes.std.max() + 1e-150
        self.unit = np.where(self.varies, np.where(self.spread > 0, self.spread, modes.std), rounding + modes.std)

        self.pairs = first, second = np.hstack([covariance[0], correlation[0]])
        self.is_correlation = np.arange(len(first)) >= len(covariance[1])
        self.pair_targets = np.concatenate([covariance[1], correlation[1]])
        self.pair_scale = np.where(self.is_correlation, 1, self.unit[first] * self.unit[second])
        squared = places[self.has_std]
        self.products = Products(np.r_[places, squared, first], np.r_[np.full(len(places), -1), squared, second])
        self.weights = np.r_[self.has_mean, np.full(len(squared), 0.5), np.ones(len(first))]
        self.wanted = np.r_[mean[self.has_mean], std[self.has_std], self.pair_targets]
        self.scale = np.r_[self.unit[self.has_mean], self.unit[self.has_std], self.pair_scale]
        ratios = (self.pair_targets / self.pair_scale) ** 2
        of_pairs = np.where(self.is_correlation, 1 - ratios, np.sqrt(1 + ratios))
        self.errors = np.r_[
            np.full(self.has_mean.sum(), tests**-0.5),
            np.r_[is_tested[squared] * 0.5**0.5, of_pairs] / max(tests - 1, 1) ** 0.5,
        ]  # the targets' standard errors, in their scale
        names = [f"column {name}" if name.isdigit() else name for name in setting.columns.labels(indices)]
        self.labels = [f"mean of {names[i]}" for i in places[self.has_mean]] + [f"std of {names[i]}" for i in squared]
        self.labels += [
            f"{'correlation' if is_correlation else 'covariance'} of {names[i]} and {names[j]}"
            for i, j, is_correlation in zip(first, second, self.is_correlation, strict=True)
        ]

    def assess(self, means: Array, count: int) -> Assessment:
        offset, squares, products = np.split(means, np.cumsum([len(self.unit), self.has_std.sum()]))
        (first, second), unbias, own = self.pairs, count / max(count - 1, 1), self.has_std
        std = np.ones(len(offset))  # in units of the target
        std[own] = np.sqrt(np.maximum(squares - offset[own] ** 2, 0) * unbias)
        covariance, wanted = (products - offset[first] * offset[second]) * unbias, self.pair_targets / self.pair_scale
        pair = covariance / np.where(self.is_correlation, np.maximum(std[first] * std[second], 1e-300), 1)
        miss = np.r_[offset[self.has_mean], ((std - 1) * self.varies)[own], pair - wanted]
        excused = within_errors(miss, self.errors)
        # What is aimed at: the targets, moved by what their errors excuse. A free mean may stay where it is.
        mean, spread = offset.copy(), np.ones(len(offset))
        mean[self.has_mean], spread[own], gap = np.split(excused, np.cumsum([self.has_mean.sum(), own.sum()]))
        spread[own] += 1
        aim = (wanted + gap) * np.where(self.is_correlation, spread[first] * spread[second], 1)
        achieved = [
            np.where(self.varies, self.centre + self.unit * offset, self.data_mean)[self.has_mean],
            (self.unit * std)[own],
            pair * self.pair_scale,
        ]
        return Assessment(
            np.concatenate(achieved),
            miss - excused,
            np.r_[
                offset - mean * self.has_mean,
                ((std**2 + offset**2 - spread**2 - mean**2) * self.varies)[own],
                covariance + offset[first] * offset[second] - aim - mean[first] * mean[second],
            ],
        )

    def objections(self) -> list[str]:
        mean, std, fixed = self.data_mean, self.data_std, ~self.varies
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
