"""Moving the resting cloud to where nonlinear targets hold.

On a narrow basis the rows hardly stir, so the law nearest the data is the one whose cloud has moved
least. Multipliers reach it badly: a nonlinear tilt makes the cloud buckle before it gets there, and the
basis lacks the shapes that it asks for. Short least-motion steps of the cloud itself have neither fault.
"""

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.reduced.solver.correction import Rows
from plomdist.laws.reduced.solver.system import System
from plomdist.laws.reduced.survey import Survey
from plomdist.linalg import second_moment

_MODEL_ROWS = 6000
_CLOSE = 0.004
_LONGEST_MOVE = 0.25  # rms per step, in standard deviations of the data
_MOST_STEPS = 150
_PATIENCE = 20  # steps in which the miss must fall by a tenth


def transport(system: System, survey: Survey, observed: Array | None) -> Array:
    """The moved cloud, by Levenberg–Marquardt steps on a model of the chains: rest plus Gaussian agitation.

    After a first move, the residual that the chains `observed` corrects the model's own.
    """
    law, rest = survey.law, survey.law.rest
    n_rows, n_components = rest.shape
    shocks = np.random.default_rng(0).normal(size=(-(-_MODEL_ROWS // (2 * n_rows)), n_rows, n_components))
    shocks = law.subspace.project(shocks) @ np.linalg.cholesky(law.temperature * survey.compliance).T
    shocks = np.concatenate([shocks, -shocks])
    sampled = n_rows * -(-1000 // n_rows)

    def evaluate(cloud: Array) -> tuple[Array, Array]:
        rows = (cloud + shocks).reshape(-1, n_components)
        return rows, system.residual(Rows(rows, second_moment(rows)).assess(system)).reduced + offset

    offset = np.zeros(system.size)
    if observed is None:
        for part in system.features.nonlinear:
            rest = part.first_move(rest)
    else:
        offset = observed - evaluate(rest)[1]
    rows, residual = evaluate(rest)
    errors, damping, response = [np.linalg.norm(residual)], 1e-2, None
    while errors[-1] > _CLOSE and len(errors) < _MOST_STEPS:
        if len(errors) > _PATIENCE and errors[-1] > 0.9 * errors[-_PATIENCE]:
            break
        if response is None:
            response = system.free_response(rows[:sampled], np.eye(n_components))
        scale = response.trace() / system.size or 1.0
        change = np.linalg.solve(response + damping * scale * np.eye(system.size), residual)
        move = system.tilt(change).gradient(rows).reshape(shocks.shape).mean(axis=0)
        moved = rest - move * (_LONGEST_MOVE / max(np.linalg.norm(move) / n_rows**0.5, _LONGEST_MOVE))
        new_rows, new_residual = evaluate(moved)
        if np.linalg.norm(new_residual) <= errors[-1]:  # an indicator is flat until a row crosses
            rest, rows, residual, response, damping = (moved, new_rows, new_residual, None, max(damping / 3, 1e-5))
        else:
            damping *= 6
        errors.append(np.linalg.norm(residual))
    return rest
