"""Scaling and PCA over blocks: of columns for wide data, of rows for tall data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.errors import NotFiniteError, PlomError
from plomdist.reduction import pca
from plomdist.reduction.basis import Basis
from plomdist.reduction.blocks import Block
from plomdist.reduction.shaping import may_be_discrete
from plomdist.storage.chunks import StoredArray, checksum
from plomdist.storage.store import digest

_REDUCED_BYTES = 1 << 27
_MAX_TASKS = 128
# Eq. 17 bounds the total loss. Among many columns, that could be the whole of one of them.
_COLUMN_LOSS_FACTOR = 1e4
_SINGLE_TOLERANCE, _SINGLE_NUMBERS = 1e-5, 1 << 24


@dataclass
class Components:
    latent: Array
    basis: Basis
    variances: Array  # of all components, kept or not
    maybe_discrete: Array  # column indices
    worst_loss: float  # the largest share of one column's variance that is left out


class Reduction(ABC):
    """The first pass over the data. `components` makes the second."""

    fingerprint: str
    totals: Array

    def __init__(self, blocks: list[Block], shape: tuple[int, int], columns: Columns, tolerance: float, pool: Engine):
        self.blocks, self.shape, self.tolerance, self.pool = blocks, shape, tolerance, pool
        self.triangular = tolerance < pca.GRAM_TOLERANCE
        tasks = int(np.clip(_REDUCED_BYTES // (8 * min(shape) ** 2), 2, _MAX_TASKS))
        self.groups = [blocks[group] for group in slices(len(blocks), -(-len(blocks) // tasks))]
        try:
            self._accumulate()
        except _BadValueError as error:
            row, column, value = error.args
            remedy = "Change its units" if np.isfinite(value) else "Correct the value, or leave its row or column out"
            raise NotFiniteError(
                f"The data hold {value} at row {row}, column {columns.label(column)} (counting from 0). {remedy}."
            ) from None

    def components(self, folder: Callable[[int], Path | None], first_tolerance: float) -> Components:
        """The latent rows, and the basis: in memory, or written by the workers to `folder(ν)`."""
        squares, vectors = pca.decompose(self.totals, self.triangular)
        if not len(squares):
            raise PlomError("Every column is constant, so there is nothing to learn. Give rows that differ.")
        squares, count = squares[: self.shape[0] - 1], 0
        for tolerance in first_tolerance * 0.01 ** np.arange(10):
            if count < (count := pca.count_components(squares, tolerance)):
                result = self._project(squares / (self.shape[0] - 1), vectors[:, :count], folder(count))
                if result.worst_loss <= _COLUMN_LOSS_FACTOR * max(self.tolerance, 1e-14):
                    break
        return result

    @abstractmethod
    def _accumulate(self) -> None: ...

    @abstractmethod
    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components: ...

    @abstractmethod
    def read_columns(self, indices: Array) -> Array:
        """The data in some columns, given in rising order."""


class WideReduction(Reduction):
    """Scaling is local to a block of columns, and the N × N Gram matrix is a sum over blocks."""

    def _accumulate(self) -> None:
        sums = self.pool.stack(_sum_column_blocks, self.groups, self.triangular, label="Reading")
        self.totals, self.fingerprint = sums["total"], digest(self.shape, sums["checksum"])
        self.moderate = bool(sums["moderate"].all())

    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components:
        latent = (vectors - vectors.mean(axis=0)) * (self.shape[0] - 1) ** 0.5
        n_columns, width = self.shape[1], self.blocks[0].span.stop
        # Where truncation dwarfs float32's rounding, a large basis takes half the time and space.
        coarse = self.tolerance >= _SINGLE_TOLERANCE and n_columns * latent.shape[1] > _SINGLE_NUMBERS
        weights = (latent / (len(latent) - 1)).astype(np.float32 if coarse and self.moderate else np.float64)
        layout = [("summary", 4, "float64", "statistic"), ("basis", latent.shape[1], weights.dtype.name, "component")]
        stored = []
        if folder:
            stored = [
                StoredArray(folder / name, (n_columns, size), dtype, width, ("column", axis))
                for name, size, dtype, axis in layout
            ]
            for array in stored:
                self.pool.once(array.create)
        results = self.pool.map(_project_column_blocks, self.groups, weights, stored, label="Principal components")
        summaries, modes, discrete, losses = zip(*(block for group in results for block in group), strict=True)
        if stored:
            stored[0].checksums, stored[1].checksums = list(summaries), list(modes)
            basis = Basis(stored[0], stored[1], width)
        else:
            basis = Basis(np.concatenate(summaries), np.concatenate(modes), width)
        return Components(latent, basis, variances, np.concatenate(discrete), max(losses))

    def read_columns(self, indices: Array) -> Array:
        holders = np.unique(indices // self.blocks[0].span.stop)
        return np.hstack(self.pool.map(_pick_from_columns, [self.blocks[index] for index in holders], indices))


class TallReduction(Reduction):
    """One pass finds each column's range, and the n × n covariance is a sum over blocks of rows."""

    def _accumulate(self) -> None:
        surveys = self.pool.stack(_survey_rows, self.blocks, label="Reading")
        self.fingerprint = digest(self.shape, surveys["checksum"])
        self.low, self.high = surveys["low"].min(axis=0), surveys["high"].max(axis=0)
        self.span = pca.spans(self.low, self.high)
        shares = np.array([block.span.stop - block.span.start for block in self.blocks]) / self.shape[0]
        self.mean = self.low + shares @ (surveys["low"] - self.low + surveys["excess"])
        self.discrete = np.flatnonzero(surveys["discrete"].all(axis=0) & (self.span > 0))
        self.totals = self.pool.stack(_sum_row_blocks, self.groups, self.mean, self.span, self.triangular)["total"]

    def _project(self, variances: Array, vectors: Array, folder: Path | None) -> Components:
        deviations = np.sqrt(variances[: vectors.shape[1]])
        latent = np.vstack(self.pool.map(_project_rows, self.blocks, self.mean, self.span, vectors / deviations))
        squares = (
            np.einsum("tij,tij->j", self.totals, self.totals) if self.triangular else self.totals.sum(0).diagonal()
        )
        summary, modes, loss = _describe(
            self.mean, self.low, self.high, squares / (self.shape[0] - 1), vectors * deviations
        )
        return Components(latent, Basis(summary, modes, len(modes)), variances, self.discrete, loss)

    def read_columns(self, indices: Array) -> Array:
        return np.vstack(self.pool.map(_pick_from_rows, self.blocks, indices))


