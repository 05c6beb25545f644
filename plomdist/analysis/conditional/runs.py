"""The rows that regressions are fitted to: the training runs, or some of the delivered samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.arrays import Array, slices
from plomdist.reduction.basis import Basis
from plomdist.reduction.shaping import Shaping
from plomdist.results.samples import Samples

TILE_CELLS = 1 << 20


@dataclass(frozen=True)
class BlockReader:
    """What a worker needs to rebuild any block of a wide field's columns."""

    latent: Array
    basis: Basis
    shaping: Shaping
    are_training: bool
    truncation: float

    def __call__(self, indices: Array) -> tuple[Array, Admissible]:
        """The values (rows, k) of the columns `indices`, and the values that those columns can take."""
        values = self.basis.take(indices).expand(self.latent)
        if self.are_training:
            values = np.clip(values, *self.basis.summary[indices].T[2:])
        else:
            values = self.shaping.apply(values, indices)
        admissible = Admissible.of(self.shaping, indices, values, self.truncation)
        return admissible(values), admissible


class Runs:
    """The training rows of `learned`, or else its first `n_samples` samples."""

    def __init__(self, learned: Samples, n_samples: int | None = None) -> None:
        self.learned, self.columns = learned, learned.model.columns
        self.n_training = learned.model.n_rows_
        self.are_training = n_samples is None
        self.count = self.n_training if n_samples is None else min(n_samples, len(learned))

    def __len__(self) -> int:
        return self.count

    def values(self, indices: Array) -> Array:
        """(rows, k) values of the columns `indices`. A masked cell is a constant 0."""
        model = self.learned.model
        values = (
            model.training_rows(indices) if self.are_training else self.learned.to_numpy(indices, slice(self.count))
        )
        values[:, self.columns.masked(indices)] = 0
        return values

    def take(self, indices: Array) -> tuple[Array, Admissible]:
        """`values`, and the values that those columns can take."""
        values = self.values(indices)
        return values, Admissible.of(self.learned.shaping, indices, values, self.truncation)

    def blocks(self, indices: Array) -> list[Array]:
        """Places in `indices`, in groups that are stored together and are small enough to expand."""
        groups = self.learned.model.basis.groups(indices)
        return [group[span] for group in groups for span in slices(len(group), TILE_CELLS // self.count)]

    @cached_property
    def reader(self) -> BlockReader:
        model = self.learned.model
        latent = model.fitted.coordinates if self.are_training else self.learned.coordinates[: self.count]
        return BlockReader(latent, model.basis, self.learned.shaping, self.are_training, self.truncation)

    @cached_property
    def truncation(self) -> float:
        """The rms of what the principal components leave out of the fields' cells, in standard deviations."""
        fit = self.learned.model.fitted
        lost = fit.variances[fit.basis.vectors.shape[1] :].sum()
        return float(np.sqrt(lost / fit.variances.sum())) if lost > 0 else 0.0
