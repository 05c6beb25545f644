"""What the other columns are, where some are given."""

import copy
from typing import Any

import numpy as np

from plomdist.analysis.conditional import predict
from plomdist.analysis.conditional.descent import pool_descendants
from plomdist.analysis.conditional.estimators import Estimator, KernelEstimator, ProcessEstimator, Rows
from plomdist.arrays import Array
from plomdist.checks import numbers, whole_number
from plomdist.data.columns import Columns
from plomdist.engines import open_engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory
from plomdist.results.samples import Samples

METHODS = ("process", "kernel")
_WIDEST_TUNED_ALONE = {"auto": 256, "each": np.inf, "shared": 0}
_FEWEST_ROWS = 5
_NO_ARGUMENT = np.zeros((1, 1))


class Conditional:
    """The laws of a learned set's columns at P points, as `learned.given(columns, points)` returns them.

    points: (P, len(columns)) in the user's units, or a DataFrame or dict with the columns' names.
    method: "process", a Gaussian process, or "kernel", the estimator of Soize and Ghanem (2017).
    tuning: "each" tunes the smoothing for every column, "shared" once per field or table, and "auto"
        shares it within fields and tables of more than 256 columns.
    engine: where the work runs. With an MPI communicator, every method is collective.

    Wherever `columns` is asked for, None means all of them.
    """

    def __init__(
        self,
        learned: Samples,
        columns: Any,
        points: Any,
        *,
        method: str = "process",
        tuning: str = "auto",
        engine: Any = None,
    ) -> None:
        self._columns, self._engine = learned.model.columns, engine
        self.columns = given_columns(self._columns, columns)
        self.points = _as_points(points, self._columns, self.columns)
        with open_engine(engine):
            self._estimator = build_estimator(learned, self.columns, method, tuning)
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
        """The same laws at other points, without fitting them again."""
        moved = copy.copy(self)
        moved.points = _as_points(points, self._columns, self.columns)
        with open_engine(self._engine):
            moved._places = self._estimator.support.locate(moved.points)
        return moved

    def mean(self, columns: Any = None) -> Array:
        """(P, len(columns))."""
        return self._ask(predict.mean, columns)[:, 0]

    def std(self, columns: Any = None) -> Array:
        """(P, len(columns)) spread of a new observation: the noise, and the error of the mean."""
        return self._ask(predict.std, columns)[:, 0]

    def standard_error(self, columns: Any = None) -> Array:
        """(P, len(columns)) error of `mean` alone, which more training rows would reduce."""
        return self._ask(predict.standard_error, columns)[:, 0]

    def quantile(self, columns: Any, levels: Any) -> Array:
        """(P, len(columns)) for one level; as in NumPy, several levels add a first axis."""
        levels = numbers("levels", levels)
        if ((levels <= 0) | (levels >= 1)).any():
            raise PlomError(
                f"The quantile levels {levels.tolist()} are not all between 0 and 1. The columns come first, "
                "then fractions, as in quantile('cost', [0.05, 0.95])."
            )
        quantiles = np.moveaxis(self._ask(predict.quantile, columns, levels.reshape(1, -1)), 1, 0)
        return quantiles.reshape(levels.shape + quantiles.shape[1:])

    def exceedance(self, columns: Any, threshold: Any) -> Array:
        """(P, len(columns)) chances of a value above `threshold`: a number, one per column, or (P, k)."""
        threshold, width = numbers("threshold", threshold), len(self._columns.resolve(columns))
        if width == 1 and threshold.shape == (len(self),):
            threshold = threshold[:, None]
        if threshold.shape not in [(), (1,), (width,), (len(self), 1), (len(self), width)]:
            raise PlomError(
                f"The thresholds have the shape {threshold.shape}. Give one number, one for each of the "
                f"{width:,} columns, or an array of the shape {len(self), width}."
            )
        threshold = np.atleast_2d(threshold)[:, None]
        return self._ask(predict.exceedance, columns, np.broadcast_to(threshold, (len(threshold), 1, width)))[:, 0]

    def pdf(self, column: Any, values: Any) -> Array:
        """(P, V) density of one column at `values`: (V,) for all points, or (P, V)."""
        values, indices = np.atleast_2d(numbers("values", values)), self._columns.resolve(column)
        if len(indices) != 1:
            raise PlomError(f"A density is of one column, and {column!r} names {len(indices):,}. Ask for each.")
        if values.ndim > 2 or len(values) not in (1, len(self)):
            raise PlomError(f"The values have the shape {values.shape}. Give a list, or one row per point.")
        if indices[0] in self.columns or not np.ptp(self._estimator.rows.values(indices)):
            raise PlomError(f"{self._columns.label(indices[0])} is fixed, so it has no density. Ask for another.")
        return self._ask(predict.density, indices, values)[..., 0]

    def sample(self, columns: Any, count: int, seed: int = 0) -> Array:
        """(P, count, len(columns)) joint draws."""
        count, seed = whole_number("count", count), whole_number("seed", seed, 0)
        require_memory(16 * len(self) * count, f"{count:,} draws at {len(self):,} points", "Ask for fewer.")
        return self._ask(predict.sample, columns, np.random.default_rng(seed).random((len(self), count, 2)))

    def _ask(self, statistic: predict.Statistic, columns: Any, argument: Array = _NO_ARGUMENT) -> Array:
        indices = self._columns.resolve(columns)
        what = f"The answer for {len(self):,} points and {len(indices):,} columns"
        require_memory(16 * len(self) * argument.shape[1] * len(indices), what, "Ask for fewer at a time.")
        with open_engine(self._engine) as pool:
            return predict.predict(self._estimator, self._places, indices, statistic, argument, pool)


