"""The mean and standard deviation of columns over all the samples, which are read a tile at a time."""

from itertools import product

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.linalg import mean_and_covariance, second_moment
from plomdist.reduction.basis import Basis
from plomdist.reduction.expansion import Expander
from plomdist.reduction.shaping import Shaping
from plomdist.storage.row_view import RowView

_TILE_NUMBERS = 1 << 17
_TASK_NUMBERS = 1 << 25
_TASK_COLUMNS = 1024


class ColumnMoments:
    """Of the samples with these `coordinates`. Cells that are linear in the components need no expansion."""

    def __init__(self, coordinates: RowView, basis: Basis, shaping: Shaping) -> None:
        self.coordinates, self.basis, self.shaping = coordinates, basis, shaping
        self._of_components: tuple[Array, Array] | None = None

    def of(self, indices: Array, pool: Engine) -> Array:
        """(2, k): the means and the standard deviations, with M − 1, of k columns."""
        result, basis = np.empty((2, len(indices))), self.basis
        is_bent = self.shaping.covers(indices) | np.isin(indices, basis.scalars)
        if basis.warps is not None:
            is_bent |= basis.warps[indices][:, 0] >= 0
        for chosen, compute in ((~is_bent, self._linear), (is_bent, self._expanded)):
            if chosen.any():
                groups = [np.flatnonzero(chosen)[places] for places in basis.groups(indices[chosen])]
                result[:, np.concatenate(groups)] = compute([indices[places] for places in groups], pool)
        return result

    def _linear(self, groups: list[Array], pool: Engine) -> Array:
        if self._of_components is None:
            sums = pool.sum(_component_moment, self._parts(self.coordinates.shape[1]), len(self.basis.scalars))
            self._of_components = mean_and_covariance(sums["moment"])
        return np.hstack(pool.map(_linear_moments, groups, self.basis, *self._of_components))

    def _expanded(self, groups: list[Array], pool: Engine) -> Array:
        count, moments = len(self.coordinates), []
        parts = self._parts(min(max(map(len, groups)), _TASK_COLUMNS) + self.coordinates.shape[1])
        for group in groups:
            strips = [group[span] for span in slices(len(group), _TASK_COLUMNS)]
            found = pool.map(_score_sums, list(product(parts, strips)), self.basis, self.shaping)
            total, squares = np.hstack(found).reshape(2, len(parts), -1).sum(axis=1)
            variance = np.maximum(squares - total**2 / count, 0) / max(count - 1, 1)
            centre, std = self.basis.summary[group].T[:2]
            moments.append([centre + _units(std) * total / count, _units(std) * np.sqrt(variance)])
        return np.hstack(moments)

    def _parts(self, numbers_per_row: int) -> list[RowView]:
        return [self.coordinates.part(rows) for rows in slices(len(self.coordinates), _TASK_NUMBERS // numbers_per_row)]


def _component_moment(rows: RowView, n_scalars: int) -> dict[str, Array]:
    tiles = (tile[:, n_scalars:].astype(np.float64) for tile in rows.tiles(8192))
    return {"moment": sum(map(second_moment, tiles), np.zeros(()))}


def _linear_moments(indices: Array, basis: Basis, mean: Array, covariance: Array) -> Array:
    modes = basis.take(indices)
    units = _units(modes.std)
    vectors = modes.vectors[:, len(basis.scalars) :] / units[:, None]
    variance = np.maximum(np.einsum("ij,ij->i", vectors @ covariance, vectors), 0)
    return np.stack([modes.centre + units * (vectors @ mean), units * np.sqrt(variance)])


def _score_sums(item: tuple[RowView, Array], basis: Basis, shaping: Shaping) -> Array:
    """(2, k): over some rows, the sums of the values less the data's mean, in `_units`, and of their squares."""
    rows, indices = item
    expander, sums = Expander.of(basis, shaping, indices).loaded(), np.zeros((2, len(indices)))
    centre, gains = expander.modes().mean, 1 / _units(expander.modes().std)
    for tile in rows.tiles(_TILE_NUMBERS // max(len(indices), 16)):
        scores = expander(tile)
        scores -= centre
        scores *= gains
        sums += np.ones(len(scores)) @ scores, np.einsum("ij,ij->j", scores, scores)
    return sums


def _units(std: Array) -> Array:
    """In the columns' own units, squares could overflow."""
    return np.where(std > 0, std, 1)
