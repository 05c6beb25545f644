"""Targets on how often a category takes some of its texts."""

from functools import partial

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.base import Setting
from plomdist.constraints.targets import Targets
from plomdist.errors import PlomError

_LEAST_SCALE = 0.1  # so that a share of 0 or 1 is held to 0.3%


def share_targets(name: str, levels: list[tuple[int, int]], shares: Array, setting: Setting) -> Targets:
    """Each of `levels` is a column and a code."""
    indices, codes = np.array(levels).T
    columns, places = np.unique(indices, return_inverse=True)
    labels = [f"share of {setting.columns.label(i)}={setting.columns.categories[i][code]}" for i, code in levels]
    if not ((shares >= 0) & (shares <= 1)).all() or np.bincount(places, shares).max() > 1.001:
        raise PlomError(f"{name}'s shares must lie between 0 and 1, and add up to 1 at most. Write 30% as 0.3.")
    scale = np.maximum(np.sqrt(shares * (1 - shares)), _LEAST_SCALE)
    return Targets(setting.quantities(columns), partial(_indicators, places, codes), shares, scale, labels)


def _indicators(places: Array, codes: Array, values: Array) -> Array:
    return (np.rint(values[:, places]) == codes).astype(float)
