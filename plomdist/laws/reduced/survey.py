"""What the chains' sums say about the law that they sampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.features import Tilt
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.law import CloudLaw
from plomdist.linalg import blend, homogeneous, mean_and_covariance, power


@dataclass
class Survey:
    law: CloudLaw
    matrices: int
    moment: Array  # the `second_moment` of all rows
    mean_cloud: Array
    agitation: Array  # a row's covariance about its own mean, averaged over the rows
    compliance: Array  # the displacement per unit force, (ν, ν)
    correlation: float  # between a chain's successive matrices
    averages: Array  # of the features, per matrix
    clouds: Array  # a few of the chains' last matrices, if there are nonlinear features

    @classmethod
    def of(cls, law: CloudLaw, sums: dict[str, Array]) -> "Survey":
        """From `run_chain`'s results, stacked."""
        (n_rows, n_components), size = law.rest.shape, law.subspace.size
        moment = sums["moment"].sum(axis=0)
        matrices = round(moment[-1, -1] / n_rows)
        mean_cloud = sums["cloud"].sum(axis=0) / matrices
        agitation = (moment[:-1, :-1] - matrices * mean_cloud.T @ mean_cloud) / (n_rows * (matrices - 1))
        # Lone kernels would give this compliance exactly; overlapping ones are softer.
        stiffness = law.stiffest * np.eye(n_components) + (law.tilt.quadratic if law.tilt else 0)
        sampled = agitation * n_rows / (size * law.temperature)
        compliance = blend(np.linalg.inv(stiffness), sampled, size * (matrices - 1))
        change = sums["change"].mean() / (2 * n_rows * agitation.trace()) if sums["change"].size else 1.0
        averages = sums["averages"].reshape(matrices, -1)
        clouds = sums["last_rows"][:4].reshape(-1, n_rows, n_components).astype(np.float64)
        return cls(law, matrices, moment, mean_cloud, agitation, compliance, 1 - float(change), averages, clouds)

    @property
    def softest(self) -> float:
        return 1 / float(np.linalg.eigvalsh(self.compliance)[-1])

    @property
    def imbalance(self) -> tuple[float, float]:
        """How far the rows are from mean 0 and covariance I, as an rms displacement per coordinate:
        in all, and beyond what sampling noise explains."""
        mean, covariance = mean_and_covariance(self.moment)
        stretch = np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0)) - 1
        square = (mean @ mean + stretch @ stretch) / len(mean)
        variance = self.law.temperature * self.compliance.trace() / len(mean)
        noise = variance * (1 + (len(mean) + 1) / 2) / self.moment[-1, -1]
        margin = 1 + 3 / len(mean)  # with few coordinates the noise is itself uncertain
        return float(square**0.5), float(max(square - margin * noise, 0) ** 0.5)

    @cached_property
    def _resting_moments(self) -> tuple[Array, Array]:
        """The mean cloud's mean second moment, and that of its projection."""
        rows = homogeneous(self.mean_cloud)
        projected = self.law.subspace.coordinates(rows)
        noise = np.pad(self.agitation, (0, 1)) / self.matrices
        return rows.T @ rows / len(rows) - noise, projected.T @ projected / len(rows)

    @property
    def overlap(self) -> Array:
        """For `System.product_response`. Agitation counts half as much in a square's variance as in its gradient."""
        return self._resting_moments[1] + np.pad(self.agitation, (0, 1)) / 2

    def predict(self, tilt: Tilt) -> tuple[Array, Array, Array]:
        """`moment`, `overlap` and `compliance` under a further quadratic tilt, if the springs are linear."""
        size = len(self.compliance)
        affine = np.eye(size + 1)
        affine[:-1, :-1] = stretch = np.linalg.inv(np.eye(size) + tilt.quadratic @ self.compliance)
        affine[-1, :-1] = -tilt.linear @ self.compliance @ stretch
        compliance = self.compliance @ stretch
        widening = (compliance - self.compliance) * self.law.temperature * self.law.subspace.size / len(self.mean_cloud)
        agitation = np.pad(self.agitation + widening, (0, 1))
        whole, projected = (affine.T @ moment @ affine for moment in self._resting_moments)
        return ((whole + agitation) * self.moment[-1, -1], projected + agitation / 2, (compliance + compliance.T) / 2)

    def rebalanced(self, tether: float, weigh: Weigh) -> CloudLaw:
        """The law whose resting cloud leaves room for just the agitation that was seen."""
        law, identity = self.law, np.eye(len(self.agitation))
        mean, covariance = mean_and_covariance(self.moment)
        stretch = power(covariance - self.agitation, -0.5, 0.02) @ power(identity - self.agitation, 0.5, 0.02)
        total, excess = self.imbalance
        rest = law.rest + (excess / total) ** 2 * ((law.rest - mean) @ stretch - law.rest)
        return replace(law, tilt=None).resting_at(rest, tether, weigh)
