"""The mean of any function of some columns (Eq. 10)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.constraint import Constraint, Setting, far_means
from plomdist.constraints.targets import DEFAULT_TOLERANCE, Targets
from plomdist.errors import PlomError
from plomdist.linalg import spread


class Expectation(Constraint):
    """E{function(x)} = target, where x holds `columns` (by default all).

    `function` maps an array (rows, columns) to (rows, k), or to (rows,) for one target. It may be an
    indicator, whose target is a probability. The solver needs no `gradient`, and does not call it.
    A category comes as its codes, and a masked cell as NaN.
    """

    takes_categories = True

    def __init__(
        self,
        function: Callable[[Array], Any],
        target: Any,
        columns: Any = None,
        gradient: Callable[[Array], Any] | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        name: str | None = None,
    ) -> None:
        super().__init__(columns, tolerance, name)
        if not callable(function) or not (gradient is None or callable(gradient)):
            raise PlomError(f"{self.name}'s function or gradient cannot be called. Give a function of an array.")
        self.function = function
        self.target = numbers(f"{self.name}'s target", target).reshape(-1)

    def targets(self, setting: Setting) -> Targets:
        """One per output of the function."""
        indices, count = self.resolve(setting), len(self.target)
        setting.check_count(count, nonlinear=True)
        most = limits.MOST_TARGET_NUMBERS // len(setting.coordinates)
        limits.refuse_over(
            most, len(indices), f"columns in {self.name}", "Name only those that it uses, or use Linear."
        )
        masked = setting.columns.masked(indices)
        function, rows = (
            _Guarded(f"{self.name}'s function", self.function, (count,), masked),
            setting.training_rows(indices),
        )
        values = function(rows)
        std = spread(values)
        # What the data's rows do not vary in, samples beyond them still may.
        varies = std > 1e-12 * abs(values[0])
        scale = np.where(varies, std, np.maximum(abs(self.target - values[0]), 1e-4 * abs(self.target) + 1e-150))
        if (abs(values[1:] - function(rows[1:])) > 1e-3 * scale).any():
            raise PlomError(
                f"{self.name}'s function gives a row different values in different calls. It must treat each row "
                "by itself and draw no random numbers: average over a fixed sample of a random parameter instead."
            )
        is_chance = np.isin(values, (0, 1)).all(axis=0) & (self.target > 0) & (self.target < 1)
        scale[is_chance] = _scale_of_chances(self.target[is_chance], setting.n_samples)
        labels = [f"mean of output {output}" for output in range(count)]
        return Targets(
            setting.quantities(indices),
            function,
            self.target,
            scale,
            labels,
            objections=far_means(labels, self.target, values.mean(axis=0), np.where(varies & ~is_chance, std, np.inf)),
            probe=np.round(values.mean(axis=0) / scale, 4) + 0.0,
        )


def _scale_of_chances(chances: Array, count: int) -> Array:
    """At the default tolerance, a rare event is held to a tenth of its probability, or to its sampling error."""
    rare = np.minimum(chances, 1 - chances)
    return np.minimum(np.sqrt(rare * (1 - rare)), np.maximum(rare / 10, np.sqrt(rare / count)) / DEFAULT_TOLERANCE)


@dataclass
class _Guarded:
    """A user's function, whose faults become refusals that name it."""

    name: str
    function: Callable[[Array], Any]
    shape: tuple[int, ...]
    masked: Array

    def __call__(self, values: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(np.where(self.masked, np.nan, values)), dtype=np.float64)
        except MemoryError:
            raise
        except Exception as error:
            raise PlomError(
                f"{self.name} raised {error!r} on an array of shape {values.shape}. It must take (rows, columns)."
            ) from error
        shape = len(values), *self.shape
        if [length for length in result.shape if length != 1] != [length for length in shape if length != 1]:
            raise PlomError(
                f"{self.name} returned shape {result.shape} for {len(values)} rows and {self.shape[0]} target(s). "
                f"It must return shape {shape}."
            )
        result = result.reshape(shape)
        if not np.isfinite(result).all():
            row = values[np.argwhere(~np.isfinite(result))[0, 0]]
            raise PlomError(
                f"{self.name} is not finite at {np.array2string(row, precision=4, threshold=8)}. Define it there, or "
                "declare the columns' range with PLoM(positive=...) or PLoM(bounds=...)."
            )
        return result
