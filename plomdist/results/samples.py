"""The learned samples, kept as coordinates and a basis, and expanded on demand."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plomdist import limits
from plomdist.arrays import Array, slices
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.linalg import mean_and_covariance, second_moment
from plomdist.reduction.expansion import Expander
from plomdist.reduction.shaping import Shaping
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.fitted import Fitted
from plomdist.storage.chunks import StoredArray
from plomdist.storage.row_view import RowView
from plomdist.storage.store import digest

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd
    import xarray as xr


_TILE_NUMBERS = 1 << 18
_TASK_NUMBERS = 1 << 23


class Samples:
    """`coordinates` holds the rows, in memory or in their store; `expander` turns them into values."""

    def __init__(
        self,
        model: Fitted,
        coordinates: Array | StoredArray,
        shaping: Shaping,
        diagnostics: Diagnostics,
        identity: dict[str, Any],
        once: Callable[..., Any] | None = None,
    ) -> None:
        self.model, self.coordinates, self.shaping, self.diagnostics = model, RowView(coordinates), shaping, diagnostics
        self._identity, self._once = identity, once

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def shape(self) -> tuple[int, int]:
        """(samples, columns)."""
        return len(self), len(self.model.columns)

    @property
    def settings(self) -> dict[str, Any]:
        """What the model and `sample` were given, the seed included."""
        settings = self.model._identity["model settings"] | self._identity["sampling settings"]
        return {name: value for name, value in settings.items() if name != "declarations"}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the data, the settings and the samples."""
        return digest(self.model._identity, self._identity, self.coordinates[:100], self.coordinates[-100:])

    @cached_property
    def latent(self) -> Array:
        """All the samples in whitened principal coordinates, (M, ν) float32."""
        limits.require_memory(16 * len(self) * self.coordinates.shape[1], "The samples' coordinates", "Use to_numpy.")
        return self.model.fitted.whitening.apply(self.coordinates[:]).astype(np.float32, copy=False)

    @cached_property
    def survivors(self) -> Self:
        """A view of the samples that did not fail, beside the training rows that did not. For reading only."""
        if (flag := self.model.fitted.flag) is None:
            return self
        flags = np.concatenate([self.coordinates[tile][:, flag] for tile in slices(len(self), 8192)])
        view = self._view(self.model.with_rows(self.model.fitted.coordinates[:, flag] == 0), self._rows(flags == 0))
        view.survivors = view
        return view

    @cached_property
    def without_suggested(self) -> Self:
        """A view of the samples, beside the training rows that were not suggested. For reading only."""
        marks = self.model.suggested_
        return self._view(self.model.with_rows(~marks), self.coordinates) if marks.any() else self

    @cached_property
    def comparable(self) -> Self:
        """`survivors`, beside training rows that should look like them: none suggested, and of equal weights."""
        view = self.without_suggested.survivors
        if (weights := view.model.weights_) is None or not len(view):
            return view
        count = max(round(weights.sum() ** 2 / (weights @ weights)), min(len(weights), 12))
        rows = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())
        view = self._view(view.model.with_rows(rows, weighted=False), view.coordinates)
        view.survivors = view
        return view

    @property
    def is_reweighed(self) -> bool:
        """Whether constraints or weights have moved the samples' law from that of the training rows."""
        return bool(self.diagnostics.constraints or self.model.fitted.choice.weighed_by)

    def _view(self, model: Fitted, coordinates: RowView) -> Self:
        view = type(self)(model, coordinates.source, self.shaping, self.diagnostics, self._identity, self._once)
        view.coordinates = coordinates
        return view

    def to_numpy(self, columns: Any = None, rows: Any = None) -> Array:
        """A float64 array (rows, columns)."""
        indices, latent = self.model.columns.resolve(columns), self._rows(rows)
        limits.require_memory(
            8 * len(latent) * len(indices),
            f"{len(latent):,} rows of {len(indices):,} columns",
            "Pick columns or rows, or use to_dask or export.",
        )
        values = np.empty((len(latent), len(indices)))

        def fill(tile: tuple[Array, slice]) -> None:
            places, part = tile
            expander, some = self.expander(indices[places]), latent[part]
            modes = expander.modes()
            where = slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
            for batch in slices(len(some), max(_TILE_NUMBERS // len(places), 256)):
                values[part][batch, where] = expander(some[batch], modes)

        groups = self.model.basis.groups(indices) if values.size else []
        tiles = [
            (at, part) for at in groups for part in slices(len(latent), _TASK_NUMBERS // (len(at) + latent.shape[1]))
        ]
        with open_engine() as pool:
            pool.map(fill, tiles)
        return values

    def to_pandas(self, columns: Any = None, rows: Any = None) -> "pd.DataFrame":
        """A DataFrame (rows, columns), with categories as text."""
        indices = self.model.columns.resolve(columns)
        return self.model.columns.to_pandas(self.to_numpy(indices, rows), indices)

    def to_xarray(self, columns: Any = None, rows: Any = None, *, lazy: bool = False) -> "xr.Dataset":
        """Fields come back with their dimensions and coordinates. With `lazy`, `to_dask` backs them."""
        indices = self.model.columns.resolve(columns)
        return self.model.columns.to_xarray((self.to_dask if lazy else self.to_numpy)(indices, rows), indices)

    def to_dask(self, columns: Any = None, rows: Any = None) -> "da.Array":
        """A dask array whose chunks expand when they are computed."""
        import dask.array as da

        indices, latent = self.model.columns.resolve(columns), self._rows(rows)
        width = max(1, min(len(indices), self.model.basis.block))
        height = max(1, _TASK_NUMBERS // max(width, latent.shape[1]))
        tag = digest(self.fingerprint, latent.selection, indices)
        tiles = da.from_array(latent, chunks=(height, -1), name=f"latent-{tag}", meta=np.empty((0, 0)))
        blocks = []
        for part in slices(len(indices), width):
            chunks, name = (tiles.chunks[0], (part.stop - part.start,)), f"expand-{part.start}-{tag}"
            blocks.append(
                tiles.map_blocks(self.expander(indices[part]), chunks=chunks, name=name, meta=np.empty((0, 0)))
            )
        return da.concatenate(blocks, axis=1) if blocks else da.zeros((len(latent), 0))

    def expander(self, indices: Array) -> Expander:
        """The function from rows of `coordinates` to the values of these columns."""
        return Expander.of(self.model.basis, self.shaping, indices, self.model.fitted.absent(indices))

    def mean(self, columns: Any = None) -> Array:
        """Of each column, over all the samples that have a value in it."""
        return self._moments(columns)[0]

    def std(self, columns: Any = None) -> Array:
        """With M − 1 in the denominator, as the data's is taken."""
        return self._moments(columns)[1]

    def __repr__(self) -> str:
        state = "" if self.diagnostics.converged else ", NOT CONVERGED"
        targets = len(self.diagnostics.target_labels)
        return f"<Learned: {len(self):,} rows of {self.shape[1]:,} columns, {targets:,} targets{state}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_once": None}

    def _rows(self, rows: Any) -> RowView:
        try:
            if isinstance(rows, slice | None):
                return RowView(self.coordinates.source, self.coordinates.rows[rows or slice(None)])
            chosen = np.atleast_1d(rows)
            if chosen.ndim > 1:
                raise IndexError("it has more than one dimension")
            return RowView(self.coordinates.source, self._row_numbers[chosen if chosen.size else []])
        except (IndexError, TypeError, ValueError) as error:
            raise PlomError(
                f"rows does not pick from {len(self):,} samples ({error}). Give an index, a slice, or a list or mask."
            ) from None

    @property
    def _row_numbers(self) -> Array:
        rows = self.coordinates.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def _moments(self, columns: Any) -> Array:
        """(2, k) means and standard deviations. Cells that are linear in the components need no expansion."""
        indices, n_scalars = self.model.columns.resolve(columns), len(self.model.basis.scalars)
        result = np.full((2, len(indices)), np.nan)
        if (lost := self.model.columns.lost(indices)).any() and len(self.survivors) < len(self):
            if len(self.survivors):
                result[:, lost] = self.survivors._moments(indices[lost])
            result[:, ~lost] = self._moments(indices[~lost])
            return result

        def fill(places: Array) -> None:
            chosen, modes = indices[places], self.model.basis.take(indices[places])
            bent = modes.is_warped | self.shaping.covers(chosen) | np.isin(chosen, self.model.basis.scalars)
            unit = np.where(modes.std > 0, modes.std, 1)
            if not bent.all():
                (mean, covariance), vectors = self._component_moments, modes.vectors[:, n_scalars:] / unit[:, None]
                variance = np.maximum(np.einsum("ij,ij->i", vectors @ covariance, vectors), 0)
                result[:, places] = modes.centre + unit * (vectors @ mean), unit * np.sqrt(variance)
            if bent.any():
                result[:, places[bent]] = self._streamed_moments(chosen[bent], modes.mean[bent], unit[bent])

        with open_engine() as pool:
            pool.map(fill, [at[part] for at in self.model.basis.groups(indices) for part in slices(len(at), 2048)])
        result[:, self.model.columns.masked(indices)] = np.nan
        return result

    @cached_property
    def _component_moments(self) -> tuple[Array, Array]:
        n_scalars, tiles = len(self.model.basis.scalars), slices(len(self), 8192)
        moments = (second_moment(self.coordinates[tile][:, n_scalars:].astype(np.float64)) for tile in tiles)
        return mean_and_covariance(sum(moments, np.zeros(())))

    def _streamed_moments(self, indices: Array, centre: Array, unit: Array) -> Array:
        expander, rows, sums = self.expander(indices), self._rows(None), np.zeros((2, len(indices)))
        modes = expander.modes()
        for tile in slices(len(self), _TILE_NUMBERS // max(len(indices), 16)):
            scores = expander(rows[tile], modes)
            scores -= centre
            scores /= unit
            sums += np.ones(len(scores)) @ scores, np.einsum("ij,ij->j", scores, scores)
        variance = np.maximum(sums[1] - sums[0] ** 2 / len(self), 0) / max(len(self) - 1, 1)
        return np.stack([centre + unit * sums[0] / len(self), unit * np.sqrt(variance)])
