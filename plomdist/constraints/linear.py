"""A linear equation that holds in the mean (Section 4.2)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers, one_each
from plomdist.constraints.base import Constraint, Setting, assess_means, far_means, unmoved
from plomdist.errors import PlomError
from plomdist.laws.reduced.features import Products
from plomdist.laws.reduced.solver.system import DEFAULT_TOLERANCE
from plomdist.laws.reduced.solver.targets import WORST_MISS, Targets
from plomdist.reduction.pca import Modes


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

    def bind(self, setting: Setting) -> tuple[Targets, list[Any]]:
        indices, (count, width) = self.resolve(setting), self.matrix.shape
        order = self.order(self._labels, setting)
        if width != len(indices):
            raise PlomError(
                f"{self.name}'s matrix has {width:,} columns for {len(indices):,} columns of data. Give one "
                "coefficient per column, or name those that it uses with `columns`."
            )
        indices = indices if isinstance(order, slice) else indices[np.argsort(order)]
        setting.check_count(count)
        used, sums = self._used(), np.zeros((count, setting.training.shape[1] + 3))
        blocks = [used[group] for group in setting.basis.groups(indices[used])]
        items = [(self.matrix[:, places], setting.basis.window(indices[places])) for places in blocks]
        for rows, part in setting.pool.map(_apply_block, items):
            sums[rows] += part
        forms, size, magnitude = sums[:, :-2], np.sqrt(sums[:, -2]), sums[:, -1]
        mean, spread = forms[:, -1], np.linalg.norm(forms[:, :-1], axis=1)
        # An equation that every row of the data satisfies has no spread to measure a miss by.
        varies = spread > 5e-6 * size
        units = np.where(varies, spread, 1e-4 * size + 1e-6 * magnitude + 1e-150)
        standard = np.column_stack([forms[:, :-1], mean - self.target]) * (varies / units)[:, None]
        labels = [f"equation {row}" for row in range(count)]
        stuck = ~varies & (abs(mean - self.target) > WORST_MISS * units)
        targets = Targets(
            self.name,
            self.tolerance,
            labels,
            self.target,
            standard,
            Products.linear(standard),
            lambda summary: assess_means(self.target, units, summary.mean),
            moves_mean=indices[used],
            objections=unmoved(labels, self.target, stuck)
            + far_means(labels, self.target, mean, np.where(varies, spread, np.inf)),
        )
        matrix = self.matrix
        entries = [matrix] if isinstance(matrix, np.ndarray) else [matrix.data, matrix.indices, matrix.indptr]
        return targets, [indices, self.target, *entries]

    def _used(self) -> Array:
        return np.flatnonzero((self.matrix != 0).sum(axis=0))


def _apply_block(item: tuple[Any, Callable[[], Modes]]) -> tuple[Array, Array]:
    """The equations that a block of columns enters; its part of their forms, and of their terms' sizes."""
    matrix, modes = item[0], item[1]()
    rows = np.flatnonzero((matrix != 0).sum(axis=1))
    matrix = matrix[rows]
    return rows, np.column_stack(
        [matrix @ modes.forms, (matrix * matrix) @ modes.std**2, abs(matrix) @ abs(modes.mean)]
    )
