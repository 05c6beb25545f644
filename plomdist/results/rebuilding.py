"""The training rows, rebuilt from a fitted model."""

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.reduction.pca import Modes
from plomdist.results.fit import Fit


def training_rows(fit: Fit, indices: Array) -> Array:
    limits.require_memory(
        8 * sum(fit.latent.shape) * len(indices), f"{len(indices):,} columns of the data", "Pick fewer."
    )
    return rebuild(fit, fit.basis.take(indices), indices)


def rebuild(fit: Fit, modes: Modes, indices: Array) -> Array:
    """The columns `indices`, whose `modes` are at hand.

    The maps of bounded and discrete columns are fitted to the samples, and would distort the data. Here a
    value only returns to the data's range, or to the nearest level.
    """
    values, shaping = modes.expand(fit.latent), fit.shaping
    np.clip(values, modes.low, modes.high, out=values)
    for column in np.flatnonzero(np.isin(indices, shaping.discrete)):
        levels = shaping.levels[shaping.entries(int(np.searchsorted(shaping.discrete, indices[column])))]
        if len(levels):
            values[:, column] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values[:, column])]
        else:
            values[:, column] = np.rint(values[:, column])
    return values
