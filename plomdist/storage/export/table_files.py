"""Samples as CSV, Parquet or a workbook."""

import csv
import io
import itertools
import json
import math
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.columns.description import as_texts
from plomdist.errors import PlomError
from plomdist.storage.files import Destination, write_atomically

SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384
Categories = Mapping[int, list[str]]  # the texts of some columns' codes, by their place in the table


def write_table(out: Destination | None, names: list[str], values: Array, categories: Categories | None = None) -> None:
    """Write `values`, (rows, len(names)), as .csv, .xlsx or .parquet; with no file, to standard output as CSV.

    categories: for the columns that hold codes, by place, the texts to write instead.
    """
    bands = [values[rows] for rows in slices(len(values), (1 << 20) // len(names))]
    texts = itertools.chain([csv_header(names, categories)], (csv_lines(band, categories) for band in bands))
    if out is None:
        sys.stdout.writelines(text.decode("utf-8-sig") for text in texts)
        return
    suffix = Path(out.name).suffix.lower()
    if suffix == ".xlsx" and (len(values) > SHEET_ROWS or len(names) > SHEET_COLUMNS):
        raise PlomError(f"A worksheet cannot hold {len(values):,} rows of {len(names):,} columns. Write .csv.")
    with out.draft() as draft:
        if suffix == ".csv":
            with draft.open("wb") as file:
                file.writelines(texts)
        else:
            (write_workbook if suffix == ".xlsx" else write_parquet)(draft, names, bands, categories)


def csv_header(names: list[str], categories: Categories | None = None) -> bytes:
    """With a byte-order mark if there are accents anywhere, which Excel needs to read them."""
    text = ",".join(map(_csv_cell, names)) + "\n"
    plain = text.isascii() and all(word.isascii() for texts in (categories or {}).values() for word in texts)
    return text.encode("ascii" if plain else "utf-8-sig")


def _csv_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotes; an apostrophe keeps it text."""
    safe = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL if ";" in safe else csv.QUOTE_MINIMAL).writerow([safe])
    return line.getvalue().removesuffix("\r\n")


def csv_lines(values: Array, categories: Categories | None = None) -> bytes:
    """The shortest digits that read back to the same bits. Flat, so that width costs nothing extra."""
    import pyarrow as pa
    import pyarrow.compute as compute

    flat = np.ascontiguousarray(values, np.float64).ravel()
    # From buffers, since `pa.array` imports pandas.
    cells = compute.cast(pa.Array.from_buffers(pa.float64(), flat.size, [None, pa.py_buffer(flat)]), pa.string())
    if categories:
        words = np.full(values.shape, None)
        for place, texts in categories.items():
            words[:, place] = as_texts(values[:, place], list(map(_csv_cell, texts)))
        cells = compute.coalesce(pa.array(words.ravel(), pa.string()), cells)
    starts = np.frombuffer(cells.buffers()[1], np.int32, flat.size + 1)
    ends = starts[1:] + np.arange(flat.size)
    text = np.empty(ends[-1] + 1, np.uint8)
    digits = np.ones(len(text), bool)
    digits[ends] = False
    text[digits] = np.frombuffer(cells.buffers()[2], np.uint8, starts[-1])
    text[ends] = ord(",")
    text[ends[values.shape[1] - 1 :: values.shape[1]]] = ord("\n")
    return text.tobytes()


class CsvFile:
    """A file that grows by bands of rows, with a record of how many of them are whole."""

    def __init__(self, path: Path, record: Path) -> None:
        self.path, self.record = path, record

    def start(self, header: bytes) -> int:
        """Cut off a half-written band, and return the number of whole ones."""
        try:
            bands, size = json.loads(self.record.read_bytes())
            if self.path.stat().st_size >= size:
                with self.path.open("r+b") as file:
                    file.truncate(size)
                return bands
        except (FileNotFoundError, ValueError):
            pass
        self.path.write_bytes(b"")
        self.append([header], 0)
        return 0

    def append(self, texts: list[bytes], bands: int) -> None:
        with self.path.open("ab") as file:
            file.writelines(texts)
        write_atomically(self.record, json.dumps([bands, self.path.stat().st_size]).encode())


def write_parquet(path: Path, names: list[str], bands: Iterable[Array], categories: Categories | None = None) -> None:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    categories = categories or {}
    schema = pa.schema([(name, pa.string() if i in categories else pa.float64()) for i, name in enumerate(names)])
    settings = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    # Through Python's file, so that a full disk raises its usual error.
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, **settings) as writer:
        for band in bands:
            arrays = list(np.ascontiguousarray(band.T))
            for place, texts in categories.items():
                arrays[place] = as_texts(arrays[place], texts, None)
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def write_workbook(path: Path, names: list[str], bands: Iterable[Array], categories: Categories | None = None) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text))
        cell.data_type = "s"  # not a formula, whatever it starts with
        return cell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("samples")
    sheet.freeze_panes = "A2"
    sheet.append(list(map(text_cell, names)))
    for band in bands:
        for values in band:
            row: list[Any] = [None if math.isnan(value) else value for value in values.tolist()]
            for place, texts in (categories or {}).items():
                row[place] = None if row[place] is None else text_cell(texts[round(row[place])])
            sheet.append(row)
    with path.open("wb") as file:
        book.save(file)
