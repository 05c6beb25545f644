"""From rows' coordinates to the values of some of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.reduction.basis import Basis, Modes
from plomdist.reduction.shaping import Shaping


@dataclass(frozen=True)
class Expander:
    """(rows, D) -> (rows, len(indices)). A stored basis is read where this is called."""

    modes: Callable[[], Modes]
    shaping: Shaping
    indices: Array
    masked: Array | None = None  # of those, the ones that hold no values

    @classmethod
    def of(cls, basis: Basis, shaping: Shaping, indices: Array, masked: Array | None = None) -> "Expander":
        return cls(basis.window(indices), shaping.restricted_to(indices), indices, masked)

    def __call__(self, coordinates: Array) -> Array:
        return self.finish(self.modes().expand(coordinates))

    def finish(self, expanded: Array) -> Array:
        """The values that are delivered, from what the modes give."""
        values = self.shaping.apply(expanded, self.indices)
        if self.masked is not None:
            values[:, self.masked] = np.nan
        return values


def rebuild(coordinates: Array, modes: Modes, shaping: Shaping, indices: Array) -> Array:
    """The values of training rows. They are not bent towards bounds: they return to the data's range and levels."""
    values = np.clip(modes.expand(coordinates), modes.low, modes.high)
    return shaping.restricted_to(indices).with_nearest_levels().to_levels(values, indices)
