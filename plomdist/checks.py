"""Checks of the numbers that users pass."""

from numbers import Real
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.errors import PlomError


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) < np.inf or value % 1:
        raise PlomError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)  # type: ignore[call-overload]


def positive_number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise PlomError(f"{name} is {value!r}. Give a number above 0.")
    return float(value)


def numbers(name: str, values: Any, *, gaps: bool = False) -> Array:
    """A float64 copy. With `gaps`, NaN and None stand for values that are not given."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PlomError(f"{name} must be an array of real numbers ({error}).") from None
    bad = np.isinf(array) if gaps else ~np.isfinite(array)
    if bad.any():
        place = tuple(int(index) for index in np.argwhere(bad)[0])
        raise PlomError(f"{name} holds {array[place]} at position {list(place)}. Give finite numbers.")
    return array


def one_each(name: str, values: Array, count: int, each: str) -> Array:
    """`count` values, from that many or from a single number."""
    if values.ndim and (values.size != count or values.squeeze().ndim > 1):
        raise PlomError(f"{name} has shape {values.shape}. Give one number, or one per {each} ({count}).")
    return np.broadcast_to(values.reshape(-1), count)


def size_text(n_bytes: float) -> str:
    power = int(np.clip(np.log10(max(n_bytes, 1)) // 3, 0, 5))
    return f"{n_bytes / 1000**power:,.1f} {['B', 'kB', 'MB', 'GB', 'TB', 'PB'][power]}"
