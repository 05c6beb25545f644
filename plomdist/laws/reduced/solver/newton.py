"""A safeguarded Newton step on the multipliers (Eq. 55), with a ridge that is chosen as it goes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import norm

from plomdist.arrays import Array
from plomdist.laws.reduced.features import Tilt
from plomdist.laws.reduced.solver.system import Residual, System
from plomdist.laws.reduced.survey import Survey
from plomdist.linalg import blend, extreme_eigenvalues

_RIDGES = np.geomspace(1e-2, 1e-9, 29)
_DAMPINGS = (1, 10, 100, 1000)
_LAST_STEP = 0.012  # what such a step leaves is below the noise of a trial
_FINE_MISS = 0.006  # a smaller miss is not worth much distance from the data
_WORRYING_MISS = 0.01
_DISTANCE_PRICE = 0.15
_LONGEST_MOVE = 3.0  # per step, in standard deviations of the data
_MOST_SOFTENING = 0.3  # per step
_MOST_MODEL_STEPS = 8


@dataclass
class Step:
    change: Array
    ridge: float
    distance: float  # the miss that a full step would remove
    noise: float  # the sampling noise in that, per root of a row
    length: float  # as a share of the full step
    softening: float  # the factor by which the softest spring may weaken

    @property
    def is_linear(self) -> bool:
        """Whether the Jacobian is much the same at both ends."""
        return self.length > 0.85

    def is_last(self, survey: Survey) -> bool:
        noise = self.noise**2 * survey.law.temperature / survey.moment[-1, -1]
        return self.distance**2 < 3 * noise + _LAST_STEP**2


def newton_step(
    system: System, survey: Survey, multipliers: Array, residual: Residual, secant: tuple[Array, Array] | None
) -> Step:
    """The next step. `secant` is the last one, with the fall in the residual that it brought."""
    jacobian = _jacobian(system, survey)
    if secant:
        jacobian = _matching(jacobian, *secant)
    step = _damped_step(system, survey, jacobian, survey.compliance, multipliers, residual)
    if step.length < 0.95 and not system.features.nonlinear:
        step = _continue_on_springs(system, survey, multipliers, step)
    while not _is_admissible(system.tilt(multipliers + step.change), survey.law.stiffest):
        step.change = step.change / 2
    return step


def _damped_step(
    system: System, survey: Survey, jacobian: Array, compliance: Array, multipliers: Array, residual: Residual
) -> Step:
    """The step towards `residual = ridge * multipliers`, shortened to where the linear model holds."""
    slopes, directions = np.linalg.eigh(jacobian)
    slopes = np.maximum(slopes, 0)
    now, miss = multipliers @ directions, residual.reduced @ directions
    reach, root = compliance.trace() / len(compliance), np.linalg.cholesky(compliance)

    # Weak directions buy a small gain with a long way from the data. The price says when that is worth it.
    after = now + (miss - _RIDGES[:, None] * now) / (slopes + _RIDGES[:, None])
    square = _RIDGES**2 * (after**2).sum(axis=1) + sum(part @ part for part in residual.beyond)
    price = (
        np.log(square + _FINE_MISS**2) + (square / _WORRYING_MISS**2) ** 2 + _DISTANCE_PRICE * reach * after**2 @ slopes
    )
    ridge, gain = _RIDGES[price.argmin()], slopes * (after[price.argmin()] - now)

    candidates = []
    for damping in _DAMPINGS:  # more damping drops the weak directions, which may allow a longer step
        full = (miss - ridge * now) / (slopes + ridge * damping)
        tilt = system.tilt(directions @ full)
        low, high = curvature_range(tilt, survey, root)
        if tilt.terms and survey.law.subspace.complement:
            # Agitated rows average over local bends; how much the step reweights them is what counts.
            reweighting = np.sqrt(slopes @ full**2 / survey.law.temperature)
            low, high = max(low, -reweighting / 2), min(high, 3 * reweighting)
        move = np.sqrt(reach * (slopes @ full**2))
        # A spring that softens moves further than the linear model says; the first factor undoes that.
        length = min(1 / (1 - 1.5 * low), 3 / max(high, 3), _LONGEST_MOVE / max(move, _LONGEST_MOVE))
        step = Step(length * directions @ full, ridge, norm(gain), slopes.sum() ** 0.5, length, 1 + length * low)
        candidates.append((norm(gain - length * slopes * full), step))
        if step.is_linear:
            break
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _continue_on_springs(system: System, survey: Survey, multipliers: Array, step: Step) -> Step:
    """Iterate on a model that needs no sampling: each row held by a linear spring of the measured compliance.

    Its answer to a quadratic tilt is known exactly, so the curvature of the problem costs no runs of the chains.
    """
    root = np.linalg.cholesky(survey.compliance)
    for _ in range(_MOST_MODEL_STEPS):
        moment, overlap, compliance = survey.predict(system.tilt(step.change))
        residual = system.residual(system.assess(moment, []))
        jacobian = system.product_response(overlap, compliance)
        further = _damped_step(system, survey, jacobian, compliance, multipliers + step.change, residual)
        change = step.change + further.change
        softening = 1 + curvature_range(system.tilt(change), survey, root)[0]
        if softening < _MOST_SOFTENING:
            break
        step = replace(step, change=change, ridge=further.ridge, softening=softening)
        if further.distance < max(_FINE_MISS, step.distance / 10) and further.is_linear:
            break
    return step


def curvature_range(tilt: Tilt, survey: Survey, root: Array) -> tuple[float, float]:
    """The least and greatest curvature of a tilt, and of none, in the coordinates that `root` (Cholesky) scales."""
    if tilt.terms:
        cloud, subspace = survey.clouds[0], survey.law.subspace
        reach = 0.05 * len(cloud) ** 0.5 / np.linalg.norm(root, 2)
        here = tilt.gradient(cloud)

        def apply(move: Array) -> Array:
            return subspace.project(tilt.gradient(cloud + reach * move @ root.T) - here) @ root / reach

        start = subspace.project(here + 0.1 * here.std() * np.random.default_rng(0).normal(size=cloud.shape))
        low, high = extreme_eigenvalues(apply, start, 10) if start.any() else (0.0, 0.0)
    else:
        low, high = np.linalg.eigvalsh(root.T @ tilt.quadratic @ root)[[0, -1]]
    return min(low, 0.0), max(high, 0.0)


def _jacobian(system: System, survey: Survey) -> Array:
    """N times the covariance across matrices of their means of the features; Eq. 52 is its case m = N.

    Few matrices give that noisily, so it is blended with the Gauss–Newton model.
    """
    law, clouds = survey.law, survey.clouds
    if not system.features.nonlinear:
        model = system.product_response(survey.overlap, survey.compliance)
    elif law.subspace.complement and len(clouds) > 1:  # rows are all but independent: Eq. 52, row by row
        values = system.split_averages(system.features.values(clouds.reshape(-1, clouds.shape[-1])))[0]
        values = values.reshape(len(clouds), len(law.rest), -1)
        motion = (values - values.mean(axis=0)).reshape(-1, system.size)
        model = motion.T @ motion / (len(motion) - len(law.rest)) / law.temperature
        model += 1e-3 * system.response(clouds[0], law.subspace, survey.compliance)  # rare features may show no motion
    else:
        model = system.response(clouds[0], law.subspace, survey.compliance)
    averages = system.split_averages(survey.averages)[0]
    centred = averages - averages.mean(axis=0)
    degrees = survey.matrices - 1
    return blend(model, centred.T @ centred * (len(law.rest) / law.temperature / degrees), degrees)


def _matching(jacobian: Array, change: Array, fall: Array) -> Array:
    """The BFGS update, which makes the Jacobian explain the last step, unless that was mostly noise."""
    expected = jacobian @ change
    seen, foreseen = change @ fall, change @ expected
    if not 0.2 * foreseen < seen < 5 * foreseen or seen * norm(expected) < 0.3 * foreseen * norm(fall):
        return jacobian
    return jacobian + np.outer(fall, fall) / seen - np.outer(expected, expected) / foreseen


def _is_admissible(tilt: Tilt, stiffest: float) -> bool:
    """Eq. 40: the tilted law exists while a lone kernel still confines."""
    return bool(np.linalg.eigvalsh(tilt.quadratic)[0] > -0.98 * stiffest)
