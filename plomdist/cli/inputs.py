"""The options that say where the data are and how to read them."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import plomdist

if TYPE_CHECKING:
    from plomdist.data.readers import Dataset

SELECTOR_HELP = "names, patterns such as 'SDR*', 0-based numbers, or ranges such as 0:10 or SDR1:SDR6"


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="the samples to learn from, one in each row: CSV or other text, xlsx, Parquet, npy, npz, mat, "
        "HDF5, NetCDF, or a zarr store or its URL; several are joined side by side",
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
    add(
        "--missing",
        choices=["refuse", "drop-rows", "drop-columns"],
        default="refuse",
        help="what to do about empty cells and NaN (default: refuse, and say where they are)",
    )
    add(
        "--accept-fill",
        action="store_true",
        help="read a zarr store's absent chunks as its fill value, rather than refuse it as half written",
    )
    add("--header", type=int, metavar="LINE", help="the line with the column names, from 1; 0 if there is none")
    add("--delimiter", metavar="CHAR", help="what separates a text file's cells: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , where it is unclear")
    add("--encoding", metavar="NAME", help="a text file's encoding if not UTF-8, such as cp1252 or utf-16")


def read_data(args: Namespace) -> "Dataset":
    return plomdist.read(
        args.data,
        columns=args.columns,
        drop=args.drop,
        rows=args.rows,
        variables=args.variables,
        sheet=args.sheet,
        samples_in_columns=args.samples_in_columns,
        sample_dim=args.sample_dim,
        missing=args.missing,
        accept_fill=args.accept_fill,
        header=args.header,
        delimiter=args.delimiter,
        decimal=args.decimal,
        encoding=args.encoding,
    )
