"""Warps: rising maps that open a bounded or skewed column onto the whole line."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array

POWERS = (0.5, 0.25, 0.0)  # 0 is the logarithm


def open_up(shares: Array, power: float) -> Array:
    """Box and Cox's transform of values from 0 to 1, continued as a straight line above 1.

    A logarithm would overshoot without limit where a regression extrapolates.
    """
    inside = np.clip(shares, -np.inf, 1)  # NumPy's `minimum` with a number is several times slower
    bent = np.log(np.clip(inside, 1e-300, 1)) if power == 0 else (inside**power - 1) / power
    return bent + (shares - inside)


def close_down(warped: Array, power: float) -> Array:
    """The inverse of `open_up`. Under a power, all that lies below the image of 0 becomes 0."""
    inside = np.clip(warped, -1 / power if power else -700, 0)
    if power == 0:
        np.exp(inside, out=inside)
    else:
        inside *= power
        inside += 1
        for _ in range(round(-np.log2(power))):
            inside *= inside
    inside += np.clip(warped, 0, np.inf)
    return inside


@dataclass(frozen=True)
class Warp:
    """`open_up` of the distance from `bound`, in units of `reach`, which is negative below an upper bound.

    With the power 1 it is a straight line.
    """

    power: float = 1.0
    bound: float = 0.0
    reach: float = 1.0

    def forward(self, values: Array) -> Array:
        shares = (values - self.bound) / self.reach
        return shares if self.power == 1 else np.sign(self.reach) * open_up(np.maximum(shares, 0), self.power)

    def inverse(self, warped: Array) -> Array:
        shares = warped if self.power == 1 else close_down(np.sign(self.reach) * warped, self.power)
        return self.bound + self.reach * shares

    def log_slope(self, values: Array) -> Array:
        """The logarithm of the derivative of `forward`, which turns a density of warped values into the user's."""
        shares = np.clip((values - self.bound) / self.reach, 1e-300, 1)
        return (self.power - 1) * np.log(shares) - np.log(abs(self.reach))


def candidate_warps(values: Array, low: float = -np.inf, high: float = np.inf) -> list[Warp]:
    """A straight line, and then the warps that bend towards each finite bound. `values` must vary.

    The logarithm is left out if a value lies on the bound.
    """
    warps = [Warp(1.0, float(np.median(values)), float(np.ptp(values)))]
    for bound, far in ((low, values.max()), (high, values.min())):
        if np.isfinite(bound):
            touched = (values == bound).any()
            warps += [Warp(power, bound, 2 * float(far - bound)) for power in POWERS if power or not touched]
    return warps


def log_likelihood(warp: Warp, values: Array) -> float:
    """Up to a constant, if the warped values are Gaussian."""
    return float(warp.log_slope(values).sum() - len(values) * np.log(warp.forward(values).std()))


def likeliest_warp(values: Array, low: float = -np.inf, high: float = np.inf) -> Warp:
    """The candidate under which the values are likeliest as Gaussian. A bend must beat the line clearly."""
    inside = values[(values > low) & (values < high)]
    warps = candidate_warps(values, low, high)
    if len(inside) < 3 or not np.ptp(inside):
        return warps[0]
    scores = [log_likelihood(warp, inside) for warp in warps]
    scores[0] += 2
    return warps[int(np.argmax(scores))]
