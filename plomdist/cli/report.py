"""`plomdist report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import plomdist
from plomdist.cli.data_options import SELECTOR_HELP


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RUN.zarr", help="a result of `plomdist learn`")
    add("--out", default="report.html", metavar="FILE.html", help="the page to write (default: %(default)s)")
    add(
        "--columns",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"the columns to plot (default: a dozen that stand for the rest): {SELECTOR_HELP}",
    )
    add("--overwrite", action="store_true", help="replace an existing page, once the new one is whole")


def run(args: Namespace) -> None:
    learned, title = plomdist.load(args.result), Path(args.result).resolve().name
    plomdist.write_report(learned, args.out, args.columns, title=title, overwrite=args.overwrite)
    print(f"Wrote {args.out}. {learned.quality.headline}")
