"""The regression's correlation function, in compiled loops that the processor runs on whole vectors.

Points are divided by their lengths already. Those along the inner loop are transposed, (d, Q).
"""

import math
from typing import Any

import numpy as np
from numba import extending, types

from plomdist.arrays import Array
from plomdist.compiling import compiled

_LARGEST_SQUARE = 200.0  # beyond it lie denormals, which are slow
_ROUNDER = 1.5 * 2**52  # adding it leaves a whole number in the low bits
_TAYLOR = tuple(1 / math.factorial(order) for order in range(12, -1, -1))
_vectorised = compiled(fastmath={"contract", "nnan", "ninf", "nsz"})
_intrinsic: Any = extending.intrinsic


@_intrinsic
def _times_power_of_two(_: Any, value: Any, rounded: Any) -> Any:
    """value × 2 ** (rounded − _ROUNDER), by adding to its exponent's bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, power = (builder.bitcast(each, context.get_value_type(types.int64)) for each in arguments)
        return builder.bitcast(builder.add(bits, builder.shl(power, power.type(52))), arguments[0].type)

    return types.float64(types.float64, types.float64), emit


@_vectorised
def _exp(x: float) -> float:
    """For −700 < x < 700, to rounding error. A call of the library's would stop the loops from being vectorised."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    whole = rounded - _ROUNDER
    rest, total = x - whole * 0.693147180369123816490 - whole * 1.90821492927058770002e-10, 0.0
    for coefficient in _TAYLOR:
        total = total * rest + coefficient
    return _times_power_of_two(total, rounded)


@_vectorised
def _squares(point: Array, others: Array, out: Array) -> None:
    out[:] = 0
    for axis in range(len(point)):
        along, at = others[axis], point[axis]
        for j in range(len(out)):
            out[j] += (along[j] - at) ** 2


@_vectorised
def correlate(points: Array, others: Array, roughness: float, out: Array) -> None:
    """out (P, Q) = (1 − roughness) exp(−r²/2) + roughness (1 + r) exp(−r): a Gaussian and a Matérn 3/2."""
    for i in range(len(points)):
        row = out[i]
        _squares(points[i], others, row)
        for j in range(len(row)):
            square = min(row[j], _LARGEST_SQUARE)
            reach = math.sqrt(square)
            row[j] = (1 - roughness) * _exp(-square / 2) + roughness * (1 + reach) * _exp(-reach)


@_vectorised
def correlate_with_slopes(points: Array, others: Array, roughness: float) -> Array:
    """(3, P, Q): the correlations, their derivatives by the roughness, and minus twice those by r²."""
    out = np.empty((3, len(points), others.shape[1]))
    for i in range(len(points)):
        value, by_roughness, by_square = out[0, i], out[1, i], out[2, i]
        _squares(points[i], others, value)
        for j in range(len(value)):
            square = min(value[j], _LARGEST_SQUARE)
            reach = math.sqrt(square)
            gaussian, decay = _exp(-square / 2), _exp(-reach)
            by_roughness[j] = (1 + reach) * decay - gaussian
            value[j] = gaussian + roughness * by_roughness[j]
            by_square[j] = gaussian + roughness * (decay - gaussian)
    return out


@_vectorised
def choose_pivots(points: Array, roughness: float, most: int, enough: float, floor: float) -> Array:
    """The rows of a pivoted Cholesky factorisation of the points' correlations.

    It stops when the variance missed, per pivot taken, is under `enough`, or is under `floor` at every point.
    """
    others, count = np.ascontiguousarray(points.T), len(points)
    factor, missing, chosen = np.empty((most, count)), np.ones(count), np.empty(most, np.int64)
    for step in range(most):
        chosen[step] = pivot = missing.argmax()
        correlate(points[pivot : pivot + 1], others, roughness, factor[step : step + 1])
        row, share = factor[step], 1 / math.sqrt(missing[pivot])
        for earlier in range(step):
            before, weight = factor[earlier], factor[earlier, pivot]
            for j in range(count):
                row[j] -= weight * before[j]
        for j in range(count):
            row[j] *= share
            missing[j] -= row[j] ** 2
        # What is missing spreads over about as many directions as were taken.
        if missing.sum() < enough * min(step + 1, 100) or missing.max() < floor:
            return chosen[: step + 1]
    return chosen
