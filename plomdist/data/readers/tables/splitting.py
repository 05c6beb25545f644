"""A text file or a worksheet as rows of cells, before any is taken as a name or a number."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from plomdist.data.readers.dataset import Options
from plomdist.data.readers.refusals import UnclearError, listed, option
from plomdist.data.readers.tables.numbers import decimal_mark, is_number
from plomdist.errors import PlomError

SPACES = " "
_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, "spaces": SPACES}
_SUBSCRIPTED = re.compile(r"(?<![^,]) *(\w[^,\[]*\[[-\d: ]+(?:,[-\d: ]+)+\])(?= *(,|$))")  # T[3,4] is one cell
_NOT_READ = (".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".json")

Row = tuple[int, list[str]]  # its line, counted from 1, and its cells


@dataclass(frozen=True)
class Cells:
    """Text keeps its `lines` and is split on demand. A worksheet comes split, as `grid`."""

    origin: str
    lines: Sequence[str] = ()
    delimiter: str | None = None
    grid: Sequence[Row] | None = None
    note: str | None = None

    def rows(self, first_line: int = 1, *, empty: bool = False) -> Iterator[Row]:
        """The rows that are not blank, without their trailing empty cells. With `empty`, those like `,,,` too."""
        split = _split(self.lines, self.delimiter or ",") if self.grid is None else self.grid
        for line, cells in split:
            if line >= first_line and any(cells := [cell.strip() for cell in cells]):
                while not cells[-1]:
                    cells.pop()
                yield line, cells
            elif line >= first_line and empty and len(cells) > 1:
                yield line, ["nan"] * len(cells)

    def decimal(self, rows: Sequence[Row], given: str | None = None) -> str:
        """The decimal mark: the one `given`, or else the one that these rows show."""
        if given not in (None, ".", ","):
            raise PlomError(f"The decimal mark must be '.' or ',', not {given!r}.")
        cells = ((cell, f"line {line}") for line, row in rows for cell in row)
        return given or decimal_mark(cells, self.delimiter, self.origin)


def read_cells(path: str, options: Options) -> Cells:
    """The cells of a text file, or of one sheet of a workbook."""
    origin, suffix = os.path.basename(path), os.path.splitext(path)[1].lower()
    if suffix in (".xlsx", ".xlsm"):
        return _worksheet(path, options.sheet)
    if suffix in _NOT_READ:
        raise PlomError(f"{suffix} files are not read. Save {origin} as .csv, .xlsx, .parquet or .npy.")
    lines = read_text(path, options.encoding).split("\n")
    delimiter = _NAMED_DELIMITERS.get(options.delimiter or "", options.delimiter) or _delimiter(lines)
    if len(delimiter) != 1:
        raise PlomError(f"The delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    return Cells(origin, lines, delimiter)


def read_text(path: str, encoding: str | None = None) -> str:
    """All of a text file, which may be compressed."""
    module: Any = import_module(_COMPRESSED.get(os.path.splitext(path)[1].lower(), "io"))
    origin, remedy = os.path.basename(path), 'Save it as UTF-8 (in Excel, "CSV UTF-8").'
    other = f"Or name its encoding with {option('encoding')}: cp1252 and utf-16 are usual on Windows."
    try:
        with module.open(path, "rt", encoding=encoding or "utf-8") as file:
            text = file.read()
    except UnicodeError as error:
        raise UnclearError(f"{origin} is not {encoding or 'UTF-8'} text. {remedy}", other) from error
    if "\0" in text:
        raise UnclearError(f"{origin} is not plain text: it holds zero bytes. {remedy}", other)
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def _split(lines: Sequence[str], delimiter: str) -> Iterator[Row]:
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    if delimiter == ",":
        lines = [_SUBSCRIPTED.sub(r'"\1"', line) if "[" in line and '"' not in line else line for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def _delimiter(lines: Sequence[str]) -> str:
    """The one that lays bare the most numbers and the least text. A tie goes to the first."""
    filled = [line for line in lines if line and not line.isspace() and not line.startswith("#")]
    sample = [line[:4000] for line in filled[:: max(1, len(filled) // 25)]]

    def merit(delimiter: str) -> tuple[int, float]:
        rows = [[cell for cell in cells if cell.strip()] for _, cells in _split(sample, delimiter)]
        shares = [sum(map(is_number, cells)) / len(cells) for cells in rows if cells]
        numeric = sum(share > 0 for share in shares)
        splits = sum(delimiter in line.strip(" ") for line in sample)
        if delimiter in "\t;|" and 2 * splits > len(sample):  # rarely in a cell, unlike commas and spaces
            return 1, numeric
        joined = sum(any("," in cell and not is_number(cell) for cell in cells) for cells in rows)
        if delimiter == SPACES and 2 * joined > len(sample):
            return -1, 0
        return 0, sum(shares) if splits or delimiter == "," else -1

    return max(["\t", ";", "|", ",", SPACES], key=merit)


def _worksheet(path: str, sheet: str | int | None) -> Cells:
    import openpyxl

    origin = os.path.basename(path)
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        pages = {page.title: page for page in book.worksheets}
        if sheet is None:
            titles = [title for title, page in pages.items() if page.sheet_state == "visible"]
        elif str(sheet) in pages:
            titles = [str(sheet)]
        elif str(sheet).isdigit() and int(sheet) < len(pages):
            titles = [list(pages)[int(sheet)]]
        else:
            raise PlomError(f"{origin} has no sheet {sheet!r}. It has: {listed(list(pages), 20)}.")
        grid: list[Row] = []
        for title in titles:
            pages[title].reset_dimensions()  # some programs record them wrongly
            values = enumerate(pages[title].iter_rows(values_only=True), 1)
            grid = [(line, [_as_text(value) for value in row]) for line, row in values]
            if sum(any(map(is_number, row)) for _, row in grid[:200]) > (len(grid[:200]) > 3):
                break  # else it is a cover sheet
        note = f"Read the sheet {title!r} of {origin}; --sheet picks another." if titles[1:] else None
        return Cells(origin, grid=grid, note=note)
    finally:
        book.close()


def _as_text(value: Any) -> str:
    if isinstance(value, float):  # with a fourth decimal, it cannot pass for thousands
        text = repr(value)
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return "" if value is None else str(value)
