"""Newton's method on the multipliers (Eq. 55), within a trust region in Kullback–Leibler's distance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plomdist.arrays import Array

CLOSE = 4e-4  # an error that is not worth a further step
FINE = 0.006  # a smaller error is worth little distance from the data
_DISTANCE_PRICE = 0.15
_LEAST_GAIN = 0.01, 0.2  # of the error, that a step must promise and bring: in general, and once the error is fine
_MOST_STEPS = 40
_MOST_SETBACKS = 10
_POOR, _GOOD = 0.2, 0.5  # shares of the promised gain that a step delivers


class Point(NamedTuple):
    """A tilt, and what its rows show."""

    tilt: Any
    assessments: list[Any]
    error: float  # the norm of the features' weighted residual
    residual: Array  # (r,), its part that a tilt can change
    jacobian: Callable[[], Array]  # (r, r): how far that falls per unit of each multiplier
    moved: Callable[[Array], Any]  # the tilt after a change of the multipliers


class Step(NamedTuple):
    """A change of the (r,) multipliers."""

    change: Array
    length: float  # the root of twice the Kullback–Leibler divergence that it adds
    error: float  # that it is expected to leave


def newton_step(jacobian: Array, residual: Array, error: float, radius: float) -> Step:
    """change = (J + μ I)⁻¹ residual, for the least μ that keeps the step within `radius`.

    μ is never so small that a long way from the data would be paid for a slight gain.
    """
    slopes, axes = np.linalg.eigh(jacobian)
    slopes, along = np.maximum(slopes, 0), residual @ axes
    ridges = _DISTANCE_PRICE * (min(error, 0.1) ** 2 + FINE**2) * 1.3 ** np.arange(100)[:, None]
    changes = along / (slopes + ridges)
    lengths = np.sqrt(changes**2 @ slopes)
    best = int(np.argmax(lengths <= max(radius, lengths[-1])))
    left = error**2 - along @ along + ((ridges[best] * changes[best]) ** 2).sum()
    return Step(axes @ changes[best], float(lengths[best]), float(np.sqrt(max(left, 0))))


def iterate(measure: Callable[[Any], Point | None], start: Array, once: Callable[..., Any]) -> list[Point]:
    """The points reached from the tilt `start`, the best last. `measure` gives None for a tilt out of bounds."""
    point = measure(start)
    assert point
    points, radius, setbacks = [point], 1.0, 0
    while point.error > CLOSE and len(points) <= _MOST_STEPS and setbacks < _MOST_SETBACKS:
        step, tilt = once(_next_tilt, point, radius)
        if step.error > (1 - _LEAST_GAIN[point.error < FINE] * min(radius, 1)) * point.error:
            break
        trial, promised = measure(tilt), point.error - step.error
        if trial and point.error > FINE and point.error - trial.error < _POOR * promised:
            # A long step along weak features upsets the strong ones at second order. A short one restores them.
            corrected = measure(once(_next_tilt, trial, step.length / 2)[1])
            trial = corrected if corrected and corrected.error < trial.error else trial
        success = (point.error - trial.error) / promised if trial else 0
        if success < _POOR or success * promised < _LEAST_GAIN[0] * point.error:
            setbacks += _MOST_SETBACKS // 2 if point.error < FINE or not trial else 1
        if success < _POOR:
            radius = step.length / 3
        elif success > _GOOD:
            radius = min(max(radius, 2 * step.length), 4)
        if trial and success > 0:
            points.append(point := trial)
    return points


def _next_tilt(point: Point, radius: float) -> tuple[Step, Any]:
    step = newton_step(point.jacobian(), point.residual, point.error, radius)
    return step, point.moved(step.change)
