"""The columns that users give, and the points at which they ask."""

from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers
from plomdist.data.columns import Columns
from plomdist.errors import PlomError


def given_columns(columns: Columns, selector: Any) -> Array:
    """The indices that `selector` names, in its order, each once."""
    if isinstance(selector, set | frozenset):
        raise PlomError("The given columns are a set, which has no order. Give a list.")
    given = columns.resolve(selector)
    if not len(given):
        raise PlomError("No column is given. Name the inputs, such as ['w1', 'w2'] or [0, 1].")
    for index in given[columns.masked(given)][:1]:
        raise PlomError(f"Column {columns.label(index)} is masked, so it has no value to give. Leave it out.")
    values, counts = np.unique(given, return_counts=True)
    if counts.max() > 1:
        raise PlomError(f"Column {columns.label(values[counts.argmax()])} is given twice. Name it once.")
    return given


def as_points(points: Any, columns: Columns, given: Array) -> Array:
    """(P, d) values of the columns `given`, from an array, or by name from a DataFrame, a Series or a dict."""
    if (
        hasattr(points, "to_frame")
        and hasattr(points, "index")
        and points.index.dtype.kind not in "iu"
        and (len(given) > 1 or columns.label(given[0]) in points)
    ):
        points = points.to_dict()  # one row of a DataFrame
    if hasattr(points, "keys") and (hasattr(points, "columns") or isinstance(points, dict)):
        points = _by_name(points, columns, given)
    elif columns.categories_among(given) and np.size(np.array(points, object)) % len(given) == 0:
        points = columns.encode(given, points)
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
            return columns.encode(given, table) if columns.categories and table.shape[1] == len(given) else table
        raise PlomError(f"The points lack the column {missing[0]!r}; they have {list(keys)[:12]}. Add it.")
    cells = [table[keys[name]] for name in names]
    for place in columns.categories_among(given):
        cells[place] = columns.encode(given[[place]], cells[place])
    values = [numbers(f"The points' column {name}", own) for name, own in zip(names, cells, strict=True)]
    if len({value.size for value in values} - {1}) > 1:
        raise PlomError("The points' columns differ in length. Give each one value, or one per point.")
    return np.column_stack(np.broadcast_arrays(*(value.ravel() for value in values)))
