"""A command's table of numbers, written to the file that the user named."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import plomdist
from plomdist.errors import PlomError

if TYPE_CHECKING:
    import pandas as pd

    from plomdist.arrays import Array
    from plomdist.storage.files import Destination

_SUFFIXES = (".csv", ".xlsx", ".parquet")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def add_table_options(parser: argparse.ArgumentParser, purpose: str, suffixes: tuple[str, ...] = _SUFFIXES) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"{purpose}; its name ends in {' or '.join(suffixes)}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def check_destination(args: argparse.Namespace, suffixes: tuple[str, ...] = _SUFFIXES) -> None:
    """Refuse before the work is done, not after. `args.out` becomes the `Destination` that `write_table` takes."""
    from plomdist.storage.files import Destination

    if args.out is None:
        return
    path = Path(args.out).expanduser()
    if path.suffix.lower() not in suffixes:
        raise PlomError(f"The format of {args.out} is not known. End its name in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise PlomError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    marks = plomdist.load_model(args.run).fitted.data_marks if "run" in args and path.exists() else ()
    args.out = Destination(args.out, args.overwrite, marks=marks)


def write_table(out: "Destination | None", names: list[str], values: "Array", categories: Any = None) -> None:
    """With no file named, the table goes to standard output as CSV. `categories` has some columns' texts."""
    from plomdist.arrays import slices
    from plomdist.storage.export import table_files

    bands = [values[rows] for rows in slices(len(values), (1 << 20) // len(names))]
    if out is None:
        sys.stdout.write(table_files.csv_header(names).decode("utf-8-sig"))
        sys.stdout.writelines(table_files.csv_lines(band, categories).decode() for band in bands)
        return
    suffix = _format_for(out, *values.shape)
    with out.draft() as draft:
        if suffix == ".csv":
            with draft.open("wb") as file:
                file.write(table_files.csv_header(names, categories))
                file.writelines(table_files.csv_lines(band, categories) for band in bands)
        else:
            (table_files.write_workbook if suffix == ".xlsx" else table_files.write_parquet)(
                draft, names, bands, categories
            )


def write_frame(out: "Destination", frame: "pd.DataFrame") -> None:
    """A table that holds names too. An apostrophe keeps a spreadsheet from running one as a formula."""
    suffix = _format_for(out, *frame.shape)
    guarded = frame.replace(r"^(\s*[-=+@])", r"'\1", regex=True)
    with out.draft() as draft, draft.open("wb") as file:
        if suffix == ".csv":
            guarded.to_csv(file, index=False, encoding="utf-8-sig")
        elif suffix == ".xlsx":
            guarded.replace(r"[\x00-\x1f]", " ", regex=True).to_excel(file, index=False, engine="openpyxl")
        else:
            frame.to_parquet(file, index=False)


def _format_for(out: "Destination", n_rows: int, n_columns: int) -> str:
    suffix = Path(out.name).suffix.lower()
    if suffix == ".xlsx" and (n_rows > _SHEET_ROWS or n_columns > _SHEET_COLUMNS):
        raise PlomError(f"A worksheet cannot hold {n_rows:,} rows of {n_columns:,} columns. Write .csv.")
    return suffix
