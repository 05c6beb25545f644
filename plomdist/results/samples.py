"""The learned samples, kept as coordinates and a basis, and expanded on demand."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plomdist import limits
from plomdist.arrays import Array, slices
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.reduction.expansion import Expander
from plomdist.reduction.shaping import Shaping
from plomdist.results.column_moments import ColumnMoments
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
        self._last_moments: tuple[Array, Array] | None = None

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
        survives = np.concatenate([tile[:, flag] == 0 for tile in self.coordinates.tiles(8192)])
        view = self._view(self.model.with_rows(self.model.fitted.coordinates[:, flag] == 0), self._rows(survives))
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
        indices, picked = self.model.columns.resolve(columns), self._rows(rows)
        limits.require_memory(
            8 * len(picked) * len(indices),
            f"{len(picked):,} rows of {len(indices):,} columns",
            "Pick columns or rows, or use to_dask or export.",
        )
        values = np.empty((len(picked), len(indices)))

        def fill(tile: tuple[Array, slice]) -> None:
            places, part = tile
            expander, some = self.expander(indices[places]).loaded(), picked[part]
            where = slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
            for batch in slices(len(some), max(_TILE_NUMBERS // len(places), 256)):
                values[part][batch, where] = expander(some[batch])

        groups = self.model.basis.groups(indices) if values.size else []
        tiles = [
            (at, part) for at in groups for part in slices(len(picked), _TASK_NUMBERS // (len(at) + picked.shape[1]))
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

        indices, picked = self.model.columns.resolve(columns), self._rows(rows)
        width = max(1, min(len(indices), self.model.basis.block))
        height = max(1, _TASK_NUMBERS // max(width, picked.shape[1]))
        tag = digest(self.fingerprint, picked.selection, indices)
        tiles = da.from_array(picked, chunks=(height, -1), name=f"coordinates-{tag}", meta=np.empty((0, 0)))
        blocks = []
        for part in slices(len(indices), width):
            chunks, name = (tiles.chunks[0], (part.stop - part.start,)), f"expand-{part.start}-{tag}"
            blocks.append(
                tiles.map_blocks(self.expander(indices[part]), chunks=chunks, name=name, meta=np.empty((0, 0)))
            )
        return da.concatenate(blocks, axis=1) if blocks else da.zeros((len(picked), 0))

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
                return self.coordinates.part(rows or slice(None))
            return self.coordinates.part(_places(np.atleast_1d(rows), len(self)))
        except (IndexError, TypeError, ValueError) as error:
            raise PlomError(
                f"rows does not pick from {len(self):,} samples ({error}). Give an index, a slice, or a list or mask."
            ) from None

    def _moments(self, columns: Any) -> Array:
        """(2, k) means and standard deviations. The last answer is kept, since a mean is often followed by a std."""
        indices, last = self.model.columns.resolve(columns), self._last_moments
        if last and np.array_equal(last[0], indices):
            return last[1].copy()
        result, lost = np.full((2, len(indices)), np.nan), self.model.columns.lost(indices)
        with open_engine() as pool:
            result[:, ~lost] = self._column_moments.of(indices[~lost], pool)
            if lost.any() and len(self.survivors):
                result[:, lost] = self.survivors._column_moments.of(indices[lost], pool)
        result[:, self.model.columns.masked(indices)] = np.nan
        self._last_moments = indices.copy(), result.copy()
        return result

    @cached_property
    def _column_moments(self) -> ColumnMoments:
        return ColumnMoments(self.coordinates, self.model.basis, self.shaping)


def _places(chosen: Array, count: int) -> Array:
    """The places, from 0 up, that an index array or a mask picks among `count`. No array of all places is made."""
    if chosen.ndim > 1:
        raise IndexError("it has more than one dimension")
    if chosen.dtype == bool and len(chosen) == count:
        return np.flatnonzero(chosen)
    if chosen.size and chosen.dtype.kind not in "iu":
        raise IndexError("it is neither whole numbers nor a mask of that length")
    if chosen.size and not -count <= chosen.min() <= chosen.max() < count:
        raise IndexError("an index is out of range")
    return chosen.astype(np.int64) % max(count, 1)
