"""The region in which the rows can speak for a point."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from plomdist.analysis.conditional.input_frames import FAR, Frame
from plomdist.arrays import Array, slices
from plomdist.laws.regression.covariance import spread_rows
from plomdist.linalg import squared_distances

SAME_PLACE = 0.02  # rows this close are repeats of one design
_PROBES = 400
_TILE_CELLS = 1 << 17


class Places(NamedTuple):
    """Points at which to predict."""

    points: Array  # (P, d), in the user's units
    inputs: list[Array]  # in each frame, pulled back to the rows' range
    excess: Array  # (P,) standard deviations beyond the support; negative inside it

    def take(self, tile: slice | Array) -> "Places":
        return Places(self.points[tile], [inputs[tile] for inputs in self.inputs], self.excess[tile])

    def as_if_inside(self) -> "Places":
        return self._replace(excess=np.minimum(self.excess, 0))


class Support:
    """A point is inside when it is in the rows' range, and about as near a row as rows are to each other.

    That is judged in the first of the `frames`.
    """

    def __init__(self, frames: list[Frame]) -> None:
        self.frames, rows = frames, frames[0].inputs
        self._tree, probes = KDTree(rows), rows[spread_rows(len(rows), _PROBES)]
        gaps: list[float] = []
        for tile in slices(len(probes), _TILE_CELLS // len(rows)):
            squares = squared_distances(probes[tile], rows)
            gaps.extend(squares.min(axis=1, where=squares > SAME_PLACE**2, initial=FAR))
        self._reach = 1.5 * np.sqrt(np.quantile(gaps, 0.99)) + 2 * SAME_PLACE

    def locate(self, points: Array) -> Places:
        """The places of `points`, (P, d) in the user's units."""
        inputs, (low, high) = [frame(points) for frame in self.frames], self.frames[0].box
        from_rows = self._tree.query(inputs[0])[0] - self._reach
        from_box = np.maximum(low - inputs[0], inputs[0] - high).max(axis=1)
        pulled_back = [np.clip(own, *frame.box) for own, frame in zip(inputs, self.frames, strict=True)]
        return Places(points, pulled_back, np.maximum(from_rows, from_box))


def extrapolation_error(excess: Array) -> Array:
    """(P, 1) error of a prediction beyond the support, in standard deviations of the response."""
    beyond = np.maximum(excess, 0)[:, None]
    return beyond + np.tanh(4 * beyond)


def flattened(weights: Array, excess: Array) -> Array:
    """`weights` (P, N), made equal beyond the support: there the nearest rows say no more than the others."""
    even = np.minimum(extrapolation_error(excess), 1)
    return weights * (1 - even) + even / weights.shape[1] if even.any() else weights
