"""Conditional statistics as tasks, over tiles of points and groups of outputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plomdist.analysis.conditional import bands
from plomdist.analysis.conditional.derived import Outputs
from plomdist.analysis.conditional.distribution import Distribution
from plomdist.analysis.conditional.estimators import Estimator, Group, Readers
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.runs import TILE_CELLS
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array, slices
from plomdist.engines import Engine

_TASK_CELLS = 1 << 25  # points × rows in one task
_MOST_TASKS = 256


class Question(NamedTuple):
    """One tile of points, for one group of outputs."""

    responder: Responder
    places: Places
    argument: Array  # the tile's rows of the statistic's argument, or its only row
    outputs: Array  # the group's places among all the outputs
    neighbours: int  # the smallest neighbourhood of any output

    @property
    def distribution(self) -> Distribution:
        return self.responder.distribution(self.places)


Statistic = Callable[[Question], Array]  # returns (points, depth, outputs)


def mean(question: Question) -> Array:
    return question.responder.mean(question.places)[:, None]


def standard_error(question: Question) -> Array:
    return question.distribution.standard_error()[:, None]


def std(question: Question) -> Array:
    return question.distribution.std()[:, None]


def quantile(question: Question) -> Array:
    return question.distribution.quantile(question.argument[..., None])


def exceedance(question: Question) -> Array:
    return question.distribution.exceedance(question.argument[:, :, question.outputs])


def quantile_band(score: float, question: Question) -> Array:
    """The argument holds the levels twice: for the lower ends, and for the upper."""
    distribution, levels = question.distribution, np.split(question.argument[..., None], 2, axis=1)[0]
    low, high = (bands.quantile_bound(distribution, levels, sign * score) for sign in (-1, 1))
    return _band_around(distribution.quantile(levels), low, high)


def exceedance_band(score: float, question: Question) -> Array:
    """The argument holds the thresholds twice: for the lower ends, and for the upper."""
    distribution, thresholds = question.distribution, question.argument[:, :1, question.outputs]
    low, high = (bands.exceedance_bound(distribution, thresholds, sign * score) for sign in (-1, 1))
    return _band_around(distribution.exceedance(thresholds), low, high)


def density(question: Question) -> Array:
    return question.distribution.density(question.argument)[..., None]


def sample(question: Question) -> Array:
    weights = question.responder.weights(question.places, question.neighbours)
    return question.distribution.sample(question.argument, weights)


def answer(
    estimator: Estimator, places: Places, outputs: Outputs, statistic: Statistic, argument: Array, pool: Engine
) -> Array:
    """(P, depth, outputs) values of a statistic. Its `argument`, (P or 1, depth, ...), holds levels or thresholds."""
    n_points, n_rows = len(places.points), len(estimator.runs)
    answers = np.empty((n_points, argument.shape[1], len(outputs)))
    if not answers.size:
        return answers
    groups = estimator.groups(outputs, pool, scatter=statistic is not mean)
    neighbours = min(group.neighbours for group in groups)
    # Each task of a block of columns fits it anew, so where there are many blocks the points stay together.
    span = max(_TASK_CELLS // n_rows, -(-n_points * len(groups) // _MOST_TASKS))
    jobs = [(group, tile) for group in groups for tile in slices(n_points, span)]
    items = [(group, places.take(tile), _rows_of(argument, tile)) for group, tile in jobs]
    label = "Predicting" if answers.size * n_rows > _TASK_CELLS else None
    results = pool.map(_answer_tile, items, estimator.readers, statistic, neighbours, n_rows, label=label)
    for group, tile in reversed(jobs):
        answers[tile, :, group.places] = results.pop()
    return answers


def _answer_tile(
    item: tuple[Group, Places, Array], readers: Readers, statistic: Statistic, neighbours: int, n_rows: int
) -> Array:
    group, places, argument = item
    responder = group.fit(readers)
    cells = max(n_rows, max(argument.shape[1], 8) * len(group.places), 1000)
    answers = np.empty((len(places.points), argument.shape[1], len(group.places)))
    for tile in slices(len(places.points), TILE_CELLS // cells):
        question = Question(responder, places.take(tile), _rows_of(argument, tile), group.places, neighbours)
        answers[tile] = statistic(question)
    return answers


def _rows_of(argument: Array, tile: slice) -> Array:
    return argument if len(argument) == 1 else argument[tile]


def _band_around(estimate: Array, low: Array, high: Array) -> Array:
    return np.concatenate([np.minimum(low, estimate), np.maximum(high, estimate)], axis=1)
