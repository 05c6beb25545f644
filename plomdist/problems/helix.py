"""A noisy helix: data that lie close to a curve, in the spirit of Soize and Ghanem's examples."""

import numpy as np
from scipy.spatial import KDTree

from plomdist import PlomError
from plomdist.arrays import Array

_TURNS = 2
_HEIGHT = 2.0
_POINTS_ON_CURVE = 50_000  # they lie 0.00025 apart, which bounds the error of `distance`


def curve(position: Array) -> Array:
    """The points at `position` in [0, 1] along two turns of radius 1."""
    angle = 2 * np.pi * _TURNS * position
    return np.column_stack([np.cos(angle), np.sin(angle), _HEIGHT * position])


def training_set(n_rows: int = 400, noise: float = 0.02, seed: int = 0) -> Array:
    """Uniform points on the curve plus Gaussian noise of standard deviation `noise`: shape (n_rows, 3)."""
    if n_rows < 1 or not noise >= 0:
        raise PlomError(f"n_rows is {n_rows} and noise is {noise}. Give 1 or more rows and a noise from 0 up.")
    rng = np.random.default_rng(seed)
    return curve(rng.random(n_rows)) + noise * rng.standard_normal((n_rows, 3))


def distance(points: Array) -> Array:
    """The distance from each row of `points` to the curve."""
    return KDTree(curve(np.linspace(0, 1, _POINTS_ON_CURVE))).query(points)[0]
