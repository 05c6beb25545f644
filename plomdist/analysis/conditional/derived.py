"""Outputs that are functions of several columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from plomdist.analysis.conditional.runs import Runs
from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.limits import require_memory

MOST_VALUES = 1000


@dataclass(frozen=True, eq=False)
class Derived:
    """An output that is computed from columns, such as `Derived(lambda rows: rows.max(axis=1), "drift*")`.

    It serves wherever outputs are named: in `given`'s statistics, `sensitivity`, `chaos`, `suggest` and `optimize`.

    function: from the array (rows, columns) to (rows,) or (rows, k).
    columns: those that the function gets; None means all. Masked cells are NaN.
        A bare function stands for `Derived(function)`.
    name: how results call it; by default, the function's name.
    """

    function: Callable[[Array], Any]
    columns: Any = None
    name: str | None = None

    def labels(self, count: int) -> list[str]:
        """The names of its `count` values."""
        return [self._name] if count == 1 else [f"{self._name}[{place}]" for place in range(count)]

    def evaluate(self, runs: Runs) -> Array:
        """(rows, k) values at `runs`."""
        indices, name = runs.columns.resolve(self.columns), self._name
        runs.columns.refuse_masked(indices)
        remedy = "Name those that it needs, as in Derived(function, columns)."
        require_memory(8 * len(runs) * len(indices), f"The columns for the function {name}", remedy)
        arguments = np.where(runs.columns.masked(indices), np.nan, runs.values(indices))
        usage = f"It gets an array of the shape {arguments.shape}, and must return a number for each row."
        try:
            values = np.array(self.function(arguments), float)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise PlomError(f"The function {name} failed with {error!r}. {usage}") from error
        if values.ndim not in (1, 2) or len(values) != len(arguments) or not values.size:
            raise PlomError(f"The function {name} returned the shape {values.shape}. {usage}")
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise PlomError(f"The function {name} returned {values[row]} for {arguments[row]}. Keep it finite.")
        values = values.reshape(len(values), -1)
        if values.shape[1] > MOST_VALUES:
            raise PlomError(
                f"The function {name} returned {values.shape[1]:,} values per row, and the limit is "
                f"{MOST_VALUES:,}. Combine them, as by their maximum."
            )
        return values

    @property
    def _name(self) -> str:
        return self.name or getattr(self.function, "__name__", "function").strip("<>")


class Outputs:
    """What a question is about: k columns, the k values of a function, or 0 or 1 for "material=steel"."""

    def __init__(self, selector: Any, runs: Runs) -> None:
        self._runs = runs
        if level := runs.columns.level(selector):
            selector = Derived(partial(np.equal, level[1]), level[0], selector)
        self.derived = Derived(selector) if callable(selector) else selector if isinstance(selector, Derived) else None
        self.values = self.derived.evaluate(runs) if self.derived else np.zeros((0, 0))
        self.indices = np.zeros(0, int) if self.derived else runs.columns.resolve(selector)

    def __len__(self) -> int:
        return self.values.shape[1] + len(self.indices)

    def column(self, place: int) -> Array:
        """(rows, 1) values of one output."""
        return self.values[:, [place]] if self.derived else self._runs.values(self.indices[[place]])

    @property
    def are_lost(self) -> Array:
        """Whether a failed run lacks each output."""
        columns = self._runs.columns
        if self.derived:
            return np.full(len(self), columns.lost(columns.resolve(self.derived.columns)).any())
        return columns.lost(self.indices)

    def unanswered(self, *, by_draws: bool = False) -> Array:
        """The places of masked cells; and of categories, of which there are draws but no statistics."""
        columns = self._runs.columns
        return np.flatnonzero(
            columns.masked(self.indices) | np.isin(self.indices, [] if by_draws else [*columns.categories])
        )

    @property
    def labels(self) -> list[str]:
        return self.derived.labels(len(self)) if self.derived else self._runs.columns.labels(self.indices)
