"""A safeguarded Newton step on the multipliers (Eq. 55), with a ridge that is chosen as it goes."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.maths.features import Tilt
from plomdist.maths.linalg import blend, extreme_eigenvalues, power
from plomdist.maths.survey import Survey
from plomdist.maths.system import System

_RIDGES = np.geomspace(1e-2, 1e-9, 29)
_FINE_MISS = 0.004  # a smaller miss is not worth any distance from the data
_WORRYING_MISS = 0.02
_DISTANCE_PRICE = 0.15
_LONGEST_MOVE = 3.0  # per step, in standard deviations of the data


@dataclass
class Step:
    change: Array
    ridge: float
    distance: float  # the miss that a full step would remove
    settled: bool  # whether that is down to sampling noise
    softening: float  # the factor by which the softest spring may weaken


def newton_step(
    system: System, survey: Survey, multipliers: Array, residual: Array, unreachable: float
) -> Step:
    """The step towards `residual = ridge * multipliers`, shortened to where the linear model holds."""
    law = survey.law
    slopes, directions = np.linalg.eigh(_jacobian(system, survey))
    slopes = np.maximum(slopes, 0)
    now, miss = multipliers @ directions, residual @ directions
    compliance = survey.compliance.trace() / len(survey.compliance)

    def step_for(ridge: float) -> Array:
        return (miss - ridge * now) / (slopes + ridge)

    def price(ridge: float) -> float:
        """Weak directions buy a small gain with a long way from the data. This says when it is worth it."""
        after = now + step_for(ridge)
        square = ridge**2 * (after @ after) + unreachable**2
        distance = compliance * (slopes @ after**2)
        return np.log(square + _FINE_MISS**2) + square / _WORRYING_MISS**2 + _DISTANCE_PRICE * distance

    ridge = min(_RIDGES, key=price)
    gain = slopes * step_for(ridge)
    noise = law.temperature * slopes.sum() / survey.moment[-1, -1]
    root, best = power(survey.compliance, 0.5), None
    for damping in (
        1,
        10,
        100,
        1000,
    ):  # more damping drops the weak directions, which may allow a longer step
        full = (miss - ridge * now) / (slopes + ridge * damping)
        low, high = curvature_range(system.tilt(directions @ full), survey, root)
        # A spring that softens moves further than the linear model says; the first factor undoes that.
        move = np.sqrt(compliance * (slopes @ full**2))
        length = min(1 / (1 - 1.5 * low), 3 / max(high, 3), _LONGEST_MOVE / max(move, _LONGEST_MOVE))
        left = np.linalg.norm(gain - length * slopes * full)
        if best is None or left < best[0]:
            best = left, length * (directions @ full), 1 + length * low
        if length > 0.8:
            break
    assert best is not None
    _, change, softening = best
    while not _is_admissible(system.tilt(multipliers + change), law.stiffest):
        change = change / 2
    distance = float(np.linalg.norm(gain))
    return Step(change, ridge, distance, distance**2 < 3 * noise + _FINE_MISS**2, softening)


def curvature_range(tilt: Tilt, survey: Survey, root: Array) -> tuple[float, float]:
    """The least and greatest curvature of a tilt, and of none, in the coordinates that `root` scales."""
    if tilt.terms:
        cloud, subspace = survey.clouds[0], survey.law.subspace
        reach = 0.05 * len(cloud) ** 0.5 / np.linalg.norm(root, 2)
        here = tilt.gradient(cloud)

        def apply(move: Array) -> Array:
            return subspace.project(tilt.gradient(cloud + reach * move @ root) - here) @ root / reach

        start = subspace.project(here + 0.1 * here.std() * np.random.default_rng(0).normal(size=cloud.shape))
        low, high = extreme_eigenvalues(apply, start, 10) if start.any() else (0.0, 0.0)
    else:
        low, high = np.linalg.eigvalsh(root @ tilt.quadratic @ root)[[0, -1]]
    return min(low, 0.0), max(high, 0.0)


def _jacobian(system: System, survey: Survey) -> Array:
    """N times the covariance across matrices of their means of the features; Eq. 52 is its case m = N.

    Few matrices give that noisily, so it is blended with the Gauss–Newton model.
    """
    law, cloud = survey.law, survey.clouds[0]
    # Agitation counts half as much in a square's variance as in its gradient.
    calm = survey.mean_cloud + (cloud - survey.mean_cloud) / 2**0.5
    model = system.response(cloud, calm, law.subspace, survey.compliance)
    averages = system.split_averages(survey.averages)[0]
    centred = averages - averages.mean(axis=0)
    degrees = survey.matrices - 1
    return blend(model, centred.T @ centred * (len(cloud) / law.temperature / degrees), degrees)


def _is_admissible(tilt: Tilt, stiffest: float) -> bool:
    """Eq. 40: the tilted law exists while a lone kernel still confines."""
    return bool(np.linalg.eigvalsh(tilt.quadratic)[0] > -0.98 * stiffest)