class _BadValueError(Exception):
    """Row, column and value; the column's name is not known to the workers."""


def _first_bad_value(values: Array, first_row: int, first_column: int) -> _BadValueError:
    row, column = np.argwhere(~(abs(values) < pca.LARGEST_VALUE))[0]
    return _BadValueError(first_row + int(row), first_column + int(column), float(values[row, column]))


def _describe(mean: Array, low: Array, high: Array, variance: Array, modes: Array) -> tuple[Array, Array, float]:
    """From scaled variances and modes: the summary and modes in the user's units, and the worst loss."""
    span, varies = pca.spans(low, high), variance > 0
    kept = np.einsum("ij,ij->i", modes, modes)[varies] / variance[varies]
    modes *= span.astype(modes.dtype)[:, None]
    return np.column_stack([mean, span * np.sqrt(variance), low, high]), modes, 1 - kept.min(initial=1)


def _standardise_columns(values: Array, block: Block) -> Array:
    summary = np.empty((4, values.shape[1]))
    if not pca.standardise_columns(values, summary):
        raise _first_bad_value(values, 0, block.span.start)
    return summary


def _sum_column_blocks(blocks: list[Block], triangular: bool) -> dict[str, Array]:
    total, checksums, moderate = None, [], True
    for block in blocks:
        values = block.read()
        checksums.append(checksum(values))
        span = pca.spans(*_standardise_columns(values, block)[2:])
        moderate &= bool((abs(np.log10(span[span > 0])) < 25).all())  # well within float32's range
        total = pca.add_block(total, values.T, triangular)
    combined = checksum(np.array(checksums))
    return {
        "total": np.asarray(total),
        "checksum": np.array(combined),
        "moderate": np.array(moderate),
    }


def _project_column_blocks(blocks: list[Block], weights: Array, stored: list[StoredArray]) -> list[tuple]:
    results = []
    for block in blocks:
        values = block.read()
        discrete = may_be_discrete(values)
        mean, variance, low, high = _standardise_columns(values, block)
        *arrays, loss = _describe(mean, low, high, variance, values.astype(weights.dtype, copy=False).T @ weights)
        kept = [array.write_chunk(block.index, part) for array, part in zip(stored, arrays, strict=False)]
        results.append((*(kept or arrays), block.span.start + np.flatnonzero(discrete & (variance > 0)), loss))
    return results


def _pick_from_columns(block: Block, indices: Array) -> Array:
    return block.read()[:, indices[(indices >= block.span.start) & (indices < block.span.stop)] - block.span.start]


def _survey_rows(block: Block) -> dict[str, Array]:
    values = block.read()
    low, high = values.min(axis=0), values.max(axis=0)
    if not -pca.LARGEST_VALUE < low.min() <= high.max() < pca.LARGEST_VALUE:
        raise _first_bad_value(values, block.span.start, 0)
    return {
        "low": low,
        "high": high,
        "excess": (values - low).mean(axis=0),
        "discrete": may_be_discrete(values),
        "checksum": np.array(checksum(values)),
    }


def _scaled_rows(block: Block, mean: Array, span: Array) -> Array:
    values = block.read()
    pca.scale_in_place(values, mean, span)
    return values


def _sum_row_blocks(blocks: list[Block], mean: Array, span: Array, triangular: bool) -> dict[str, Array]:
    total = None
    for block in blocks:
        total = pca.add_block(total, _scaled_rows(block, mean, span), triangular)
    return {"total": np.asarray(total)}


def _project_rows(block: Block, mean: Array, span: Array, weights: Array) -> Array:
    return _scaled_rows(block, mean, span) @ weights


def _pick_from_rows(block: Block, indices: Array) -> Array:
    return block.read()[:, indices]
