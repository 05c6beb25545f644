"""Everything that sampling needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.laws.generator import Generator, Recipe
from plomdist.reduction.basis import Basis
from plomdist.reduction.expansion import Absent
from plomdist.reduction.shaping import Shaping
from plomdist.reduction.whitening import Whitening
from plomdist.storage.chunks import StoredArray


class LawChoice(NamedTuple):
    """The law that the fit chose. Columns go by their indices."""

    law: str
    reason: str
    inputs: list[int]
    groups: list[list[int]]  # of coordinates: the scalars' places, and then the components'
    weighed_by: Sequence[int] = ()  # the columns that the rows' weights depend on; -1 for a field


def failure_among(scalars: Array, columns: Columns) -> tuple[int, Array] | None:
    """If runs may fail: the places among `scalars` of the failure's flag, and of the columns that failed runs have."""
    if not columns.failure:
        return None
    is_flag = scalars == columns.failure.flag
    return int(is_flag.argmax()), np.flatnonzero(~is_flag & ~columns.lost(scalars))


@dataclass
class Fit:
    """The law is a pure function of `coordinates` and `recipe`, so a store holds those and it is fitted again."""

    columns: Columns
    coordinates: Array  # (N, D), of the training rows
    basis: Basis
    variances: Array  # of the cells' principal components, those left out too
    shaping: Shaping
    recipe: Recipe
    choice: LawChoice
    notes: list[str]
    origin: str
    fingerprint: str  # of the data
    data_marks: list[str]  # by which no later output replaces the data's files
    fitted_generator: Generator | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a deep copy may outlive a temporary folder, so it holds what lies there."""
        if not self.basis.temporary or not self.basis.temporary.is_made:
            return vars(self)
        stored = {name: array for name, array in vars(self.basis).items() if isinstance(array, StoredArray)}
        size = sum(8 * math.prod(array.shape) for array in stored.values())
        limits.require_memory(2 * size, "A copy of this model", "Write it with `save` or `store=` instead.")
        arrays: dict[str, Any] = {name: array.read() for name, array in stored.items()}
        return vars(self) | {"basis": replace(self.basis, **arrays)}

    def generator(self, pool: Engine) -> Generator:
        """The fitted law, with the rules that its rows obey."""
        if self.fitted_generator is None:
            self.fitted_generator = self.recipe.fit(self.coordinates, pool)
        return self.fitted_generator

    @property
    def flag(self) -> int | None:
        """The coordinate that is 1 in a failed row."""
        return int(np.searchsorted(self.basis.scalars, self.columns.failure.flag)) if self.columns.failure else None

    def absent(self, indices: Array) -> Absent:
        """Which of these columns are masked, and which have no value in a failed row."""
        return Absent(self.columns.masked(indices), self.columns.lost(indices), self.flag)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening.of(self.coordinates, self.recipe.variances, self.recipe.paper.pca_tol)
