"""The mean of any function of some columns (Eq. 10)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.base import Constraint, Setting, assess_features, assess_means, far_means, unmoved
from plomdist.errors import PlomError
from plomdist.laws.reduced.features import Products
from plomdist.laws.reduced.solver.nonlinear import Function
from plomdist.laws.reduced.solver.system import DEFAULT_TOLERANCE
from plomdist.laws.reduced.solver.targets import WORST_MISS, Targets
from plomdist.reduction.shaping import tilted_shares

_GRADIENT_ERROR = 0.02


class Expectation(Constraint):
    """E{function(x)} = target, where x holds `columns` (by default all).

    `function` maps an array (rows, columns) to (rows, k), or to (rows,) for one target. `gradient`, if
    given, maps it to (rows, k, columns); otherwise differences are taken.
    """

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
        self.function, self.gradient = function, gradient
        self.target = numbers(f"{self.name}'s target", target).reshape(-1)

    def bind(self, setting: Setting) -> tuple[Targets, list[Any]]:
        indices, count = self.resolve(setting), len(self.target)
        setting.check_count(count, nonlinear=True)
        most = limits.MOST_TARGET_NUMBERS // len(setting.training)
        limits.refuse_over(
            most, len(indices), f"columns in {self.name}", "Name only those that it uses, or use Linear."
        )
        forms = setting.basis.take(indices).forms
        function = _Guarded(f"{self.name}'s function", self.function, (count,))
        gradient = self.gradient and _Guarded(f"{self.name}'s gradient", self.gradient, (count, len(indices)))
        ranges = setting.shaping.ranges_of(indices)
        discrete = np.flatnonzero(np.isin(indices, setting.shaping.discrete)).tolist()
        levels = {place: found for place in discrete if len(found := setting.shaping.levels_of(indices[place])[0])}
        labels = [f"mean of output {output}" for output in range(count)]
        if len(indices) == len(levels) == 1:
            return self._bind_to_levels(setting, indices, function, labels)
        levels = levels if len(levels) < len(indices) else {}  # something must be free to move
        features = Function(forms, ranges, levels, function, gradient, self.target, setting.training)
        values = features.values(setting.training)
        if not np.allclose(values[1:], features.values(setting.training[1:]), rtol=1e-3, atol=1e-3):
            raise PlomError(
                f"{self.name}'s function gives a row different values in different calls. It must treat each row "
                "by itself and draw no random numbers: average over a fixed sample of a random parameter instead."
            )
        if gradient and (error := features.derivative_error(setting.training)) > _GRADIENT_ERROR:
            raise PlomError(
                f"{self.name}'s gradient differs from its function's own slope by {error:.0%}. Correct it (its "
                "shape is rows × targets × columns), or leave it out."
            )
        stuck = features.constant & (abs(values[0]) > WORST_MISS / 10)
        targets = Targets(
            self.name,
            self.tolerance,
            labels,
            self.target,
            forms,
            setting.no_products(),
            partial(assess_features, self.target, features.units),
            features,
            columns=indices,
            moves_mean=np.delete(indices, list(levels)),
            moves_spread=np.delete(indices, list(levels)),
            objections=unmoved(labels, self.target, stuck)
            + far_means(labels, self.target, features.data_mean, np.where(features.constant, np.inf, features.units)),
        )
        return targets, [indices, self.target, np.round(values, 4) + 0.0, gradient is None]

    def _bind_to_levels(
        self, setting: Setting, indices: Array, function: Callable[[Array], Array], labels: list[str]
    ) -> tuple[Targets, list[Any]]:
        """A function of one discrete column sets that column's frequencies; the other columns follow its mean."""
        (levels, shares), modes = setting.shaping.levels_of(indices[0]), setting.basis.take(indices)
        values = function(levels[:, None])
        units = np.maximum(np.sqrt(shares @ (values - shares @ values) ** 2), 1e-4 * abs(self.target) + 1e-150)
        features = (values - self.target) / units
        shares = tilted_shares(shares, features.T)
        offset = np.column_stack([modes.vectors, modes.mean - shares @ levels]) / modes.std
        met = assess_means(self.target, units, shares @ features)
        targets = Targets(
            self.name,
            self.tolerance,
            labels,
            self.target,
            offset,
            Products.linear(offset),
            lambda summary: met._replace(residual=summary.mean),
            objections=unmoved(labels, self.target, (np.ptp(values, axis=0) == 0) & (abs(met.miss) > WORST_MISS)),
            level_shares={int(indices[0]): shares},
        )
        return targets, [indices, self.target, np.round(features, 4) + 0.0]


@dataclass
class _Guarded:
    """A user's function, whose faults become refusals that name it."""

    name: str
    function: Callable[[Array], Any]
    shape: tuple[int, ...]

    def __call__(self, values: Array) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(values.copy()), dtype=np.float64)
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
