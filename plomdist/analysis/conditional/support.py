"""Standard coordinates for the given columns, and the region in which the rows can speak for a point."""

from collections.abc import Mapping, Sized
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.warping import ColumnWarps
from plomdist.arrays import Array, slices
from plomdist.laws.regression.covariance import spread_rows
from plomdist.linalg import squared_distances

_FAR = 1e6  # standard deviations; squares of it stay finite
SAME_PLACE = 0.02  # rows this close are repeats of one design
_PROBES = 400
_TILE_CELLS = 1 << 17
_MOST_SEPARATE_COLUMNS = 200


class Places(NamedTuple):
    """Points at which to predict."""

    points: Array  # (P, d), in the user's units
    inputs: Array  # in standard coordinates, pulled back to the rows' range
    excess: Array  # (P,) standard deviations beyond the support; negative inside it

    def take(self, tile: slice) -> "Places":
        return Places(self.points[tile], self.inputs[tile], self.excess[tile])


class Support:
    """A point is inside when it is in the rows' range, and about as near a row as rows are to each other."""

    def __init__(
        self, rows: Array, admissible: Admissible | None = None, categories: Mapping[int, Sized] | None = None
    ) -> None:
        """rows: (N, d) in the user's units. With their `admissible` values, skewed columns are warped.

        `categories` has the texts of the columns, by place, whose codes have no order.
        """
        self._levels = {place: len(texts) for place, texts in (categories or {}).items() if len(texts) > 2}
        ordered = np.where(np.isin(np.arange(rows.shape[1]), list(categories or ())), 0, rows)
        is_wide = rows.shape[1] > np.clip(len(rows) // 2, 10, _MOST_SEPARATE_COLUMNS)
        self.warps = ColumnWarps.for_inputs(ordered, admissible) if admissible and not is_wide else ColumnWarps()
        self.low, self.high = rows.min(axis=0), rows.max(axis=0)
        rows = self.warps.forward(self._with_indicators(rows))
        self.centre = rows.mean(axis=0)
        self.unit = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1e-6 * abs(self.centre) + 1e-12)
        self.inputs = (rows - self.centre) / self.unit
        self.axes = None
        if is_wide:
            # So many columns share one length, so their principal axes serve as well, and are fewer.
            # One more coordinate holds a point's distance from those axes.
            _, singular, axes = np.linalg.svd(self.inputs, full_matrices=False)
            self.axes = axes[singular >= 1e-4 * singular[0]].T / np.sqrt(rows.shape[1])
            self.inputs = np.column_stack([self.inputs @ self.axes, np.zeros(len(rows))])
        self.box = -_outer_limit(-self.inputs), _outer_limit(self.inputs)
        if self.axes is not None:
            # The last axes are fitted to these very rows, and new ones spread wider along them.
            self.box = self.box[0] - self.inputs[:, 0].std(), self.box[1] + self.inputs[:, 0].std()
            self.box[1][-1] = _FAR
        self.tree = KDTree(self.inputs)
        probes = self.inputs[spread_rows(len(rows), _PROBES)]
        gaps: list[float] = []
        for tile in slices(len(probes), _TILE_CELLS // len(rows)):
            squares = squared_distances(probes[tile], self.inputs)
            gaps.extend(squares.min(axis=1, where=squares > SAME_PLACE**2, initial=_FAR))
        self.reach = 1.5 * np.sqrt(np.quantile(gaps, 0.99)) + 2 * SAME_PLACE

    def coordinates(self, points: Array) -> Array:
        """`points`, (P, d) in the user's units, in standard coordinates."""
        points = self._with_indicators(points)
        with np.errstate(over="ignore"):
            # A warp takes all that lies beyond its bound to one value.
            beyond = points - np.clip(points, *self.warps.bounds(len(self.unit)))
            inputs = (self.warps.forward(points) - self.centre) / self.unit + _FAR * np.sign(beyond)
            inputs = np.clip(inputs, -_FAR, _FAR)
        if self.axes is None:
            return inputs
        along = inputs @ self.axes
        across = np.maximum((inputs**2).mean(axis=1) - (along**2).sum(axis=1), 0)
        return np.column_stack([along, np.sqrt(across)])

    def locate(self, points: Array) -> Places:
        inputs = self.coordinates(points)
        from_rows = self.tree.query(inputs)[0] - self.reach
        from_box = np.maximum(self.box[0] - inputs, inputs - self.box[1]).max(axis=1)
        return Places(points, np.clip(inputs, *self.box), np.maximum(from_rows, from_box))

    def _with_indicators(self, points: Array) -> Array:
        """A category's first level is marked in its own place, and each other level in a further column."""
        marks = {place: np.rint(points[:, [place]]) == np.arange(count) for place, count in self._levels.items()}
        points = np.hstack([points, *(own[:, 1:] for own in marks.values())])
        for place, own in marks.items():
            points[:, place] = own[:, 0]
        return points


def _outer_limit(inputs: Array) -> Array:
    """The largest values, plus as much of their tails as leaves about 2 in N new rows beyond any limit."""
    top = np.sort(inputs, axis=0)[-min(6, len(inputs) // 2) :]
    tail = top[1:].mean(axis=0) - top[0]
    return top[-1] + tail * np.log1p(inputs.shape[1]) + 0.02 * np.ptp(inputs, axis=0) + 1e-3


def extrapolation_error(excess: Array) -> Array:
    """(P, 1) error of a prediction beyond the support, in standard deviations of the response."""
    beyond = np.maximum(excess, 0)[:, None]
    return beyond + np.tanh(4 * beyond)


def flattened(weights: Array, excess: Array) -> Array:
    """`weights` (P, N), made equal beyond the support: there the nearest rows say no more than the others."""
    even = np.minimum(extrapolation_error(excess), 1)
    return weights * (1 - even) + even / weights.shape[1] if even.any() else weights
