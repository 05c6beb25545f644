"""The warps of several columns at once, and the choice of those of the given columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.arrays import Array
from plomdist.reduction.warps import POWERS, Warp, likeliest_warp

_LEAST_RATIO = 1.3  # of the farthest value's distance from a bound to the nearest's; below it no warp bends much
_LEAST_SKEW = 0.5
_UNEVEN = 10  # the widest gap between levels, over the narrowest


class Bend(NamedTuple):
    """A warp that several columns can share, each in its own units."""

    power: float = 1.0
    side: int = 0  # 0 bends towards the lower bound, and 1 towards the upper


@dataclass(frozen=True)
class LevelWarp:
    """Spaces a discrete column's levels evenly, with straight lines between them."""

    levels: Array

    def forward(self, values: Array) -> Array:
        return np.interp(values, self.levels, np.arange(len(self.levels)))

    def inverse(self, warped: Array) -> Array:
        return np.interp(warped, np.arange(len(self.levels)), self.levels)

    def log_slope(self, values: Array) -> Array:
        return -np.log(np.diff(self.levels))[np.searchsorted(self.levels[1:-1], values)]


@dataclass(frozen=True)
class ColumnWarps:
    """Rising maps of k columns, along the last axis. The columns that no part names stay as they are."""

    parts: tuple[tuple[Array, Warp | LevelWarp], ...] = ()  # positions, and a warp whose bound and reach may be arrays

    @classmethod
    def of(cls, bend: Bend, values: Array, admissible: Admissible) -> "ColumnWarps":
        """`bend` for those columns of `values` (rows, k) that have a bound on its side.

        Columns with few levels take no bend. If those levels are very uneven, their ranks stand for them.
        """
        ranked = tuple(
            (np.array([column]), LevelWarp(levels))
            for column, levels in admissible.few_levels.items()
            if np.diff(levels).max() > _UNEVEN * np.diff(levels).min()
        )
        if bend.power == 1:
            return cls(ranked)
        ends = np.array([values.min(axis=0), values.max(axis=0)])
        bound: Any = _anchors(ends, admissible)[bend.side]
        near, far = ends[bend.side] - bound, ends[1 - bend.side] - bound
        can_bend = np.isfinite(bound) & (ends[0] < ends[1])
        can_bend[list(admissible.few_levels)] = False
        powers = np.where((near == 0) & (bend.power == 0), POWERS[-2], bend.power)  # 0 has no logarithm
        chosen = {power: np.flatnonzero(can_bend & (powers == power)) for power in POWERS}
        bent = [(at, Warp(power, bound[at], 2 * far[at])) for power, at in chosen.items() if len(at)]
        return cls((*ranked, *bent))

    @classmethod
    def for_inputs(cls, values: Array, admissible: Admissible) -> "ColumnWarps":
        """Each clearly skewed column of `values` (rows, k) gets the warp that makes it most nearly Gaussian."""
        bounds = _anchors(np.array([values.min(axis=0), values.max(axis=0)]), admissible)
        scores = (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
        skewed = np.flatnonzero(abs((scores**3).mean(axis=0)) > _LEAST_SKEW + len(values) ** -0.5)
        warps = [(np.array([column]), likeliest_warp(values[:, column], *bounds[:, column])) for column in skewed]
        return cls(tuple(part for part in warps if part[1].power != 1))

    def __bool__(self) -> bool:
        return bool(self.parts)

    def forward(self, values: Array) -> Array:
        return self._each("forward", values, values)

    def inverse(self, warped: Array) -> Array:
        return self._each("inverse", warped, warped)

    def of_column(self, column: int, values: Array) -> Array:
        """`forward` for the `values` of one column that has few levels."""
        own = [warp for at, warp in self.parts if isinstance(warp, LevelWarp) and at[0] == column]
        return own[0].forward(values) if own else values

    def log_slope(self, values: Array) -> Array:
        """The logarithm of the derivative of `forward`."""
        return self._each("log_slope", values, np.zeros_like(values))

    def bounds(self, count: int) -> Array:
        """(2, count) low and high bounds that the columns bend towards; infinite where they do not."""
        bounds = np.tile([[-np.inf], [np.inf]], count)
        for at, warp in self.parts:
            if isinstance(warp, Warp):
                bounds[np.less(warp.reach, 0).astype(int), at] = warp.bound
        return bounds

    def _each(self, method: str, values: Array, otherwise: Array) -> Array:
        if len(self.parts) == 1 and len(self.parts[0][0]) == values.shape[-1]:
            return getattr(self.parts[0][1], method)(values)
        results = otherwise.copy() if self.parts else otherwise
        for at, warp in self.parts:
            results[..., at] = getattr(warp, method)(values[..., at])
        return results


def candidate_bends(values: Array, admissible: Admissible) -> list[Bend]:
    """The bends that would make a difference to some column of `values` (rows, k)."""
    ends = np.array([values.min(axis=0), values.max(axis=0)])
    bounds = _anchors(ends, admissible)
    matters = abs(ends[::-1] - bounds) > _LEAST_RATIO * abs(ends - bounds)
    matters[:, list(admissible.few_levels)] = False
    return [Bend(power, side) for side in (0, 1) if matters[side].any() for power in POWERS]


def _anchors(ends: Array, admissible: Admissible) -> Array:
    """(2, k) bounds to bend towards: a column's own, or else 0 if its least and greatest values have one sign."""
    by_sign = np.array([np.where(ends[0] >= 0, 0, -np.inf), np.where(ends[1] <= 0, 0, np.inf)])
    is_own = np.isfinite(admissible.bounds)
    is_own[:, list(admissible.levels)] = False  # the lowest level is only the least value seen
    return np.where(is_own, admissible.bounds, by_sign)
