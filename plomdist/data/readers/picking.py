"""Which rows and columns are learned: the user's choice, less what is not data."""

from dataclasses import replace
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.columns.description import Failure
from plomdist.data.columns.selectors import as_slice
from plomdist.data.readers import absences
from plomdist.data.readers.absences import Absences, StandIns, masked, rows_named
from plomdist.data.readers.categories import with_categories
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Sliceable
from plomdist.data.readers.refusals import option
from plomdist.data.readers.source import Joined, Picked, Source
from plomdist.data.readers.weights import resolve_suggested, resolve_weights
from plomdist.errors import PlomError


def pick(data: Dataset, options: Options, *, check_written: bool) -> Dataset:
    """The rows and columns to learn, with categories coded and missing values dealt with.

    Throughout, `down` and `across` are the indices of the rows and of the columns that are still kept.
    """
    if 0 in data.shape:
        raise PlomError(f"There are no data in {data.origin}: its shape is {data.shape}.")
    down, across = _chosen_rows(options.rows, data.shape[0]), _chosen_columns(data, options)
    data, across = resolve_suggested(data, down, across, options.drop)
    if options.weights is not None:
        data, down, across = resolve_weights(data, options.weights, down, across)
    data, across = _without_idle_columns(data, across, options.columns)
    declared = data.columns.resolve(() if options.categories is None else options.categories)
    data, across = with_categories(data, down, across, np.append(declared, list(data.flawed("category"))))
    _check_some_left(data, down, across)
    unwritten = _unwritten(data, down, across, options) if check_written else []
    if options.missing == "refuse":
        absences.refuse_missing_cells(data, down, across)
        return _part(data, down, across)

    source: Source = Picked(data.source, down, across)
    for rows, columns in unwritten:
        source = absences.blanked(source, rows[down], np.isin(across, columns))
    found = Absences.of(source)
    if options.missing == "failed":
        return _with_failures(data, down, across, found)
    return _without_missing(data, down, across, found, options.missing)


def _part(data: Dataset, down: Array, across: Array) -> Dataset:
    """These rows and columns, as a data set with no flaws left."""
    _check_some_left(data, down, across)
    source, columns, failure = data.source, data.columns, data.columns.failure
    all_columns = np.array_equal(across, np.arange(data.shape[1]))
    if not all_columns or len(down) < data.shape[0]:
        source, columns = Picked(source, down, across), columns if all_columns else columns.select(across)
    if not all_columns and data.columns.is_unnamed:
        data = data.noting(f"The {len(across):,} columns that were kept are numbered again from 0.")
    if failure and failure.flag not in across and failure.outputs[across].any():
        raise PlomError(f"The column {data.quoted([failure.flag])} marks the failed runs, and must be kept.")
    return Dataset(
        source,
        columns,
        data.origin,
        data.notes,
        row_names=data.row_names and [data.row_names[row] for row in down],
        weights=None if data.weights is None else data.weights[down] / data.weights[down].mean(),
        suggested=data.suggested[down] if data.suggested is not None and data.suggested[down].any() else None,
    )


def _chosen_rows(rows: Any, count: int) -> Array:
    every = np.arange(count)
    if rows is None:
        return every
    picker: Any = (as_slice(rows) or rows) if isinstance(rows, str) else rows
    try:
        return np.unique(every[picker])
    except (IndexError, TypeError) as error:
        raise PlomError(f"{rows!r} does not pick from {count:,} rows. Give a range such as 0:100.") from error


def _chosen_columns(data: Dataset, options: Options) -> Array:
    across = data.columns.resolve(options.columns)
    if options.columns is not None:
        across = across[np.sort(np.unique(across, return_index=True)[1])]
    return across if options.drop is None else across[~np.isin(across, data.columns.resolve(options.drop))]


def _check_some_left(data: Dataset, down: Array, across: Array) -> None:
    if not len(down) or not len(across):
        what = "columns" if len(down) else "rows"
        raise PlomError(
            " ".join([f"No {what} of {data.origin} are left to learn from.", *data.notes, "Leave fewer out."])
        )


def _without_idle_columns(data: Dataset, across: Array, columns: Any) -> tuple[Dataset, Array]:
    """A counter or a label stays only if the user picked it singly, and not by a pattern or range."""
    counters, labels, empty = (
        across[np.isin(across, list(data.flawed(kind)))].tolist() for kind in ("counter", "label", "empty")
    )
    if (counters or labels) and columns is not None:
        items = [columns] if np.isscalar(columns) or isinstance(columns, slice) else columns
        picks = [data.columns.resolve(item).tolist() for item in items if not isinstance(item, bool | np.bool_)]
        counters, labels = ([i for i in own if picks and [i] not in picks] for own in (counters, labels))
    if counters:
        data = data.noting(f"Left out column {data.quoted(counters)}, a row counter.")
    if labels:
        data = data.noting(f"Left out column {data.quoted(labels)}, which only labels the runs.")
    if empty:
        data = data.noting(f"Left out {len(empty):,} empty column{'s' * (len(empty) > 1)}: {data.quoted(empty)}.")
    idle = counters + labels + empty
    return data, across[~np.isin(across, idle)] if idle else across


