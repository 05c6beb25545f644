"""From rows' coordinates to the values of some of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.basis import Basis, Modes
from plomdist.reduction.shaping import Shaping


class Absent(NamedTuple):
    """Which of k columns hold no value: in any row, and in a row whose coordinate `flag` says that it failed."""

    masked: Array
    lost: Array
    flag: int | None

    def blanked(self, values: Array, coordinates: Array) -> Array:
        values[:, self.masked] = np.nan
        if self.flag is not None:
            values[np.ix_(coordinates[:, self.flag] == 1, self.lost)] = np.nan
        return values


@dataclass(frozen=True)
class Expander:
    """(rows, D) -> (rows, len(indices)). A stored basis is read where this is called."""

    modes: Callable[[], Modes]
    shaping: Shaping
    indices: Array
    absent: Absent | None = None
    is_shaped: bool = True  # False if `shaping` is known to change none of these columns

    @classmethod
    def of(cls, basis: Basis, shaping: Shaping, indices: Array, absent: Absent | None = None) -> "Expander":
        own = shaping.restricted_to(indices)
        return cls(basis.window(indices), own, indices, absent, bool(own.covers(indices).any()))

    def loaded(self) -> "Expander":
        """With its part of the basis read now, once for all calls."""
        return replace(self, modes=partial(Modes, *self.modes()))

    def __call__(self, coordinates: Array, modes: Modes | None = None) -> Array:
        """The values that are delivered. A caller of many tiles passes `modes()`, so that they are read once."""
        values = (modes or self.modes()).expand(coordinates)
        values = self.shaping.apply(values, self.indices) if self.is_shaped else values
        return self.absent.blanked(values, coordinates) if self.absent else values


def rebuild(coordinates: Array, modes: Modes, shaping: Shaping, indices: Array) -> Array:
    """The values of training rows. They are not bent towards bounds: they return to the data's range and levels."""
    values = np.clip(modes.expand(coordinates), modes.low, modes.high)
    return shaping.restricted_to(indices).with_nearest_levels().to_levels(values, indices)
