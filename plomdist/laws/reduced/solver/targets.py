"""The one interface between a constraint of any kind and the solver."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.features import Nonlinear, Products
from plomdist.linalg import mean_and_covariance

WORST_MISS = 0.25


class Summary(NamedTuple):
    """Some rows' statistics of a constraint's variables."""

    mean: Array
    variance: Array
    covariance: Array  # of the constraint's pairs
    features: Array  # the means of its nonlinear features


class Assessment(NamedTuple):
    achieved: Array  # per target, in the user's units
    miss: Array  # per target, in standard deviations
    residual: Array  # per feature, products first: its mean less its target
    raw: Array  # two rows, Eq. 59's b and E{h}


def _no_columns() -> Array:
    return np.zeros(0, np.int64)


@dataclass
class Targets:
    """A constraint in the latent coordinates."""

    name: str
    tolerance: float
    labels: list[str]
    wanted: Array
    forms: Array  # its variables, as linear forms of (latent, 1)
    products: Products
    assess: Callable[[Summary], Assessment]
    nonlinear: Nonlinear | None = None
    pairs: Array = field(default_factory=lambda: np.zeros((2, 0), np.int64))
    columns: Array | None = None  # the data's columns, where those are the variables
    moves_mean: Array = field(default_factory=_no_columns)  # columns whose mean it has a say in
    moves_spread: Array = field(default_factory=_no_columns)
    level_shares: dict[int, Array] = field(default_factory=dict)  # discrete columns whose frequencies it sets
    objections: list[str] = field(default_factory=list)  # why no sampling could meet it
    worst_miss: float = WORST_MISS

    def assess_moment(self, moment: Array, features: Array) -> Assessment:
        """From the latent rows' `second_moment` and the means of the nonlinear features."""
        mean, covariance = mean_and_covariance(moment)
        slopes = self.forms[:, :-1]
        spread = slopes @ covariance
        first, second = self.pairs
        variance, pairs = (np.einsum("ij,ij->i", spread, slopes), np.einsum("ij,ij->i", spread[first], slopes[second]))
        return self.assess(Summary(slopes @ mean + self.forms[:, -1], np.maximum(variance, 0), pairs, features))

    def assess_values(self, batches: Iterable[Array]) -> Assessment:
        """From the variables themselves, as delivered, some rows at a time."""
        count, origin = 0, self.forms[:, -1]
        sums: list[Array] = [np.zeros(())] * 4
        for variables in batches:
            near = variables - origin
            pairs = (near.T @ near)[tuple(self.pairs)] if self.pairs.size else np.zeros(0)
            features = self.nonlinear.values_at(variables).sum(axis=0) if self.nonlinear else np.zeros(0)
            parts = near.sum(axis=0), (near**2).sum(axis=0), pairs, features
            count, sums = count + len(near), [total + part for total, part in zip(sums, parts, strict=True)]
        mean, square, product, features = (np.asarray(total) / count for total in sums)
        unbias = count / max(count - 1, 1)
        variance, covariance = np.maximum(square - mean**2, 0), product - mean[self.pairs].prod(axis=0)
        return self.assess(Summary(origin + mean, variance * unbias, covariance * unbias, features))

    def rms(self, miss: Array) -> float:
        """Targets that constant columns meet exactly do not dilute it."""
        return float(np.sqrt((miss**2).sum() / max(np.count_nonzero(miss), 1)))

    def is_met(self, miss: Array) -> bool:
        return self.rms(miss) <= self.tolerance and float(abs(miss).max()) <= max(self.worst_miss, self.tolerance)

    def describe_worst(self, assessment: Assessment) -> str:
        miss = assessment.miss
        worst = [index for index in np.argsort(-abs(miss), kind="stable")[:3] if abs(miss[index]) > abs(miss).max() / 5]
        details = "; ".join(
            f"{self.labels[i]} is {assessment.achieved[i]:.4g}, not {self.wanted[i]:.4g} ({abs(miss[i]):.2g} std off)"
            for i in worst
        )
        return f"{self.name} misses by {self.rms(miss):.1%} rms against a tolerance of {self.tolerance:.1%}: {details}."
