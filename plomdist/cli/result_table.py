"""A command's table of numbers, written to the file that the user named."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from plomdist.errors import PlomError

if TYPE_CHECKING:
    from plomdist.arrays import Array

_SUFFIXES = (".csv", ".xlsx", ".parquet")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def add_table_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"{purpose}; its ending picks {', '.join(_SUFFIXES)}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def check_destination(args: argparse.Namespace) -> None:
    """Refuse before the work is done, not after."""
    if args.out is None:
        return
    path = Path(args.out).expanduser()
    if path.suffix.lower() not in _SUFFIXES:
        raise PlomError(f"The format of {args.out} is not known. End its name in one of {', '.join(_SUFFIXES)}.")
    if path.exists() and not args.overwrite:
        raise PlomError(f"{args.out} exists already. Choose another name, or add --overwrite.")
    if not path.parent.is_dir():
        raise PlomError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def write_table(out: str | None, names: list[str], values: "Array") -> None:
    """With no file named, the table goes to standard output as CSV."""
    from plomdist.arrays import slices
    from plomdist.storage.export import tables

    bands = [values[rows] for rows in slices(len(values), (1 << 20) // len(names))]
    if out is None:
        sys.stdout.write(tables.csv_header(names).decode("utf-8-sig"))
        sys.stdout.writelines(tables.csv_lines(band).decode() for band in bands)
        return
    path = Path(out).expanduser()
    suffix, draft = path.suffix.lower(), path.with_name(f".{path.name}.{os.getpid()}.draft")
    if suffix == ".xlsx" and (len(values) > _SHEET_ROWS or len(names) > _SHEET_COLUMNS):
        raise PlomError(f"A worksheet cannot hold {len(values):,} rows of {len(names):,} columns. Write .csv.")
    try:
        if suffix == ".csv":
            with draft.open("wb") as file:
                file.write(tables.csv_header(names))
                file.writelines(map(tables.csv_lines, bands))
        else:
            (tables.write_workbook if suffix == ".xlsx" else tables.write_parquet)(draft, names, bands)
        draft.replace(path)
    except OSError as error:
        raise PlomError(f"{out} cannot be written: {error.strerror}. Choose another place.") from None
    finally:
        draft.unlink(missing_ok=True)
