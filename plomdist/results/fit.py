"""From the data to everything that sampling needs."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plomdist import limits, progress
from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.readers import Dataset
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.reduced.diffusion import DiffusionBasis, diffusion_basis
from plomdist.laws.reduced.shape import blurs_levels, find_shaping
from plomdist.laws.reduced.tiles import weigher
from plomdist.originals import marks_of
from plomdist.reduction.basis import Basis
from plomdist.reduction.blocks import cut_into_blocks, is_wide
from plomdist.reduction.passes import Reduction, TallReduction, WideReduction
from plomdist.reduction.shaping import Shaping

DEFAULT_PCA_TOL = 1e-6
_BASIS_IN_MEMORY = 1 << 27  # bytes


@dataclass
class Fit:
    columns: Columns
    latent: Array
    basis: Basis
    variances: Array
    diffusion: DiffusionBasis
    shaping: Shaping
    notes: list[str]
    origin: str
    fingerprint: str  # of the data
    data_marks: list[str]  # by which no later output replaces the data's files


@dataclass
class FitSettings:
    pca_tol: float
    epsilon: float | None
    n_basis: int | None
    bounds: tuple[Array, Array, Array]  # indices, low, high
    continuous: Array


class Temporary:
    """A temporary folder that is made when first asked for, and removed when nothing refers to it."""

    def __init__(self, pool: Engine) -> None:
        self._once = pool.once
        self._owned: list[Any] = []
        self._path: Path | None = None

    def __call__(self) -> Path:
        self._path = self._path or self._once(self._make)
        return self._path

    def _make(self) -> Path:
        self._owned.append(tempfile.TemporaryDirectory(prefix="plomdist-"))
        return Path(self._owned[0].name)


def read_data(dataset: Dataset, pca_tol: float, pool: Engine, scratch: Callable[[], Path]) -> Reduction:
    """The first pass, which checks the data and gives their fingerprint."""
    n_rows, n_columns = shape = dataset.source.shape
    if n_rows < limits.FEWEST_ROWS:
        raise PlomError(
            f"The data have too few rows: {n_rows}, and at least {limits.FEWEST_ROWS} are needed. Rows are samples: "
            "add some, or say if samples are stored as columns."
        )
    limits.refuse_over(
        limits.MOST_ROWS, n_rows, "rows", "Rows are samples. Transpose the data, or use a random subset."
    )
    limits.refuse_over(limits.MOST_COLUMNS, n_columns, "columns", "Coarsen the fields, or pick fewer.")
    limits.refuse_over(limits.MOST_SHORT_SIDE, min(shape), "or more of both rows and columns", "Use fewer of either.")
    blocks = cut_into_blocks(dataset.source, pool, scratch)
    return (WideReduction if is_wide(dataset.source) else TallReduction)(blocks, shape, dataset.columns, pca_tol, pool)


def fit_model(dataset: Dataset, reduction: Reduction, settings: FitSettings, pool: Engine, store: Path | None) -> Fit:
    """Without a `store`, a basis too large for memory goes to a temporary folder."""
    n_rows, n_columns = dataset.source.shape
    if settings.n_basis and settings.n_basis > n_rows:
        raise PlomError(f"n_basis is {settings.n_basis}, but the data have {n_rows} rows. Give at most that.")
    temporary = Temporary(pool)

    def folder(n_components: int) -> Path | None:
        return store or (temporary() if 8 * n_columns * n_components > _BASIS_IN_MEMORY else None)

    components = reduction.components(folder, settings.pca_tol)
    candidates = np.setdiff1d(components.maybe_discrete, settings.continuous)
    shaping, notes = find_shaping(
        settings.bounds, candidates, reduction.read_columns, components.latent, components.basis, dataset.columns
    )
    if settings.pca_tol <= DEFAULT_PCA_TOL and blurs_levels(shaping, components.basis):
        components = reduction.components(folder, 0.0)
    components.basis.temporary = temporary
    progress.report("Diffusion maps", 0, 1)
    latent = components.latent
    diffusion = diffusion_basis(latent, settings.epsilon, settings.n_basis, weigher(pool, *latent.shape))
    progress.report("Diffusion maps", 1, 1)
    return Fit(
        dataset.columns,
        np.ascontiguousarray(latent),
        components.basis,
        components.variances,
        diffusion._replace(vectors=np.ascontiguousarray(diffusion.vectors)),  # as it will be once stored
        shaping,
        [*dataset.notes, *notes],
        dataset.origin,
        reduction.fingerprint,
        pool.once(marks_of, dataset.paths),
    )
