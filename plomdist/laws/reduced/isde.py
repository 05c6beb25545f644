"""One chain of the reduced ISDE (Eqs. 94–98): a pure function of its seed."""

import math
from functools import partial

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.laws.noise import Noise
from plomdist.laws.reduced import kernels
from plomdist.laws.reduced.cloud import Cloud
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.kernels import padded
from plomdist.laws.reduced.timing import Timing

_BATCH_NUMBERS = 1 << 18


class Integrator:
    """A cloud in motion, from a position and a velocity, each (N, ν). `weigh` spreads each step over workers."""

    def __init__(self, cloud: Cloud, timing: Timing, position: Array, velocity: Array, weigh: Weigh | None) -> None:
        self.steps = partial(kernels.verlet_steps.py_func, weigh) if weigh else kernels.advance
        (n_rows, n_components), basis = cloud.rest.shape, cloud.subspace.vectors
        pulls = cloud.centres * ((1 - cloud.tether) * cloud.stiffest)
        self.scheme = kernels.Scheme(
            kernels.Gaussians.of(cloud.centres, cloud.bandwidth**2, pulls),
            padded(cloud.bias.T),
            cloud.stiffest,
            padded(basis),
            padded(basis.T),
            cloud.subspace.complement,
            n_rows,
            basis.shape[1],
            timing.time_step / 2,
            *timing.gains,
        )
        self.state = padded(position.T), padded(velocity.T)
        self.noise_shape = n_components, n_rows if cloud.subspace.complement else basis.shape[1]
        shapes = self.state[0].shape, (2, n_rows), (n_components, basis.shape[1])
        self.work = tuple(padded(np.zeros(shape, np.float32)) for shape in shapes)

    def advance(self, noise: Array, clouds: Array) -> None:
        """Fill `clouds` with those that unit noise of shape (clouds, steps between them, *noise_shape) leads to."""
        self.steps(self.scheme, self.state, self.work, noise, clouds)


def run_chain(cloud: Cloud, timing: Timing, seed: list[int], matrices: int, weigh: Weigh | None) -> Array:
    """(matrices, N, ν) float32, after the burn-in. The chain starts as in Eq. 96."""
    noise = Noise(seed)
    chain = Integrator(cloud, timing, cloud.rest, cloud.subspace.project(noise.draw(*cloud.rest.shape)), weigh)
    rows = np.empty((matrices, *cloud.rest.shape), np.float32)
    steps_at_once = max(1, _BATCH_NUMBERS // math.prod(chain.noise_shape))
    for batch in slices(timing.burn_in, steps_at_once):
        chain.advance(noise.draw(1, batch.stop - batch.start, *chain.noise_shape), rows[:1])
    for batch in slices(matrices, steps_at_once // timing.thinning):
        chain.advance(noise.draw(batch.stop - batch.start, timing.thinning, *chain.noise_shape), rows[batch])
    return rows
