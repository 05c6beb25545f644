"""A small set of measured rows as the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.constraint import FARTHEST_MEAN, NO_VARIATION, Constraint, Setting
from plomdist.constraints.targets import DEFAULT_TOLERANCE, Assessment, Targets, within_errors
from plomdist.errors import ConstraintError, PlomError
from plomdist.laws.reduced.kde import bandwidths
from plomdist.linalg import squared_distances
from plomdist.reduction.pca import count_components, spans

_FAINT_SHARE = 0.005  # of the variance. Along such axes, a little measurement noise is many standard deviations.
_MOST_AXES = 30


class Realizations(Constraint):
    """The law resembles `values`, measured rows (realizations, columns) of `columns` (None for all).

    Each row gives one target: the mean of a Gaussian bump centred on it equals that over the measured rows.
    Those means are themselves uncertain, so unless a `tolerance` is given, they leave out the bump's own row and
    are met within their standard errors.
    """

    def __init__(self, columns: Any, values: Any, *, tolerance: float | None = None, name: str | None = None) -> None:
        super().__init__(columns, DEFAULT_TOLERANCE if tolerance is None else tolerance, name)
        self.values = numbers(f"{self.name}'s values", values, gaps=True)
        self.allows_for_errors = tolerance is None
        self._labels = getattr(values, "columns", None)

    def targets(self, setting: Setting) -> Targets:
        """One per measured row, on the leading principal axes of these columns."""
        indices = self.resolve(setting)
        values = self.values[:, None] if self.values.ndim == 1 and len(indices) == 1 else self.values
        values = values[..., self.order(self._labels, setting)] if values.ndim else values
        if values.ndim != 2 or values.shape[1] != len(indices) or len(values) < 2:
            raise PlomError(
                f"{self.name}'s values have shape {self.values.shape}. Give 2 or more rows of {len(indices)} values; "
                "for a single row, use Moments with it as the mean."
            )
        kept = ~setting.columns.masked(indices)
        indices, values = indices[kept], numbers(f"{self.name}'s values", values[:, kept])
        setting.check_count(len(values), nonlinear=True)
        matrix, origin = setting.pool.once(self._principal_axes, setting, indices)
        quantities = setting.quantities(indices, matrix).standardised(origin, np.ones(len(origin)))
        centres = values @ matrix.T - origin
        bumps = _Bumps.of(centres, quantities(setting.coordinates), self.allows_for_errors)
        distance = np.linalg.norm(centres.mean(axis=0))
        far = (
            f"the measured rows' mean is {distance:.3g} standard deviations from the data's, far outside the data. "
            "Check their units and the order of their columns, or add simulations near them."
        )
        guides = np.full(2 * len(origin), min(1, len(values) / (2 * len(origin))) ** 0.5)
        return Targets(
            quantities,
            bumps,
            bumps.wanted,
            bumps.scale,
            [f"closeness to measured row {row}" for row in range(len(values))],
            bumps.assess,
            np.r_[np.ones(len(values)), guides],
            [far] if distance > FARTHEST_MEAN + np.sqrt(centres.shape[1] / len(centres)) else [],
        )

    def _principal_axes(self, setting: Setting, indices: Array) -> tuple[Array, Array]:
        """The matrix that whitens these columns of the data along their leading axes, and its mean over the data."""
        mean, _, low, high = setting.basis.summary[indices].T
        span, groups = spans(low, high), setting.basis.groups(indices)
        span[span == 0] = np.inf
        some = slice(0, None, 1 + len(setting.coordinates) // 1000)

        def scaled(group: Array) -> Array:
            return (setting.training_rows(indices[group])[some] - mean[group]) / span[group]

        squares, rows = np.linalg.eigh(sum(block @ block.T for block in map(scaled, groups)))
        if squares[-1] <= 0:
            raise ConstraintError(f"{self.name}: each of its columns {NO_VARIATION}. Drop it, or choose other columns.")
        count = min(count_components(np.maximum(squares[::-1], 0), _FAINT_SHARE), _MOST_AXES)
        matrix, loads = np.empty((count, len(indices))), rows[:, -count:] * len(rows) ** 0.5 / squares[-count:]
        for group in groups:
            matrix[:, group] = loads.T @ scaled(group) / span[group]
        return matrix, matrix @ mean


@dataclass(frozen=True)
class _Bumps:
    """A Gaussian bump at each measured row. Bumps do not feel distant rows, so the measured mean and spreads
    are features too, though they are not judged."""

    centres: Array
    reach: float
    wanted: Array
    scale: Array
    error: float  # the targets' standard error, in their scale

    @classmethod
    def of(cls, centres: Array, training: Array, allows_for_errors: bool) -> "_Bumps":
        reach = centres.shape[1] * bandwidths(*centres.shape)[0] ** 2
        own, data = (np.exp(-squared_distances(rows, centres) / reach) for rows in (centres, training))
        scale = np.maximum(np.maximum(own.std(axis=0), data.std(axis=0)), 1e-12)
        # A row's own bump would make even rows of the data's law look unlike it.
        wanted = (own.sum(axis=0) - 1) / (len(own) - 1) if allows_for_errors else own.mean(axis=0)
        return cls(centres, reach, wanted, scale, allows_for_errors / len(centres) ** 0.5)

    def __call__(self, rows: Array) -> Array:
        bumps = (np.exp(-squared_distances(rows, self.centres) / self.reach) - self.wanted) / self.scale
        unit = np.maximum(self.centres.std(axis=0), 1)
        scores = (rows - self.centres.mean(axis=0)) / unit
        return np.hstack([bumps, scores, (scores**2 - self.centres.var(axis=0) / unit**2) / 2])

    def assess(self, means: Array, count: int) -> Assessment:
        gaps, offsets, squares = np.split(means, [len(self.wanted), len(self.wanted) + self.centres.shape[1]])
        miss = gaps - within_errors(gaps, self.error)
        square_errors = self.error * 0.5**0.5 * np.minimum(self.centres.var(axis=0), 1)
        residual = np.r_[miss, offsets, squares - within_errors(squares, square_errors)]
        return Assessment(self.wanted + self.scale * gaps, miss, residual)
