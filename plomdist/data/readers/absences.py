"""Cells with no value: masks, runs that failed, and rows or columns to leave out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.readers.dataset import Dataset
from plomdist.data.readers.refusals import listed, option, ranges
from plomdist.data.readers.source import Edited, Picked, Source, Window
from plomdist.errors import NotFiniteError, PlomError

MISSING = ("refuse", "failed", "drop-rows", "drop-columns")
REMEDIES = (
    f"If those runs failed, learn that too with {option('missing', 'failed')}. Otherwise fill in the values, "
    "or leave them out with --missing drop-rows or --missing drop-columns."
)
_COMPARED = 200  # columns in which dropped rows are compared with the others
_UNLIKE = 4.0  # standard errors
_SMALL = 1 << 22  # values of a data set whose first row is cheap to read, however it is chunked

Result = TypeVar("Result")


@dataclass(frozen=True)
class Absences:
    """How many cells are NaN in each row, (N,), and in each column, (n,)."""

    in_row: Array
    in_column: Array

    @classmethod
    def of(cls, source: Source) -> "Absences":
        """In one pass over the source."""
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
    """These rows for a message, by their runs' names if they have any."""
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


def blanked(source: Source, rows: Array, columns: Array) -> Source:
    """`source` with NaN where the masks `rows`, (N,), and `columns`, (n,), cross."""
    return Edited(source, _blank, rows, columns)


def _blank(block: Array, rows: Array, columns: Array) -> None:
    block[np.ix_(rows, columns)] = np.nan


class StandIns(Source):
    """A source in which each failed run has the `outputs`, (n,), of one that did not fail."""

    def __init__(self, source: Source, failed: Array, outputs: Array) -> None:
        self.source, self.shape, self.chunks, self.outputs = source, source.shape, source.chunks, outputs
        sound, self.donors = np.flatnonzero(~failed), np.arange(len(failed))
        self.donors[failed] = sound[np.linspace(0, len(sound) - 1, failed.sum()).astype(np.int64)]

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


def masked(data: Dataset, mask: Array, *, certain: bool = True) -> Dataset:
    """The data with zeros in the columns `mask`, (n,), which are so learned as constants, and delivered as NaN.

    Unless the mask is `certain`, a value found there reads as NaN, to be refused.
    """
    if not mask.any():
        return data
    source = Edited(data.source, partial(_fill, certain), by_column=mask)
    data = replace(data, source=source, columns=data.columns.marked(mask=mask))
    return data.noting(f"{mask.sum():,} of {len(mask):,} columns are masked, and come back as NaN.")


def _fill(certain: bool, block: Array, mask: Array) -> None:
    block[:, mask] = 0.0 if certain else np.where(np.isnan(block[:, mask]), 0.0, np.nan)


def with_mask(data: Dataset, work: Callable[[Dataset], Result], everywhere: Callable[..., Array]) -> Result:
    """`work(data)`, with the data's mask found and filled. `work` raises NotFiniteError if it reads a NaN.

    No pass over the data is spent on this, unless `work` meets a NaN that the first row does not explain.
    """
    (count, width), tall = data.shape, data.source.chunks[0]
    guess = np.zeros(width, bool)
    if 8 * tall <= count or count * width <= _SMALL:
        guess = everywhere(lambda: np.isnan(data.source.read(slice(0, 1), slice(None))[0]))
    try:
        return work(data if guess.all() else masked(data, guess, certain=False))
    except NotFiniteError:
        mask = everywhere(_scanned_mask, data)
        if np.array_equal(mask, guess):  # the value is infinite, or too large
            raise
    return work(masked(data, mask))


def _scanned_mask(data: Dataset) -> Array:
    found = Absences.of(data.source)
    if found.incomplete.any():
        columns = np.flatnonzero((found.in_column > 0) & ~found.everywhere)
        raise refusal_of(data, np.flatnonzero(found.incomplete), columns) from None
    if found.everywhere.all():
        raise PlomError(f"{data.origin} holds no values: every cell is NaN, or marked as absent.") from None
    return found.everywhere
