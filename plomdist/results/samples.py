"""The learned samples, kept as latent rows and a basis, and expanded on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist import limits
from plomdist.arrays import Array, slices
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.linalg import mean_and_covariance, second_moment
from plomdist.reduction.pca import Modes
from plomdist.reduction.shaping import Shaping
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.fitted import Fitted
from plomdist.storage.store import digest

if TYPE_CHECKING:
    import dask.array as da
    import pandas as pd
    import xarray as xr


_TILE_NUMBERS = 1 << 21


@dataclass
class Expander:
    """Latent rows to some columns' values. A stored basis is read where this is called."""

    modes: Callable[[], Modes]
    shaping: Shaping
    indices: Array
    masked: Array

    def __call__(self, latent: Array) -> Array:
        values = self.shaping.apply(self.modes().expand(latent), self.indices)
        values[:, self.masked] = np.nan
        return values


class Samples:
    """Rows come in matrices of N: row i is in matrix i // N and started from training row i % N.

    Columns go by name, pattern or 0-based index; rows by index, slice or mask.
    Values are in the data's units.
    """

    def __init__(
        self,
        model: Fitted,
        latent: Array,
        shaping: Shaping,
        diagnostics: Diagnostics,
        identity: dict[str, Any],
        once: Callable[..., Any] | None = None,
    ) -> None:
        self.model, self.latent, self.shaping, self.diagnostics = model, latent, shaping, diagnostics
        self._identity, self._once = identity, once

    def __len__(self) -> int:
        return len(self.latent)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.model.columns)

    @property
    def settings(self) -> dict[str, Any]:
        """What the model and `sample` were given, the seed included."""
        settings = self.model._identity["model settings"] | self._identity["sampling settings"]
        return {name: value for name, value in settings.items() if name != "declarations"}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.model._identity, self._identity, self.latent)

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
            modes, chosen = self.model.basis.take(indices[places]), indices[places]
            where = slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
            for batch in slices(part.stop - part.start, _TILE_NUMBERS // len(places)):
                values[part][batch, where] = self.shaping.apply(modes.expand(latent[part][batch]), chosen)

        groups = self.model.basis.groups(indices) if values.size else []
        tiles = [(places, part) for places in groups for part in slices(len(latent), 4 * _TILE_NUMBERS // len(places))]
        with open_engine() as pool:
            pool.map(fill, tiles)
        values[:, self.model.columns.masked(indices)] = np.nan
        return values

    def to_pandas(self, columns: Any = None, rows: Any = None) -> "pd.DataFrame":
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
        height = max(1, 4 * _TILE_NUMBERS // width)
        tag = digest(self.fingerprint, latent, indices)
        tiles = da.from_array(latent, chunks=(height, -1), name=f"latent-{tag}")
        blocks = []
        for part in slices(len(indices), width):
            chunks, name = (tiles.chunks[0], (part.stop - part.start,)), f"expand-{part.start}-{tag}"
            blocks.append(
                tiles.map_blocks(self.expander(indices[part]), chunks=chunks, name=name, meta=np.empty((0, 0)))
            )
        return da.concatenate(blocks, axis=1) if blocks else da.zeros((len(latent), 0))

    def expander(self, indices: Array) -> Expander:
        masked = self.model.columns.masked(indices)
        return Expander(self.model.basis.window(indices), self.shaping.restricted_to(indices), indices, masked)

    def mean(self, columns: Any = None) -> Array:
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

    def _rows(self, rows: Any) -> Array:
        try:
            if isinstance(rows, slice | None):
                return self.latent[rows or slice(None)]
            chosen = np.atleast_1d(rows)
            if chosen.ndim > 1:
                raise IndexError("it has more than one dimension")
            return self.latent[chosen if chosen.size else []]
        except (IndexError, TypeError, ValueError) as error:
            raise PlomError(
                f"rows does not pick from {len(self):,} samples ({error}). Give an index, a slice, or a list or mask."
            ) from None

    @cached_property
    def _latent_moments(self) -> tuple[Array, Array]:
        return mean_and_covariance(second_moment(self.latent))

    def _moments(self, columns: Any) -> Array:
        indices = self.model.columns.resolve(columns)
        result = np.empty((2, len(indices)))

        def fill(places: Array) -> None:
            modes = self.model.basis.take(indices[places])
            variance = np.einsum("ij,ij->i", modes.vectors @ covariance, modes.vectors)
            result[:, places] = modes.mean + modes.vectors @ mean, np.sqrt(np.maximum(variance, 0))
            shaped = places[self.shaping.covers(indices[places])]
            for part in slices(len(shaped), 4 * _TILE_NUMBERS // len(self)):
                values = self.expander(indices[shaped[part]])(self.latent)
                result[:, shaped[part]] = values.mean(axis=0), values.std(axis=0, ddof=min(1, len(self) - 1))

        with open_engine() as pool:
            mean, covariance = self._latent_moments
            pool.map(fill, self.model.basis.groups(indices))
        result[:, self.model.columns.masked(indices)] = np.nan
        return result
