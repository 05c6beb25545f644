"""Constraints as tables. The header says which kind a table holds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints import Marginal, Measurement, Moments, Realizations
from plomdist.constraints.files.rows import Fields
from plomdist.data.columns import Columns
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.runs.combining import open_data
from plomdist.data.readers.tables.numbers import is_number
from plomdist.data.readers.tables.splitting import read_cells
from plomdist.errors import PlomError

Settings = dict[str, Any]  # `name`, and perhaps `tolerance` and `count`
_HEADERS = (
    "Start it with one of the headers `column,mean,std`, `column,with,correlation`, "
    "`column,with,covariance`, `column,value,density` or `column,value,noise`, or with the names of measured columns."
)


def read_table(path: Path, columns: Columns, settings: Settings) -> list[Any]:
    """The constraints in a table, for data with these columns."""
    settings = {"name": path.name, **settings}
    if path.suffix.lower() in (".npy", ".parquet"):
        return [_realizations(path, columns, settings)]
    cells = read_cells(str(path), Options())
    table = Fields.of(cells)
    if table is None or _names_columns(table, columns):
        if not any(is_number(cell) for _, row in cells.rows() for cell in row):
            raise PlomError(f"{path.name} holds no constraints. {_HEADERS}")
        return [_realizations(path, columns, settings)]
    if "density" in table.headings:
        return list(_marginals(table, columns, settings))
    if "column" not in table.headings:
        raise PlomError(f"{path.name} does not say which columns its targets are for. {_HEADERS}")
    if "noise" in table.headings:
        return [_measurement(table, columns, settings["name"])]
    return list((_pairs if "with" in table.headings else _moments)(table, columns, settings))


def read_numbers(path: Path) -> tuple[Array, list[str] | None, Dataset]:
    """All the numbers in a file, and the names above them."""
    data = open_data(path, Options(numbered_header=False))
    for flaw in (flaw for flaws in data.flaws.values() for flaw in flaws):
        if flaw.kind == "text" and flaw.rows:
            raise PlomError(f"{path.name} has the text {next(iter(flaw.rows.values()))}, where a number belongs.")
    return data.to_numpy(), data.columns.names, data


def _names_columns(table: Fields, columns: Columns) -> bool:
    """Measured rows of data whose own columns are called `mean` or `density`."""
    return all(cell in columns.spans for cell in table.header) and "column" not in table.headings


def _by_settings(table: Fields, rows: Array, settings: Settings) -> Iterator[tuple[Array, Settings]]:
    """Masks over `rows` that share a tolerance and a count, which a constraint has only one of."""
    examples = {"tolerance": 0.03, "count": 12}
    values = np.column_stack([table.numbers(field) for field in examples])
    for row, place in np.argwhere(values <= 0)[:1]:
        field, example = [*examples.items()][place]
        raise table.refusal(row, f"the {field} must be positive, such as {example}.")
    values = np.nan_to_num(values[rows])
    for pair in dict.fromkeys(map(tuple, values.tolist())):
        own = {field: value for field, value in zip(examples, pair, strict=True) if value}
        yield (values == pair).all(axis=1), settings | own


def _refuse_conflicts(table: Fields, keys: Array, rows: Array, values: Array, what: str) -> None:
    given = np.flatnonzero(~np.isnan(values))
    order = given[np.argsort(keys[given], kind="stable")]
    clashes = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(values[order]) != 0))
    if len(clashes):
        first, second = rows[order[clashes[0] : clashes[0] + 2]]
        raise table.refusal(second, f"this {what} has another target in line {table.rows[first][0]}. Keep one.")


def _moments(table: Fields, columns: Columns, settings: Settings) -> Iterator[Any]:
    table.check(["column", "mean", "std", "tolerance", "count"])
    is_share = np.array([bool(columns.level(name)) for name in table.texts("column")])
    if is_share.any():
        shares, table = (replace(table, rows=[*compress(table.rows, own)]) for own in (is_share, ~is_share))
        for group, own in _by_settings(shares, np.arange(len(shares.rows)), settings):
            mean, std = (shares.numbers(field)[group] for field in ("mean", "std"))
            yield Moments([*compress(shares.texts("column"), group)], mean, std, **own)
        if not table.rows:
            return
    indices, rows = table.indices("column", columns)
    targets = {field: table.numbers(field)[rows] for field in ("mean", "std")}
    if (targets["std"] < 0).any():
        raise table.refusal(rows[np.argmax(targets["std"] < 0)], "the std is negative. Correct it.")
    stated = ~(np.isnan(targets["mean"]) & np.isnan(targets["std"]))
    if not stated.any():
        raise PlomError(f"{table.origin} gives no mean and no std. {_HEADERS}")
    for field, values in targets.items():
        _refuse_conflicts(table, indices, rows, values, f"column's {field}")
    for group, own in _by_settings(table, rows, settings):
        if not (group := group & stated).any():
            continue
        distinct, places = _distinct(indices[group])
        merged: dict[str, Any] = {}
        for field, values in targets.items():
            if (given := ~np.isnan(values[group])).any():
                merged[field] = np.full(len(distinct), np.nan)
                merged[field][places[given]] = values[group][given]
        yield Moments(distinct, **merged, **own)


def _pairs(table: Fields, columns: Columns, settings: Settings) -> Iterator[Any]:
    table.check(["column", "with", "covariance", "correlation", "tolerance", "count"])
    first, second = (_one_column_each(table, field, columns) for field in ("column", "with"))
    rows = np.arange(len(first))
    targets = {field: table.numbers(field) for field in ("covariance", "correlation")}
    if (neither := np.isnan(targets["covariance"]) & np.isnan(targets["correlation"])).any():
        raise table.refusal(int(np.argmax(neither)), "give a covariance or a correlation.")
    if (impossible := abs(targets["correlation"]) > 1).any():
        raise table.refusal(int(np.argmax(impossible)), "a correlation must lie between -1 and 1.")
    pair = np.minimum(first, second) * len(columns) + np.maximum(first, second)
    for field, values in targets.items():
        _refuse_conflicts(table, pair, rows, values, f"pair's {field}")
        for group, own in _by_settings(table, rows, settings):
            if (group := group & ~np.isnan(values)).any():
                distinct, places = _distinct(np.column_stack([first[group], second[group]]).ravel())
                matrix = np.full((len(distinct), len(distinct)), np.nan)
                matrix[places[::2], places[1::2]] = matrix[places[1::2], places[::2]] = values[group]
                entries: dict[str, Any] = {field: matrix}
                yield Moments(distinct, **entries, **own)


def _marginals(table: Fields, columns: Columns, settings: Settings) -> Iterator[Any]:
    """Either `column,value,density`, for any number of columns, or `NAME,density` for one."""
    if "column" in table.headings:
        table.check(["column", "value", "density", "tolerance"])
        indices = _one_column_each(table, "column", columns)
    else:
        position = next(i for i, field in enumerate(table.headings) if field != "density")
        try:
            (index,) = columns.resolve(table.header[position])
        except (PlomError, ValueError):
            raise PlomError(
                f"{table.origin} does not say which column its density is for: {table.header[position]!r} "
                "is not one. Use the header `column,value,density`, or `NAME,density`."
            ) from None
        table.headings[position] = "value"
        table.check(["value", "density", "tolerance"])
        indices = np.full(len(table.rows), index)
    points, density, tolerances = (table.numbers(field) for field in ("value", "density", "tolerance"))
    if (blank := np.isnan(points) | np.isnan(density)).any():
        raise table.refusal(int(np.argmax(blank)), "give both a value and its density.")
    for index in dict.fromkeys(indices.tolist()):
        rows = np.flatnonzero(indices == index)
        rows = rows[np.argsort(points[rows], kind="stable")]
        stated = tolerances[rows][~np.isnan(tolerances[rows])]
        own = {**settings, "tolerance": float(stated.min())} if len(stated) else settings
        yield Marginal(index, points[rows], density[rows], **own)


def _measurement(table: Fields, columns: Columns, name: str) -> Any:
    """`column,value,noise`, where a noise that ends in % is relative."""
    table.check(["column", "value", "noise"])
    values, noise = table.numbers("value"), table.numbers("noise")
    if (blank := np.isnan(values) | ~(noise >= 0)).any():
        raise table.refusal(int(np.argmax(blank)), "give both a value and its noise, which is 0 or more.")
    pairs = zip(noise, table.texts("noise"), strict=True)
    stated = [f"{100 * size}%" if cell.endswith("%") else size for size, cell in pairs]
    return Measurement(_one_column_each(table, "column", columns), values, stated, name=name)


def _realizations(path: Path, columns: Columns, settings: Settings) -> Any:
    try:
        values, names, data = read_numbers(path)
        if names is None:
            if values.shape[1] != len(columns):
                raise PlomError(f"it has {values.shape[1]} columns and no names, and the data have {len(columns)}.")
            return Realizations(np.arange(len(columns)), values, **settings)
        idle = {i for i, flaws in data.flaws.items() if flaws[0].kind == "empty"}
        idle |= {i for i, flaws in data.flaws.items() if flaws[0].kind == "counter" and names[i] not in columns.spans}
        kept = [i for i in range(len(names)) if i not in idle]
        indices = columns.resolve([_as_exported(names[i], columns) for i in kept])
    except PlomError as error:
        raise PlomError(f"{path.name} was read as measured rows, but: {error.args[0]} {_HEADERS}") from error
    for flaw in (flaw for i in kept for flaw in data.flaws.get(i, ()) if flaw.rows):
        raise PlomError(f"{path.name} has a missing value in {next(iter(flaw.rows.values()))}. Fill it in.")
    return Realizations(indices, values[:, kept], **settings)


def _as_exported(name: str, columns: Columns) -> str:
    """An export heads unnamed columns `column_0`, `column_1`..."""
    return name if name in columns.spans else name.removeprefix("column_")


def _one_column_each(table: Fields, field: str, columns: Columns) -> Array:
    indices, rows = table.indices(field, columns)
    if len(rows) > len(table.rows):
        raise table.refusal(rows[np.argmax(np.diff(rows) == 0)], f"name a single column under {field!r}.")
    return indices


def _distinct(indices: Array) -> tuple[Array, Array]:
    """The distinct indices in order of appearance, and where each entry is among them."""
    distinct, first, places = np.unique(indices, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[places]
