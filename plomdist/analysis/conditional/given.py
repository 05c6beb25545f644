"""What the other columns are, where some are given."""

import copy
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from plomdist.analysis.conditional import questions
from plomdist.analysis.conditional.derived import Outputs
from plomdist.analysis.conditional.estimators import build_estimator
from plomdist.analysis.conditional.points import as_points, given_columns
from plomdist.arrays import Array
from plomdist.checks import numbers, whole_number
from plomdist.constraints.sensors import SensorNoise
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.results.samples import Samples

NO_ARGUMENT = np.zeros((1, 1))


class Conditional:
    """The distributions of a learned set's columns at P points, as `learned.given(columns, points)` returns them.

    points: (P, len(columns)) in the user's units, or a DataFrame or dict with the columns' names.
    noise: the error of the sensors that read the points, where the training rows have none: a standard deviation,
        or a share of the value such as "15%"; one for each column, as a list or a dict; or a covariance matrix.
    method: "process", a Gaussian process, or "kernel", the estimator of Soize and Ghanem (2017).
    tuning: "each" tunes the smoothing for every column, "shared" once per field or table, and "auto"
        shares it within fields and tables of more than 256 columns.
    engine: where the work runs. With an MPI communicator, every method is collective.

    The methods' `columns` picks k outputs: columns, None for all of them, or a `Derived` function of columns.
    A category has no mean (NaN), but the mean of "material=steel" is that level's probability.
    """

    counts_failures = False  # whether runs may fail at these points, which `exceedance` then counts

    def __init__(
        self,
        learned: Samples,
        columns: Any,
        points: Any,
        *,
        noise: Any = None,
        method: str = "process",
        tuning: str = "auto",
        engine: Any = None,
    ) -> None:
        self._columns, self._engine = learned.model.columns, engine
        self.columns = given_columns(self._columns, columns)
        self.points = as_points(points, self._columns, self.columns)
        sensors = None if noise is None else SensorNoise.of(noise, self._columns.labels(self.columns))
        with open_engine(engine):
            self._estimator = build_estimator(learned, self.columns, method, tuning, sensors)
            self._places = self._estimator.support.locate(self.points)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        given = self._columns.select(self.columns) if len(self.columns) > 6 else self._columns.labels(self.columns)
        return f"<Conditional on {given} at {len(self):,} points, {self.outside.sum():,} outside the data>"

    @property
    def outside(self) -> Array:
        """(P,) True where no data lie near a point. There the mean is a guess, and the spread is wide."""
        return self._places.excess > 0

    def at(self, points: Any) -> "Conditional":
        """The same distributions at other points, without fitting them again."""
        moved = copy.copy(self)
        moved.points = as_points(points, self._columns, self.columns)
        with open_engine(self._engine):
            moved._places = self._estimator.support.locate(moved.points)
        return moved

    def mean(self, columns: Any = None) -> Array:
        """(P, k) conditional means."""
        return self._ask(questions.mean, self._outputs(columns))[:, 0]

    def std(self, columns: Any = None) -> Array:
        """(P, k) spread of a new observation: the noise, and the error of the mean."""
        return self._ask(questions.std, self._outputs(columns))[:, 0]

    def standard_error(self, columns: Any = None) -> Array:
        """(P, k) error of `mean` alone, which more training rows would reduce."""
        return self._ask(questions.standard_error, self._outputs(columns))[:, 0]

    def quantile(self, columns: Any, levels: Any) -> Array:
        """(P, k) quantiles for one level; as in NumPy, several levels add a first axis."""
        levels = _quantile_levels(levels)
        quantiles = np.moveaxis(self._ask(questions.quantile, self._outputs(columns), levels.reshape(1, -1)), 1, 0)
        return quantiles.reshape(levels.shape + quantiles.shape[1:])

    def quantile_band(self, columns: Any, levels: Any, level: float = 0.9) -> tuple[Array, Array]:
        """(low, high), each shaped as `quantile`'s answer, that hold the true quantile with the probability `level`."""
        levels, statistic = _quantile_levels(levels), partial(questions.quantile_band, band_score(level))
        ends = np.moveaxis(self._ask(statistic, self._outputs(columns), np.tile(levels.reshape(1, -1), 2)), 1, 0)
        low, high = ends.reshape(2, *levels.shape, *ends.shape[1:])
        return low, high

    def exceedance(self, columns: Any, threshold: Any) -> Array:
        """(P, k) chances of a value above `threshold`: a number, one per column, or (P, k)."""
        outputs = self._outputs(columns)
        return self._ask(questions.exceedance, outputs, self._thresholds(threshold, len(outputs), 1), each=True)[:, 0]

    def exceedance_band(self, columns: Any, threshold: Any, level: float = 0.9) -> tuple[Array, Array]:
        """(low, high), each (P, k), that hold the true `exceedance` at each point with the probability `level`."""
        outputs, statistic = self._outputs(columns), partial(questions.exceedance_band, band_score(level))
        ends = self._ask(statistic, outputs, self._thresholds(threshold, len(outputs), 2), each=True)
        return ends[:, 0], ends[:, 1]

    def pdf(self, column: Any, values: Any) -> Array:
        """(P, V) density of one column at `values`: (V,) for all points, or (P, V)."""
        values, outputs = np.atleast_2d(numbers("values", values)), self._outputs(column)
        if len(outputs) != 1:
            raise PlomError(f"A density is of one column, and {column!r} names {len(outputs):,}. Ask for each.")
        if values.ndim > 2 or len(values) not in (1, len(self)):
            raise PlomError(f"The values have the shape {values.shape}. Give a list, or one row per point.")
        if np.isin(outputs.indices, self._estimator.exact).any() or not np.ptp(outputs.column(0)):
            raise PlomError(f"{outputs.labels[0]} is fixed, so it has no density. Ask for another.")
        return self._ask(questions.density, outputs, values)[..., 0]

    def sample(self, columns: Any, count: int, seed: int = 0) -> Array:
        """(P, count, k) joint draws."""
        count, seed = whole_number("count", count), whole_number("seed", seed, 0)
        require_memory(16 * len(self) * count, f"{count:,} draws at {len(self):,} points", "Ask for fewer.")
        uniforms = np.random.default_rng(seed).random((len(self), count, 2))
        return self._ask(questions.sample, self._outputs(columns), uniforms)

    def _outputs(self, columns: Any) -> Outputs:
        with open_engine(self._engine):
            return Outputs(columns, self._estimator.runs)

    def _thresholds(self, threshold: Any, width: int, depth: int) -> Array:
        """(P or 1, depth, width), the same all along the depth."""
        threshold = numbers("threshold", threshold)
        if width == 1 and threshold.shape == (len(self),):
            threshold = threshold[:, None]
        if threshold.shape not in [(), (1,), (width,), (len(self), 1), (len(self), width)]:
            raise PlomError(
                f"The thresholds have the shape {threshold.shape}. Give one number, one for each of the "
                f"{width:,} columns, or an array of the shape {len(self), width}."
            )
        threshold = np.atleast_2d(threshold)[:, None]
        return np.broadcast_to(threshold, (len(threshold), depth, width))

    def _ask(
        self, statistic: questions.Statistic, outputs: Outputs, argument: Array = NO_ARGUMENT, *, each: bool = False
    ) -> Array:
        """With `each`, the argument's last axis runs over the outputs."""
        what = f"The answer for {len(self):,} points and {len(outputs):,} columns"
        require_memory(16 * len(self) * argument.shape[1] * len(outputs), what, "Ask for fewer at a time.")
        with open_engine(self._engine) as pool:
            answers = questions.answer(self._estimator, self._places, outputs, statistic, argument, pool)
        answers[..., outputs.unanswered(by_draws=statistic is questions.sample)] = np.nan
        return answers


def _quantile_levels(levels: Any) -> Array:
    levels = numbers("levels", levels)
    if ((levels <= 0) | (levels >= 1)).any():
        raise PlomError(
            f"The quantile levels {levels.tolist()} are not all between 0 and 1. The columns come first, "
            "then fractions, as in quantile('cost', [0.05, 0.95])."
        )
    return levels


def band_score(level: Any) -> float:
    """How many standard errors a central band of the probability `level` reaches to each side."""
    level = numbers("level", level)
    if level.ndim or not 0 < level < 1:
        raise PlomError(f"The band's level {level} is not one number between 0 and 1. Write 90% as 0.9.")
    return float(ndtri((1 + level) / 2))
