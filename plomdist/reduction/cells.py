"""The warps of a field's cells. A field has one power, and each cell is measured against its own largest value."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.reduction.warps import close_down, open_up

_POWER_WITH_ZEROS = 0.25


@dataclass(frozen=True)
class CellPlan:
    """Which columns enter the principal components, and under which warps."""

    columns: Columns
    scalars: Array  # columns that stay out
    powers: Array  # for each part of the columns; NaN if it is not warped, and 1 if it only keeps its sign
    plain: Array  # columns that are not warped, whatever their part's power
    vouched: Array  # columns with declared bounds, in which no value is taken for wild
    gap: float  # how far below the smallest positive value an exact 0 is put, so that it is found again

    @property
    def has_warps(self) -> bool:
        return not np.isnan(self.powers).all()

    def warps(self, indices: Array, low: Array, high: Array) -> Array:
        """(k, 2): the power and the reach of each of these columns, whose range is given."""
        powers = self.powers[self.columns.locate(indices)[0]]
        powers[(low < 0) | (high <= low) | np.isin(indices, self.plain) | np.isin(indices, self.scalars)] = np.nan
        return np.column_stack([np.where((low == 0) & (powers == 0), _POWER_WITH_ZEROS, powers), 2 * high])

    def keeps_bounds(self, indices: Array, low: Array, high: Array) -> Array:
        """A mask of the columns whose warp keeps them within these declared bounds."""
        is_warped = self.powers[self.columns.locate(indices)[0]] >= 0
        return is_warped & ~np.isin(indices, self.plain) & (low == 0) & (high == np.inf)

    def notes(self) -> list[str]:
        names = [getattr(part, "name", None) or "the field" for part in self.columns.parts]
        warps = {1: "as they are", 0.5: "as square roots", 0.25: "as fourth roots", 0: "as logarithms"}
        return [
            f"The cells of {name} that are never negative stay so, and are learned {warps[power]} "
            "(--bounds NAME=: to prevent that)."
            for name, power in zip(names, self.powers, strict=True)
            if power >= 0
        ]


def warp_cells(values: Array, warps: Array, gap: float) -> None:
    """In place, for (rows, k) values and (k, 2) warps."""
    for power, places in _by_power(warps):
        shares = values[:, places] / warps[places, 1]
        values[:, places] = open_up(shares, power) - (gap / power * (shares == 0) if power else 0)


def unwarp_cells(values: Array, warps: Array) -> None:
    for power, places in _by_power(warps):
        for start in range(0, len(values), step := max(1, (1 << 16) // values.shape[1])):  # within the cache
            rows = values[start : start + step]
            rows[:, places] = close_down(rows[:, places], power) * warps[places, 1]


def _by_power(warps: Array) -> list[tuple[float, Array | slice]]:
    """A slice where the columns are neighbours, since it copies nothing."""
    groups = [(power, np.flatnonzero(warps[:, 0] == power)) for power in np.unique(warps[:, 0]) if power >= 0]
    return [(power, slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at) for power, at in groups]
