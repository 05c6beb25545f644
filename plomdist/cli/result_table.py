"""A command's table of numbers, written to the file that the user named."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import plomdist
from plomdist.errors import PlomError

if TYPE_CHECKING:
    from plomdist.arrays import Array
    from plomdist.storage.files import Destination

_SUFFIXES = (".csv", ".xlsx", ".parquet")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def add_table_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"{purpose}; its ending picks {', '.join(_SUFFIXES)}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def check_destination(args: argparse.Namespace) -> None:
    """Refuse before the work is done, not after. `args.out` becomes the `Destination` that `write_table` takes."""
    from plomdist.storage.files import Destination

    if args.out is None:
        return
    path = Path(args.out).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise PlomError(f"The format of {args.out} is not known. End its name in one of {', '.join(_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise PlomError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    marks = plomdist.load_model(args.run).fitted.data_marks if "run" in args and path.exists() else ()
    args.out = Destination(args.out, args.overwrite, marks=marks)


def write_table(out: "Destination | None", names: list[str], values: "Array") -> None:
    """With no file named, the table goes to standard output as CSV."""
    from plomdist.arrays import slices
    from plomdist.storage.export import table_files

    bands = [values[rows] for rows in slices(len(values), (1 << 20) // len(names))]
    if out is None:
        sys.stdout.write(table_files.csv_header(names).decode("utf-8-sig"))
        sys.stdout.writelines(table_files.csv_lines(band).decode() for band in bands)
        return
    suffix = Path(out.name).suffix.lower()
    if suffix == ".xlsx" and (len(values) > _SHEET_ROWS or len(names) > _SHEET_COLUMNS):
        raise PlomError(f"A worksheet cannot hold {len(values):,} rows of {len(names):,} columns. Write .csv.")
    with out.draft() as draft:
        if suffix == ".csv":
            with draft.open("wb") as file:
                file.write(table_files.csv_header(names))
                file.writelines(map(table_files.csv_lines, bands))
        else:
            (table_files.write_workbook if suffix == ".xlsx" else table_files.write_parquet)(draft, names, bands)
