"""One evaluation of the kernel, shared among the workers in fixed tiles of points."""

from functools import partial

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.kernels import Gaussians, padded, weighted_means

_TILE = 256
_LONG_STEP = 2e9  # operations; below this, sharing costs more than it saves


def is_long(n_rows: int, n_components: int) -> bool:
    return 4 * n_rows**2 * (n_components + 8) > _LONG_STEP


def weigher(pool: Engine, n_rows: int, n_components: int) -> Weigh:
    """`weighted_means`, on all workers where that pays. Points are independent, so the bits are the same."""
    shared = pool.workers > 1 and is_long(n_rows, n_components)
    return partial(_weigh_on, pool) if shared else weighted_means


def _weigh_on(pool: Engine, gaussians: Gaussians, points: Array, offset: int, means: Array, mass: Array) -> None:
    tiles = slices(points.shape[1], _TILE * max(1, points.shape[1] // (8 * _TILE * pool.workers)))
    results = pool.map(_weigh_tile, [(offset + tile.start, points[:, tile]) for tile in tiles], gaussians)
    for tile, result in zip(tiles, results, strict=True):
        means[:, tile], mass[:2, tile] = result


def _weigh_tile(tile: tuple[int, Array], gaussians: Gaussians) -> tuple[Array, Array]:
    offset, points = tile
    means, mass = (padded(np.zeros((rows, points.shape[1])), 1) for rows in (len(gaussians.values), 2))
    weighted_means(gaussians, padded(points), offset, means, mass)
    return means, mass
