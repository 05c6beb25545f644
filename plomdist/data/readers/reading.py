"""`read`: from whatever the user gave to a data set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from plomdist.data.readers.absences import MISSING
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.picking import pick
from plomdist.data.readers.runs.combining import open_data
from plomdist.errors import PlomError
from plomdist.originals import paths_of


def read(
    data: Any,
    *,
    columns: Any = None,
    drop: Any = None,
    rows: Any = None,
    variables: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    samples_in_columns: bool = False,
    sample_dim: str | None = None,
    stack: bool = False,
    join: bool = False,
    categories: Any = None,
    weights: Any = None,
    missing: str = "refuse",
    na_values: Any = (),
    accept_fill: bool = False,
    header: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> Dataset:
    """Open data for `PLoM.fit`. Large arrays stay on disk.

    data: an array, DataFrame, xarray, zarr or dask object, a path or URL; a folder or a pattern of files,
        one for each run; or a list or dict of those, which are joined side by side.
    columns, drop: the columns to keep, and to leave out, by name, pattern, index or range.
    rows: the samples to keep, as a slice, indices or a mask.
    variables: the arrays to take from a file that holds several.
    sheet: a workbook's sheet, by name or 0-based index.
    samples_in_columns: the samples run along the last axis, not the first.
    sample_dim: the dimension that counts the samples, where dimensions have names.
    stack, join: listed files or arrays that are alike are one run each, or further columns of the same runs.
    categories: columns to learn as unordered categories, although they hold numbers or many texts.
    weights: a weight for each row, (N,); or the column, or the file, that holds them.
    missing: what empty cells and NaN call for: "refuse", "failed", "drop-rows" or "drop-columns".
    na_values: words or numbers that stand for an empty cell of a table.
    accept_fill: take rows and chunks that hold only a zarr or HDF5 array's fill value for data.
    header: the line of a table, counted from 1, that holds the names; 0 if there is none.
    delimiter, decimal, encoding: how a text file is written.
    storage_options: passed to fsspec, for a URL.
    """
    if missing not in MISSING:
        raise PlomError(f"missing={missing!r} is not known. Use one of {', '.join(MISSING)}.")
    if stack and join:
        raise PlomError(
            "--stack and --join exclude each other. Give the runs as a folder or a pattern, or join nothing."
        )
    opened = isinstance(data, Dataset)
    if opened and columns is drop is rows is categories is weights is None and missing == "refuse":
        return data
    options = Options(
        columns=columns,
        drop=drop,
        rows=rows,
        categories=categories,
        weights=weights,
        accept_fill=accept_fill,
        variables=[variables] if isinstance(variables, str) else variables,
        sheet=sheet,
        samples_in_columns=samples_in_columns,
        sample_dim=sample_dim,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        storage_options=storage_options,
        na_values=frozenset(map(str, [na_values] if isinstance(na_values, str | int | float) else na_values)),
        missing=missing,
        stack=stack,
        join=join,
    )
    return replace(pick(open_data(data, options), options, check_written=not opened), paths=tuple(paths_of(data)))
