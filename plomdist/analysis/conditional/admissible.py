"""The values that bounded and discrete columns can take."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.shaping import MOST_LEVELS, Ranges, Shaping


@dataclass(frozen=True)
class Admissible:
    """A rising map onto those values, for k columns. Unlike the shaping, it leaves them where they are."""

    ranges: Ranges
    levels: dict[int, Array]  # by position; a column with none takes any whole number

    @classmethod
    def of(cls, shaping: Shaping, indices: Array, least: Array, most: Array) -> "Admissible":
        """The map bends towards a bound only beyond `least` and `most`."""
        low, high = shaping.ranges_of(indices).table[:2]
        lower = np.where(np.isfinite(low), np.maximum(least, low), low)
        upper = np.where(np.isfinite(high), np.minimum(most, high), high)
        levels = {}
        for column in np.flatnonzero(np.isin(indices, shaping.discrete)).tolist():
            place = int(np.searchsorted(shaping.discrete, indices[column]))
            levels[column] = own = shaping.levels[shaping.entries(place)]
            if len(own):
                low[column], high[column] = lower[column], upper[column] = own[[0, -1]]
        return cls(Ranges(np.stack([low, high, lower, upper, np.ones_like(low), np.zeros_like(low)])), levels)

    @classmethod
    def anything(cls, count: int) -> "Admissible":
        return cls(Ranges(np.tile(np.array([[-np.inf, np.inf, -np.inf, np.inf, 1, 0]]).T, count)), {})

    @property
    def bounds(self) -> Array:
        return self.ranges.table[:2]

    @property
    def few_levels(self) -> dict[int, Array]:
        return {column: own for column, own in self.levels.items() if 1 < len(own) <= MOST_LEVELS}

    @property
    def is_everything(self) -> bool:
        return not self.levels and not np.isfinite(self.bounds).any()

    def __call__(self, values: Array) -> Array:
        """`values` (..., k), moved to admissible ones."""
        if self.is_everything:
            return values
        moved = self.ranges.confine(values.reshape(-1, values.shape[-1]))[0]
        for column, levels in self.levels.items():
            if len(levels):
                moved[:, column] = levels[np.searchsorted(midpoints(levels), moved[:, column])]
            else:
                moved[:, column] = np.rint(moved[:, column]) + 0.0
        return moved.reshape(values.shape)


def midpoints(levels: Array) -> Array:
    return (levels[1:] + levels[:-1]) / 2
