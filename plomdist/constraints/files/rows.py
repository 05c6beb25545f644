"""A table of constraints as named fields, each of which can say where it went wrong."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.readers.tables.flaws import tidy_name
from plomdist.data.readers.tables.headers import is_comment, is_unit
from plomdist.data.readers.tables.numbers import is_number, to_number
from plomdist.data.readers.tables.splitting import Cells, Row
from plomdist.errors import PlomError

_SPELLINGS = {
    "column": "column columns col name variable quantity columnname columna column1",
    "with": "with other columnb column2",
    "mean": "mean means average targetmean",
    "std": "std stds sd stdev stddev sigma standarddeviation targetstd",
    "covariance": "covariance",  # not "cov", which to engineers is the coefficient of variation
    "correlation": "correlation corr",
    "value": "value point points x reading",
    "density": "density pdf",
    "noise": "noise",
    "count": "count tests",
    "tolerance": "tolerance tol",
    "note": "note notes comment comments remark remarks description source",
}
_HEADINGS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_TARGETS = {"mean", "std", "covariance", "correlation", "density"}


def heading(cell: str) -> str | None:
    """The field that a header's cell names, if any."""
    return _HEADINGS.get(re.sub(r"[\W_]", "", cell.casefold()))


@dataclass
class Fields:
    """A table's rows, with the field that each heading names."""

    origin: str
    header: list[str]
    headings: list[str | None]
    rows: list[Row]
    decimal: str

    @classmethod
    def of(cls, cells: Cells) -> "Fields | None":
        """None if no line reads like the header of a table of targets."""
        rows = list(cells.rows())
        for position, (_, header) in enumerate(rows[:50]):
            headings = [heading(cell) for cell in header]
            if len(header) > 1 and ("column" in headings or not _TARGETS.isdisjoint(headings)):
                if "column" not in headings and not header[0]:  # pandas leaves its index without a name
                    headings[0] = "column"
                body = [row for row in rows[position + 1 :] if row[1] != header and not _is_remark(row[1])]
                if body and all(map(is_unit, body[0][1])):
                    body = body[1:]
                while len(body) > 1 and len(body[-1][1]) == 1 and ": " in body[-1][1][0]:  # "Source: ..."
                    body.pop()
                return cls(cells.origin, header, headings, body, cells.decimal(body))
        return None

    def check(self, allowed: Iterable[str]) -> None:
        """Refuse headings that are unknown or repeated, and rows that do not fit them."""
        allowed = [*allowed, "note"]
        for cell, field in zip(self.header, self.headings, strict=True):
            if cell and field not in allowed:
                raise PlomError(
                    f"The heading {cell!r} in {self.origin} is not known. This kind of table takes: "
                    f"{', '.join(allowed)}."
                )
            if field not in (None, "note") and self.headings.count(field) > 1:
                raise PlomError(f"{self.origin} has the heading {field!r} twice. Keep one.")
        if not self.rows:
            raise PlomError(f"{self.origin} has no rows under its header. Add the targets.")
        for line, cells in self.rows:
            if len(cells) > len(self.header):
                raise PlomError(
                    f"Line {line} of {self.origin} has {len(cells)} cells under {len(self.header)} headings. "
                    "Put quotes round a name or number that has the delimiter in it."
                )

    def texts(self, field: str) -> list[str]:
        """Each row's cell under this field, empty where there is none."""
        position = self.headings.index(field) if field in self.headings else len(self.header)
        return [cells[position] if position < len(cells) else "" for _, cells in self.rows]

    def numbers(self, field: str) -> Array:
        """NaN where a cell is blank, or the table has no such field."""
        values = np.full(len(self.rows), np.nan)
        for row, cell in enumerate(self.texts(field)):
            if cell:
                percent = field in ("tolerance", "noise") and cell.endswith("%")
                number = to_number(cell[:-1] if percent else cell, self.decimal)
                if number is None or math.isinf(number):
                    raise self.refusal(row, f"the {field} {cell!r} is not a finite number. Correct or clear it.")
                values[row] = number / 100 if percent else number
        return values

    def indices(self, field: str, columns: Columns) -> tuple[Array, Array]:
        """The columns that the rows name, and the row of each: a pattern or a variable names many."""
        names = [name if name in columns.spans else tidy_name(name) for name in self.texts(field)]
        if "" in names:
            raise self.refusal(names.index(""), f"the cell under {field!r} is empty. Name a column there.")
        try:
            indices, counts = columns.resolve_each(names)
        except PlomError:
            for row, name in enumerate(names):
                try:
                    columns.resolve(name)
                except PlomError as error:
                    raise self.refusal(row, str(error)) from None
            raise
        return indices, np.repeat(np.arange(len(names)), counts)

    def refusal(self, row: int, cause: str) -> PlomError:
        """An error that names the row's line in the file."""
        return PlomError(f"Line {self.rows[row][0]} of {self.origin}: {cause}")


def _is_remark(cells: list[str]) -> bool:
    """`# x,1,2` is a row put out of use, but `#Num,1,2` names a column."""
    marked = is_comment(cells)
    return marked and (cells[0].lstrip("#%/")[:1] in ("", " ") or not any(map(is_number, cells[1:])))
