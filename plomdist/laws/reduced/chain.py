"""One chain of the reduced ISDE (Eqs. 94–98): a pure function of its state and its seed."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.laws.reduced import kernels
from plomdist.laws.reduced.features import Features
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.kernels import padded
from plomdist.laws.reduced.law import CloudLaw
from plomdist.laws.reduced.noise import Noise
from plomdist.laws.reduced.timing import Timing

_BATCH_NUMBERS = 1 << 18
_MODEL_ROWS = 1000  # kept for the Jacobian of nonlinear features
RUNAWAY = 500.0  # in standard deviations of the data


@dataclass
class Leg:
    """What every chain does in one round: `burn_in` steps, then so many matrices."""

    law: CloudLaw
    timing: Timing
    burn_in: int
    matrices: int
    seed: tuple[int, ...]
    features: Features | None = None  # to average over each matrix
    keep_rows: bool = False

    @cached_property
    def scheme(self) -> kernels.Scheme:
        law, tilt, basis = self.law, self.law.tilt, self.law.subspace.vectors
        keep, push, shake = self.timing.gains
        pulls = law.centres * ((1 - law.tether) * law.stiffest)
        quadratic = tilt.quadratic if tilt and tilt.quadratic.any() else np.zeros((1, 0))
        return kernels.Scheme(
            kernels.Mixture.of(law.centres, law.bandwidth**2, pulls),
            padded((law.bias - tilt.linear if tilt else law.bias).T),
            law.stiffest,
            padded(quadratic, columns=1),
            padded(basis),
            padded(basis.T),
            law.subspace.complement,
            len(basis),
            basis.shape[1],
            self.timing.time_step / 2,
            keep,
            push,
            shake * law.temperature**0.5,
        )


class Integrator:
    """A cloud in motion. Its state is its displacement from rest and its velocity, (2, N, ν)."""

    def __init__(self, leg: Leg, state: Array, weigh: Weigh = kernels.weighted_means) -> None:
        self.law, self.scheme, self.weigh = leg.law, leg.scheme, weigh
        self.n_rows, self.n_components = leg.law.rest.shape
        self.position, self.velocity = padded((leg.law.rest + state[0]).T), padded(state[1].T)
        shapes = self.position.shape, (2, self.n_rows), (self.n_components, self.scheme.n_vectors)
        self.work = tuple(padded(np.zeros(shape, np.float32)) for shape in shapes)

    @property
    def noise_shape(self) -> tuple[int, int]:
        return self.n_components, self.n_rows if self.scheme.complement else self.scheme.n_vectors

    @property
    def state(self) -> Array:
        return np.stack([self._rows(self.position) - self.law.rest, self._rows(self.velocity)], dtype=np.float32)

    def advance(self, noise: Array, clouds: Array) -> None:
        """Fill `clouds` with those that unit noise of shape (clouds, steps between them, *noise_shape) leads to."""
        tilt = self.law.tilt
        if self.weigh is kernels.weighted_means and not (tilt and tilt.terms):
            kernels.advance(self.scheme, (self.position, self.velocity), self.work, noise, clouds)
            return
        pull, mass, modal = self.work
        for cloud, steps in zip(clouds, noise, strict=True):
            for shocks in steps:
                kernels.drift(self.position, self.velocity, self.scheme.half_step)
                self.weigh(self.scheme.mixture, self.position, 0, pull, mass)
                if tilt and tilt.terms and abs(self.position).max() < RUNAWAY:
                    self._rows(pull)[:] -= tilt.nonlinear_gradient(self._rows(self.position))
                kernels.kick(self.scheme, self.position, self.velocity, pull, shocks, modal)
                kernels.drift(self.position, self.velocity, self.scheme.half_step)
            cloud[:] = self._rows(self.position)

    def _rows(self, tiles: Array) -> Array:
        return tiles[: self.n_components, : self.n_rows].T


def run_chain(chain: tuple[int, Array | None], leg: Leg, weigh: Weigh = kernels.weighted_means) -> dict[str, Array]:
    """A chain's new state, and sums over its matrices. A chain with no state yet starts as in Eq. 96."""
    (number, state), law, thinning = chain, leg.law, leg.timing.thinning
    noise = Noise([*leg.seed, number])
    if state is None:
        velocity = law.subspace.project(noise.draw(*law.rest.shape)) * law.temperature**0.5
        state = np.stack([np.zeros_like(velocity), velocity])
    cloud, rows = Integrator(leg, state, weigh), np.empty((leg.matrices, *law.rest.shape), np.float32)
    steps_at_once = max(1, _BATCH_NUMBERS // math.prod(cloud.noise_shape))
    for batch in slices(leg.burn_in, steps_at_once):
        cloud.advance(noise.draw(1, batch.stop - batch.start, *cloud.noise_shape), rows[:1])
    for batch in slices(leg.matrices, min(steps_at_once // thinning, _BATCH_NUMBERS // law.rest.size)):
        cloud.advance(noise.draw(batch.stop - batch.start, thinning, *cloud.noise_shape), rows[batch])
    state = cloud.state
    if not abs(state[0]).max() < RUNAWAY:
        rows[:] = law.rest  # the state tells of it; such rows must not reach the user's functions
    modelled = 1 + _MODEL_ROWS // len(law.rest) if leg.features and leg.features.nonlinear else 0
    kept = {"last_rows": rows[max(len(rows) - modelled, 0) :], "rows": rows if leg.keep_rows else rows[:0]}
    return {"state": state, **_sums(rows, leg.features), **kept}


def _sums(rows: Array, features: Features | None) -> dict[str, Array]:
    """In float64, a few matrices at a time, through buffers that are reused."""
    count, n_rows, n_components = rows.shape
    at_once = min(count, max(1, _BATCH_NUMBERS // rows[0].size // 4))
    clouds = np.ones((at_once, n_rows, n_components + 1))
    moments = np.empty((at_once, n_components + 1, n_components + 1))
    moment, averages = np.zeros_like(moments[0]), []
    for batch in slices(count, at_once):
        some = slice(batch.stop - batch.start)
        clouds[some, :, :-1] = rows[batch]
        np.matmul(clouds[some].transpose(0, 2, 1), clouds[some], out=moments[some])
        moment += moments[0] if at_once == 1 else moments[some].sum(axis=0)
        averages.append(features.averages(clouds[some], moments[some]) if features else np.empty((some.stop, 0)))
    flat, gaps = rows.reshape(count, -1), np.empty((at_once, rows[0].size), np.float32)
    change = np.empty(count - 1)
    for batch in slices(count - 1, at_once):
        gap = np.subtract(flat[1:][batch], flat[batch], out=gaps[: batch.stop - batch.start])
        change[batch] = np.einsum("ij,ij->i", gap, gap)
    cloud = rows.sum(axis=0, dtype=np.float64)
    return {"moment": moment, "cloud": cloud, "change": change, "averages": np.concatenate(averages)}
