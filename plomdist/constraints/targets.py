"""The one interface between a constraint of any kind and the solver."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.quantities import Quantities

DEFAULT_TOLERANCE = 0.03
WORST_MISS = 0.25
_SHORT_STEP = 0.6

# (rows, D) coordinates -> the (rows, k) whitened misfits of some readings, and their (rows,) log-likelihoods
Likelihood = Callable[[Array], tuple[Array, Array]]


class Assessment(NamedTuple):
    """How some rows stand against a constraint's targets."""

    achieved: Array  # per target, in the user's units
    miss: Array  # per target, in units of its scale
    residual: Array  # per feature: how far its mean must fall


@dataclass(frozen=True)
class Products:
    """Features that are products of two quantities, where -1 stands for the number 1.

    Where the quantities are linear in the germ, the solver needs no rows to know their means.
    """

    left: Array
    right: Array

    def __call__(self, quantities: Array) -> Array:
        linear = int((self.right < 0).sum())  # these come first
        products = quantities.take(self.left, axis=1)
        products[:, linear:] *= quantities.take(self.right[linear:], axis=1)
        return products


@dataclass
class Targets:
    """The means of `features(quantities)`, (rows, k) -> (rows, targets), are to be `wanted`.

    scale: the unit of each target's miss, such as its feature's standard deviation in the data.
    assess: for targets that are not plain means. From the means of the features, which are then of a size near 1,
        and the number of rows, it gives an `Assessment`.
    weights: with `assess`, how much each feature counts; 0 for one that is only watched.
    objections: reasons why no sampling could meet the targets.
    probe: rounded values of a user's function, which show a resumed job what its code cannot: a file that it reads.
    errors: the standard errors of `wanted`. A miss counts only beyond them, which any `assess` must see to.
    likelihood: of readings, by which the law is weighted before any target is pursued.
    """

    quantities: Quantities
    features: Callable[[Array], Array]
    wanted: Array
    scale: Array
    labels: list[str]
    assess: Callable[[Array, int], Assessment] | None = None
    weights: Array | None = None
    objections: list[str] = field(default_factory=list)
    probe: Array | None = None
    likelihood: Likelihood | None = None
    errors: Array | float = 0.0
    worst_miss: float = WORST_MISS
    name: str = ""  # these two are the constraint's
    tolerance: float = DEFAULT_TOLERANCE

    def values(self, coordinates: Array) -> Array:
        """(rows, features), of a size near 1."""
        values = self.features(self.quantities(coordinates))
        return values if self.assess else (values - self.wanted) / self.scale

    def assessment(self, means: Array, count: int) -> Assessment:
        """What `count` rows achieve and miss, from the `means` of their scaled quantities."""
        if self.assess:
            achieved, miss, residual = self.assess(means, count)
        else:
            achieved, miss = self.wanted + self.scale * means, means - within_errors(means, self.errors / self.scale)
            residual = miss
        # Nothing would bring back a step that went too far into the targets' errors, so steps fall short.
        return Assessment(achieved, miss, residual * (_SHORT_STEP if np.any(self.errors) else 1))

    def is_met(self, miss: Array) -> bool:
        """Whether the misses, (targets,), are within the tolerances."""
        return rms(miss) <= self.tolerance and float(abs(miss).max()) <= max(self.worst_miss, self.tolerance)

    def describe_worst(self, assessment: Assessment) -> str:
        """The targets that are missed most, in words."""
        miss = assessment.miss
        worst = [index for index in np.argsort(-abs(miss), kind="stable")[:3] if abs(miss[index]) > abs(miss).max() / 5]
        details = "; ".join(
            f"{self.labels[i]} is {assessment.achieved[i]:.4g}, not {self.wanted[i]:.4g} ({abs(miss[i]):.2g} std off)"
            for i in worst
        )
        return f"{self.name} misses by {rms(miss):.1%} rms against a tolerance of {self.tolerance:.1%}: {details}."


def within_errors(miss: Array, errors: Array | float) -> Array:
    """The part of each miss that its target's standard error excuses. Together they are shrunk in proportion."""
    scores = np.divide(miss, errors, out=np.zeros(len(miss)), where=np.asarray(errors) > 0)
    return errors * np.clip(scores / max(rms(scores), 1), -1, 1)


def rms(miss: Array) -> float:
    """Targets that constant columns meet exactly do not dilute it."""
    return float(np.sqrt((miss**2).sum() / max(np.count_nonzero(miss), 1)))
