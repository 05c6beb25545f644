"""Standard coordinates for the given columns."""

from collections.abc import Mapping, Sized

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.warping import Bend, ColumnWarps
from plomdist.arrays import Array

FAR = 1e6  # standard deviations; squares of it stay finite
_MOST_SEPARATE_COLUMNS = 200


class Frame:
    """Points (P, d) in the user's units, warped and standardised. A category becomes one indicator per level."""

    def __init__(self, rows: Array, warps: ColumnWarps, categories: Mapping[int, Sized]) -> None:
        self.warps, self.is_wide = warps, _is_wide(rows)
        self._levels = {place: len(texts) for place, texts in categories.items() if len(texts) > 2}
        rows = self._with_indicators(warps.forward(rows))
        self._centre = rows.mean(axis=0)
        self._unit = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1e-6 * abs(self._centre) + 1e-12)
        self.inputs = (rows - self._centre) / self._unit  # the rows' own coordinates
        if self.is_wide:
            # So many columns share one length, so their principal axes serve as well, and are fewer.
            # One more coordinate holds a point's distance from those axes.
            _, singular, axes = np.linalg.svd(self.inputs, full_matrices=False)
            self._axes = axes[singular >= 1e-4 * singular[0]].T / np.sqrt(rows.shape[1])
            self.inputs = np.column_stack([self.inputs @ self._axes, np.zeros(len(rows))])
        self.box = -_outer_limit(-self.inputs), _outer_limit(self.inputs)
        if self.is_wide:
            # The last axes are fitted to these very rows, and new ones spread wider along them.
            self.box = self.box[0] - self.inputs[:, 0].std(), self.box[1] + self.inputs[:, 0].std()
            self.box[1][-1] = FAR

    def __call__(self, points: Array) -> Array:
        with np.errstate(over="ignore"):
            # A warp alone would take all that lies beyond its bound to one value.
            beyond = points - np.clip(points, *self.warps.bounds(points.shape[1]))
            warped = self._with_indicators(self.warps.forward(points) + FAR * np.sign(beyond))
            inputs = np.clip((warped - self._centre) / self._unit, -FAR, FAR)
        if not self.is_wide:
            return inputs
        along = inputs @ self._axes
        across = np.maximum((inputs**2).mean(axis=1) - (along**2).sum(axis=1), 0)
        return np.column_stack([along, np.sqrt(across)])

    def _with_indicators(self, points: Array) -> Array:
        """A category's first level is marked in its own place, and each other level in a further column."""
        marks = {place: np.rint(points[:, [place]]) == np.arange(count) for place, count in self._levels.items()}
        points = np.hstack([points, *(own[:, 1:] for own in marks.values())])
        for place, own in marks.items():
            points[:, place] = own[:, 0]
        return points


def candidate_frames(rows: Array, admissible: Admissible, categories: Mapping[int, Sized]) -> list[Frame]:
    """The frames that a regression on `rows` (N, d) may choose from.

    The first spreads the rows most evenly. The others, where they differ, suit power laws and linear ones.
    """
    if _is_wide(rows):
        return [Frame(rows, ColumnWarps(), categories)]
    ordered = np.where(np.isin(np.arange(rows.shape[1]), list(categories)), 0, rows)
    even = ColumnWarps.for_inputs(ordered, admissible)
    positive = np.where(ordered.min(axis=0) > 0, ordered, 0)
    logarithms = ColumnWarps.of(Bend(power=0.0), positive, Admissible.anything(rows.shape[1]))
    frames = [Frame(rows, even, categories)]
    for warps in (logarithms, ColumnWarps()):
        frame = Frame(rows, warps, categories)
        if all(abs(frame.inputs - other.inputs).max() > 0.1 for other in frames):
            frames.append(frame)
    return frames


def _is_wide(rows: Array) -> bool:
    return bool(rows.shape[1] > np.clip(len(rows) // 2, 10, _MOST_SEPARATE_COLUMNS))


def _outer_limit(inputs: Array) -> Array:
    """(d,) upper limits for `inputs`, (N, d). With exponential tails, about 2 in N new rows would pass one of them."""
    top = np.sort(inputs, axis=0)[-min(6, len(inputs) // 2) :]
    tail = top[1:].mean(axis=0) - top[0]
    return top[-1] + tail * np.log1p(inputs.shape[1]) + 0.02 * np.ptp(inputs, axis=0) + 1e-3
