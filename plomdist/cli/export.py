"""Write learned samples to a file or a zarr store."""

import argparse
import re

import plomdist
from plomdist.cli.data_options import SELECTOR_HELP
from plomdist.cli.engine_options import add_engine_options, chosen_engine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN.zarr", help="the output of `plomdist learn`")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help="where to write; its ending picks the format: .csv, .xlsx, .parquet, .npy, .nc or .zarr",
    )
    add("--columns", nargs="+", action="extend", metavar="NAME", help=f"write only these columns: {SELECTOR_HELP}")
    add("--rows", metavar="A:B", help="write only from row A up to, but not including, row B (from 0)")
    add("--overwrite", action="store_true", help="replace an existing output, once the new one is whole")
    add("--resume", action="store_true", help="continue an export that was stopped")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    if not (ends := re.fullmatch(r"(-?\d+)?:(-?\d+)?(?::(-?[1-9]\d*)?)?", (args.rows or ":").replace(" ", ""))):
        raise plomdist.PlomError(f"--rows {args.rows} is not a range. Write A:B, such as 0:1000 for the first 1,000.")
    rows = slice(*(None if end is None else int(end) for end in ends.groups()))
    with chosen_engine(args) as pool:
        learned = plomdist.load(args.run)
        learned.export(args.out, args.columns, rows, engine=pool, overwrite=args.overwrite, resume=args.resume)
        if pool.is_root:
            count, width = len(range(len(learned))[rows]), len(learned.model.columns.resolve(args.columns))
            print(f"Wrote {count:,} rows of {width:,} columns to {args.out}")
