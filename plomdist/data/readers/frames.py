"""pandas objects and Parquet files."""

import os
from typing import Any

import numpy as np
import pandas

from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.numbers import to_number
from plomdist.data.readers.table_columns import from_table


def open_path(path: str, options: Options) -> Dataset:
    return open_object(pandas.read_parquet(path), options, os.path.basename(path), saved=True)


def open_object(data: Any, options: Options, origin: str = "the DataFrame", saved: bool = False) -> Dataset:
    frame = pandas.DataFrame(data)
    if options.samples_in_columns:
        frame = frame.T
    names: list[str] | None = None
    if list(frame.columns) != list(range(frame.shape[1])):
        names = ["/".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    texts: dict[int, dict[int, str]] = {}
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    if numeric.all():
        values = frame.to_numpy(float, na_value=np.nan)
    else:
        values = np.full(frame.shape, np.nan)
        values[:, numeric] = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    for column in np.flatnonzero(~numeric).tolist():
        series = frame.iloc[:, column]
        for row, (cell, absent) in enumerate(zip(series, series.isna(), strict=True)):
            text = "" if absent else str(cell)
            if "," in text or (number := to_number(text, ".")) is None:
                texts.setdefault(column, {})[row] = text
            else:
                values[row, column] = number
    return from_table(values, names, texts, lambda row: f"row {row}", origin, [], saved=saved)
