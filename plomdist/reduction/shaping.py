"""Bounded and discrete columns: the last, rising map from the expansion to the values delivered."""

from dataclasses import dataclass, field, replace

import numpy as np

from plomdist.arrays import Array


@dataclass
class Ranges:
    """Per column: its bounds, the knees where it starts to bend towards them, and a line applied first."""

    table: Array  # rows: low, high, low knee, high knee, gain, shift. Only samples of format 1 have a line.

    @classmethod
    def of(cls, low: Array, high: Array, mean: Array, std: Array, least: Array, most: Array) -> "Ranges":
        """Straight over the data's own range, except very near a bound that the data touch."""
        with np.errstate(invalid="ignore"):
            lower = np.where(low > -np.inf, np.maximum(least, low + np.minimum(std, mean - low) / 10), low)
            upper = np.where(high < np.inf, np.minimum(most, high - np.minimum(std, high - mean) / 10), high)
        return cls(np.stack([low, high, lower, upper, np.ones_like(low), np.zeros_like(low)]))

    def confine(self, values: Array) -> Array:
        """Values within the bounds. The bend is a hyperbola, so nothing piles up at a bound."""
        low, high, lower, upper, gain, shift = self.table
        values = values * gain + shift
        for bound, knee, beyond in ((low, lower, values < lower), (high, upper, values > upper)):
            at = np.divmod(np.flatnonzero(beyond), values.shape[1])
            reach = knee[at[1]] - bound[at[1]]
            values[at] = bound[at[1]] + reach * (reach / (reach + knee[at[1]] - values[at]))
        return values


@dataclass
class Shaping:
    """The maps of all such columns. Indices are sorted. A discrete column with no levels is rounded."""

    bounded: Array
    ranges: Ranges
    discrete: Array
    level_ends: Array  # where each discrete column's entries end in the next three
    levels: Array
    shares: Array
    ceilings: Array  # the largest expanded value that each level takes
    scalars: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # described here, but the law shapes them

    def covers(self, indices: Array) -> Array:
        """A mask of the columns that `apply` changes."""
        return (np.isin(indices, self.bounded) | np.isin(indices, self.discrete)) & ~np.isin(indices, self.scalars)

    def entries(self, place: int) -> slice:
        """Those of the discrete column at `place`."""
        return slice(self.level_ends[place - 1] if place else 0, self.level_ends[place])

    def levels_of(self, index: int) -> tuple[Array, Array]:
        """A column's levels and their shares in the data; empty if it has none."""
        entries = self.entries(int(np.searchsorted(self.discrete, index))) if index in self.discrete else slice(0)
        return self.levels[entries], self.shares[entries]

    def ranges_of(self, indices: Array) -> Ranges:
        table = np.tile(np.array([[-np.inf, np.inf, -np.inf, np.inf, 1, 0]]).T, len(indices))
        known = np.isin(indices, self.bounded)
        table[:, known] = self.ranges.table[:, np.searchsorted(self.bounded, indices[known])]
        return Ranges(table)

    def restricted_to(self, indices: Array) -> "Shaping":
        """Without the other columns, of which a field has many."""
        bounded, kept = np.intersect1d(indices, self.bounded), np.isin(self.discrete, indices)
        counts = np.diff(self.level_ends, prepend=0)
        entries = np.repeat(kept, counts)
        levels, shares, ceilings = (part[entries] for part in (self.levels, self.shares, self.ceilings))
        return Shaping(
            bounded,
            self.ranges_of(bounded),
            self.discrete[kept],
            np.cumsum(counts[kept]),
            levels,
            shares,
            ceilings,
            self.scalars,
        )

    def without_bounds(self, indices: Array) -> "Shaping":
        table = self.ranges.table.copy()
        table[:4, np.isin(self.bounded, indices)] = [[-np.inf], [np.inf]] * 2
        return replace(self, ranges=Ranges(table))

    def with_nearest_levels(self) -> "Shaping":
        """With the ceilings halfway between the levels."""
        ceilings = (self.levels + np.roll(self.levels, -1)) / 2
        ceilings[self.level_ends[self.level_ends > 0] - 1] = np.inf
        return replace(self, ceilings=ceilings)

    def apply(self, values: Array, indices: Array) -> Array:
        """Map `values`, whose columns are the data's `indices`, in place."""
        bounded = np.flatnonzero(np.isin(indices, self.bounded) & self.covers(indices))
        if len(bounded):
            values[:, bounded] = self.ranges_of(indices[bounded]).confine(values[:, bounded])
        return self.to_levels(values, indices)

    def to_levels(self, values: Array, indices: Array) -> Array:
        """The part of `apply` that concerns discrete columns."""
        columns = np.flatnonzero(np.isin(indices, self.discrete) & self.covers(indices))
        places = np.searchsorted(self.discrete, indices[columns])
        starts, ends = np.r_[0, self.level_ends][places], self.level_ends[places]
        rounded = columns[starts == ends]
        values[:, rounded] = np.rint(values[:, rounded]) + 0.0  # the sum turns -0 into 0
        for count in np.unique((ends - starts)[ends > starts]):
            chosen, first = columns[ends - starts == count], starts[ends - starts == count]
            expanded = values[:, chosen]
            entries = first + sum((expanded > self.ceilings[first + k] for k in range(count - 1)), 0 * first)
            values[:, chosen] = self.levels[entries]
        return values
