"""The inputs to simulate next, for a learned set."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.analysis.conditional.estimators import Group, Readers, training_estimator
from plomdist.analysis.conditional.response import Response
from plomdist.analysis.conditional.runs import Runs
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.input_law import InputLaw, chosen_inputs, chosen_outputs
from plomdist.analysis.suggestion.variance_reduction import pick_runs, posterior_covariance
from plomdist.arrays import Array
from plomdist.checks import whole_number
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import Covariance, spread_rows
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd

MARK = "suggested"
_CANDIDATES, _FEWEST_SAMPLES, _MOST_RUNS = 1024, 256, 2048
_MOST_SUGGESTED = 256
_MOST_OUTPUTS, _MOST_PROCESSES = 256, 12
_TINY = 1e-300


def suggest(learned: Samples, count: int, outputs: Any, inputs: Any, seed: int, engine: Any) -> "pd.DataFrame":
    """Of many draws from the inputs' law, those that would most reduce the outputs' errors over that law."""
    count, given = whole_number("count", count), chosen_inputs(learned, inputs)
    if count > _MOST_SUGGESTED:
        raise PlomError(f"{count:,} runs are asked for, and the limit is {_MOST_SUGGESTED}. Run those, and ask again.")
    with open_engine(engine) as pool:
        estimator = training_estimator(learned, given)
        points = pool.once(_candidates, learned, given, count, whole_number("seed", seed, 0))
        wanted = chosen_outputs(estimator.runs, outputs, given)
        if len(wanted.indices) > _MOST_OUTPUTS:
            wanted = chosen_outputs(estimator.runs, estimator.representatives(wanted.indices), given)
        places, coordinates = estimator.support.locate(points), estimator.support.coordinates(points)
        inside = places._replace(excess=np.minimum(places.excess, 0))
        errors = pool.map(_errors, estimator.groups(wanted, pool), estimator.readers, inside)
        worst = sorted(filter(None, errors), key=lambda own: -own[2].sum())[:_MOST_PROCESSES]
        picks = pool.once(_pick, worst, estimator.support.inputs, coordinates, count)
    table = learned.model.columns.to_pandas(points[picks], given)
    table[MARK] = 1
    return table


def _candidates(learned: Samples, given: Array, count: int, seed: int) -> Array:
    """Distinct draws of the inputs. Samples keep what a copula cannot, such as the shape of a calibrated region."""
    law = InputLaw.of(learned, given)
    points = law.at(law.scores(_CANDIDATES, 1, seed)[0])
    if (learned.diagnostics.constraints or law.is_dependent.any()) and len(learned) >= max(_FEWEST_SAMPLES, 4 * count):
        rows = np.random.default_rng(seed).choice(len(learned), min(len(learned), _CANDIDATES), replace=False)
        points = learned.to_numpy(given, np.sort(rows))
    points = np.unique(Runs(learned).take(given)[1](points), axis=0)
    if len(points) < count:
        raise PlomError(f"The inputs take only {len(points):,} distinct combinations. Ask for no more runs than that.")
    return points


def _errors(group: Group, readers: Readers, places: Places) -> tuple[Covariance, float, Array] | None:
    """A group's covariance, its strength, and (P,) weights: the mean square error, over the outputs' variance, that
    an error of the usual size in warped coordinates would make at each point."""
    response = group.fit(readers)
    if not isinstance(response, Response) or not response.std.any():
        return None
    distribution = response.distribution(places)
    variance = distribution.mean().var(axis=0) + (distribution.std() ** 2).mean(axis=0)
    slopes = distribution.standard_error() / (distribution.centre_error + _TINY)
    weights = slopes**2 * (distribution.centre_error**2).mean(axis=0) / (variance + _TINY)
    return response.surface.features.covariance, float(np.median(response.surface.strength)), weights.mean(axis=1)


def _pick(errors: list[tuple[Covariance, float, Array]], runs: Array, points: Array, count: int) -> Array:
    posteriors = []
    for covariance, strength, weights in errors:
        posterior, noise = posterior_covariance(covariance, strength, runs[spread_rows(len(runs), _MOST_RUNS)], points)
        posteriors.append((posterior, noise, weights / (abs(posterior.diagonal()).mean() + noise / len(runs))))
    return pick_runs(posteriors, points, count)
