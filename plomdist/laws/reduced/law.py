"""The law that a chain samples: the KDE on the diffusion-maps basis, balanced and tilted."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.features import Tilt
from plomdist.laws.reduced.kde import Weigh, bandwidths, kernel_means, squared_distances
from plomdist.laws.reduced.subspace import Subspace

_NEIGHBOURS = 8
_COLDEST = 0.01


@dataclass(frozen=True)
class CloudLaw:
    """The cloud is `rest` plus a motion in `subspace`. With w(u) the kernel-weighted mean of the centres,
    the force on it is ((1 − tether) w(u) − u) / bandwidth² + bias, less the gradient of the tilt."""

    centres: Array
    bandwidth: float
    subspace: Subspace
    rest: Array
    bias: Array
    own_weight: float  # the share of a point's weight that its own kernel has, on average
    balanced: bool = False
    tether: float = 0.0
    temperature: float = 1.0
    tilt: Tilt | None = None

    @property
    def stiffest(self) -> float:
        """The KDE's greatest curvature, that of a lone kernel."""
        return self.bandwidth**-2

    @property
    def rows_keep_apart(self) -> bool:
        """Whether each row feels only its own kernel, as with many components."""
        return self.own_weight > 0.95

    @property
    def typical_stiffness(self) -> float:
        """A guess, until chains have measured it. Overlapping kernels leave only the data's own, 1."""
        own = self.tether + (1 - self.tether) * self.own_weight
        return own * self.stiffest + 1 - own

    def resting_at(self, rest: Array, tether: float, weigh: Weigh) -> "CloudLaw":
        """With the bias that cancels the force on the cloud `rest`."""
        means, _ = kernel_means(rest, self.centres, self.bandwidth**2, self.centres, weigh)
        return replace(self, rest=rest, tether=tether, bias=(rest - (1 - tether) * means) * self.stiffest)


def untilted_law(latent: Array, subspace: Subspace, balance: bool, plain_kde: bool, weigh: Weigh) -> CloudLaw:
    """The papers' law or, with `balance`, the nearest one in which the training cloud is at rest.

    Projection takes the thermal agitation out of N − m directions but leaves the KDE's inward pull, so
    the papers' cloud shrinks. Balancing cancels that pull row by row. `plain_kde`, on the whole space, needs none.
    """
    n_rows = len(latent)
    silverman, bandwidth = bandwidths(*latent.shape)
    centres = latent * (bandwidth / silverman)
    _, log_mass = kernel_means(centres, centres, bandwidth**2, centres[:, :1], weigh)
    law = CloudLaw(centres, bandwidth, subspace, centres, np.zeros_like(latent), float(np.exp(-log_mass).mean()))
    if not balance:
        return replace(law, rest=subspace.project(latent))
    if plain_kde:
        return law
    # A tether as stiff as the data's own spread stops the cloud from sliding along a ring, and rows from
    # hopping between kernels too rarely for any run to average over.
    law = replace(law, balanced=True, tether=bandwidth**2)
    agitation = subspace.size / n_rows / law.typical_stiffness
    temperature = float(np.clip(4 * _curve_thickness(latent) / agitation, _COLDEST, 1))
    rest = latent * np.sqrt((1 - temperature * agitation) * n_rows / (n_rows - 1))
    return replace(law, temperature=temperature).resting_at(rest, law.tether, weigh)


def _curve_thickness(latent: Array) -> float:
    """The rows' variance across the curve that they lie on, where it is thinnest; infinite without a curve."""
    n_rows, n_components = latent.shape
    if n_components < 2 or n_rows < 5 * max(_NEIGHBOURS, n_components):
        return np.inf
    distances = squared_distances(latent[:: 1 + n_rows // 128], latent)
    patches = latent[np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]]
    patches -= patches.mean(axis=1, keepdims=True)
    variances, positions = np.linalg.eigh(patches @ patches.transpose(0, 2, 1))
    if np.median(variances[:, -1] - 0.75 * variances.sum(axis=1)) <= 1e-9:
        return np.inf
    along = positions[:, :, -1:]
    parabolas = np.linalg.qr(along ** np.arange(3))[0]
    across = (patches - parabolas @ (parabolas.transpose(0, 2, 1) @ patches)).reshape(-1, n_components)
    return float(np.linalg.eigvalsh(across.T @ across)[0]) / (len(patches) * (_NEIGHBOURS - 3))