def _unwritten(data: Dataset, down: Array, across: Array, options: Options) -> list[tuple[Array, Array]]:
    """For each array with rows that were never written, a mask of those rows and the array's columns."""
    leaves_out = options.missing in ("failed", "drop-rows")
    if options.accept_fill and not leaves_out:
        return []
    found = []
    for blank, gaps, columns in data.source.unwritten(across):
        if blank[down].any() and not leaves_out:
            raise PlomError(
                f"In {data.origin}, {rows_named(data, down[blank[down]])} may never have been written: there, "
                f"columns {data.quoted(columns)} hold only the fill value. If those runs failed, use "
                f"{option('missing', 'failed')}; to leave them out, --missing drop-rows; if the values are real, "
                f"{option('accept_fill', True)}."
            )
        if blank.any():
            found.append((blank, columns))
        left = np.any([rows for rows, _ in found] or [blank], axis=0)
        if (lacking := (gaps & ~left)[down]).any() and not options.accept_fill:
            raise PlomError(
                f"In {data.origin}, {rows_named(data, down[lacking])} lack chunks that other rows have, so it may be "
                "half written. zarr also omits chunks that hold only the fill value: if that is the cause, use "
                f"{option('accept_fill', True)}. Otherwise pick whole rows with --rows."
            )
    return found


def _without_missing(data: Dataset, down: Array, across: Array, found: Absences, missing: str) -> Dataset:
    """A field stays on its grid: its cells are masked, not left out."""
    empty = found.in_column > 0 if missing == "drop-columns" else found.everywhere
    gone = empty & ~data.columns.in_fields(across)
    if gone.any():
        data = data.noting(f"Left out columns with missing values: {data.quoted(across[gone])}.")
    dropped = found.incomplete & (missing == "drop-rows")
    if dropped.any():
        difference = absences.how_they_differ(data, down[dropped], down[~dropped], across[found.in_column == 0])
        data = data.noting(
            f"Left out {dropped.sum():,} of {len(down):,} rows for their missing values: "
            f"{rows_named(data, down[dropped])}.{difference}"
        )
    _check_some_left(data, down, across[~empty])
    return masked(_part(data, down[~dropped], across[~gone]), empty[~gone])


def _with_failures(data: Dataset, down: Array, across: Array, found: Absences) -> Dataset:
    """The outputs are the columns that most of the incomplete rows lack."""
    failed, mask = found.incomplete, found.everywhere
    if not failed.any():
        return masked(_part(data.noting("No run failed."), down, across), mask)
    outputs = (2 * found.in_column >= failed.sum()) & ~mask
    if (scattered := across[(found.in_column > 0) & ~outputs & ~mask]).size:
        remedies = (
            f"Most of the failed runs have a value there, so it is no output. Fill it in, or use {option('drop')}."
        )
        absences.refuse_missing_cells(data, down, scattered, remedies)
        rows = Absences.of(Picked(data.source, down, scattered)).in_row > 0
        raise absences.refusal_of(data, down[rows], scattered, remedies)
    if (outputs | mask).all():
        raise PlomError(
            f"In {data.origin}, {rows_named(data, down[failed])} are empty, so nothing says where those runs failed. "
            "Give their inputs too, or leave them out with --missing drop-rows."
        )
    if (~failed).sum() < 3:
        raise PlomError(
            f"All but {(~failed).sum()} of the runs in {data.origin} lack values, which leaves too few to learn from."
        )
    part = _part(data, down, across)
    name = "failed"
    while name in part.columns.spans:
        name += "_"
    note = (
        f"{failed.sum():,} of {len(down):,} runs failed, and lack {part.quoted(np.flatnonzero(outputs))}. The column "
        f"{name!r} flags them. Statistics and targets of those outputs refer to the runs that do not fail."
    )
    part = replace(
        part.noting(note),
        source=Joined([StandIns(part.source, failed, outputs), Sliceable(failed[:, None].astype(float))]),
        columns=Columns.joined([part.columns, Columns.named([name])]),
    )
    part.columns.failure = Failure(len(across), np.append(outputs, False))
    return masked(part, np.append(mask, False))
