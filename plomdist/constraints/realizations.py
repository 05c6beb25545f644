"""A small set of measured rows as the target."""

from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.constraints.base import FARTHEST_MEAN, NO_VARIATION, Constraint, Setting, assess_features
from plomdist.errors import ConstraintError, PlomError
from plomdist.laws.reduced.features import Products
from plomdist.laws.reduced.solver.nonlinear import Bumps
from plomdist.laws.reduced.solver.system import DEFAULT_TOLERANCE
from plomdist.laws.reduced.solver.targets import Assessment, Summary, Targets
from plomdist.reduction.pca import spans

_FAINT_SHARE = 0.01


class Realizations(Constraint):
    """The law resembles `values`, measured rows (realizations, columns) of `columns` (None for all).

    Each row gives one target: the mean of a Gaussian bump centred on it equals that over the measured rows.
    Those means are themselves uncertain, so the default tolerance is half their standard error.
    """

    def __init__(self, columns: Any, values: Any, *, tolerance: float | None = None, name: str | None = None) -> None:
        super().__init__(columns, DEFAULT_TOLERANCE if tolerance is None else tolerance, name)
        self.values = numbers(f"{self.name}'s values", values)
        if tolerance is None and self.values.ndim and len(self.values):
            self.tolerance = max(DEFAULT_TOLERANCE, 0.5 / len(self.values) ** 0.5)
        self._labels = getattr(values, "columns", None)

    def bind(self, setting: Setting) -> tuple[Targets, list[Any]]:
        indices = self.resolve(setting)
        values = self.values[:, None] if self.values.ndim == 1 and len(indices) == 1 else self.values
        values = values[..., self.order(self._labels, setting)] if values.ndim else values
        if values.ndim != 2 or values.shape[1] != len(indices) or len(values) < 2:
            raise PlomError(
                f"{self.name}'s values have shape {self.values.shape}. Give 2 or more rows of {len(indices)} values; "
                "for a single row, use Moments with it as the mean."
            )
        setting.check_count(len(values), nonlinear=True)
        axes, centres = self._project(setting, indices, values)
        bumps = Bumps(np.column_stack([axes.T, np.zeros(axes.shape[1])]), centres, setting.training)
        distance = np.linalg.norm(centres.mean(axis=0))
        far = (
            f"the measured rows' mean is {distance:.3g} standard deviations from the data's, far outside the data. "
            "Check their units and the order of their columns, or add simulations near them."
        )

        mean, variance = centres.mean(axis=0), centres.var(axis=0)
        unit = np.sqrt(np.maximum(variance, 1))
        weight = max(1, len(values) / (2 * len(mean))) ** 0.5  # together they count as much as the bumps
        guides = np.column_stack([axes.T, -mean]) / unit[:, None]

        def assess(summary: Summary) -> Assessment:
            """Bumps do not feel distant rows, so the measured mean and spreads are asked for too, but not judged."""
            result, offset = (assess_features(bumps.targets, bumps.units, summary), (summary.mean - mean) / unit)
            squares = ((summary.variance - variance) / unit**2 + offset**2) / 2
            return result._replace(residual=np.concatenate([weight * offset, weight * squares, result.residual]))

        targets = Targets(
            self.name,
            self.tolerance,
            [f"closeness to measured row {row}" for row in range(len(values))],
            bumps.targets,
            bumps.forms,
            Products.joined([Products.linear(weight * guides), Products.half_squares(weight**0.5 * guides)]),
            assess,
            bumps,
            moves_mean=indices,
            moves_spread=indices,
            objections=[far] if distance > FARTHEST_MEAN + np.sqrt(centres.shape[1] / len(centres)) else [],
        )
        return targets, [indices, values]

    def _project(self, setting: Setting, indices: Array, values: Array) -> tuple[Array, Array]:
        """By least squares: the latent axes that these columns see, and the rows' coordinates on them.

        The other axes are left out of the bumps, or the law would be squeezed towards 0 along them.
        """
        n_components = setting.training.shape[1]
        gram, loads = np.zeros((n_components, n_components)), np.zeros((len(values), n_components))
        for group in setting.basis.groups(indices):
            modes = setting.basis.take(indices[group])
            span = spans(modes.low, modes.high)
            span[span == 0] = np.inf
            vectors = modes.vectors / span[:, None]
            gram += vectors.T @ vectors
            loads += (values[:, group] - modes.mean) / span @ vectors
        variances, axes = np.linalg.eigh(gram)
        if variances[-1] <= 0:
            raise ConstraintError(f"{self.name}: each of its columns {NO_VARIATION}. Drop it, or choose other columns.")
        seen = variances > 1e-10 * variances[-1]
        centres = loads @ axes[:, seen] / variances[seen]
        # Along faint axes, a little measurement noise is many standard deviations of the data.
        faint = np.cumsum(variances[seen]) < _FAINT_SHARE * variances.sum()
        kept = ~(faint & (np.sqrt((centres**2).mean(axis=0)) > 3))
        return axes[:, seen][:, kept], centres[:, kept]
