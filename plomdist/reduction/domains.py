"""The values that a column can take, as far as its rows show: a sign, levels, and values that many rows share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from plomdist.arrays import Array

MOST_LEVELS = 25


def _nothing() -> Array:
    return np.zeros(0)


@dataclass(frozen=True)
class Domain:
    """A column lies within its bounds. It takes only its `levels` if it has any, and else often takes its `atoms`."""

    low: float = -np.inf
    high: float = np.inf
    levels: Array = field(default_factory=_nothing)
    atoms: Array = field(default_factory=_nothing)
    whole: bool = False
    unordered: bool = False  # the levels are categories
    normal: bool = False  # the rows' shape is set aside, for constraints to replace it

    @property
    def is_continuous(self) -> bool:
        return not len(self.levels) and not len(self.atoms)

    @property
    def is_rounded(self) -> bool:
        return self.whole and not len(self.levels)

    def holds(self, values: Array) -> Array:
        return (values >= self.low) & (values <= self.high)


def find_domain(values: Array, low: float, high: float, continuous: bool) -> Domain:
    """The domain of a column within given bounds. A pile of rows at either end is a bound too."""
    distinct, counts = np.unique(values, return_counts=True)
    whole = not continuous and is_whole(distinct)
    if len(distinct) == 1 or (not continuous and has_levels(len(values), len(counts), (counts == 1).sum(), whole)):
        return Domain(low, high, distinct, whole=whole)
    piled = counts >= max(4, 0.02 * len(values), 6 * np.median(counts))
    piled |= (counts >= 2 * np.median(counts)) & ((distinct == low) | (distinct == high))
    piled |= (np.median(counts) == 1) & (distinct == 0) & (0 in (low, high))  # else no logarithm could be taken
    piled &= (not continuous) | (distinct == low) | (distinct == high)
    if (~piled).sum() < 3:
        return Domain(low, high, distinct, whole=whole) if not continuous else Domain(low, high)
    low, high = distinct[0] if piled[0] else low, distinct[-1] if piled[-1] else high
    return Domain(low, high, atoms=distinct[piled], whole=whole)


def dithered(values: Array, domain: Domain) -> Array:
    """Of a continuous column: with equal values spread halfway to their neighbours, as if they had been rounded."""
    distinct, labels, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    reach = np.minimum(np.r_[np.inf, gaps] / 2, np.r_[gaps, np.inf] / 2)
    reach = np.minimum(reach, np.minimum(distinct - domain.low, domain.high - distinct))
    reach[(counts == 1) | np.isin(distinct, domain.atoms)] = 0
    return values + reach[labels] * np.random.default_rng(0).uniform(-1, 1, len(values))


def is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all() and abs(values).max() < 2**53)


def has_levels(n_rows: int, distinct: Any, lone: Any, whole: Any) -> Any:
    """From the numbers of distinct values and of those that occur once. Zeros beside lone values are no levels."""
    few, repeated = distinct <= MOST_LEVELS, 2 * lone < distinct
    return np.where(whole, (n_rows >= 2 * distinct) & (few | repeated), (n_rows >= 4 * distinct) & few & repeated)


def presses_on_zero(values: Array) -> Array:
    """For each column of (N, k) values: whether it is never negative, and its shape says that it cannot be.

    It may be piled on zero, cut off there or skewed against it, more normal as a square root, or flat.
    A bell that merely has no negative row, as a safety margin has, is none of these.
    Each test mistakes a bell about once in a hundred times.
    """
    count = len(values)
    scaled = values / np.maximum(abs(values).max(axis=0), 1e-300)
    mean, std = scaled.mean(axis=0), np.maximum(scaled.std(axis=0, ddof=1), 1e-300)
    piled = (values == 0).sum(axis=0) > 1
    # Negative rows that a bell would have had, and the skewness in its standard errors.
    lopsided = count * ndtr(-mean / std) + (((scaled - mean) / std) ** 3).mean(axis=0) / np.sqrt(6 / (count + 6)) > 3.1
    inside = np.maximum(scaled, 1e-12)
    root_gain = -np.log(inside).sum(axis=0) / 2 - count * np.log(
        np.maximum(2 * np.sqrt(inside).std(axis=0, ddof=1), 1e-300) / std
    )
    flat = np.ptp(scaled, axis=0) / std < 1.75 * ndtri(1 - 1 / count)
    return (values.min(axis=0) >= 0) & (np.ptp(values, axis=0) > 0) & (piled | lopsided | (root_gain > 3) | flat)


def without_repeats(rows: Array) -> Array:
    """The indices of the rows, with each copied row thinned by the number of copies that is typical of them.

    Rows of a few levels repeat by nature, and are all kept.
    """
    _, first, labels, counts = np.unique(rows + 0.0, True, True, True, axis=0)
    typical = int(np.median(counts))
    if typical == 1 or np.mean(counts == typical) < 0.8:  # copies come equally often; rounded values do not
        return np.arange(len(rows))
    distinct = max(len(np.unique(column)) for column in rows[first].T)
    if distinct < len(first) or (rows.shape[1] == 1 and distinct <= MOST_LEVELS) or distinct < 10:
        return np.arange(len(rows))
    order = np.argsort(labels.ravel(), kind="stable")
    copy_number = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(order[copy_number % typical == 0])
