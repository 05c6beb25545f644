"""The coordinate in which a law sees one variable, and the way back to its possible values."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from plomdist.arrays import Array
from plomdist.laws.quantiles import Quantiles, fit_quantiles, normal_quantiles
from plomdist.reduction.domains import Domain
from plomdist.reduction.warps import Warp, candidate_warps, likeliest_warp, log_likelihood

_SCORES = np.linspace(-4.5, 4.5, 181)
_WEIGHTS = softmax(-(_SCORES**2) / 2)
_MANY_DECADES = 1e6
_LONG_TAILS = 50  # the range, over that between the quartiles
_FAR_FROM_NORMAL = 0.3  # a gain in the mean log density; the normal scores of a uniform law gain 0.18


@dataclass(frozen=True, kw_only=True)
class RankWarp(Warp):
    """The normal scores of a plain warp, which give room to values that crowd a small part of their range."""

    shape: Quantiles

    def forward(self, values: Array) -> Array:
        return np.interp(super().forward(values), self.shape.values, self.shape.scores)

    def inverse(self, warped: Array) -> Array:
        return super().inverse(self.shape(warped))

    def log_slope(self, values: Array) -> Array:
        return super().log_slope(values) - self.shape.log_slopes(self.forward(values).clip(-5, 5))


def _rank_warps(values: Array, domain: Domain) -> list[Warp]:
    """One, if the values span many decades, or have very long tails, and stay far from normal under a plain warp."""
    quartiles = np.quantile(values, [0.25, 0.75])
    if domain.low == 0 and 0 < _MANY_DECADES * values.min() < values.max():
        plain = Warp(0.0, 0.0, 2 * values.max())
    elif np.isinf([domain.low, domain.high]).all() and 0 < _LONG_TAILS * np.ptp(quartiles) < np.ptp(values):
        plain = candidate_warps(values)[0]
    else:
        return []
    ranks = RankWarp(**vars(plain), shape=fit_quantiles(plain.forward(values)))
    gain = log_likelihood(ranks, values) - log_likelihood(plain, values)
    return [ranks] if gain > _FAR_FROM_NORMAL * len(values) else []


@dataclass(frozen=True)
class Scale:
    """A warp, standardised. A level's coordinate is its place among `levels`."""

    domain: Domain
    levels: Array
    warp: Warp
    centre: float
    spread: float
    ends: tuple[float, float]  # the bounds' coordinates

    @classmethod
    def of(cls, values: Array, domain: Domain, warp: Warp | None = None) -> "Scale":
        """By default, with the warp that makes the values most nearly normal."""
        if len(domain.levels):
            return cls(domain, domain.levels, Warp(), 0.0, 1.0, (0.0, len(domain.levels) - 1.0))
        free = values[~np.isin(values, domain.atoms)]
        warp = warp or [*_rank_warps(free, domain), likeliest_warp(free, domain.low, domain.high)][0]
        warped = warp.forward(free)
        centre, spread = warped.mean(), warped.std() or 1.0
        ends = np.array([domain.low, domain.high])
        ends[np.isfinite(ends)] = warp.forward(ends[np.isfinite(ends)])
        if warp.power == 0:  # the bound is infinitely far, so a pile of rows on it is put just beyond the others
            side, last = (0, warped.min() - spread / 4) if warp.reach > 0 else (1, warped.max() + spread / 4)
            ends[side] = last if warp.bound in domain.atoms else -np.sign(warp.reach) * np.inf
        low, high = (ends - centre) / spread
        return cls(domain, domain.levels, warp, centre, spread, (low, high))

    @classmethod
    def candidates(cls, values: Array, domain: Domain) -> list["Scale"]:
        if len(domain.levels):
            return [cls.of(values, domain)]
        free = values[~np.isin(values, domain.atoms)]
        warps = candidate_warps(free, domain.low, domain.high) + _rank_warps(free, domain)
        return [cls.of(values, domain, warp) for warp in warps]

    def logarithmic(self, values: Array) -> "Scale | None":
        """The scale of the values' logarithm, unless they may be 0 or less, or this is it."""
        if self.domain.low != 0 or not self.domain.is_continuous or self.warp.power == 0 or values.min() <= 0:
            return None
        return Scale.of(values, self.domain, Warp(0.0, 0.0, 2 * values.max()))

    @property
    def atoms(self) -> Array:
        """The coordinates that have a probability of their own."""
        return self.encode(self.levels if len(self.levels) else self.domain.atoms)

    def encode(self, values: Array) -> Array:
        if len(self.levels):
            order = np.argsort(self.levels)
            return order[np.searchsorted(self.levels[order], values)].astype(float)
        return np.clip((self.warp.forward(values) - self.centre) / self.spread, *self.ends)

    def decode(self, coordinates: Array) -> Array:
        """Beyond a bound, a coordinate joins the pile of rows there, or is reflected if there is none."""
        domain, (low, high) = self.domain, self.ends
        if len(self.levels):
            return self.levels[np.clip(np.rint(coordinates), low, high).astype(np.int64)]
        if np.isfinite(low) and domain.low not in domain.atoms:
            coordinates = np.maximum(coordinates, 2 * low - coordinates)
        if np.isfinite(high) and domain.high not in domain.atoms:
            coordinates = np.minimum(coordinates, 2 * high - coordinates)
        values = self.warp.inverse(self.centre + self.spread * coordinates)
        for atom, place in zip(domain.atoms, self.atoms if len(domain.atoms) else (), strict=True):
            values[np.clip(coordinates, low, high) == place] = atom
        if domain.whole:
            return np.clip(np.rint(values) + 0.0, np.ceil(domain.low), np.floor(domain.high))
        return np.clip(values, domain.low, domain.high, out=values)

    def quantiles(self, values: Array, *, open_ends: bool = False) -> Quantiles:
        """The law of the values' coordinates.

        The inverse warp magnifies its tail, which is drawn in until the values' spread is within 1.5 standard errors.
        """
        coordinates, side = self.encode(values), np.sign(self.warp.reach)
        if self.domain.normal:
            return normal_quantiles(coordinates)
        shape = fit_quantiles(coordinates, self.atoms, *self.ends, open_ends=open_ends)
        knee = np.quantile(coordinates, 0.5 + 0.47 * side)
        if open_ends or self.warp.power == 1 or (side * (self.atoms - knee) > 0).any():
            return shape
        shares = values / self.warp.reach
        squares, beyond = (shares - shares.mean()) ** 2, side * np.maximum(side * (shape.values - knee), 0)
        for cut in np.arange(0, 0.8, 0.1):
            tamed = Quantiles(shape.scores, shape.values - cut * beyond)
            drawn = self.decode(tamed(_SCORES)) / self.warp.reach
            if _WEIGHTS @ (drawn - _WEIGHTS @ drawn) ** 2 < squares.mean() + 1.5 * squares.std() / len(values) ** 0.5:
                break
        return tamed

    def log_slopes(self, values: Array) -> Array:
        """Of `encode`, for a continuous variable."""
        return self.warp.log_slope(values) - np.log(self.spread)

    def as_predictor(self, values: Array) -> Array:
        """(rows, k) inputs for a regression, of a size near 1. Each category has a column of its own."""
        if self.domain.unordered and len(self.levels) > 2:
            return 1.5 * (values[:, None] == self.levels) - 1.5 / len(self.levels)
        coordinates = self.encode(values)[:, None]
        return (coordinates / self.ends[1] - 0.5) * 2.5 if len(self.levels) else coordinates
