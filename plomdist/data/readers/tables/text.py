"""Tables as people save them: delimited text and worksheets."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.tables.flaws import Table, from_table
from plomdist.data.readers.tables.headers import (
    ends_in_totals,
    find_header,
    is_comment,
    refuse_numbers_as_names,
    transposed,
    without_footer,
)
from plomdist.data.readers.tables.numbers import to_number
from plomdist.data.readers.tables.splitting import SPACES, Cells, Row, read_cells
from plomdist.errors import PlomError

_HEAD = 400  # rows in which the header is sought


def open_path(path: str, options: Options) -> Dataset:
    """A text file or a workbook."""
    cells = read_cells(path, options)
    notes = [cells.note] if cells.note else []
    if options.samples_in_columns:
        cells = Cells(cells.origin, delimiter=cells.delimiter, grid=transposed(list(cells.rows())))
    head = _head(cells, options)
    if not head:
        raise PlomError(f"{cells.origin} is empty.")
    header, start = find_header(head, options, cells.origin)
    if start == len(head):
        raise PlomError(f"{cells.origin} has no rows under its header.")
    if options.delimiter is None:
        _refuse_lone_decimal_commas(cells, head[:start], head[start:])

    values, lines, texts, below = _body(cells, header, head[start:], options)
    above = [row[0] for row in head[:start] if row is not header]
    if not header and options.header is None:
        if options.numbered_header and not options.single_run:
            refuse_numbers_as_names(values, lines[0], cells.origin)
        if above:
            notes.append(f"No line of {cells.origin} has a name for each column, so they are numbered from 0.")
    if not options.single_run and ends_in_totals(values):
        notes.append(f"Left out line {lines[-1]} of {cells.origin}, which holds the totals of the others.")
        values, lines, texts = values[:-1], lines[:-1], {column: own[:-1] for column, own in texts.items()}
    names = _names(header, values, lines, cells) if header else None
    if names and len(names) > values.shape[1]:
        values = np.pad(values, ((0, 0), (0, len(names) - values.shape[1])), constant_values=np.nan)
    if header and not names:
        notes.append(f"Took line {header[0]} of {cells.origin} to number the columns; --header 0 keeps it.")
        values = values[:, options.single_run and not header[1][0] :]  # pandas numbers a grid's rows too
    if skipped := above + below:
        notes.append(f"Skipped what is not data in {cells.origin}: line {listed(list(map(str, skipped)))}.")
    unit = "column" if options.samples_in_columns else "line"
    table = Table(values, names, texts, lambda row: f"{unit} {lines[row]}", cells.origin, saved=True)
    data = from_table(table, options)
    return replace(data, notes=notes + data.notes)


def _body(
    cells: Cells, header: Row | None, first: list[Row], options: Options
) -> tuple[Array, Sequence[int], dict[int, list[str]], list[int]]:
    """The values, their lines, the columns that hold words, and the lines among them that are not data."""
    if plain := _plain_numbers(cells, first, options.decimal):
        return *plain, {}, []
    rows = list(cells.rows(first[0][0], empty=options.keeps_empty_rows and not (options.single_run and header)))
    body = without_footer([row for row in rows if not is_comment(row[1]) and (not header or row[1] != header[1])])
    decimal = cells.decimal(body, options.decimal)
    values, texts = _numbers(body, decimal)
    filled = np.array([set(row) != {"nan"} for _, row in body])
    absent = np.isnan(values[filled])
    if options.keeps_empty_rows and not (options.single_run or filled.all()) and (absent & ~absent.all(axis=0)).any():
        body = list(itertools.compress(body, filled))  # failed runs keep their inputs here, so the rest are gaps
        values, texts = _numbers(body, decimal)
    lines = [line for line, _ in body]
    return values, lines, texts, sorted({line for line, _ in rows}.difference(lines))


def _head(cells: Cells, options: Options) -> list[Row]:
    """Enough rows to reach well into the data, and no more, since a row may be very long."""
    head: list[Row] = []
    count, header_line = 0, options.header or 0
    for row in itertools.islice(cells.rows(empty=options.keeps_empty_rows), _HEAD + header_line):
        head.append(row)
        count += len(row[1])
        if count > 50_000 and len(head) >= 12 + header_line:
            break
    return head


def _refuse_lone_decimal_commas(cells: Cells, above: list[Row], body: list[Row]) -> None:
    """Under a single name, `1,5` is one number or two."""
    if cells.delimiter != "," or cells.grid or not above or len(above[-1][1]) > 1:
        return
    if all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", cells.lines[line - 1].strip()) for line, _ in body):
        for line, row in body:
            if len(row) == 2:
                raise PlomError(
                    f"Line {line} of {cells.origin}, {','.join(row)!r}, may be one number or two. Use "
                    f"{option('delimiter', ';')} for one with a decimal comma, or --delimiter , for two."
                )


def _plain_numbers(cells: Cells, body: list[Row], decimal: str | None) -> tuple[Array, Sequence[int]] | None:
    """NumPy's parser is many times faster, where every cell is a plain number."""
    if cells.grid is not None:
        return None
    try:
        decimal = cells.decimal(body, decimal)
        numbers = [n for n in range(body[0][0], len(cells.lines) + 1) if cells.lines[n - 1].strip()]
        lines = [cells.lines[number - 1] for number in numbers]
        if decimal == ",":
            if cells.delimiter == "," or any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        delimiter = None if cells.delimiter == SPACES else cells.delimiter
        return np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2), numbers
    except (ValueError, PlomError):
        return None


def _numbers(body: list[Row], decimal: str) -> tuple[Array, dict[int, list[str]]]:
    """The values, with NaN for words; and all the cells of each column that has words."""
    texts = {}
    values = np.full((len(body), max(len(row) for _, row in body)), np.nan)
    for column, cells in enumerate(itertools.zip_longest(*(row for _, row in body), fillvalue="")):
        if decimal == "." and "_" not in "".join(cells):  # to Python, 1_2 is 12
            try:
                values[:, column] = [float(cell or "nan") for cell in cells]
                continue
            except ValueError:
                pass
        numbers = [to_number(cell, decimal) for cell in cells]
        values[:, column] = np.array(numbers, float)
        if None in numbers:
            texts[column] = list(cells)
    return values, texts


def _names(header: Row, values: Array, lines: Sequence[int], cells: Cells) -> list[str] | None:
    line, names = header[0], list(header[1])
    width = values.shape[1]
    if names[0] in ("#", "%", "//") and len(names) > width:
        names = names[1:]
    names[0] = re.sub(r"^# +(?!of )", "", names[0])  # as numpy.savetxt writes a header
    if not any(name.startswith("%") for name in names[1:]):
        names[0] = re.sub(r"^%(?=[^\W\d])", "", names[0])  # as Dakota and quoFEM do
    if [name for name in names if name] == [str(i) for i in range(len(names) - (not names[0]))]:
        return None
    longer = np.flatnonzero(~np.isnan(values[:, len(names) :]).all(axis=1))
    labelled = (np.diff(values[:, 0]) == 1).all() or np.isnan(values[:, 0]).all()
    if len(names) == width - 1 and labelled and len(longer) == len(values):
        return ["", *names]  # R leaves the rows' numbers or names without a name
    if len(longer) or (cells.delimiter == SPACES and len(names) != width):
        raise PlomError(
            f"Line {lines[longer[0] if len(longer) else 0]} of {cells.origin} does not have one value for "
            f"each of the {len(names)} names in line {line}. Correct it (a name or number with the "
            "delimiter in it needs quotes), or give the line of the names, 0 for none, with "
            f"{option('header')}."
        )
    return names + [""] * (width - len(names))
