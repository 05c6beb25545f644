"""The values that bounded and discrete columns can take."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.shaping import Shaping

_FEW_LEVELS = 25


@dataclass(frozen=True)
class Admissible:
    """A rising map onto those values, for k columns. It leaves alone the values that occur in the rows."""

    bounds: Array  # (2, k), low and high
    knees: Array  # (2, k); beyond them a hyperbola bends towards the bounds, so that nothing piles up there
    levels: dict[int, Array]  # by position; a column with none takes any whole number
    truncation: Array | float = 0.0  # (k,) error of the rows' own values, in standard deviations

    @classmethod
    def of(cls, shaping: Shaping, indices: Array, values: Array, truncation: float) -> "Admissible":
        """For the columns `indices`, whose rows are `values` (rows, k). Only a field's cells have the `truncation`."""
        bounds = np.array(shaping.ranges_of(indices).table[:2])
        levels = {}
        for column in np.flatnonzero(np.isin(indices, shaping.discrete)).tolist():
            levels[column] = own = shaping.levels_of(indices[column])[0]
            if len(own):
                bounds[:, column] = own[[0, -1]]
        ends = np.clip([values.min(axis=0), values.max(axis=0)], *bounds)
        knees = np.where(np.isfinite(bounds), ends, bounds)
        listed = [column for column, own in levels.items() if len(own)]
        knees[:, listed] = bounds[:, listed]
        return cls(bounds, knees, levels, truncation * ~np.isin(indices, [*shaping.scalars, *shaping.discrete]))

    @classmethod
    def anything(cls, count: int) -> "Admissible":
        bounds = np.tile([[-np.inf], [np.inf]], count)
        return cls(bounds, bounds, {})

    def cut_off_at(self, bounds: Array) -> "Admissible":
        """With no bend at the finite entries of `bounds` (2, k), which a warp keeps already."""
        kept = np.isfinite(bounds)
        return replace(self, bounds=np.where(kept, bounds, self.bounds), knees=np.where(kept, bounds, self.knees))

    @property
    def few_levels(self) -> dict[int, Array]:
        return {column: own for column, own in self.levels.items() if 1 < len(own) <= _FEW_LEVELS}

    def __call__(self, values: Array) -> Array:
        """`values` (..., k), moved to admissible ones."""
        if not self.levels and not np.isfinite(self.bounds).any():
            return values
        moved = values.copy()
        for bound, knee, beyond in self._beyond_knees(values):
            reach = knee - bound
            moved[beyond] = bound + reach * (reach / (reach + (knee - values[beyond])))
        for column, levels in self.levels.items():
            own = moved[..., column]
            moved[..., column] = nearest_levels(own, levels) if len(levels) else np.rint(own) + 0.0
        return moved

    def preimage(self, thresholds: Array) -> Array:
        """The largest values (..., k) that the map leaves at or below `thresholds`. They may be infinite."""
        cuts = thresholds.astype(float)
        for column, levels in self.levels.items():
            own, edges = cuts[..., column], np.r_[-np.inf, midpoints(levels), np.inf]
            cuts[..., column] = edges[np.searchsorted(levels, own, "right")] if len(levels) else np.floor(own) + 0.5
        below, above = cuts < self.bounds[0], cuts >= self.bounds[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            for bound, knee, beyond in self._beyond_knees(cuts):
                reach = knee - bound
                cuts[beyond] = knee + reach - reach * (reach / (cuts[beyond] - bound))
        return np.where(below, -np.inf, np.where(above, np.inf, cuts))

    def _beyond_knees(self, values: Array) -> list[tuple[Array, Array, tuple[Array, ...]]]:
        """For each side: the bounds and knees of the values that lie beyond a knee, and their positions."""
        sides = np.nonzero(values < self.knees[0]), np.nonzero(values > self.knees[1])
        return [(self.bounds[side, at[-1]], self.knees[side, at[-1]], at) for side, at in enumerate(sides)]


def midpoints(levels: Array) -> Array:
    return (levels[1:] + levels[:-1]) / 2


def nearest_levels(values: Array, levels: Array) -> Array:
    return levels[np.searchsorted(midpoints(levels), values)]
