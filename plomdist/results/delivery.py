"""Finishing the samples. Each task draws a batch, measures it and, with a store, writes it as one chunk."""

import io
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.quantities import Quantities
from plomdist.constraints.solver.closed_form import has_closed_form, product_means
from plomdist.constraints.solver.pilot import Solution
from plomdist.constraints.solver.tilt import Batch, Sampler, Tilt
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.linalg import second_moment
from plomdist.reduction.whitening import Whitening
from plomdist.storage.chunks import StoredArray
from plomdist.storage.files import write_atomically
from plomdist.storage.store import digest

Sums = dict[str, Array]


@dataclass(frozen=True)
class Delivery:
    """What each task needs in order to draw, measure and write its batch."""

    sampler: Sampler
    tilt: Tilt
    count: int  # in all
    batch_rows: int
    whitening: Whitening
    training: Array  # whitened
    limits: Array  # (3, scalars): the data's least and greatest values, and their standard deviations
    bent_cells: Quantities | None  # in standard scores: the coordinates do not show their means and spreads
    stored: StoredArray | None
    marks: Path | None  # a prefix of the files that record finished batches

    @property
    def is_in_closed_form(self) -> bool:
        """Whether the features' means follow from the rows' second moment, so that no row's are evaluated."""
        return self.sampler.generator.is_linear and has_closed_form(self.sampler.system.targets)

    def rows(self, batch: Batch) -> Array:
        return self.sampler.rows(batch, self.tilt)[: max(self.count - batch.index * self.batch_rows, 0)]

    def measure(self, rows: Array) -> Sums:
        """The sums over (rows, D) coordinates from which the diagnostics follow.

        Row i is set against training row i % N for the concentration d², and against row i + N for the
        correlation between a chain's matrices.
        """
        latent, n_rows = self.whitening.apply(rows), len(self.training)
        origins, whole = self.training.astype(latent.dtype), len(rows) // n_rows * n_rows
        matrices, rest = latent[:whole].reshape(-1, origins.size), latent[whole:].ravel()
        total = np.ones(len(matrices), latent.dtype) @ matrices
        lagged = np.einsum("ij,ij->i", matrices[1:], matrices[:-1]).sum(dtype=np.float64)
        squares = np.einsum("ij,ij->i", matrices, matrices).astype(np.float64)
        low, high, std = self.limits
        beyond = abs(rows[:, : len(low)] - np.clip(rows[:, : len(low)], low, high)) / std
        sums = {
            "moment": second_moment(latent),
            "likeness": np.array(float(total @ origins.ravel()) + float(rest @ origins.ravel()[: len(rest)])),
            "origins": np.array(
                len(matrices) * (self.training**2).sum() + (self.training.ravel()[: len(rest)] ** 2).sum()
            ),
            # Of whole matrices: the squared steps between them, and their squares about their mean, with the counts.
            "steps": np.array([squares[1:].sum() + squares[:-1].sum() - 2 * lagged, max(len(matrices) - 1, 0)]),
            "matrices": np.array([squares.sum(), len(matrices)]),
            "cloud": total.astype(np.float64),
            "beyond": np.stack([(beyond > 0).sum(axis=0), beyond.sum(axis=0)]),
        }
        if self.bent_cells:
            cells = self.bent_cells(rows)
            sums["cells"] = np.stack([cells.sum(axis=0), (cells**2).sum(axis=0)])
        if not self.is_in_closed_form:
            sums["features"] = self.sampler.system.evaluate(rows, reduced=False)[0]
        return sums


def deliver(delivery: Delivery, solution: Solution, later: list[Batch], pool: Engine) -> tuple[Any, Sums]:
    """The samples' coordinates, in memory or in the store, and their sums, with the features' means as "features"."""
    sums: Sums = {}
    parts: list[Array] = []
    if delivery.stored:
        pool.once(delivery.stored.create)
        token = digest(
            *(np.zeros(0) if part is None else np.asarray(part) for part in delivery.tilt),
            repr(delivery.sampler.generator.law.score),
        )
        delivery = replace(delivery, marks=Path(f"{delivery.marks}-{token[:16]}"))
    for batches in (solution.batches, delivery.sampler.with_shared_germs(later, pool)):
        if not len(batches):
            continue
        if delivery.stored:
            found = pool.sum(_write_batch, batches, delivery, label="Sampling")
        else:
            held = pool.hold(_draw_batch, batches, delivery, label="Sampling")
            found, parts = pool.sum(_sums_of, held), parts + pool.map(_rows_of, held)
        sums = {name: sums.get(name, 0) + value for name, value in found.items()}
    if delivery.is_in_closed_form:
        sums["features"] = product_means(delivery.sampler.system.targets, sums["moment"])
    else:
        sums["features"] = sums["features"] / delivery.count
    if delivery.stored:
        return pool.once(delivery.stored.as_written), sums
    return np.concatenate(parts), sums


def _draw_batch(batch: Batch, delivery: Delivery) -> tuple[Array, Sums]:
    rows = delivery.rows(batch)
    return rows, delivery.measure(rows)


def _rows_of(drawn: tuple[Array, Sums]) -> Array:
    return drawn[0]


def _sums_of(drawn: tuple[Array, Sums]) -> Sums:
    return drawn[1]


def _write_batch(batch: Batch, delivery: Delivery) -> Sums:
    """A batch that an earlier attempt finished under the same tilt is not drawn again."""
    stored, mark = delivery.stored, Path(f"{delivery.marks}-{batch.index}.npz")
    assert stored
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile, PlomError), np.load(mark) as saved:
        sums = dict(saved)
        stored.read_chunk(batch.index, int(sums.pop("checksum")))
        return sums
    rows, sums = _draw_batch(batch, delivery)
    if len(rows):
        np.savez(record := io.BytesIO(), checksum=stored.write_chunk(batch.index, rows), **sums)  # type: ignore[arg-type]
        write_atomically(mark, record.getbuffer())
    return sums
