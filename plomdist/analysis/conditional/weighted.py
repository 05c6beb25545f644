"""Quantiles and distribution functions of weighted values, for many sets of weights.

Each value sits at the middle of its weight. The distribution function is linear between values, with
exponential tails beyond the extreme ones.
"""

import numpy as np
from numba import njit

from plomdist.arrays import Array
from plomdist.compiling import compiled


@compiled
def interpolate(values: Array, order: Array, weights: Array, at: Array, to_levels: bool) -> Array:
    """Quantiles at the levels `at` (P, L, k), or else the levels of the quantiles `at`.

    values, order: (k, N), each column's sorted values and their rows. weights: (P, N), or (1, N) for all.
    """
    count = values.shape[1]
    results, levels = np.empty(at.shape), np.empty(count)
    outer = max(1, count // 20)
    for column in range(len(values)):
        ordered = values[column]
        low_tail = ordered[outer] - ordered[:outer].mean()
        high_tail = ordered[count - outer :].mean() - ordered[count - outer - 1]
        for point in range(len(at)):
            if point < len(weights):
                total = 0.0
                for place in range(count):
                    weight = weights[point, order[column, place]]
                    levels[place] = total + weight / 2
                    total += weight
            for index in range(at.shape[1]):
                if to_levels:
                    result = _level(at[point, index, column], ordered, levels, low_tail, high_tail)
                else:
                    result = _quantile(at[point, index, column], ordered, levels, low_tail, high_tail)
                results[point, index, column] = result
    return results


@njit(error_model="numpy")
def _quantile(level: float, ordered: Array, levels: Array, low_tail: float, high_tail: float) -> float:
    if level < levels[0]:
        return ordered[0] + low_tail * np.log(max(level, 1e-300) / levels[0])
    if level >= levels[-1]:
        return ordered[-1] - high_tail * np.log(max(1 - level, 1e-16) / max(1 - levels[-1], 1e-16))
    return _between(level, levels, ordered)


@njit(error_model="numpy")
def _level(value: float, ordered: Array, levels: Array, low_tail: float, high_tail: float) -> float:
    if value < ordered[0]:
        return levels[0] * np.exp((value - ordered[0]) / max(low_tail, 1e-300))
    if value >= ordered[-1]:
        return 1 - max(1 - levels[-1], 0) * np.exp((ordered[-1] - value) / high_tail) if high_tail > 0 else 1.0
    return _between(value, ordered, levels)


@njit(error_model="numpy")
def _between(x: float, xs: Array, ys: Array) -> float:
    """Linear interpolation, for xs[0] <= x < xs[-1]."""
    left, right = 0, len(xs) - 1
    while right - left > 1:
        middle = (left + right) // 2
        left, right = (middle, right) if xs[middle] <= x else (left, middle)
    return ys[left] + (x - xs[left]) / (xs[right] - xs[left]) * (ys[right] - ys[left])
