"""A linear equation that holds in the mean (Section 4.2)."""

from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers, one_each
from plomdist.constraints.constraint import Constraint, Setting, far_means, unmoved
from plomdist.constraints.targets import DEFAULT_TOLERANCE, WORST_MISS, Assessment, Products, Targets
from plomdist.errors import PlomError
from plomdist.linalg import spread


class Linear(Constraint):
    """E{matrix @ x} = target, where x holds `columns` (by default all). The matrix may be sparse."""

    def __init__(
        self,
        matrix: Any,
        target: Any,
        columns: Any = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        name: str | None = None,
    ) -> None:
        from scipy import sparse

        super().__init__(columns, tolerance, name)
        self._labels = matrix.axes[-1] if hasattr(matrix, "loc") else None
        if sparse.issparse(matrix):
            self.matrix = sparse.csc_array(matrix.reshape(-1, matrix.shape[-1]), copy=True)
            self.matrix.sum_duplicates()
            self.matrix.data = numbers(f"{self.name}'s matrix", self.matrix.data)
        else:
            self.matrix = np.atleast_2d(numbers(f"{self.name}'s matrix", matrix))
        if self.matrix.ndim != 2 or not len(self._used()):
            raise PlomError(f"{self.name}'s matrix is all zeros or not 2-D. Give one row of coefficients per equation.")
        name = f"{self.name}'s target"
        self.target = one_each(name, numbers(name, target), self.matrix.shape[0], "row of the matrix")

    def targets(self, setting: Setting) -> Targets:
        """One per row of the matrix."""
        indices, (count, width) = self.resolve(setting), self.matrix.shape
        order = self.order(self._labels, setting)
        if width != len(indices):
            raise PlomError(
                f"{self.name}'s matrix has {width:,} columns for {len(indices):,} columns of data. Give one "
                "coefficient per column, or name those that it uses with `columns`."
            )
        indices = indices if isinstance(order, slice) else indices[np.argsort(order)]
        setting.check_count(count)
        matrix, indices = self.matrix[:, self._used()], indices[self._used()]
        quantities, (means, stds, _, _) = setting.quantities(indices, matrix), setting.basis.summary[indices].T
        mean, std = matrix @ means, spread(quantities(setting.coordinates))
        size, magnitude = np.sqrt((matrix * matrix) @ stds**2), abs(matrix) @ abs(means)
        # An equation that every row of the data satisfies has no spread to measure a miss by.
        varies = std > 5e-6 * size
        scale = np.where(varies, std, 1e-4 * size + 1e-6 * magnitude + 1e-150)
        labels = [f"equation {row}" for row in range(count)]
        return Targets(
            quantities.standardised(self.target, np.where(varies, scale, np.inf)),
            Products(np.arange(count), np.full(count, -1)),
            self.target,
            scale,
            labels,
            partial(_assess, np.where(varies, self.target, mean), scale),
            objections=unmoved(labels, self.target, ~varies & (abs(mean - self.target) > WORST_MISS * scale))
            + far_means(labels, self.target, mean, np.where(varies, std, np.inf)),
        )

    def _used(self) -> Array:
        return np.flatnonzero((self.matrix != 0).sum(axis=0))


def _assess(centre: Array, scale: Array, means: Array, count: int) -> Assessment:
    return Assessment(centre + scale * means, means, means)
