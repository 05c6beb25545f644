"""Conditional statistics, over tiles of points and groups of columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plomdist.analysis.conditional.estimators import TILE_CELLS, Estimator, Group, Rows
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array, slices
from plomdist.engines import Engine

_TASK_CELLS = 1 << 25  # points × rows in one task
_MOST_TASKS = 256


class Piece(NamedTuple):
    """One tile of points, for one group of columns."""

    responder: Responder
    places: Places
    argument: Array  # the tile's rows of the question's argument, or its only row
    columns: Array  # the group's places among the asked columns
    neighbours: int  # the smallest neighbourhood of any asked column


Statistic = Callable[[Piece], Array]  # returns (points, depth, columns)


def mean(piece: Piece) -> Array:
    return piece.responder.mean(piece.places)[:, None]


def standard_error(piece: Piece) -> Array:
    return piece.responder.standard_error(piece.places)[:, None]


def std(piece: Piece) -> Array:
    return piece.responder.law(piece.places).std()[:, None]


def quantile(piece: Piece) -> Array:
    return piece.responder.law(piece.places).quantile(piece.argument[..., None])


def exceedance(piece: Piece) -> Array:
    return piece.responder.law(piece.places).exceedance(piece.argument[:, :, piece.columns])


def density(piece: Piece) -> Array:
    return piece.responder.law(piece.places).density(piece.argument)[..., None]


def sample(piece: Piece) -> Array:
    weights = piece.responder.weights(piece.places, piece.neighbours)
    return piece.responder.law(piece.places).sample(piece.argument, weights)


def predict(
    estimator: Estimator, places: Places, indices: Array, statistic: Statistic, argument: Array, pool: Engine
) -> Array:
    """(P, depth, columns) values of a statistic. Its `argument` is (P or 1, depth, ...)."""
    n_points = len(places.points)
    answers = np.empty((n_points, argument.shape[1], len(indices)))
    if not answers.size:
        return answers
    groups = estimator.groups(indices, pool, scatter=statistic is not mean)
    neighbours = min(group.neighbours for group in groups)
    # Each task of a block of columns fits it anew, so where there are many blocks the points stay together.
    span = max(_TASK_CELLS // len(estimator.designs), -(-n_points * len(groups) // _MOST_TASKS))
    jobs = [(group, tile) for group in groups for tile in slices(n_points, span)]
    items = [(group, places.take(tile), _rows_of(argument, tile)) for group, tile in jobs]
    label = "Predicting" if answers.size * len(estimator.designs) > _TASK_CELLS else None
    results = pool.map(_answer, items, estimator.rows, statistic, neighbours, label=label)
    for group, tile in reversed(jobs):
        answers[tile, :, group.places] = results.pop()
    return answers


def _answer(item: tuple[Group, Places, Array], rows: Rows, statistic: Statistic, neighbours: int) -> Array:
    group, places, argument = item
    responder = group.responder(rows) if callable(group.responder) else group.responder
    cells = max(len(rows.latent), argument.shape[1] * len(group.places), 1000)
    answers = np.empty((len(places.points), argument.shape[1], len(group.places)))
    for tile in slices(len(places.points), TILE_CELLS // cells):
        piece = Piece(responder, places.take(tile), _rows_of(argument, tile), group.places, neighbours)
        answers[tile] = statistic(piece)
    return answers


def _rows_of(argument: Array, tile: slice) -> Array:
    return argument if len(argument) == 1 else argument[tile]
