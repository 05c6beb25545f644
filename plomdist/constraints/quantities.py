"""What a constraint looks at: some columns, or linear combinations of them, as they are delivered."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.reduction.basis import Basis, Modes
from plomdist.reduction.expansion import Expander
from plomdist.reduction.shaping import Shaping

_TILE_NUMBERS = 1 << 21


@dataclass(frozen=True)
class Quantities:
    """(rows, D) coordinates -> (rows, k).

    They are `forms` of (coordinates, 1), plus `terms` from the columns that are warped, bounded or discrete. A term
    has those columns' expander, and the matrix that combines them; or None, if they are the quantities.
    """

    columns: Array
    forms: Array
    terms: list[tuple[Expander, Any]] = field(default_factory=list)
    units: Array | float = 1.0  # of the terms

    @classmethod
    def picked(cls, basis: Basis, shaping: Shaping, indices: Array) -> "Quantities":
        """The columns `indices` themselves."""
        modes = basis.take(indices)
        if not (modes.is_warped | shaping.covers(indices)).any():
            return cls(indices, modes.forms)
        expander = Expander(partial(Modes, *modes), shaping.restricted_to(indices), indices)
        return cls(indices, np.zeros((len(indices), 1)), [(expander, None)])

    @classmethod
    def combined(cls, basis: Basis, shaping: Shaping, indices: Array, matrix: Any, pool: Engine) -> "Quantities":
        """`matrix`, dense or sparse, has one column for each of `indices`."""
        groups = basis.groups(indices)
        items = [(matrix[:, at], basis.window(indices[at]), shaping.covers(indices[at])) for at in groups]
        sums, terms = pool.sum(_linear_part, list(enumerate(items)), len(items)), []
        for at in (group for group, bent in zip(groups, sums["bent"], strict=True) if bent):
            terms.append((Expander.of(basis, shaping, indices[at]), matrix[:, at]))
        return cls(indices, sums["forms"], terms)

    def __len__(self) -> int:
        return len(self.forms)

    def __call__(self, coordinates: Array) -> Array:
        values = np.tile(self.forms[:, -1], (len(coordinates), 1))
        if self.forms.shape[1] > 1:
            values += coordinates @ self.forms[:, :-1].T
        for expander, matrix in self.terms:
            modes = expander.modes()
            for rows in slices(len(coordinates), _TILE_NUMBERS // len(expander.indices)):
                columns = expander(coordinates[rows], modes)
                values[rows] += (columns if matrix is None else columns @ matrix.T) / self.units
        return values

    def standardised(self, centre: Array, units: Array) -> "Quantities":
        """(quantities − centre) / units. An infinite unit gives 0."""
        forms = np.column_stack([self.forms[:, :-1], self.forms[:, -1] - centre]) / units[:, None]
        return replace(self, forms=forms, units=self.units * units)


def _linear_part(item: tuple[int, tuple[Any, Callable[[], Modes], Array]], count: int) -> dict[str, Array]:
    """A block's part of the forms, unless some of its columns are not linear in the coordinates."""
    number, (matrix, window, shaped) = item
    modes = window()
    bent = bool((modes.is_warped | shaped).any())
    return {"forms": matrix @ modes.forms * (not bent), "bent": (np.arange(count) == number) * int(bent)}
