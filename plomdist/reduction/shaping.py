"""Bounded and discrete columns: rising maps from the linear expansion to the values delivered."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array

MOST_LEVELS = 25


def may_be_discrete(block: Array) -> Array:
    """A cheap test on the first rows, which every discrete column passes."""
    head = np.sort(np.ascontiguousarray(block[: MOST_LEVELS + 7].T), axis=1)
    repeats = (head[:, 1:] == head[:, :-1]).sum(axis=1)
    few = repeats >= head.shape[1] - MOST_LEVELS if head.shape[1] > MOST_LEVELS else repeats > 0
    return few | (head == np.rint(head)).all(axis=1)


def find_levels(column: Array, distinct_rows: float) -> tuple[Array, Array] | None:
    """A discrete column's levels and their shares; no levels for scattered whole numbers; None if continuous."""
    levels, counts = np.unique(column, return_counts=True)
    whole = (levels == np.rint(levels)).all() and abs(levels).max() < 2**53
    few = len(levels) <= MOST_LEVELS and len(levels) != distinct_rows  # else it is whole rows that repeat
    if (few or whole) and len(column) >= (2 if whole else 4) * len(levels):
        return levels, counts / len(column)
    return (np.zeros(0), np.zeros(0)) if whole else None


@dataclass
class Ranges:
    """Per column: its bounds, the knees where it starts to bend towards them, and a line applied first."""

    table: Array  # rows: low, high, low knee, high knee, gain, shift

    @classmethod
    def of(cls, low: Array, high: Array, mean: Array, std: Array, least: Array, most: Array) -> "Ranges":
        """Straight over the data's own range, except very near a bound that the data touch."""
        with np.errstate(invalid="ignore"):
            lower = np.where(low > -np.inf, np.maximum(least, low + np.minimum(std, mean - low) / 10), low)
            upper = np.where(high < np.inf, np.minimum(most, high - np.minimum(std, high - mean) / 10), high)
        return cls(np.stack([low, high, lower, upper, np.ones_like(low), np.zeros_like(low)]))

    def confine(self, values: Array) -> tuple[Array, Array]:
        """Values within the bounds, and the bend's slope. It is a hyperbola, so nothing piles up at a bound."""
        low, high, lower, upper, gain, shift = self.table
        values, slopes = values * gain + shift, np.ones_like(values)
        for bound, knee, beyond in ((low, lower, values < lower), (high, upper, values > upper)):
            at = np.nonzero(beyond)
            reach = knee[at[1]] - bound[at[1]]
            share = reach / (reach + knee[at[1]] - values[at])
            values[at], slopes[at] = bound[at[1]] + reach * share, share**2
        return values, slopes

    def keeping_moments(self, values: Array) -> "Ranges":
        """With the line that gives the confined values the mean and variance of `values`, if any does."""
        ranges, mean, std = replace(self, table=self.table.copy()), values.mean(axis=0), values.std(axis=0)
        std = np.where(std > 0, std, 1)
        scores, stretch, offset = (values - mean) / std, np.ones_like(mean), np.zeros_like(mean)
        for _ in range(40):
            confined, slopes = ranges.confine(values)
            confined = (confined - mean) / std
            first, second = confined.mean(axis=0), ((confined**2).mean(axis=0) - scores.var(axis=0)) / 2
            if max(abs(first).max(), abs(second).max()) < 1e-6:
                break
            a, b, c, d = ((slopes * factor).mean(axis=0) for factor in (1, scores, confined, confined * scores))
            determinant = np.maximum(a * d - b * c, 1e-9)
            offset -= np.clip((d * first - b * second) / determinant, -stretch, stretch)
            stretch -= np.clip((a * second - c * first) / determinant, -stretch / 2, stretch / 2)
            ranges.table[4:] = stretch, mean * (1 - stretch) + offset * std
        return ranges


def tilted_shares(shares: Array, features: Array) -> Array:
    """The shares nearest to the given ones, in Kullback–Leibler's sense, under which each row of `features`
    has mean 0; or as near to that as any come."""
    multipliers, tilted = np.zeros(len(features)), shares
    for _ in range(100):
        residual = features @ tilted
        if abs(residual).max(initial=0) < 1e-9:
            break
        centred = features - residual[:, None]
        step = np.linalg.lstsq((centred * tilted) @ centred.T, residual, rcond=1e-12)[0]
        multipliers += step / max(1, np.ptp(step @ features) / 2)
        exponents = -multipliers @ features
        tilted = shares * np.exp(exponents - exponents.max())
        tilted /= tilted.sum()
    return tilted


def shares_like(values: Array, levels: Array, shares: Array, mean: bool, spread: bool) -> Array:
    """The nearest shares with the mean of `values` and their spread too, each if asked for."""
    scores = (levels - values.mean()) / values.std()
    if len(levels) == 2 and spread and not mean:  # the spread fixes the shares, up to their order
        rarer = 0.5 - np.sqrt(max(0.25 - np.ptp(scores) ** -2, 0))
        return np.where(np.arange(2) == shares.argmin(), rarer, 1 - rarer)
    return tilted_shares(shares, np.stack([scores, scores**2 - 1])[[mean or spread, spread and len(levels) > 2]])


@dataclass
class Shaping:
    """The maps of all such columns. Indices are sorted. A discrete column with no levels is rounded."""

    bounded: Array
    ranges: Ranges
    discrete: Array
    level_ends: Array  # where each discrete column's entries end in the next three
    levels: Array
    shares: Array
    ceilings: Array  # the largest linear value that each level takes

    def covers(self, indices: Array) -> Array:
        return np.isin(indices, self.bounded) | np.isin(indices, self.discrete)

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
        """Without the other bounded columns, of which a field has many."""
        bounded = np.intersect1d(indices, self.bounded)
        return replace(self, bounded=bounded, ranges=self.ranges_of(bounded))

    def apply(self, values: Array, indices: Array) -> Array:
        """Map `values`, whose columns are the data's `indices`, in place."""
        bounded = np.flatnonzero(np.isin(indices, self.bounded))
        if len(bounded):
            values[:, bounded] = self.ranges_of(indices[bounded]).confine(values[:, bounded])[0]
        for column in np.flatnonzero(np.isin(indices, self.discrete)):
            entries = self.entries(int(np.searchsorted(self.discrete, indices[column])))
            if entries.stop > entries.start:
                values[:, column] = self.levels[entries][np.searchsorted(self.ceilings[entries], values[:, column])]
            else:
                values[:, column] = np.rint(values[:, column]) + 0.0  # the sum turns -0 into 0
        return values


def level_ceilings(values: Array, shares: Array) -> Array:
    """Cuts that give the sorted values to the levels in these shares. They lie between values, out of
    reach of rounding."""
    ordered = np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    counts = np.rint(np.cumsum(shares) * len(values)).astype(int)
    return (ordered[counts] + ordered[counts + 1]) / 2
