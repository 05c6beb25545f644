"""Standard coordinates for the given columns, and the region in which the rows can speak for a point."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from plomdist.arrays import Array
from plomdist.maths.covariance import spread_rows, squared_distances
from plomdist.maths.evidence import MOST_SEPARATE_LENGTHS

_FAR = 1e6  # standard deviations; squares of it stay finite
_SAME_PLACE = 0.02  # rows this close are repeats of one design
_PROBES = 400


class Places(NamedTuple):
    """Points at which to predict."""

    points: Array  # (P, d), in the user's units
    inputs: Array  # in standard coordinates, pulled back to the rows' range
    excess: Array  # (P,) standard deviations beyond the support; negative inside it

    def take(self, tile: slice) -> "Places":
        return Places(self.points[tile], self.inputs[tile], self.excess[tile])


class Support:
    """A point is inside when it is in the rows' range, and about as near a row as rows are to each other."""

    def __init__(self, rows: Array) -> None:
        self.low, self.high, self.centre = rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0)
        self.unit = np.where(self.high > self.low, rows.std(axis=0), 1e-6 * abs(self.centre) + 1e-12)
        self.inputs = (rows - self.centre) / self.unit
        self.axes = None
        if rows.shape[1] > MOST_SEPARATE_LENGTHS:
            # So many columns share one length, so their principal axes serve as well, and are fewer.
            _, singular, axes = np.linalg.svd(self.inputs, full_matrices=False)
            self.axes = axes[singular >= 1e-4 * singular[0]].T / np.sqrt(rows.shape[1])
            self.inputs = self.inputs @ self.axes
        margin = np.ptp(self.inputs, axis=0) * (0.02 + 2 / len(rows)) + 1e-3
        if self.axes is not None:
            margin += self.inputs[:, 0].std()  # among many axes, a new row often sets a record on one
        self.box = self.inputs.min(axis=0) - margin, self.inputs.max(axis=0) + margin
        self.tree = KDTree(self.inputs)
        squares = squared_distances(self.inputs[spread_rows(len(rows), _PROBES)], self.inputs)
        gaps = np.where(squares > _SAME_PLACE**2, squares, _FAR).min(axis=1)
        self.reach = 1.5 * np.sqrt(np.quantile(gaps, 0.99)) + 2 * _SAME_PLACE

    def locate(self, points: Array) -> Places:
        with np.errstate(over="ignore"):
            inputs = np.clip((points - self.centre) / self.unit, -_FAR, _FAR)
        off_axes = np.zeros(len(points))
        if self.axes is not None:
            whole, inputs = (inputs**2).mean(axis=1), inputs @ self.axes
            off_axes = np.maximum(whole - (inputs**2).sum(axis=1), 0)
        from_rows = np.sqrt(self.tree.query(inputs)[0] ** 2 + off_axes) - self.reach
        from_box = np.maximum(self.box[0] - inputs, inputs - self.box[1]).max(axis=1)
        return Places(points, np.clip(inputs, *self.box), np.maximum(from_rows, from_box))


def doubt(excess: Array) -> Array:
    """(P, 1) error of a prediction beyond the support, in standard deviations of the response."""
    beyond = np.maximum(excess, 0)[:, None]
    return beyond + np.tanh(4 * beyond)


def neighbour_weights(inputs: Array, rows: Array, neighbours: int, own: Array | None = None) -> Array:
    """(P, N) weights that fade at the given number of nearest rows; (1, N) if that is all of them.

    `own` holds, for each of `inputs`, a row to leave out.
    """
    if neighbours >= len(rows) and own is None:
        return np.full((1, len(rows)), 1 / len(rows))
    squares = squared_distances(inputs, rows)
    if neighbours >= len(rows):
        squares[:] = 0
    else:
        squares /= np.partition(squares, neighbours, axis=1)[:, neighbours, None] + _SAME_PLACE**2
    np.minimum(squares, 20, out=squares)
    if own is not None:
        squares[np.arange(len(own)), own] = 100
    return softmax(-2 * squares, axis=1)
