"""What users declare of their columns, checked against the data's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.data.columns import Columns
from plomdist.errors import PlomError
from plomdist.reduction.scalars import Declared


@dataclass(frozen=True)
class Declarations:
    """Columns go by their indices. A column in `bounded` has no sign guessed, even if both its ends are open."""

    bounded: Array  # rising
    low: Array
    high: Array
    continuous: Array
    inputs: Array | None  # None: to be found
    orders: list[tuple[int, int]] | None  # pairs (lesser, greater); None: to be found

    @classmethod
    def of(
        cls, columns: Columns, positive: Any, bounds: Any, continuous: Any, inputs: Any, order: Any
    ) -> "Declarations":
        """From the arguments of `PLoM`."""
        chosen = None if inputs is None else np.unique(columns.resolve(inputs))
        if chosen is not None and len(chosen) == len(columns) > 1:
            raise PlomError("Every column is named as an input. Name only those that are set before a run.")
        ranges = _resolve_bounds(columns, positive, bounds)
        return cls(*ranges, np.unique(columns.resolve(continuous)), chosen, _resolve_orders(columns, order))

    @property
    def vouched(self) -> Array:
        """Columns with a declared range, beyond a mere sign."""
        return self.bounded[(self.low != 0) | (self.high < np.inf)]

    def bounds_of(self, indices: Array) -> Array:
        """(2, k), infinite where nothing is declared."""
        bounds, known = np.tile([[-np.inf], [np.inf]], len(indices)), np.isin(indices, self.bounded)
        bounds[:, known] = np.stack([self.low, self.high])[:, np.searchsorted(self.bounded, indices[known])]
        return bounds

    def of_scalars(self, scalars: Array, columns: Columns) -> Declared:
        """The part that concerns these rising columns, by their places among them."""
        places = {index: place for place, index in enumerate(scalars.tolist())}
        low, high = self.bounds_of(scalars)
        return Declared(
            low,
            high,
            ~np.isin(scalars, self.bounded),
            np.isin(scalars, self.continuous),
            np.isin(scalars, [*columns.categories, *(columns.failure or ())[:1]]),
            None if self.inputs is None else np.flatnonzero(np.isin(scalars, self.inputs)),
            None if self.orders is None else [(places[i], places[j]) for i, j in self.orders],
            np.ones(len(scalars), bool),
        )

    def check_ranges(self, summary: Array, columns: Columns) -> None:
        """`summary` is that of the bounded columns."""
        least, most = summary.T[2:]
        for at in np.flatnonzero((least < self.low) | (most > self.high))[:1]:
            raise PlomError(
                f"Column {columns.label(self.bounded[at])} runs from {least[at]:g} to {most[at]:g} in the data, "
                f"outside its declared range, {self.low[at]:g} to {self.high[at]:g}. Widen the range, or correct "
                "the data."
            )


def _resolve_bounds(columns: Columns, positive: Any, bounds: Mapping[Any, Any] | None) -> tuple[Array, Array, Array]:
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


def _resolve_orders(columns: Columns, order: Any) -> list[tuple[int, int]] | None:
    if order is None:
        return None
    chains = [columns.resolve(chain).tolist() for chain in order] if isinstance(order, list | tuple) else [[]]
    if any(len(chain) < 2 or len(set(chain)) < len(chain) for chain in chains):
        raise PlomError(f"order is {order!r}. Give lists of columns, each from least to greatest, as [['min', 'max']].")
    return [pair for chain in chains for pair in pairwise(chain)]
