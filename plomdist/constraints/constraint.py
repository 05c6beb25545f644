"""What the kinds of constraint share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.checks import positive_number
from plomdist.constraints.quantities import Quantities
from plomdist.constraints.targets import DEFAULT_TOLERANCE, Targets
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.generator import Generator
from plomdist.reduction.basis import Basis
from plomdist.reduction.expansion import rebuild
from plomdist.reduction.shaping import Shaping

FARTHEST_MEAN = 5.0  # from the data's, in its standard deviations
SPREAD_RATIOS = (0.05, 8.0)
NO_VARIATION = "does not vary in the data, or only outside the principal components that pca_tol keeps"


@dataclass
class Setting:
    """What a constraint needs to know of a fitted model, and of the job."""

    columns: Columns
    basis: Basis
    shaping: Shaping
    coordinates: Array  # of the training rows
    pool: Engine
    n_samples: int  # on which the targets are judged
    generator: Callable[[], Generator]  # gives the fitted law
    flag: int | None  # the coordinate that is 1 in a failed row
    stated_spreads: dict[int, float] = field(default_factory=dict)  # by column, from all the constraints

    def quantities(self, indices: Array, matrix: Any = None) -> Quantities:
        """These columns as they are delivered, or `matrix` times them."""
        if matrix is None:
            return Quantities.picked(self.basis, self.shaping, indices)
        return Quantities.combined(self.basis, self.shaping, indices, matrix, self.pool)

    def training_rows(self, indices: Array) -> Array:
        """(N, len(indices))."""
        return rebuild(self.coordinates, self.basis.take(indices), self.shaping, indices)

    def check_count(self, count: int, nonlinear: bool = False) -> None:
        """Refuse more targets than the solver can take."""
        remedy = "Constrain fewer quantities (neighbouring points of a field add little), or raise pca_tol."
        most = min(limits.MOST_TARGETS, limits.MOST_TARGET_NUMBERS // (self.coordinates.shape[1] + 1))
        most = limits.MOST_NONLINEAR_TARGETS if nonlinear else most
        limits.refuse_over(most, count, "nonlinear targets" if nonlinear else "targets", remedy)


class Constraint(ABC):
    """Something known about the law of `columns`. A new kind is a subclass with a method `targets`.

    `tolerance` is the rms miss allowed, in units of the targets' scale; `name` is for messages and tables.
    """

    takes_categories = False

    def __init__(self, columns: Any, tolerance: float = DEFAULT_TOLERANCE, name: str | None = None) -> None:
        self.tolerance = positive_number("tolerance", tolerance)
        self.name = name or type(self).__name__
        if tolerance >= 1:
            raise PlomError(
                f"{self.name}'s tolerance is {tolerance:.0%}. For {tolerance:g}%, give {tolerance / 100:g}."
            )
        if isinstance(columns, set | frozenset):
            raise PlomError(f"{self.name}'s columns are a set, which has no order. Give a list.")
        self.columns = list(columns) if isinstance(columns, Iterator) else columns

    @abstractmethod
    def targets(self, setting: Setting) -> Targets:
        """The quantities that it looks at, their features, and the means wanted of those."""

    def stated_spreads(self, setting: Setting) -> dict[int, float]:
        """The standard deviations that it asks of columns, which another constraint's correlation needs."""
        return {}

    def resolve(self, setting: Setting) -> Array:
        """The indices of its columns."""
        try:
            indices = setting.columns.resolve(self.columns)
        except PlomError as error:
            raise PlomError(f"{self.name}: {error}") from None
        if not len(indices):
            raise PlomError(f"{self.name} names no columns. Give at least one.")
        for place in () if self.takes_categories else setting.columns.categories_among(indices):
            name, texts = setting.columns.label(indices[place]), setting.columns.categories[int(indices[place])]
            raise PlomError(
                f"{self.name}: {name} is a category, whose codes have no mean. Leave it out, or give the share of "
                f"one of its texts, as the mean of '{name}={texts[0]}'."
            )
        return indices

    def order(self, labels: Any, setting: Setting) -> Array | slice:
        """Where each of its columns is among `labels`, a pandas index. Labels that name none are positions."""
        if labels is None or type(labels).__name__ == "RangeIndex":
            return slice(None)
        names, places = (
            setting.columns.labels(self.resolve(setting)),
            {str(label): place for place, label in enumerate(labels)},
        )
        if all(name in places for name in names) and len(places) == len(labels):
            return np.array([places[name] for name in names])
        if (
            labels.dtype.kind not in "iu"
            and (missing := [name for name in names if name not in places])
            and missing != names
        ):
            raise PlomError(
                f"{self.name}'s values are labelled by column, but none is labelled {missing[0]!r}. Correct the labels."
            )
        return slice(None)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, tolerance {self.tolerance:g}>"


def far_means(labels: list[str], wanted: Array, mean: Array, std: Array) -> list[str]:
    """Objections to means that only extrapolation could reach. `std` is infinite for those to pass over."""
    distances = abs(wanted - mean) / std
    return [
        f"{labels[i]} = {wanted[i]:.4g} is {distances[i]:.3g} standard deviations from the data's {mean[i]:.4g}, "
        f"far outside the data (the limit is {FARTHEST_MEAN:g}). Check its units, or add simulations near it."
        for i in np.flatnonzero(distances > FARTHEST_MEAN)[:3]
    ]


def far_spreads(labels: list[str], wanted: Array, std: Array) -> list[str]:
    """Objections to standard deviations that are too unlike the data's `std`."""
    low, high = SPREAD_RATIOS
    return [
        f"{labels[i]} = {wanted[i]:.4g}, but the data's is {std[i]:.4g}, and a spread can only be made "
        f"{low:g} to {high:g} times the data's. Check its units, or add simulations with that spread."
        for i in np.flatnonzero((wanted < low * std) | (wanted > high * std))[:3]
    ]


def unmoved(labels: list[str], wanted: Array, stuck: Array) -> list[str]:
    """Objections to targets on quantities that cannot move."""
    return [
        f"{labels[i]} = {wanted[i]:.6g} cannot be met: that quantity {NO_VARIATION}. Drop the target, lower "
        "pca_tol, or add simulations in which it varies."
        for i in np.flatnonzero(stuck)[:3]
    ]
