"""The options that say where the data are and how to read them."""

import inspect
from argparse import ArgumentParser, Namespace
from typing import Any

import plomdist

SELECTOR_HELP = "names, patterns such as 'SDR*', 0-based numbers, or ranges such as 0:10 or SDR1:SDR6"


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="the samples to learn from, one in each row: CSV or other text, xlsx, Parquet, npy, npz, mat, "
        "HDF5, NetCDF, a zarr store or its URL, or a folder or pattern of files, one for each run; several are "
        "joined side by side",
    )
    add = parser.add_argument_group("reading the data").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--columns", **several, help=f"learn only these columns: {SELECTOR_HELP}")
    add("--drop", **several, help="leave these columns out (written as for --columns)")
    add("--rows", metavar="A:B", help="learn only from row A up to, but not including, row B (from 0)")
    add("--variables", **several, help="the arrays to use, from a file that holds several (default: all)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read (default: the first with a table)")
    add("--samples-in-columns", action="store_true", help="each sample is a column of the file, not a row")
    add("--sample-dim", metavar="NAME", help="the NetCDF or zarr dimension that counts the samples")
    add("--stack", action="store_true", help="listed files that are alike are one run each")
    add("--join", action="store_true", help="listed files that are alike are further columns of the same runs")
    add("--categories", **several, help="learn these columns as unordered categories, although they hold numbers")
    add("--weights", metavar="NAME", help="the column, or the file, that holds a weight for each row")
    add(
        "--missing",
        choices=["refuse", "failed", "drop-rows", "drop-columns"],
        default="refuse",
        help="what to do about empty cells and NaN; `failed` learns which runs fail (default: refuse, and name them)",
    )
    add("--na-values", nargs="+", action="extend", default=[], metavar="WORD", help="these stand for an empty cell")
    add(
        "--accept-fill",
        action="store_true",
        help="take rows of a zarr or HDF5 array that hold only its fill value for data, and not as never written",
    )
    add("--header", type=int, metavar="LINE", help="the line with the column names, from 1; 0 if there is none")
    add("--delimiter", metavar="CHAR", help="what separates a text file's cells: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , where it is unclear")
    add("--encoding", metavar="NAME", help="a text file's encoding if not UTF-8, such as cp1252 or utf-16")


def read_data(args: Namespace) -> "plomdist.Dataset":
    """Each option above is the argument of `read` with the same name."""
    names = inspect.signature(plomdist.read).parameters.keys() - {"storage_options"}
    return plomdist.read(**{name: getattr(args, name) for name in names})
