"""The papers' law. Its germs are the rows of the ISDE's clouds, in whitened principal coordinates."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.laws.law import Law, Training
from plomdist.laws.reduced.cloud import Cloud, make_cloud
from plomdist.laws.reduced.diffusion import DiffusionBasis, diffusion_basis
from plomdist.laws.reduced.isde import run_chain
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.subspace import Subspace
from plomdist.laws.reduced.tiles import is_long, weigher
from plomdist.laws.reduced.timing import Timing, derive_timing
from plomdist.laws.scale import Scale
from plomdist.reduction.whitening import Whitening

_FEWEST_MATRICES = 16  # of a chain, so that its burn-in is a small share of the work
_BATCH_NUMBERS = 1 << 22
_MOST_SHARED_NUMBERS = 100_000_000  # every MPI rank holds the chains whose steps are shared


@dataclass(frozen=True, kw_only=True)
class ReducedLaw(Law):
    cloud: Cloud
    timing: Timing
    scales: list[Scale]  # of the scalars, if the fit set any apart
    whitening: Whitening
    weigh: Weigh | None = None  # what shares each step among the workers

    @property
    def is_linear(self) -> bool:
        return not self.scales

    @property
    def settings(self) -> dict[str, float]:
        return {"tether": self.cloud.tether, **asdict(self.timing)}

    def germs(self, seed: list[int], count: int) -> Array:
        """Row i is in matrix i // N of one chain, and started from training row i % N."""
        rows = run_chain(self.cloud, self.timing, seed, -(-count // len(self.cloud.rest)), self.weigh)
        return rows.reshape(-1, self.germ_size)[:count]

    def lift(self, germs: Array) -> Array:
        variables = self.whitening.undo(germs)
        for place, scale in enumerate(self.scales):
            variables[:, place] = scale.decode(variables[:, place])
        return variables

    def spread_over(self, pool: Engine, batches: int, count: int) -> "ReducedLaw | None":
        are_idle = pool.shares_steps and pool.workers >= 2 * batches
        if are_idle and is_long(*self.cloud.rest.shape) and count * self.germ_size <= _MOST_SHARED_NUMBERS:
            return replace(self, weigh=weigher(pool, *self.cloud.rest.shape))
        return None

    def batch_rows(self, count: int, batches: int | None) -> int:
        matrices = -(-count // (n_rows := len(self.cloud.rest)))
        if not batches:
            longest = max(_BATCH_NUMBERS // self.cloud.rest.size, _FEWEST_MATRICES)
            batches = max(2 * min(matrices // (2 * _FEWEST_MATRICES), 32), -(-matrices // longest), 2)
        return n_rows * -(-matrices // batches)

    def fewest_rows(self) -> int:
        return max(super().fewest_rows(), 5 * len(self.cloud.rest))


@dataclass(frozen=True)
class PaperSettings:
    """The arguments of `PLoM` that only this law has."""

    pca_tol: float = 1e-6
    epsilon: float | None = None
    n_basis: int | None = None
    balance: bool = True

    def diffusion(self, latent: Array, pool: Engine) -> DiffusionBasis:
        size = self.n_basis and min(self.n_basis, len(latent))
        basis = diffusion_basis(latent, self.epsilon, size, weigher(pool, *latent.shape), pool.once)
        return basis._replace(vectors=np.ascontiguousarray(basis.vectors))  # as it will be once stored


def fit_reduced_law(
    training: Training,
    settings: PaperSettings,
    diffusion: DiffusionBasis | None,
    timing: dict[str, float],
    pool: Engine,
) -> ReducedLaw:
    """`timing` holds the parts of `Timing` that the user set."""
    variables = training.variables.copy()
    scales = [Scale.of(values, domain) for values, domain in zip(variables.T, training.domains, strict=False)]
    for place, scale in enumerate(scales):
        variables[:, place] = scale.encode(variables[:, place])
    whitening = pool.once(Whitening.of, variables, training.variances, settings.pca_tol)
    latent = whitening.apply(variables)
    subspace = pool.once(Subspace.spanned_by, (diffusion or settings.diffusion(latent, pool)).vectors)
    cloud = make_cloud(
        latent, subspace, settings.balance, settings.n_basis == len(latent), weigher(pool, *latent.shape)
    )
    # Unless something holds them, points wander from kernel to kernel, or the whole cloud shrinks.
    softest = cloud.typical_stiffness if cloud.is_harmonic else min(cloud.typical_stiffness, 1 + cloud.tether)
    return ReducedLaw(
        name="reduced",
        germ_size=latent.shape[1],
        groups=[np.arange(variables.shape[1])],
        has_normal_germs=False,
        has_independent_rows=settings.n_basis == len(latent),
        keeps_moments=settings.balance,
        cloud=cloud,
        timing=derive_timing(softest, cloud.stiffest, cloud.is_harmonic, timing),
        scales=scales,
        whitening=whitening,
    )
