"""Where `optimize` may search: the design columns' bounds and levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plomdist.analysis.conditional.estimators import Estimator
from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.errors import PlomError


def search_box(bounds: Any, estimator: Estimator) -> Array:
    """(d, 2) low and high ends. An end that is not given is that of the data; so is, roughly, one far beyond them."""
    given, columns = estimator.given, estimator.runs.columns
    pairs: list[Any] = [None] * len(given)
    if isinstance(bounds, Mapping):
        for selector, pair in bounds.items():
            for place in _design_places(selector, columns, given, "bounds"):
                pairs[place] = pair
    elif bounds is not None:
        pairs = np.column_stack([bounds.lb, bounds.ub]).tolist() if hasattr(bounds, "lb") else bounds
    try:
        if len(given) == 1 and len(pairs) == 2 and np.ndim(pairs) == 1:
            pairs = [pairs]
        box = np.array([(None, None) if pair is None else pair for pair in pairs], float)
    except (TypeError, ValueError):
        box = np.zeros(0)
    if box.shape != (len(given), 2):
        raise PlomError(f"The bounds {bounds!r} do not fit {len(given)} design columns. Give (low, high) for each.")
    data = _common_range(estimator)
    reversed_, box = box[:, 0] > box[:, 1], np.where(np.isfinite(box), box, data)
    span = np.ptp(data, axis=1)
    box = np.column_stack([np.maximum(box[:, 0], data[:, 0] - span), np.minimum(box[:, 1], data[:, 1] + span)])
    for place in np.flatnonzero(box[:, 0] > box[:, 1]).tolist():
        cause = "are in the wrong order" if reversed_[place] else "leave out all the data"
        raise PlomError(
            f"The bounds of {columns.label(given[place])} {cause}. Give (low, high) that overlap the data's "
            f"range, {data[place, 0]:.6g} to {data[place, 1]:.6g}."
        )
    return box


def _common_range(estimator: Estimator) -> Array:
    """(d, 2) range of the learned designs, within that of the training rows unless they have left it."""
    low, high = estimator.runs.learned.model.basis.summary[estimator.given].T[2:]
    own = np.column_stack([estimator.designs.min(axis=0), estimator.designs.max(axis=0)])
    common = np.column_stack([np.maximum(low, own[:, 0]), np.minimum(high, own[:, 1])])
    return np.where(common[:, :1] < common[:, 1:], common, own)


def design_levels(discrete: Any, estimator: Estimator, box: Array) -> dict[int, Array]:
    """For each of the columns `discrete`, by its place in the design: the values within `box` that occur."""
    levels, columns = {}, estimator.runs.columns
    for place in _design_places(discrete, columns, estimator.given, "discrete values"):
        values = np.unique(estimator.designs[:, place])
        rounding = 1e-9 * np.ptp(values)
        levels[place] = values[(box[place, 0] - rounding <= values) & (values <= box[place, 1] + rounding)]
        if not len(levels[place]):
            raise PlomError(f"No value of {columns.label(estimator.given[place])} is within its bounds. Widen them.")
    return levels


def _design_places(selector: Any, columns: Columns, given: Array, what: str) -> list[int]:
    indices = columns.resolve(selector)
    for index in np.setdiff1d(indices, given):
        raise PlomError(f"{columns.label(index)} has {what}, but is not a design column. Add it, or leave it out.")
    return np.flatnonzero(np.isin(given, indices)).tolist()
