"""Sobol indices of a fitted surface, by quasi-Monte Carlo. For dependent inputs they are Kucherenko's (2012)."""

from collections.abc import Callable, Iterable

import numpy as np

from plomdist.arrays import Array

_TINY = 1e-300


def paired_scores(first: Array, second: Array, correlation: Array, place: int) -> tuple[Array, Array]:
    """Two rearrangements of independent Gaussian sets `first` and `second`, (n, d), that keep their law.

    One shares only the input `place` with `first`. The other shares all inputs but that one.
    """
    alone = second + np.outer(first[:, place] - second[:, place], correlation[place])
    precision, others = np.linalg.inv(correlation)[place], first.copy()
    others[:, place] += (second - first) @ precision / precision[place]
    return alone, others


def variance_shares(surface: Callable, first: object, second: object, pairs: Iterable[tuple]) -> tuple[Array, Array]:
    """The first-order and total shares of the surface's variance, each (d, k).

    surface: from a set of n points to (n, k) values. The sets are those of `paired_scores`, a pair per input.
    """
    at_first, at_second = surface(first), surface(second)
    mean = (at_first.mean(axis=0) + at_second.mean(axis=0)) / 2
    variance = ((at_first - mean) ** 2 + (at_second - mean) ** 2).mean(axis=0) / 2 + _TINY
    shares = []
    for alone, others in pairs:
        shared = ((at_first - mean) * (surface(alone) - at_second)).mean(axis=0)  # Saltelli (2010)
        lost = ((at_first - surface(others)) ** 2).mean(axis=0) / 2  # Jansen (1999)
        shares.append([shared / variance, lost / variance])
    first_order, total = np.clip(shares, 0, 1).transpose(1, 0, 2)
    return first_order, total


def share_error(shares: Array, noise: Array, misfit: Array, kurtosis: Array, n_runs: int, n_points: int) -> Array:
    """The standard errors of `shares` (d, k) of an output's variance. The other arrays are (k,).

    noise, misfit: the shares of that variance that lie in the residuals, and in the error of the surface.
    """
    spread = shares * (1 - shares)
    regression = 4 * spread * (noise + misfit) / n_runs  # as for a coefficient of determination
    unresolved = (misfit * (0.25 + shares)) ** 2  # what the surface misses could belong to any input
    input_law = spread**2 * np.maximum(kurtosis - 1, 1) / n_runs  # the runs also estimate the inputs' spreads
    integration = 0.25 * shares * np.maximum(kurtosis - 1, 1) / n_points
    return np.sqrt(regression + unresolved + input_law + integration)
