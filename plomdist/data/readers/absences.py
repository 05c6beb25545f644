"""Cells with no value: masks, runs that failed, and rows or columns to leave out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers.dataset import Dataset
from plomdist.data.readers.refusals import listed, option, ranges
from plomdist.data.readers.source import Edit, Edited, Picked, Source, Window
from plomdist.errors import PlomError

MISSING = ("refuse", "failed", "drop-rows", "drop-columns")
REMEDIES = (
    f"If those runs failed, learn that too with {option('missing', 'failed')}. Otherwise fill in the values, "
    "or leave them out with --missing drop-rows or --missing drop-columns."
)
_COMPARED = 200  # columns in which dropped rows are compared with the others
_UNLIKE = 4.0  # standard errors


@dataclass(frozen=True)
class Absences:
    """How many cells are NaN in each row, (N,), and in each column, (n,)."""

    in_row: Array
    in_column: Array

    @classmethod
    def of(cls, source: Source) -> "Absences":
        (count, length), (tall, wide) = source.shape, source.chunks
        in_row, in_column = np.zeros(count, np.int64), np.zeros(length, np.int64)
        width = wide * max(1, Picked.SPAN // (count * wide))
        for strip in slices(length, width):
            for band in slices(count, tall * max(1, Picked.SPAN // (tall * min(width, length)))):
                absent = np.isnan(source.read(band, strip))
                in_row[band] += absent.sum(axis=1)
                in_column[strip] += absent.sum(axis=0)
        return cls(in_row, in_column)

    @property
    def everywhere(self) -> Array:
        """The columns with no value in any row."""
        return self.in_column == len(self.in_row)

    @property
    def incomplete(self) -> Array:
        """The rows that lack a value which other rows have."""
        return self.in_row > self.everywhere.sum()


def rows_named(data: Dataset, rows: Array, base: str = " (counting from 0)") -> str:
    if data.row_names:
        return f"run{'s' * (len(rows) > 1)} {listed([data.row_names[row] for row in rows])}"
    return f"row{'s' * (len(rows) > 1)} {ranges(rows)}{base}"


def refuse_missing_cells(data: Dataset, down: Array, across: Array, remedies: str = REMEDIES) -> None:
    """Refuse the empty cells of tables, whose lines are known."""
    flawed = data.flawed("missing")
    kept, chosen = set(down.tolist()) if flawed else set(), across[np.isin(across, list(flawed))].tolist()
    found = {i: places for i in chosen if (places := [place for row, place in flawed[i].items() if row in kept])}
    if found:
        first, *others = found
        also = f" So {'do' if others[1:] else 'does'} {data.quoted(others)}." if others else ""
        raise PlomError(
            f"Column {data.quoted([first])} of {data.origin} has missing values: {listed(found[first], 3)}."
            f"{also} {remedies}"
        )


def refusal_of(data: Dataset, rows: Array, columns: Array, remedies: str = REMEDIES) -> PlomError:
    """For NaN in these rows and columns of an array."""
    where = f"{rows_named(data, rows, '')}, column{'s' * (len(columns) > 1)} {data.quoted(columns)}"
    return PlomError(f"In {data.origin}, there is no value (NaN) in {where} (counting from 0). {remedies}")


def how_they_differ(data: Dataset, dropped: Array, kept: Array, complete: Array) -> str:
    """A sentence on the columns `complete` in which the rows `dropped` are unlike the rows `kept`, if any."""
    if len(complete) > _COMPARED:
        complete = complete[~data.columns.in_fields(complete)][:_COMPARED]
    if not len(complete) or not len(kept):
        return ""
    values = Picked(data.source, np.r_[dropped, kept], complete).read(slice(None), slice(None))
    measures: dict[str, Array] = {}
    for index, column in zip(complete.tolist(), values.T, strict=True):
        if texts := data.columns.categories.get(index):
            name = data.quoted([index])
            measures |= {f"the share of {text!r} in {name}": column == code for code, text in enumerate(texts)}
        else:
            measures[f"the mean of {data.quoted([index])}"] = column
    found = []
    for what, measure in measures.items():
        own, others = measure[: len(dropped)].mean(), measure[len(dropped) :].mean()
        if abs(own - others) > _UNLIKE * (error := measure.std() * (1 / len(dropped) + 1 / len(kept)) ** 0.5) > 0:
            found.append((abs(own - others) / error, f"{what} is {own:.3g} in them and {others:.3g} in the others"))
    if not found:
        return ""
    differences = "; ".join(words for _, words in sorted(found, reverse=True)[:3])
    return f" They differ from the rest, so the result is biased: {differences}. If they failed, use --missing failed."


class Blanked(Edited):
    """A source with NaN where the masks `rows`, (N,), and `columns`, (n,), cross."""

    def __init__(self, source: Source, rows: Array, columns: Array) -> None:
        super().__init__(source)
        self.rows, self.columns = rows, columns

    def edit(self, rows: slice, columns: slice) -> Edit:
        return partial(_blank, np.ix_(self.rows[rows], self.columns[columns]))


def _blank(place: tuple[Array, ...], block: Array) -> None:
    block[place] = np.nan


class StandIns(Source):
    """A source in which each failed run has the `outputs`, (n,), of one that did not fail."""

    def __init__(self, source: Source, failed: Array, outputs: Array) -> None:
        self.source, self.shape, self.chunks, self.outputs = source, source.shape, source.chunks, outputs
        sound, self.donors = np.flatnonzero(~failed), np.arange(len(failed))
        self.donors[failed] = sound[np.linspace(0, len(sound) - 1, failed.sum()).astype(np.int64)]

    def read_into(self, block: Array, rows: slice, columns: slice) -> None:
        block[...] = self.bounded_window(rows, columns)()

    def bounded_window(self, rows: slice, columns: slice) -> Window:
        donors, outputs = self.donors[rows], np.flatnonzero(self.outputs[columns])
        own = self.source.window(rows, columns)
        failed = np.flatnonzero(donors != np.arange(rows.start, rows.stop))
        if not len(failed) or not len(outputs):
            return own
        taken = Picked(self.source, donors[failed], outputs + columns.start).window(slice(None), slice(None))
        return partial(_with_stand_ins, own, taken, np.ix_(failed, outputs))


def _with_stand_ins(own: Window, taken: Window, place: tuple[Array, ...]) -> Array:
    block = own()
    block[place] = taken()
    return block
