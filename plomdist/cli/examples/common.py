"""The options and the output folder of an example."""

import hashlib
import shlex
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from plomdist import PlomError
from plomdist.cli.engine_options import add_engine_options

if TYPE_CHECKING:
    from plomdist.arrays import Array

_MARK = ".plomdist-example"  # it lists the marks of the tables that the example wrote


def at_least(least: int) -> Callable[[str], int]:
    """An option's type."""

    def count(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"{text} is too small; give {least} or more")
        return int(text)

    return count


def add_common_options(parser: ArgumentParser, name: str, rows: int, samples: int) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path(f"{name}-example"),
        metavar="FOLDER",
        help="where the data and the results go (default: %(default)s)",
    )
    add(
        "--rows",
        type=at_least(5),
        default=rows,
        metavar="N",
        help="how many training rows to simulate (default: %(default)s)",
    )
    add(
        "--samples",
        type=at_least(2),
        default=samples,
        metavar="M",
        help="how many new rows to draw (default: %(default)s)",
    )
    add("--seed", type=at_least(0), default=0, metavar="S", help="another seed gives other data (default: 0)")
    add_engine_options(parser)


def claim_folder(folder: Path) -> None:
    """An example replaces its files when it is run again, so it writes only in a folder of its own."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / _MARK).exists() and any(folder.iterdir()):
            raise PlomError(f"{folder} holds files that no example wrote. Give --out a new or empty folder.")
        (folder / _MARK).touch()
        known = (folder / _MARK).read_text().split()
        for table in _tables(folder):
            if _digest(table) not in known:
                raise PlomError(f"{table} has been changed, and the example would replace it. Give --out a new folder.")
    except OSError as error:
        raise PlomError(f"Cannot write in {folder}: {error.strerror}. Give --out another folder.") from error


def record_tables(folder: Path) -> None:
    """Note the tables as the example's own, so that the next run may replace them."""
    (folder / _MARK).write_text("\n".join(map(_digest, _tables(folder))))


def _digest(table: Path) -> str:
    return hashlib.sha256(table.read_bytes()).hexdigest()


def _tables(folder: Path) -> list[Path]:
    return [folder / name for name in ("training.csv", "targets.csv") if (folder / name).exists()]


def write_table(path: Path, values: "Array", names: Sequence[str]) -> None:
    import numpy as np

    np.savetxt(path, values, "%.17g", ",", header=",".join(names), comments="")
    record_tables(path.parent)


def rerun_advice(data: Path, samples: int, seed: int, *options: object) -> str:
    command = ["plomdist", "learn", data, *options, "--samples", samples, *(["--seed", seed] if seed else [])]
    command += ["--out", data.with_name("mine.zarr")]
    return f"To do the same from the files, as you would with your own data:\n  {shlex.join(map(str, command))}"
