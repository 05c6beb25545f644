"""Values that no simulation gave, such as a code for "missing". One of them would spoil its column's whole law."""

import numpy as np

from plomdist.arrays import Array

LARGEST_VALUE = 1e150  # its square is finite
_DISTANCE = 50  # from the other rows, in their range
_FACTOR = 100  # over their size, unless the value is a code such as -9999


class BadValueError(Exception):
    """Row, column and value. The workers do not know the column's name."""

    def explain(self, name: str) -> str:
        row, _, value = self.args
        remedy = "Correct the value, or leave its row or column out"
        if np.isfinite(value) and abs(value) >= LARGEST_VALUE:
            remedy = "Change its units"
        elif np.isfinite(value):
            remedy = (
                f"It is absurdly far from the other rows, and would spoil them. {remedy}; if it is real, declare "
                "bounds for that column that include it (--bounds, bounds=)"
            )
        return f"The data hold {value} at row {row}, column {name} (counting from 0). {remedy}."


def require_finite(values: Array, rows: Array, columns: Array) -> None:
    """`rows` and `columns` are those of the data that `values` hold."""
    for row, column in np.argwhere(~(abs(values) < LARGEST_VALUE))[:1]:
        raise BadValueError(int(rows[row]), int(columns[column]), float(values[row, column]))


def require_tame(values: Array, rows: Array, columns: Array) -> None:
    """Of one column, or of cells of one field, which are judged by each row's farthest cell."""
    departures = values - np.median(values, axis=0)
    farthest = abs(departures).argmax(axis=1)
    extremes = values[np.arange(len(values)), farthest]
    sizes, most = abs(departures).max(axis=1), min(max(3, len(values) // 50), len(values) // 10)
    order = np.argsort(sizes, kind="stable")
    for count in range(1, most + 1):
        row, others = order[-count], order[:-count]
        if sizes[row] > _DISTANCE * sizes[others[-1]] and _is_no_tail(extremes[row], extremes[others]):
            raise BadValueError(int(rows[row]), int(columns[farthest[row]]), float(extremes[row]))


def _is_no_tail(value: float, others: Array) -> bool:
    """Sizes that span decades may well reach a few more."""
    sizes = abs(others[others != 0])
    if not len(sizes):
        return False
    is_code = abs(value) >= 999 and f"{abs(value):.6g}".strip("9.") == ""
    decades = np.log(sizes.max()) - np.log(np.median(sizes))
    return is_code or (abs(value) / _FACTOR > sizes.max() and np.log(abs(value) / sizes.max()) > 1.5 * decades)
