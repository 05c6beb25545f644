"""The law of curves and sheets: a kernel on each row, shaped like its neighbourhood."""

from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.laws.law import Law, Training
from plomdist.laws.mixture import Mixture, fit_mixture, tuning_rows
from plomdist.laws.scale import Scale
from plomdist.reduction.domains import Domain

_MOST_VARIABLES = 12


@dataclass(frozen=True, kw_only=True)
class LocalLaw(Law):
    mixture: Mixture
    scales: list[Scale]

    def lift(self, germs: Array) -> Array:
        rows = self.mixture.rows(*np.split(germs, [len(self.scales)], axis=1))
        return np.column_stack([scale.decode(column) for scale, column in zip(self.scales, rows.T, strict=True)])


def fit_local_law(training: Training, pool: Engine) -> Law | None:
    """None unless the variables are few and continuous."""
    variables, size = training.variables, training.variables.shape[1]
    if not 1 < size <= min(_MOST_VARIABLES, len(variables) / 8) or not all(d.is_continuous for d in training.domains):
        return None
    domains = training.domains + [Domain()] * len(training.variances)
    scales = [Scale.of(values, domain) for values, domain in zip(variables.T, domains, strict=True)]
    pairs = list(zip(scales, variables.T, strict=True))
    mixture, scores = pool.once(fit_mixture, np.column_stack([scale.encode(values) for scale, values in pairs]))
    slopes = sum(scale.log_slopes(values[tuning_rows(len(values))]).mean() for scale, values in pairs)
    return LocalLaw(
        name="kernels",
        germ_size=size + mixture.selectors,
        score=float(scores.mean() + slopes),
        groups=[np.arange(size)],
        mixture=mixture,
        scales=scales,
    )
