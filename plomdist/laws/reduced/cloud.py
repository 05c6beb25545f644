"""The force on the cloud of N rows: that of the kernel density, on the diffusion-maps basis, and balanced."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.kde import Weigh, bandwidths, kernel_means
from plomdist.laws.reduced.subspace import Subspace


@dataclass(frozen=True)
class Cloud:
    """The cloud is `rest` plus a motion in `subspace`. With w(u) the kernel-weighted mean of the centres,
    the force on it is ((1 − tether) w(u) − u) / bandwidth² + bias."""

    centres: Array
    bandwidth: float
    subspace: Subspace
    rest: Array
    bias: Array
    own_weight: float  # the share of a point's weight that its own kernel has, on average
    tether: float = 0.0

    @property
    def stiffest(self) -> float:
        """The density's greatest curvature, that of a lone kernel."""
        return self.bandwidth**-2

    @property
    def typical_stiffness(self) -> float:
        """Kernels that overlap leave only the curvature of the data's own law, 1."""
        own = self.tether + (1 - self.tether) * self.own_weight
        return own * self.stiffest + 1 - own

    @property
    def is_harmonic(self) -> bool:
        """Whether each row stays near one point, as it does with many components or on a narrow, balanced basis."""
        return self.own_weight > 0.95 or (self.tether > 0 and self.subspace.size < len(self.rest) / 4)


def make_cloud(latent: Array, subspace: Subspace, balance: bool, plain_kde: bool, weigh: Weigh) -> Cloud:
    """The papers' force or, with `balance`, the nearest one under which the training cloud is at rest.

    Projection takes the thermal motion out of N − m directions but leaves the density's inward pull, so
    the papers' cloud shrinks. Balancing cancels that pull row by row. `plain_kde`, on the whole space, needs none.
    """
    n_rows = len(latent)
    silverman, bandwidth = bandwidths(*latent.shape)
    centres = latent * (bandwidth / silverman)
    _, log_mass = kernel_means(centres, centres, bandwidth**2, centres[:, :1], weigh)
    cloud = Cloud(centres, bandwidth, subspace, centres, np.zeros_like(latent), float(np.exp(-log_mass).mean()))
    if not balance:
        return replace(cloud, rest=subspace.project(latent))
    if plain_kde:
        return cloud
    # A tether as stiff as the data's own spread stops the cloud from sliding along a ring, and rows from
    # hopping between kernels too rarely for any run to average over.
    cloud = replace(cloud, tether=bandwidth**2)
    thermal_variance = subspace.size / n_rows / cloud.typical_stiffness
    rest = latent * np.sqrt((1 - thermal_variance) * n_rows / (n_rows - 1))
    means, _ = kernel_means(rest, centres, bandwidth**2, centres, weigh)
    return replace(cloud, rest=rest, bias=(rest - (1 - cloud.tether) * means) * cloud.stiffest)
