"""The last, small correction of the delivered rows, which takes the sampling noise out of their statistics."""

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.laws.reduced.features import Tilt
from plomdist.laws.reduced.solver.system import System
from plomdist.laws.reduced.solver.targets import Assessment
from plomdist.linalg import mean_and_covariance, power, second_moment

_BATCH_ROWS = 4096
_DAMPING = 1e-4  # noise along weak directions is not worth the long move that would remove it
_SETTLED = 5e-4
_MOST_STEPS = 6
_LONGEST_MOVE = 0.15  # per step, rms, in standard deviations of the data


class Rows:
    """Latent rows and their `second_moment`. Affine maps change the moment at once, and the rows when needed."""

    def __init__(self, values: Array, moment: Array) -> None:
        self._values, self.moment = values, moment
        self._pending: Array | None = None

    def transform(self, matrix: Array, shift: Array) -> None:
        affine = np.eye(len(shift) + 1)
        affine[:-1, :-1], affine[-1, :-1] = matrix, shift
        self.moment = affine.T @ self.moment @ affine
        self._pending = affine if self._pending is None else self._pending @ affine

    def head(self, count: int) -> Array:
        rows, affine = self._values[:count].astype(np.float64), self._pending
        return rows if affine is None else rows @ affine[:-1, :-1] + affine[-1, :-1]

    @property
    def values(self) -> Array:
        if self._pending is not None:
            affine, self._pending = self._pending.astype(np.float32), None
            for batch in self._batches:
                np.add(self._values[batch] @ affine[:-1, :-1], affine[-1, :-1], out=self._values[batch])
        return self._values

    def whiten(self) -> None:
        """To mean 0 and covariance I, by the map that moves the rows least."""
        mean, covariance = mean_and_covariance(self.moment)
        matrix = power(covariance, -0.5)
        self.transform(matrix, -mean @ matrix)

    def descend(self, tilt: Tilt, compliance: Array) -> None:
        """Move each row as the tilt's force would."""
        if not tilt.terms:
            return self.transform(np.eye(len(compliance)) - tilt.quadratic @ compliance, -tilt.linear @ compliance)
        values = self.values
        for batch in self._batches:
            values[batch] -= tilt.gradient(values[batch]) @ compliance
        self.moment = second_moment(values)

    def assess(self, system: System) -> list[Assessment]:
        means = [
            np.sum([part.values(self.values[batch]).sum(axis=0) for batch in self._batches], axis=0) / len(self._values)
            for part in system.features.nonlinear
        ]
        return system.assess(self.moment, means)

    @property
    def _batches(self) -> list[slice]:
        return slices(len(self._values), _BATCH_ROWS)


def meet_targets(
    rows: Rows, system: System, n_rows: int, compliance: Array, ridge: float, multipliers: Array, offset: Array
) -> Array:
    """Continue Newton's iteration on the rows themselves, to first order, and return its multipliers.

    `offset` is added to the residual: it is what the shaping of bounded and discrete columns changes.
    """
    response = system.free_response(rows.head(n_rows * -(-1000 // n_rows)), compliance)
    inverse = np.linalg.inv(response + (ridge + _DAMPING * response.trace()) * np.eye(system.size))
    length, last = 1.0, None
    for _ in range(_MOST_STEPS):
        change = inverse @ (system.residual(rows.assess(system)).reduced + offset - ridge * multipliers)
        gain = response @ change
        if np.linalg.norm(gain) < _SETTLED:
            break
        if last is not None:  # the Jacobian of a rough function is a rough guess, so its steps go by results
            achieved = 1 - gain @ last / (last @ last)
            length *= float(np.clip(1 / max(achieved, 0.1), 0.3, 1.5))
        # A long move is no correction; the caller sees the miss that remains.
        move = length * np.sqrt(max(change @ gain * compliance.trace() / len(compliance), 0))
        change *= length * _LONGEST_MOVE / max(move, _LONGEST_MOVE)
        rows.descend(system.tilt(change), compliance)
        multipliers, last, length = multipliers + change, gain, min(length, 2)
    return multipliers
