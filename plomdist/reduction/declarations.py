"""The ranges that users declare for columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.data.columns import Columns
from plomdist.errors import PlomError


def resolve_bounds(columns: Columns, positive: Any, bounds: Mapping[Any, Any] | None) -> tuple[Array, Array, Array]:
    """Sorted column indices with their lower and upper bounds. Where declarations overlap, all hold."""
    if not isinstance(bounds, Mapping | None):
        raise PlomError(f"bounds is {bounds!r}. Give a dict such as {{'porosity': (0, 1)}}.")
    declared = [(columns.resolve(() if positive is None else positive), 0.0, np.inf)]
    for selector, pair in (bounds or {}).items():
        if np.shape(pair) == (2,):
            ends = [None if end in (np.inf, -np.inf) else end for end in pair]
            low, high = numbers("bounds", ends, gaps=True)
        if np.shape(pair) != (2,) or low >= high:
            raise PlomError(f"The bounds of {selector!r} are {pair!r}. Give (low, high), with None for an open end.")
        declared.append((columns.resolve(selector), low, high))
    indices = np.unique(np.concatenate([chosen for chosen, _, _ in declared]))
    lows, highs = np.full(len(indices), -np.inf), np.full(len(indices), np.inf)
    for chosen, low, high in declared:
        places = np.searchsorted(indices, chosen)
        lows[places], highs[places] = np.fmax(lows[places], low), np.fmin(highs[places], high)
    return indices, lows, highs
