"""How well the papers' chains mix."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from plomdist.arrays import Array

PIECES = 4


class Mixing(NamedTuple):
    r_hat: float
    r_hat_noise: float  # what well-mixed pieces this short exceed once in a thousand runs


def mixing(matrices: Array, freedom: int) -> Mixing:
    """R-hat between the quarters of (count, size) successive matrices, at least eight.

    `freedom` of the numbers in a matrix move independently. Each has a mean of its own, so the variances about
    those are pooled before they are compared.
    """
    length = len(matrices) // PIECES
    pieces = matrices[: PIECES * length].reshape(PIECES, length, -1)
    within = max(pieces.var(axis=1, ddof=1).mean(), 1e-30)
    variance = within * (length - 1) / length + pieces.mean(axis=1).var(axis=0, ddof=1).mean()
    # The factor allows for the correlation, up to 0.2, that the default thinning leaves.
    chance = 1.5 * fdtri(freedom * (PIECES - 1), freedom * PIECES * (length - 1), 0.999)
    return Mixing(float(np.sqrt(variance / within)), float(np.sqrt((length - 1 + chance) / length)))
