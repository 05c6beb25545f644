"""The inputs to simulate next, for a learned set."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plomdist.analysis.conditional.estimators import Group, Readers, training_estimator
from plomdist.analysis.conditional.input_frames import Frame
from plomdist.analysis.conditional.response import Response
from plomdist.analysis.conditional.runs import Runs
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.input_law import InputLaw, chosen_inputs, chosen_outputs
from plomdist.analysis.suggestion.variance_reduction import pick_runs, posterior_covariance
from plomdist.arrays import Array
from plomdist.checks import whole_number
from plomdist.data.readers.weights import SUGGESTED
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import Covariance, spread_rows
from plomdist.results.samples import Samples

if TYPE_CHECKING:
    import pandas as pd

_CANDIDATES, _FEWEST_SAMPLES, _MOST_RUNS = 1024, 256, 2048
_MOST_SUGGESTED = 256
_MOST_OUTPUTS, _MOST_PROCESSES = 32, 12
_TINY = 1e-300


def suggest(learned: Samples, count: int, outputs: Any, inputs: Any, seed: int, engine: Any) -> "pd.DataFrame":
    """Of many draws from the inputs' law, those that would most reduce the outputs' errors over that law."""
    count, given = whole_number("count", count), chosen_inputs(learned, inputs, outputs)
    if count > _MOST_SUGGESTED:
        raise PlomError(f"{count:,} runs are asked for, and the limit is {_MOST_SUGGESTED}. Run those, and ask again.")
    with open_engine(engine) as pool:
        estimator = training_estimator(learned, given)
        points = pool.once(_candidates, learned.survivors, given, count, whole_number("seed", seed, 0))
        wanted = chosen_outputs(estimator.runs, outputs, given)
        if len(wanted.indices) > _MOST_OUTPUTS:
            wanted = chosen_outputs(estimator.runs, estimator.representatives(wanted.indices), given)
        places = estimator.support.locate(points).as_if_inside()
        processes = pool.map(_process_of, estimator.groups(wanted, pool), estimator.readers, places)
        worst = sorted(filter(None, processes), key=lambda own: -own.weights.sum())[:_MOST_PROCESSES]
        picks = pool.once(_pick, worst, estimator.support.frames, points, count)
    table = learned.model.columns.to_pandas(points[picks], given)
    table[SUGGESTED] = 1
    return table


def _candidates(learned: Samples, given: Array, count: int, seed: int) -> Array:
    """Distinct draws of the inputs. Samples keep what a copula cannot, such as the shape of a calibrated region."""
    law = InputLaw.of(learned, given)
    points = law.at(law.scores(_CANDIDATES, 1, seed)[0])
    runs, admissible = Runs(learned).take(given)
    if not learned.is_reweighed:  # a simulator may refuse what lies a hair beyond its design's limits
        has_edges = np.array([own.family == "uniform" for own in law.marginals])
        points = np.where(has_edges, points.clip(runs.min(axis=0), runs.max(axis=0)), points)
    if (learned.is_reweighed or law.is_dependent.any()) and len(learned) >= max(_FEWEST_SAMPLES, 4 * count):
        rows = np.random.default_rng(seed).choice(len(learned), min(len(learned), _CANDIDATES), replace=False)
        points = learned.to_numpy(given, np.sort(rows))
    points = np.unique(admissible(points), axis=0)
    if len(points) < count:
        raise PlomError(f"The inputs take only {len(points):,} distinct combinations. Ask for no more runs than that.")
    return points


class _Process(NamedTuple):
    """The Gaussian process of a group of outputs."""

    frame: int
    covariance: Covariance
    strength: float
    weights: Array  # (P,) a typical error at each point, squared, as a share of the outputs' variance


def _process_of(group: Group, readers: Readers, places: Places) -> _Process | None:
    response = group.fit(readers)
    if not isinstance(response, Response) or not response.std.any():
        return None
    distribution = response.distribution(places)
    variance = distribution.mean().var(axis=0) + (distribution.std() ** 2).mean(axis=0)
    slopes = distribution.standard_error() / (distribution.centre_error + _TINY)
    weights = slopes**2 * (distribution.centre_error**2).mean(axis=0) / (variance + _TINY)
    surface = response.surface
    return _Process(response.frame, surface.features.covariance, np.median(surface.strength), weights.mean(axis=1))


def _pick(processes: list[_Process], frames: list[Frame], points: Array, count: int) -> Array:
    posteriors, rows = [], spread_rows(len(frames[0].inputs), _MOST_RUNS)
    for frame, covariance, strength, weights in processes:
        posterior, noise = posterior_covariance(covariance, strength, frames[frame].inputs[rows], frames[frame](points))
        posteriors.append((posterior, noise, weights / (abs(posterior.diagonal()).mean() + noise / len(rows))))
    return pick_runs(posteriors, frames[0](points), count)
