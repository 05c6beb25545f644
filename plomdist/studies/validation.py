"""How well rows are predicted by a model that never saw them."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist import progress
from plomdist.analysis.conditional.points import given_columns
from plomdist.arrays import Array
from plomdist.checks import whole_number
from plomdist.data.readers import Dataset, read
from plomdist.engines import Engine, open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.model import PLoM

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 10
_KERNEL_MATRICES = 50
_SHOWN = 40


@dataclass(frozen=True, repr=False)
class Validation:
    """What `validate` returns. Print it for a summary.

    observed, predicted, low, high: (rows, outputs), in the order of the data. Each row was predicted while held
        out, with a central interval of the probability `level`.
    """

    outputs: list[str]
    level: float
    observed: Array
    predicted: Array
    low: Array
    high: Array
    outside: Array  # (rows,), beyond the support of the other folds
    weights: Array | None = None  # (rows,). The figures are weighted, and pass over values that are NaN.

    @property
    def rmse(self) -> Array:
        """(outputs,) rms errors of the predicted means, which include the noise."""
        return np.sqrt(self._mean((self.predicted - self.observed) ** 2))

    @property
    def r_squared(self) -> Array:
        """The share of each output's variance that is predicted; 1 for a constant."""
        varies = np.nanmax(self.observed, axis=0) > np.nanmin(self.observed, axis=0)
        variance = self._mean((self.observed - self._mean(self.observed)) ** 2)
        return 1 - np.divide(self.rmse**2, variance, out=np.zeros(len(varies)), where=varies)

    @property
    def coverage(self) -> Array:
        """The share of rows within their interval. It should be near `level`; above, if discrete."""
        rounding = 1e-12 * np.nanmax(abs(self.observed), axis=0)
        return self._mean((self.low - rounding <= self.observed) & (self.observed <= self.high + rounding))

    @property
    def width(self) -> Array:
        """(outputs,) mean widths of the intervals."""
        return self._mean(self.high - self.low)

    def to_pandas(self) -> "pd.DataFrame":
        """A row of figures for each output."""
        import pandas as pd

        figures = {name: getattr(self, name) for name in ("rmse", "r_squared", "coverage", "width")}
        return pd.DataFrame(figures, index=pd.Index(self.outputs, name="output"))

    def _mean(self, values: Array) -> Array:
        weights = ~np.isnan(self.observed) * (1.0 if self.weights is None else self.weights[:, None])
        return np.where(weights > 0, weights * values, 0).sum(axis=0) / weights.sum(axis=0)

    def __repr__(self) -> str:
        rows = len(self.observed)
        formats = {"rmse": "{:.4g}", "r_squared": "{:.3f}", "coverage": "{:.1%}", "width": "{:.4g}"}
        formatters: Any = {name: text.format for name, text in formats.items()}
        table = self.to_pandas().rename_axis(None).to_string(max_rows=_SHOWN, formatters=formatters, col_space=10)
        chance = 2 * np.sqrt(self.level * (1 - self.level) / rows)
        return (
            f"{table}\nWith {rows:,} rows, true {self.level:.0%} intervals cover "
            f"{self.level:.0%} ± {chance:.1%}. Rows outside the others' support: {self.outside.sum():,}."
        )


def validate(
    data: Any,
    given: Any,
    outputs: Any = None,
    *,
    folds: int = 5,
    level: float = 0.9,
    model: PLoM | None = None,
    method: str = "process",
    seed: int = 0,
    engine: Any = None,
) -> Validation:
    """Split the rows at random into `folds`, and predict each fold by a model fitted anew to the others.

    outputs: by default, every column that is not given.
    level: the probability of the central intervals whose coverage is measured.
    model: a `PLoM` whose settings are used. It is not changed.
    """
    folds, seed = whole_number("folds", folds, 2), whole_number("seed", seed, 0)
    if not 0 < level < 1:
        raise PlomError(f"The level {level} is not between 0 and 1. Write 90% as 0.9.")
    with open_engine(engine) as pool:
        dataset = pool.everywhere(read, data)
        rows, inputs = dataset.shape[0], given_columns(dataset.columns, given)
        if dataset.columns.lost(inputs).any() and dataset.failed.any():  # a failed run has no such point
            dataset = read(dataset, rows=~dataset.failed)
            rows = dataset.shape[0]
        asked = dataset.columns.resolve(outputs)
        asked = asked[~np.isin(asked, [*inputs, *dataset.columns.categories])]
        if not len(asked):
            raise PlomError("Every output is also given, so nothing is left to predict. Give fewer columns.")
        if rows < max(folds, _FEWEST_ROWS):
            raise PlomError(
                f"{rows} rows are too few for {folds} folds. Give at least {_FEWEST_ROWS} rows, and no more "
                "folds than rows."
            )
        require_memory(8 * rows * 7 * len(asked), f"Validating {len(asked):,} outputs", "Name fewer outputs.")
        points, observed = (pool.everywhere(_read_columns, dataset, indices) for indices in (inputs, asked))
        has_values = ~np.isnan(observed).all(axis=0)  # masked cells have none
        dataset.columns.refuse_masked(asked, ~has_values)
        asked, observed = asked[has_values], observed[:, has_values]
        estimates, outside = np.empty((3, rows, len(asked))), np.empty(rows, bool)
        fold_of = np.random.default_rng(seed).permutation(rows) % folds
        for fold in range(folds):
            progress.report("Validating", fold, folds)
            held = fold_of == fold
            with progress.listening(None):
                fitted = _fitted_without(dataset, held, model or PLoM(), pool)
                count = int((~held).sum()) * (_KERNEL_MATRICES if method == "kernel" else 1)
                learned = fitted.sample(count, seed=seed, engine=pool, strict=False)
                laws = learned.given(
                    inputs, dataset.columns.to_pandas(points[held], inputs), method=method, engine=pool
                )
                estimates[1:, held] = laws.quantile(asked, [(1 - level) / 2, (1 + level) / 2])
                estimates[0, held], outside[held] = laws.mean(asked), laws.outside
        progress.report("Validating", folds, folds)
    predicted, low, high = estimates
    return Validation(dataset.columns.labels(asked), level, observed, predicted, low, high, outside, dataset.weights)


def _fitted_without(dataset: Dataset, held: Array, model: PLoM, pool: Engine) -> PLoM:
    try:
        return copy.copy(model).fit(read(dataset, rows=~held), engine=pool)
    except PlomError as error:
        raise PlomError(f"With {held.sum():,} rows held out, and the others numbered anew: {error}") from error


def _read_columns(dataset: Dataset, indices: Array) -> Array:
    distinct, places = np.unique([*indices, *(dataset.columns.failure or ())[:1]], return_inverse=True)
    return read(dataset, columns=distinct).to_numpy()[:, places[: len(indices)]]
