"""The law given a specimen's readings, by tempering: sequential Monte Carlo on the germ, with Crank–Nicolson steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, softmax

from plomdist.arrays import Array
from plomdist.constraints.targets import Likelihood
from plomdist.engines import Engine
from plomdist.errors import ConstraintError
from plomdist.laws.generator import Generator
from plomdist.laws.law import Law

_PARTICLES, _TASKS = 2000, 4
_MOST_STAGES = 60
_STAGE_STEPS = (1.0,) * 6  # the steps' lengths, relative to the tuned one
_LAST_STEPS = (1.0, 1.0, 1.0, 0.4, 0.15, 0.05)  # short ones are nearly always taken, so no two rows are equal
_ACCEPTANCE = 0.35
_FITTED_AXES = 24
_DIFFERENCE = 0.25  # of the germ, for slopes


@dataclass(frozen=True)
class _Specimen:
    """The readings, as a function of the germ."""

    generator: Generator
    likelihoods: list[Likelihood]

    def __call__(self, germs: Array, seed: list[int]) -> tuple[Array, Array]:
        """The (M, k) whitened misfits, and the (M,) logarithms of the posterior's density over the normal one."""
        coordinates, possible = self.generator.rows(germs)
        scores, logs = zip(*(likelihood(coordinates) for likelihood in self.likelihoods), strict=True)
        total = sum(logs) + self.generator.law.germ_log_weights(germs, seed)
        return np.hstack(scores), np.where(np.isnan(total) | (False if possible is None else ~possible), -np.inf, total)


class _Proposal(NamedTuple):
    """A normal law near the particles': standard, but along the (d, a) `axes` that the readings inform."""

    axes: Array
    mean: Array
    spreads: Array
    length: float  # of a step, where 1 is an independent draw

    def log_ratio(self, germs: Array) -> Array:
        """Of the standard normal density over this one."""
        along = germs @ self.axes
        return (((along - self.mean) / self.spreads) ** 2 - along**2).sum(axis=1) / 2

    def step(self, germs: Array, length: float, rng: np.random.Generator) -> Array:
        """New germs, by a step that leaves this law as it is."""
        noise, centre = rng.standard_normal(germs.shape), self.axes @ self.mean
        noise += (noise @ self.axes * (self.spreads - 1)) @ self.axes.T
        lengths = np.minimum(length * self.length * rng.lognormal(0, 0.7, (len(germs), 1)), 1)
        return centre + np.sqrt(1 - lengths**2) * (germs - centre) + lengths * noise


class _Particles(NamedTuple):
    germs: Array
    logs: Array  # as `_Specimen` gives them
    moves: Array  # the share of its last steps that each one took


@dataclass(frozen=True, kw_only=True)
class PosteriorLaw(Law):
    """Each germ is the end of a short Metropolis chain from one of the particles. The lift is the prior's."""

    specimen: _Specimen
    particles: _Particles
    proposal: _Proposal
    plausibility: float  # the chance that a specimen of the prior law gives readings as unusual as these

    def lift(self, germs: Array) -> Array:
        """(M, germ_size) -> (M, D)."""
        return self.specimen.generator.law.lift(germs)

    def germs(self, seed: list[int], count: int) -> Array:
        """(count, germ_size) draws of the posterior."""
        starts = np.resize(np.random.default_rng([*seed, 1]).permutation(_PARTICLES), count)
        start = _Particles(*(own[starts] for own in self.particles))
        return _metropolis((start, [*seed, 2]), self.specimen, self.proposal, 1.0, _LAST_STEPS).germs


def posterior_law(generator: Generator, likelihoods: list[Likelihood], seed: int, pool: Engine) -> PosteriorLaw:
    """The likelihood's power rises from 0 to 1, each time by as much as halves the particles' effective number."""
    specimen, prior = _Specimen(generator, likelihoods), generator.law
    particles, power, length = pool.once(_first_particles, specimen, seed), 0.0, 1.0
    for stage in range(_MOST_STAGES + 1):
        was_whole = power == 1
        particles, power = pool.once(_tempered, particles, power, stage == _MOST_STAGES)
        proposal = pool.once(_fit_proposal, specimen, particles.germs, power, length)
        parts = zip(*(np.split(own, _TASKS) for own in particles), strict=True)
        tasks = [(_Particles(*part), [seed, stage, task, 3]) for task, part in enumerate(parts)]
        moved = pool.map(_metropolis, tasks, specimen, proposal, power, _STAGE_STEPS, label=f"Tempering {stage + 1}")
        particles = _Particles(*map(np.concatenate, zip(*moved, strict=True)))
        length = min(length * np.exp(3 * (particles.moves.mean() - _ACCEPTANCE)), 3)
        if was_whole:
            break
    return PosteriorLaw(
        name=prior.name,
        germ_size=prior.germ_size,
        score=prior.score,
        has_normal_germs=False,
        keeps_moments=False,
        specimen=specimen,
        particles=particles,
        proposal=proposal,
        plausibility=pool.once(_plausibility, specimen, particles.germs, proposal.axes),
    )


