"""Warps, scaling and PCA over blocks: of columns for wide data, of rows for tall data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.reduction import pca
from plomdist.reduction.basis import Basis
from plomdist.reduction.blocks import Block
from plomdist.reduction.cells import CellPlan, warp_cells
from plomdist.reduction.levels import may_be_discrete
from plomdist.reduction.wild import require_finite, require_tame
from plomdist.storage.chunks import StoredArray, checksum

_MOST_TASKS = 512
# Eq. 17 bounds the total loss. Among many columns, that could be the whole of one of them.
_COLUMN_LOSS_FACTOR = 1e4
_SINGLE_TOLERANCE, _SINGLE_NUMBERS = 1e-5, 1 << 24

Folder = Callable[[int], Path | None]  # where a basis of so many components is written; None: in memory


@dataclass
class Components:
    latent: Array  # (N, components), whitened
    basis: Basis
    variances: Array  # of all components, kept or not
    maybe_discrete: Array  # column indices
    worst_loss: float  # the largest share of one column's variance that is left out


class Reduction(ABC):
    """`accumulate` makes the first pass over the data, and `components` the second."""

    plan: CellPlan
    total: Array

    def __init__(self, blocks: list[Block], shape: tuple[int, int], tolerance: float, pool: Engine) -> None:
        self.blocks, self.shape, self.tolerance, self.pool = blocks, shape, tolerance, pool
        self.triangular = tolerance < pca.GRAM_TOLERANCE
        # Triangular factors are gathered rather than summed, so they are few.
        tasks = max(2, (1 << 24) // min(shape) ** 2) if self.triangular else _MOST_TASKS
        self.groups = [blocks[group] for group in slices(len(blocks), -(-len(blocks) // min(tasks, _MOST_TASKS)))]

    def components(self, folder: Folder) -> Components:
        """The principal components of the cells, and their basis, which the workers write to `folder`."""
        squares, vectors = self.pool.once(pca.decompose, self.total, self.triangular)
        squares, count = squares[: self.shape[0] - 1], -1
        for tolerance in self.tolerance * 0.01 ** np.arange(10):
            if count < (count := pca.count_components(squares, tolerance)):
                result = self._project(squares / (self.shape[0] - 1), vectors[:, :count], folder(count))
                if result.worst_loss <= _COLUMN_LOSS_FACTOR * max(self.tolerance, 1e-14):
                    break
        result.basis.scalars = self.plan.scalars
        return result

    def _sum(self, task: Callable[..., dict[str, Array]], *shared: Any, label: str | None = None) -> dict[str, Array]:
        if not self.triangular:
            return self.pool.sum(task, self.groups, *shared, False, label=label)
        parts = self.pool.map(task, self.groups, *shared, True, label=label)
        sums = {name: np.array(sum(part[name] for part in parts)) for name in parts[0] if name != "total"}
        return sums | {"total": np.vstack([part["total"] for part in parts])}

    @abstractmethod
    def accumulate(self, plan: CellPlan) -> Array:
        """Returns checksums of the data."""

    @abstractmethod
    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components: ...

    @abstractmethod
    def read_columns(self, indices: Array, rows: Array) -> Array:
        """The data in some rising columns and rows, checked to be finite."""

    @abstractmethod
    def on_columns(self, task: Callable[..., Any], indices: Array, *shared: Any) -> list[Any]:
        """`task(values, indices, *shared)` for groups of whole columns."""


class WideReduction(Reduction):
    """Warps and scaling are local to a block of columns, and the N × N Gram matrix is a sum over blocks."""

    def accumulate(self, plan: CellPlan) -> Array:
        sums = self._sum(_sum_column_blocks, plan, label="Reading")
        self.plan, self.total, self.is_moderate = plan, sums["total"], not sums["extreme"]
        return sums["checksum"]

    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components:
        latent = (vectors - vectors.mean(axis=0)) * (self.shape[0] - 1) ** 0.5
        n_columns, width = self.shape[1], self.blocks[0].span.stop
        # Where truncation dwarfs float32's rounding, a large basis takes half the time and space.
        coarse = self.tolerance >= _SINGLE_TOLERANCE and n_columns * latent.shape[1] > _SINGLE_NUMBERS
        weights = (latent / (len(latent) - 1)).astype(np.float32 if coarse and self.is_moderate else np.float64)
        layout = [("summary", 4, "float64", "statistic"), ("modes", latent.shape[1], weights.dtype.name, "component")]
        layout += [("warps", 3, "float64", "warp_figure")] * self.plan.has_warps
        stored = [
            StoredArray(folder / name, (n_columns, size), dtype, width, ("column", axis))
            for name, size, dtype, axis in layout
            if folder and latent.size
        ]
        for array in stored:
            self.pool.once(array.create)
        shared = self.plan, weights, stored
        results = self.pool.map(_project_column_blocks, self.groups, *shared, label="Principal components")
        *pieces, discrete, losses = zip(*(block for group in results for block in group), strict=True)
        for array, checksums in zip(stored, pieces, strict=False):
            array.checksums = list(checksums)
        arrays: list[Any] = [*stored] or [np.concatenate(piece) for piece in pieces]
        basis = Basis(arrays[0], arrays[1], width, arrays[2] if self.plan.has_warps else None)
        return Components(latent, basis, variances, np.concatenate(discrete), max(losses))

    def read_columns(self, indices: Array, rows: Array) -> Array:
        return np.hstack([np.zeros((len(rows), 0)), *self.on_columns(_pick_rows, indices, rows)])

    def on_columns(self, task: Callable[..., Any], indices: Array, *shared: Any) -> list[Any]:
        holders, starts = np.unique(indices // self.blocks[0].span.stop, return_index=True)
        items = [(self.blocks[at], own) for at, own in zip(holders, np.split(indices, starts[1:]), strict=False)]
        return self.pool.map(_on_block, items, task, *shared)


class TallReduction(Reduction):
    """Passes over blocks of rows find each column's range and mean, and then the n × n covariance."""

    def accumulate(self, plan: CellPlan) -> Array:
        self.plan, self.warps = plan, np.zeros((0, 2))
        self.summary, self.discrete, checksums = self._summarise("Reading")
        self.warped = self.summary
        if plan.has_warps:
            self.warps = plan.warps(np.arange(self.shape[1]), *self.summary.T[2:])
            self.warped = self._summarise(None)[0]
        self.span = pca.spans(*self.warped.T[2:])
        self.span[plan.scalars] = 0
        self.scaling = self.warps, plan.gap, self.warped[:, 0], self.span
        self.total = self._sum(_sum_row_blocks, self.scaling)["total"] if self.span.any() else np.zeros((1, 1))
        return checksums

    def _summarise(self, label: str | None) -> tuple[Array, Array, Array]:
        parts = self.pool.map(_summarise_rows, self.blocks, self.warps, self.plan.gap, label=label)
        summaries, discrete, checksums = (np.array(part) for part in zip(*parts, strict=True))
        means, stds, lows, highs = summaries.transpose(2, 0, 1)
        counts = np.array([[block.span.stop - block.span.start] for block in self.blocks])
        low, high = lows.min(axis=0), highs.max(axis=0)
        span, mean = pca.spans(low, high), means[0] + (counts * (means - means[0])).sum(axis=0) / self.shape[0]
        unit = np.where(span > 0, span, np.inf)
        squares = ((counts - 1) * (stds / unit) ** 2 + counts * ((means - mean) / unit) ** 2).sum(axis=0)
        summary = np.column_stack([mean, span * np.sqrt(squares / (self.shape[0] - 1)), low, high])
        return summary, np.flatnonzero(discrete.all(axis=0) & (span > 0)), checksums

    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components:
        deviations = np.sqrt(variances[: vectors.shape[1]])
        vectors = vectors if vectors.size else np.zeros((self.shape[1], 0))
        latent = np.zeros((self.shape[0], 0))
        if vectors.size:
            latent = np.vstack(self.pool.map(_project_rows, self.blocks, self.scaling, vectors / deviations))
        modes, loss = _unscaled(vectors * deviations, self.span, self.warped[:, 1])
        warps = np.column_stack([self.warps, self.warped[:, 0]]) if self.plan.has_warps else None
        return Components(latent, Basis(self.summary, modes, len(modes), warps), variances, self.discrete, loss)

    def read_columns(self, indices: Array, rows: Array) -> Array:
        return np.vstack(self.pool.map(_pick_from_rows, self.blocks, indices, rows))

    def on_columns(self, task: Callable[..., Any], indices: Array, *shared: Any) -> list[Any]:
        groups = [indices[part] for part in slices(len(indices), (1 << 24) // self.shape[0])]
        return [task(self.read_columns(own, np.arange(self.shape[0])), own, *shared) for own in groups]


def _unscaled(modes: Array, span: Array, std: Array) -> tuple[Array, float]:
    """Scaled modes in the warped columns' units, and the largest share of a column's variance that they lack."""
    varies = span > 0
    kept = np.einsum("ij,ij->i", modes, modes)[varies] / (std[varies] / span[varies]) ** 2
    modes *= span.astype(modes.dtype)[:, None]
    return modes, 1 - kept.min(initial=1)


def _standardise(values: Array, first_row: int, first_column: int) -> Array:
    """Scale and centre in place. Returns each column's mean, std, minimum and maximum, (k, 4)."""
    summary = np.empty((4, values.shape[1]))
    if not pca.standardise_columns(values, summary):
        require_finite(values, first_row + np.arange(len(values)), first_column + np.arange(values.shape[1]))
    summary[1] = pca.spans(*summary[2:]) * np.sqrt(np.nan_to_num(summary[1]))
    return summary.T


def _prepare_columns(values: Array, block: Block, plan: CellPlan) -> tuple[Array, Array, Array]:
    """Warp and standardise a block of columns in place. Returns its summary, its warps, and the warped summary."""
    indices = np.arange(block.span.start, block.span.stop)
    summary = warped = _standardise(values.copy() if plan.has_warps else values, 0, block.span.start)
    warps = np.zeros((0, 2))
    if plan.has_warps:
        warps = plan.warps(indices, *summary.T[2:])
        warp_cells(values, warps, plan.gap)
        warped = _standardise(values, 0, block.span.start)
    own = np.isin(indices, plan.scalars)
    values[:, own], warped = 0, np.where(own[:, None], 0, warped)
    return summary, warps, warped


def _sum_column_blocks(blocks: list[Block], plan: CellPlan, triangular: bool) -> dict[str, Array]:
    total, checksums, extreme = None, 0, 0
    for block in blocks:
        values = block.read()
        checksums += checksum(np.array([block.index, checksum(values)]))
        summary, _, warped = _prepare_columns(values, block, plan)
        _require_tame_cells(block, pca.spans(*summary.T[2:]), plan)
        extreme += (abs(np.log10(warped[warped[:, 1] > 0, 1])) > 25).sum()  # not well within float32's range
        total = pca.add_block(total, values.T, triangular)
    return {"total": np.asarray(total), "checksum": np.array(checksums), "extreme": np.array(extreme)}


def _require_tame_cells(block: Block, spans: Array, plan: CellPlan) -> None:
    """The preview saw only some cells. Among the others, a wild value shows as a range far beyond its neighbours'."""
    suspects = np.flatnonzero(spans > 20 * np.quantile(spans, 0.98))
    suspects = np.setdiff1d(suspects, np.r_[plan.scalars, plan.vouched] - block.span.start)
    values = block.read() if len(suspects) else np.zeros(0)
    for place in suspects.tolist():
        near = np.arange(max(place - 8, 0), min(place + 9, len(spans)))
        require_tame(values[:, near], np.arange(len(values)), block.span.start + near)


def _project_column_blocks(blocks: list[Block], plan: CellPlan, weights: Array, stored: list[StoredArray]) -> list:
    results = []
    for block in blocks:
        values = block.read()
        discrete = may_be_discrete(values)
        summary, warps, warped = _prepare_columns(values, block, plan)
        scaled = values.astype(weights.dtype, copy=False).T @ weights
        modes, loss = _unscaled(scaled, pca.spans(*warped.T[2:]), warped[:, 1])
        arrays = [summary, modes, np.column_stack([warps, warped[:, 0]])] if plan.has_warps else [summary, modes]
        kept = [array.write_chunk(block.index, part) for array, part in zip(stored, arrays, strict=False)]
        results.append((*(kept or arrays), block.span.start + np.flatnonzero(discrete & (summary[:, 1] > 0)), loss))
    return results


def _on_block(item: tuple[Block, Array], task: Callable[..., Any], *shared: Any) -> Any:
    block, indices = item
    return task(block.read()[:, indices - block.span.start], indices, *shared)


def _pick_rows(values: Array, indices: Array, rows: Array) -> Array:
    require_finite(values[rows], rows, indices)
    return values[rows]


def _warped_rows(block: Block, warps: Array, gap: float) -> Array:
    values = block.read()
    warp_cells(values, warps, gap)
    return values


def _summarise_rows(block: Block, warps: Array, gap: float) -> tuple[Array, Array, int]:
    values = _warped_rows(block, warps, gap)
    discrete, digest = may_be_discrete(values), checksum(values)
    return _standardise(values, block.span.start, 0), discrete, digest


def _scaled_rows(block: Block, scaling: tuple[Array, float, Array, Array]) -> Array:
    values = _warped_rows(block, *scaling[:2])
    pca.scale_in_place(values, *scaling[2:])
    return values


def _sum_row_blocks(blocks: list[Block], scaling: tuple, triangular: bool) -> dict[str, Array]:
    total = None
    for block in blocks:
        total = pca.add_block(total, _scaled_rows(block, scaling), triangular)
    return {"total": np.asarray(total)}


def _project_rows(block: Block, scaling: tuple, weights: Array) -> Array:
    return _scaled_rows(block, scaling) @ weights


def _pick_from_rows(block: Block, indices: Array, rows: Array) -> Array:
    own = rows[(rows >= block.span.start) & (rows < block.span.stop)]
    values = block.read()[np.ix_(own - block.span.start, indices)]
    require_finite(values, own, indices)
    return values
