"""The points at which to predict, from a table or from words."""

import re
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.refusals import listed
from plomdist.data.readers.runs.combining import open_data
from plomdist.data.readers.tables.flaws import tidy_name
from plomdist.errors import PlomError


def read_points(
    where: str | list[str], columns: Columns, given: Any = None, **layout: Any
) -> tuple[Array, Array, list[str]]:
    """The indices (d,) of the given columns, their values (P, d), and notes on what was left out.

    where: a table's path, or one point as words such as ["speed=3.5", "material=steel"].
    given: the columns that a table without a header holds, in order; or those to take from one with a header.
    layout: `read`'s sheet, header, delimiter, decimal and encoding.
    """
    if isinstance(where, list):
        return *_parse_point(where, columns), []
    path, table = where, open_data(where, Options(**layout))
    if table.columns.is_unnamed:
        filled = [i for i in range(table.shape[1]) if not _has(table, i, "empty")]
        if given is None:
            raise PlomError(f"{path} has no header. Say which columns it holds, in order, with --given.")
        indices = columns.resolve(given)
        if len(indices) != len(filled):
            raise PlomError(
                f"{path} has {len(filled):,} columns and no header, and --given names {len(indices):,}. "
                "Make them agree, or add a header."
            )
        places = dict(zip(indices.tolist(), filled, strict=True))
    else:
        places = _by_header(table, columns, given)
    values = table.to_numpy()[:, list(places.values())]
    for (index, place), column in zip(places.items(), values.T, strict=True):
        if index in columns.categories:
            column[:] = columns.encode([index], table.texts.get(place) or [f"{value:.15g}" for value in column])
        for row in np.flatnonzero(~np.isfinite(column))[:1].tolist():
            wheres = [flaw.rows[row] for flaw in table.flaws.get(place, ()) if row in flaw.rows]
            where = wheres[0] if wheres else f"{column[row]} in point {row + 1}"
            raise PlomError(f"{path} lacks a number for {columns.label(index)}: {where}. Give it one.")
    unused = [
        name
        for place, name in enumerate(table.columns.labels(range(table.shape[1])))
        if place not in places.values() and not (_has(table, place, "empty") and name.startswith("column_"))
    ]
    notes = [f"Not given, from {path}: {listed(unused)}."] if unused and not table.columns.is_unnamed else []
    return np.array(list(places)), values, table.notes + notes


def _by_header(table: Dataset, columns: Columns, given: Any) -> dict[int, int]:
    """For each given column, its place in the table."""
    places: dict[int, int] = {}
    for place, name in enumerate(table.columns.labels(range(table.shape[1]))):
        if given is None and _has(table, place, "empty"):
            continue  # such as outputs that are yet to be filled in
        try:
            index = _column_called(name, columns)
        except PlomError as error:
            # A misspelt input must not quietly go ungiven. Labels and row counters are no inputs.
            if given is None and not _has(table, place, "counter") and not _is_labels(table, place):
                raise PlomError(
                    f"The header of {table.origin} does not fit the run. {error} To leave that column out, "
                    "name the others with --given."
                ) from None
        else:
            if places.setdefault(index, place) != place:
                raise PlomError(f"{table.origin} has two columns for {columns.label(index)}. Remove one.")
    wanted = list(places) if given is None else columns.resolve(given).tolist()
    if not wanted:
        raise PlomError(f"{table.origin} holds none of the run's columns. Name them in its header.")
    if missing := [index for index in wanted if index not in places]:
        raise PlomError(f"{table.origin} has no column {listed(columns.labels(missing))}. Add it to the table.")
    return {index: places[index] for index in wanted}


def _column_called(name: str, columns: Columns) -> int:
    if columns.is_unnamed and (exported := re.fullmatch(r"column_(\d+)", name)):
        name = exported[1]
    if columns.names and name not in columns.spans:
        alike = [own for own in columns.names if tidy_name(own).casefold() == name.casefold()]
        name = alike[0] if len(alike) == 1 else name
    indices = columns.resolve(name)
    if len(indices) != 1:
        raise PlomError(f"{name!r} stands for {len(indices):,} columns; name one, such as {columns.label(indices[0])}.")
    return int(indices[0])


def _has(table: Dataset, place: int, kind: str) -> bool:
    return any(flaw.kind == kind for flaw in table.flaws.get(place, ()))


def _is_labels(table: Dataset, place: int) -> bool:
    return _has(table, place, "text") and bool(np.isnan(table.column(place)).all())


def _parse_point(texts: list[str], columns: Columns) -> tuple[Array, Array]:
    indices, values = [], []
    for text in texts:
        if level := columns.level(text):
            indices.append(level[0])
            values.append(float(level[1]))
            continue
        name, _, number = text.rpartition("=")
        try:
            values.append(float(number))
        except ValueError:
            name = ""
        if not name:
            raise PlomError(f"--at {text} is not of the form NAME=NUMBER. Write speed=3.5.")
        indices.append(_column_called(name, columns))
    return np.array(indices), np.array([values])
