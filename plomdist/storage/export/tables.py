"""Samples as CSV, Parquet or a workbook."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.columns.extras import need
from plomdist.storage.files import write_atomically


def headings(columns: Columns, indices: Array) -> list[str]:
    """A header of bare numbers would pass for a row of data."""
    labels = columns.labels(indices)
    return [f"column_{label}" for label in labels] if columns.is_unnamed else labels


def csv_header(names: list[str]) -> bytes:
    """A spreadsheet runs a cell that starts like a formula, even in quotes; an apostrophe keeps it text."""
    safe = [f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name for name in names]
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL if any(";" in name for name in safe) else csv.QUOTE_MINIMAL).writerow(safe)
    text = line.getvalue().removesuffix("\r\n") + "\n"
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark to read accents


def csv_lines(values: Array) -> bytes:
    """The shortest digits that read back to the same bits. Flat, so that width costs nothing extra."""
    import pyarrow as pa
    import pyarrow.compute as compute

    flat = np.ascontiguousarray(values, np.float64).ravel()
    # From buffers, since `pa.array` imports pandas.
    cells = compute.cast(pa.Array.from_buffers(pa.float64(), flat.size, [None, pa.py_buffer(flat)]), pa.string())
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


def write_parquet(path: Path, names: list[str], bands: Iterable[Array]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    schema = pa.schema([(name, pa.float64()) for name in names])
    settings = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    # Through Python's file, so that a full disk raises its usual error.
    with path.open("wb") as file, parquet.ParquetWriter(file, schema, **settings) as writer:
        for band in bands:
            writer.write_table(pa.Table.from_arrays(list(np.ascontiguousarray(band.T)), schema=schema))


def write_workbook(path: Path, names: list[str], bands: Iterable[Array]) -> None:
    book = need("openpyxl", "excel", "Writing a workbook").Workbook(write_only=True)
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    sheet = book.create_sheet("samples")
    sheet.freeze_panes = "A2"
    header = [WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", name)) for name in names]
    for cell in header:
        cell.data_type = "s"  # not a formula, whatever it starts with
    sheet.append(header)
    for band in bands:
        for row in band:
            sheet.append(row.tolist())
    with path.open("wb") as file:
        book.save(file)
