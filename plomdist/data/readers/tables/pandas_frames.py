"""pandas objects and Parquet files."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas

from plomdist.data.readers.dataset import Dataset, Flaw, Options
from plomdist.data.readers.refusals import listed
from plomdist.data.readers.tables.flaws import Table, from_table
from plomdist.data.readers.tables.numbers import to_number


def open_path(path: str, options: Options) -> Dataset:
    """A Parquet file or folder."""
    return open_object(pandas.read_parquet(path), options, os.path.basename(path), saved=True)


def open_object(data: Any, options: Options, origin: str = "the DataFrame", saved: bool = False) -> Dataset:
    """A DataFrame or Series. `saved` says that it comes from a file."""
    frame = pandas.DataFrame(data)
    if options.samples_in_columns or (options.single_run and data.ndim == 1 and data.index.dtype.kind == "O"):
        frame = frame.T
    names: list[str] | None = None
    if list(frame.columns) != list(range(frame.shape[1])):
        names = ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    texts: dict[int, list[str]] = {}
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    if numeric.all():
        values = frame.to_numpy(float, na_value=np.nan)
    else:
        values = np.full(frame.shape, np.nan)
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    for column in np.flatnonzero(~numeric).tolist():
        series = frame.iloc[:, column]
        cells = ["" if absent else str(cell).strip() for cell, absent in zip(series, series.isna(), strict=True)]
        numbers = [None if "," in cell else to_number(cell, ".") for cell in cells]
        values[:, column] = np.array(numbers, float)
        if None in numbers:
            texts[column] = cells
    data = from_table(Table(values, names, texts, "row {}".format, origin, saved), options)
    for column in texts.keys() & np.flatnonzero(frame.dtypes == "category").tolist():
        if not options.single_run and frame.iloc[:, column].nunique() > 1:
            data.flaws[column].append(Flaw("category"))
    if (isinstance(frame.index, pandas.RangeIndex) and frame.index.name is None) or options.single_run:
        return data
    if named := [repr(name) for name in frame.index.names if name is not None]:
        data = data.noting(f"Left out the index of {origin}: {listed(named)}. To learn it, use reset_index().")
    return replace(data, row_names=list(map(str, frame.index))) if named or frame.index.dtype.kind == "O" else data
