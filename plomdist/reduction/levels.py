"""Finding the bounded and discrete columns, and the thresholds that give levels their shares."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.reduction.basis import Basis, Modes
from plomdist.reduction.domains import MOST_LEVELS, Domain, has_levels
from plomdist.reduction.shaping import Ranges, Shaping

_BATCH_NUMBERS = 1 << 22


class Levels(NamedTuple):
    """Discrete columns. Their levels follow one another; scattered whole numbers have none."""

    indices: Array
    counts: Array
    values: Array
    shares: Array

    @classmethod
    def joined(cls, parts: list["Levels"]) -> "Levels":
        """In the order of the columns."""
        empty = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
        indices, counts, values, shares = map(np.concatenate, zip(empty, *parts, strict=True))
        order, entries = np.argsort(indices), np.argsort(np.repeat(indices, counts), kind="stable")
        return cls(indices[order], counts[order], values[entries], shares[entries])

    @classmethod
    def of_scalar(cls, values: Array, index: int, domain: Domain) -> "Levels":
        shares = np.bincount(np.searchsorted(domain.levels, values)) / len(values) if len(domain.levels) else values[:0]
        return cls(np.array([index]), np.array([len(domain.levels)]), domain.levels, shares)


def may_be_discrete(block: Array) -> Array:
    """A cheap test on the first rows, which every discrete column passes."""
    head = np.sort(np.ascontiguousarray(block[: MOST_LEVELS + 7].T), axis=1)
    repeats = (head[:, 1:] == head[:, :-1]).sum(axis=1)
    few = repeats >= head.shape[1] - MOST_LEVELS if head.shape[1] > MOST_LEVELS else repeats > 0
    return few | (head == np.rint(head)).all(axis=1)


def find_levels(values: Array, indices: Array, distinct_rows: float) -> Levels:
    """Those of the (N, k) columns that are discrete. As many levels as `distinct_rows` are only repeated rows."""
    ordered = np.sort(values.T + 0.0, axis=1)
    first = np.diff(ordered, axis=1, prepend=-np.inf) > 0
    distinct, lone = first.sum(axis=1), (first & np.roll(first, -1, axis=1)).sum(axis=1)
    whole = (ordered == np.rint(ordered)).all(axis=1) & (abs(ordered).max(axis=1) < 2**53)
    listed = has_levels(len(values), distinct, lone, whole) & (whole | (distinct != distinct_rows))
    starts = np.flatnonzero(first[listed])
    shares = np.diff(starts, append=listed.sum() * len(values)) / len(values)
    return Levels(indices[listed | whole], (distinct * listed)[listed | whole], ordered[listed].ravel()[starts], shares)


def make_shaping(bounds: tuple[Array, Array, Array], levels: Levels, basis: Basis) -> Shaping:
    """From sorted column indices with their lower and upper bounds, and the discrete columns."""
    indices, low, high = bounds
    rounded = levels.indices[levels.counts == 0]
    # Counts stay counts: rounded columns with no negative value get none. Levels are within range already.
    counts = np.setdiff1d(rounded[basis.summary[rounded][:, 2] >= 0], np.r_[indices, basis.scalars])
    kept = (basis.summary[indices][:, 1] > 0) & ~np.isin(indices, levels.indices[levels.counts > 0])
    kept &= np.isfinite(low) | np.isfinite(high)
    bounded = np.r_[indices[kept], counts]
    low, high = np.r_[low[kept], 0.0 * counts], np.r_[high[kept], np.full(len(counts), np.inf)]
    whole = np.isin(bounded, rounded)
    low, high = np.where(whole, np.ceil(low) - 0.49, low), np.where(whole, np.floor(high) + 0.49, high)
    order = np.argsort(bounded)
    ranges = Ranges.of(low[order], high[order], *basis.summary[bounded[order]].T)
    parts = levels.indices, np.cumsum(levels.counts), levels.values, levels.shares, levels.values
    return Shaping(bounded[order], ranges, *parts, basis.scalars).with_nearest_levels()


def cells_with_levels(shaping: Shaping) -> Array:
    return np.setdiff1d(shaping.discrete[np.diff(shaping.level_ends, prepend=0) > 0], shaping.scalars)


def with_shared_levels(shaping: Shaping, basis: Basis, coordinates: Array, pool: Engine) -> Shaping:
    """With the ceilings under which these rows take each cell's levels as often as the data do."""
    cells = cells_with_levels(shaping)
    groups = [
        cells[g[part]] for g in basis.groups(cells) for part in slices(len(g), _BATCH_NUMBERS // len(coordinates))
    ]
    items = [(basis.window(group), shaping.restricted_to(group)) for group in groups]
    ceilings = shaping.ceilings.copy()
    entries = np.repeat(np.isin(shaping.discrete, cells), np.diff(shaping.level_ends, prepend=0))
    ceilings[entries] = np.concatenate(pool.map(_ceilings, items, coordinates))
    return replace(shaping, ceilings=ceilings)


def _ceilings(item: tuple[Callable[[], Modes], Shaping], coordinates: Array) -> Array:
    """They lie between values, out of reach of rounding."""
    ordered, shaping = np.sort(item[0]().expand(coordinates).T, axis=1), item[1]
    owners = np.repeat(np.arange(len(ordered)), np.diff(shaping.level_ends, prepend=0))
    below = np.rint((np.cumsum(shaping.shares) - owners) * len(coordinates)).astype(int)
    padded = np.pad(ordered, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    return (padded[owners, below] + padded[owners, below + 1]) / 2