def _first_particles(specimen: _Specimen, seed: int) -> _Particles:
    germs = np.random.default_rng([seed, 4]).standard_normal((_PARTICLES, specimen.generator.law.germ_size))
    logs = specimen(germs, [seed, 5])[1]
    if not np.isfinite(logs).any():
        raise ConstraintError("Nearly all rows fail or break a rule of the data, so none gives the readings. Add runs.")
    return _Particles(germs, logs, np.zeros(_PARTICLES))


def _tempered(particles: _Particles, power: float, is_last: bool) -> tuple[_Particles, float]:
    """The particles resampled for the next power, and that power."""
    alive = np.flatnonzero(np.isfinite(particles.logs))

    def spare(log_rise: float) -> float:
        return 1 / (softmax(np.exp(log_rise) * particles.logs[alive]) ** 2).sum() - len(alive) / 2

    rise = 1 - power
    if rise and not is_last and spare(np.log(rise)) < 0:
        rise = np.exp(brentq(spare, -700, np.log(rise), xtol=1e-3))
    ends = np.cumsum(softmax(rise * particles.logs[alive]))
    chosen = alive[np.searchsorted(ends, (np.arange(_PARTICLES) + 0.5) / _PARTICLES)]
    return _Particles(*(own[chosen] for own in particles)), 1.0 if rise == 1 - power else power + rise


def _fit_proposal(specimen: _Specimen, germs: Array, power: float, length: float) -> _Proposal:
    """The axes are those of the misfits' slopes. The particles give the spreads along the first, and the slopes
    those along the rest, as in Gauss and Newton's method."""
    size = germs.shape[1]
    points = germs[:: len(germs) // int(np.clip(len(germs) // (2 * size), 1, 50))]
    around = points[:, None] + _DIFFERENCE * np.eye(size + 1, size)
    scores = specimen(around.reshape(-1, size), [0])[0].reshape(len(points), size + 1, -1)
    slopes = np.hstack([*(scores[:, :-1] - scores[:, -1:])]) / (_DIFFERENCE * len(points) ** 0.5)
    axes, strengths, _ = np.linalg.svd(np.nan_to_num(slopes), full_matrices=False)
    axes = axes[:, : max(_FITTED_AXES, (strengths > 0.1).sum())]
    variances, first = 1 / (1 + power * strengths[: axes.shape[1]] ** 2), slice(_FITTED_AXES)
    variances[first], turn = np.linalg.eigh(np.atleast_2d(np.cov(germs @ axes[:, first], rowvar=False)))
    axes[:, first] = axes[:, first] @ turn
    return _Proposal(axes, germs.mean(axis=0) @ axes, np.sqrt(np.maximum(variances, 1e-12)), length)


def _metropolis(
    task: tuple[_Particles, list[int]], specimen: _Specimen, proposal: _Proposal, power: float, steps: tuple[float, ...]
) -> _Particles:
    """Steps that leave the law normal(germ) × likelihood^power as it is."""
    (germs, logs, _), seed = task
    rng, moves = np.random.default_rng(seed), np.zeros(len(germs))
    for number, length in enumerate(steps):
        trial = proposal.step(germs, length, rng)
        trial_logs = specimen(trial, [*seed, number, 1])[1]
        gain = power * (trial_logs - logs) + proposal.log_ratio(trial) - proposal.log_ratio(germs)
        taken = gain > -rng.standard_exponential(len(germs))
        germs, logs = np.where(taken[:, None], trial, germs), np.where(taken, trial_logs, logs)
        moves += taken / len(steps)
    return _Particles(germs, logs, moves)


def _plausibility(specimen: _Specimen, germs: Array, axes: Array) -> float:
    """Under a linear law, the sum below is the readings' squared Mahalanobis distance from the prior's."""
    scores = specimen(germs, [0])[0]
    distance = ((scores**2).sum() + ((germs @ axes) ** 2).sum()) / len(germs) - axes.shape[1]
    return float(chdtrc(scores.shape[1], max(distance, 0)))