def given_columns(columns: Columns, selector: Any) -> Array:
    if isinstance(selector, set | frozenset):
        raise PlomError("The given columns are a set, which has no order. Give a list.")
    given = columns.resolve(selector)
    if not len(given):
        raise PlomError("No column is given. Name the inputs, such as ['w1', 'w2'] or [0, 1].")
    values, counts = np.unique(given, return_counts=True)
    if counts.max() > 1:
        raise PlomError(f"Column {columns.label(values[counts.argmax()])} is given twice. Name it once.")
    return given


def build_estimator(learned: Samples, given: Array, method: str, tuning: str) -> Estimator:
    for name, value, choices in (("method", method, METHODS), ("tuning", tuning, tuple(_WIDEST_TUNED_ALONE))):
        if value not in choices:
            raise PlomError(f"There is no {name} {value!r}. Choose from {', '.join(map(repr, choices))}.")
    model = learned.model
    # Without constraints a family's mean is its training row, which is then known with no sampling noise.
    are_data = method == "process" and not learned.diagnostics.iterations
    latent = model.latent_ if are_data else np.asarray(learned.latent)
    if len(latent) < _FEWEST_ROWS:
        remedy = "Learn from more rows" if are_data else "Draw more samples"
        raise PlomError(f"Conditioning needs {_FEWEST_ROWS} rows, and there are {len(latent)}. {remedy}.")
    if method == "process" and not are_data:
        latent = pool_descendants(model.latent_, latent)
    rows = Rows(latent, model.basis, learned.shaping, are_data)
    if method == "kernel":
        return KernelEstimator(rows, given, len(model.latent_))
    return ProcessEstimator(rows, given, len(model.latent_), model.columns, _WIDEST_TUNED_ALONE[tuning])


def _as_points(points: Any, columns: Columns, given: Array) -> Array:
    if (
        hasattr(points, "to_frame")
        and points.index.dtype.kind not in "iu"
        and (len(given) > 1 or columns.label(given[0]) in points)
    ):
        points = points.to_dict()  # one row of a DataFrame
    if hasattr(points, "keys") and (hasattr(points, "columns") or isinstance(points, dict)):
        points = _by_name(points, columns, given)
    points = numbers("points", points)
    if points.ndim < 2 and (len(given) == 1 or points.size == len(given)):
        points = points.reshape(-1, len(given))
    if points.ndim != 2 or points.shape[1] != len(given):
        raise PlomError(
            f"The points have the shape {points.shape}, but {len(given):,} columns are given. "
            f"Give one row per point: the shape (P, {len(given)})."
        )
    return points


def _by_name(table: Any, columns: Columns, given: Array) -> Any:
    keys = {str(key): key for key in table}
    names = columns.labels(given)
    if missing := [name for name in names if name not in keys]:
        if hasattr(table, "columns") and (columns.is_unnamed or list(table) == list(range(len(given)))):
            return table
        raise PlomError(f"The points lack the column {missing[0]!r}; they have {list(keys)[:12]}. Add it.")
    values = [numbers(f"The points' column {name}", table[keys[name]]) for name in names]
    if len({value.size for value in values} - {1}) > 1:
        raise PlomError("The points' columns differ in length. Give each one value, or one per point.")
    return np.column_stack(np.broadcast_arrays(*(value.ravel() for value in values)))
