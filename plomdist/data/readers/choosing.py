"""Which rows and columns are learned: the user's choice, less what is not data."""

from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.columns.selectors import as_slice
from plomdist.data.readers.dataset import Dataset, listed, option
from plomdist.data.readers.source import Picked
from plomdist.errors import PlomError

MISSING = ("refuse", "drop-rows", "drop-columns")


def choose(data: Dataset, columns: Any, drop: Any, rows: Any, missing: str, accept_fill: bool) -> Dataset:
    if missing not in MISSING:
        raise PlomError(f"missing={missing!r} is not known. Use one of {', '.join(MISSING)}.")
    if 0 in data.shape:
        raise PlomError(f"There are no data in {data.origin}: its shape is {data.shape}.")
    notes = list(data.notes)
    down, across = _chosen_rows(rows, data.shape[0]), _chosen_columns(data, columns, drop)
    across = _without_idle_columns(data, across, columns, notes)
    _check_some_left(data, down, across)
    _refuse_cells(data, "text", down, across)
    down = _written_rows(data, down, across, missing == "drop-rows", accept_fill, notes)
    if missing == "refuse":
        _refuse_cells(data, "missing", down, across)
    else:
        down, across = _without_missing(data, down, across, missing, notes)
    _check_some_left(data, down, across)

    all_columns = np.array_equal(across, np.arange(data.shape[1]))
    if all_columns and len(down) == data.shape[0]:
        return Dataset(data.source, data.columns, data.origin, notes)
    if not all_columns and data.columns.is_unnamed:
        notes.append(f"The {len(across):,} columns that were kept are numbered again from 0.")
    return Dataset(Picked(data.source, down, across), data.columns.select(across), data.origin, notes)


def _chosen_rows(rows: Any, count: int) -> Array:
    every = np.arange(count)
    if rows is None:
        return every
    picker: Any = (as_slice(rows) or rows) if isinstance(rows, str) else rows
    try:
        return np.unique(every[picker])
    except (IndexError, TypeError) as error:
        raise PlomError(f"{rows!r} does not pick from {count:,} rows. Give a range such as 0:100.") from error


def _chosen_columns(data: Dataset, columns: Any, drop: Any) -> Array:
    across = data.columns.resolve(columns)
    if columns is not None:
        across = across[np.sort(np.unique(across, return_index=True)[1])]
    return across if drop is None else across[~np.isin(across, data.columns.resolve(drop))]


def _check_some_left(data: Dataset, down: Array, across: Array) -> None:
    if not len(down) or not len(across):
        what = "columns" if len(down) else "rows"
        raise PlomError(f"No {what} of {data.origin} are left to learn from. Leave fewer out.")


def _flawed(data: Dataset, kind: str, across: Array) -> dict[int, dict[int, str]]:
    found = {i: flaw.rows for i, flaws in data.flaws.items() for flaw in flaws if flaw.kind == kind}
    return {i: found[i] for i in across[np.isin(across, list(found))].tolist()} if found else {}


def _names(data: Dataset, indices: Any) -> str:
    labels = data.columns.labels(indices)
    return listed(labels if data.columns.is_unnamed else [repr(label) for label in labels])


def _without_idle_columns(data: Dataset, across: Array, columns: Any, notes: list[str]) -> Array:
    """A row counter stays only if the user picked it singly, and not by a pattern or range."""
    counters, empty = list(_flawed(data, "counter", across)), list(_flawed(data, "empty", across))
    if counters and columns is not None:
        items = [columns] if np.isscalar(columns) or isinstance(columns, slice) else columns
        picks = [data.columns.resolve(item) for item in items if not isinstance(item, bool | np.bool_)]
        counters = [i for i in counters if picks and not any(pick.tolist() == [i] for pick in picks)]
    if counters:
        notes.append(f"Left out column {_names(data, counters)}, a row counter.")
    if empty:
        notes.append(f"Left out {len(empty):,} empty column{'s' * (len(empty) > 1)}: {_names(data, empty)}.")
    return across[~np.isin(across, counters + empty)] if counters or empty else across


def _refuse_cells(data: Dataset, kind: str, down: Array, across: Array) -> None:
    flawed = _flawed(data, kind, across)
    kept = set(down.tolist()) if flawed else set()
    found = {i: places for i, rows in flawed.items() if (places := [rows[r] for r in rows if r in kept])}
    if not found:
        return
    first, *others = found
    where = f"Column {_names(data, [first])} of {data.origin}"
    also = f" So {'do' if others[1:] else 'does'} {_names(data, others)}." if others else ""
    if kind == "text":
        if data.columns.is_unnamed and 0 in flawed[first]:
            also += f" If that line holds the names, give its number with {option('header')}."
        raise PlomError(
            f"{where} holds text, not numbers: {listed(found[first], 2)}.{also} Correct the cells, or leave "
            f"the column out with {option('drop', data.columns.label(first))}."
        )
    raise PlomError(
        f"{where} has missing values: {listed(found[first], 3)}.{also} Fill them in, or leave them out with "
        f"{option('missing', 'drop-rows')} or --missing drop-columns."
    )


def _row_ranges(rows: Array) -> str:
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return listed([f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs], 10)


def _written_rows(
    data: Dataset, down: Array, across: Array, dropping: bool, accept_fill: bool, notes: list[str]
) -> Array:
    """zarr reads an absent chunk as the fill value, so a half-written store would pass for data."""
    blank, gaps = data.source.unwritten(down, across)
    if blank.any() and not dropping:
        raise PlomError(
            f"Rows {_row_ranges(down[blank])} of {data.origin} (counted from 0) were never written: "
            "all their chunks are absent. Finish writing them, or leave them out with "
            f"{option('missing', 'drop-rows')}."
        )
    gaps &= ~blank
    if gaps.any() and accept_fill:
        notes.append(f"Absent chunks in rows {_row_ranges(down[gaps])} were read as the fill value.")
    elif gaps.any():
        raise PlomError(
            f"Rows {_row_ranges(down[gaps])} of {data.origin} (counted from 0) lack chunks that other rows "
            "have, so the store may be half written. zarr also omits chunks that hold only the fill value: "
            f"if that is the cause, use {option('accept_fill')}. Otherwise pick whole rows with --rows."
        )
    if blank.any():
        notes.append(f"Left out rows {_row_ranges(down[blank])}, which were never written.")
    return down[~blank]


def _without_missing(data: Dataset, down: Array, across: Array, missing: str, notes: list[str]) -> tuple[Array, Array]:
    _check_some_left(data, down, across)
    source = Picked(data.source, down, across)
    in_row, in_column = np.zeros(len(down), np.int64), np.zeros(len(across), np.int64)
    width = max(source.chunks[1], Picked.SPAN // len(down))
    for strip in slices(len(across), width):
        for band in slices(len(down), max(source.chunks[0], Picked.SPAN // min(width, len(across)))):
            absent = np.isnan(source.read(band, strip))
            in_row[band] += absent.sum(axis=1)
            in_column[strip] += absent.sum(axis=0)
    # A column with no value at all, such as a masked point of a field, must not cost every row.
    bad_columns = in_column > 0 if missing == "drop-columns" else in_column == len(down)
    bad_rows = (in_row > bad_columns.sum()) & (missing == "drop-rows")
    if bad_columns.any():
        notes.append(f"Left out columns with missing values: {_names(data, across[bad_columns])}.")
    if bad_rows.any():
        notes.append(f"Left out {bad_rows.sum():,} of {len(down):,} rows for their missing values.")
    return down[~bad_rows], across[~bad_columns]
