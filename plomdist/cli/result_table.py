"""The file to which a command writes its table."""

import argparse
from pathlib import Path

import plomdist
from plomdist.errors import PlomError

_SUFFIXES = (".csv", ".xlsx", ".parquet")


def add_table_options(parser: argparse.ArgumentParser, purpose: str, suffixes: tuple[str, ...] = _SUFFIXES) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"{purpose}; its name ends in {' or '.join(suffixes)}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def check_destination(args: argparse.Namespace, suffixes: tuple[str, ...] = _SUFFIXES) -> None:
    """Refuse before the work is done, not after. `args.out` becomes the `Destination` that `write_table` takes."""
    if args.out is None:
        return
    path = Path(args.out).expanduser()
    if path.suffix.lower() not in suffixes:
        raise PlomError(f"The format of {args.out} is not known. End its name in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise PlomError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    marks = plomdist.load_model(args.run).fitted.data_marks if "run" in args and path.exists() else ()
    args.out = plomdist.Destination(args.out, args.overwrite, marks=marks)
