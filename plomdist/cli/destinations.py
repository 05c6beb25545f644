"""The files that commands write. They are checked before the work, and never replace an input."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import plomdist
from plomdist import PlomError

if TYPE_CHECKING:
    import pandas as pd

# The arguments that name files, in any command.
INPUTS = ("data", "constraints", "points", "run", "result")
OUTPUTS = ("out", "figure")
_TABLES = (".csv", ".xlsx", ".parquet")


def check_outputs(args: Namespace) -> None:
    """Refuse an output that is, holds or lies in an input."""
    given = vars(args)
    inputs = [given.get(name) for name in INPUTS]
    inputs += [path for file in given.get("constraints") or () for path in _files_named_in(file)]
    outputs = [given[name] for name in OUTPUTS if given.get(name)]
    if given.get("scratch"):
        outputs.append(Path(given["scratch"], "plomdist-scratch"))
    for out in outputs:
        plomdist.check_apart(out, inputs)


def add_table_options(parser: ArgumentParser, purpose: str, suffixes: tuple[str, ...] = _TABLES) -> None:
    parser.add_argument("--out", metavar="FILE", help=f"{purpose}; its name ends in {' or '.join(suffixes)}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def destination(
    args: Namespace, option: str = "out", suffixes: tuple[str, ...] = _TABLES
) -> "plomdist.Destination | None":
    """The file that an option names, if it is given."""
    if (name := getattr(args, option)) is None:
        return None
    path = Path(name).expanduser()
    if path.suffix.lower() not in suffixes:
        raise PlomError(f"The format of {name} is not known. End its name in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise PlomError(f"The folder {path.parent} does not exist. Create it, or choose another.")
    marks = plomdist.load_model(args.run).fitted.data_marks if "run" in args and path.exists() else ()
    return plomdist.Destination(name, args.overwrite, marks=marks)


def write_frame(out: "plomdist.Destination | None", frame: "pd.DataFrame") -> None:
    """`write_table` for a DataFrame of numbers and texts."""
    frame, texts = frame.copy(), {}
    for place, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biuf":
            frame[name], levels = column.factorize()
            texts[place] = list(levels)
    names = [name if isinstance(name, str) else f"column_{name}" for name in frame]
    plomdist.write_table(out, names, frame.to_numpy(float), texts)


def _files_named_in(constraints: str) -> Iterator[Path]:
    """A TOML or Python file of constraints, and the files that it names in quotes."""
    file = Path(re.sub(r"(?<=\.py):\w*$", "", constraints)).expanduser()
    if file.suffix.lower() in (".py", ".toml") and os.access(file, os.R_OK) and file.is_file():
        yield file
        for _, name in re.findall(r"""(["'])(.+?)\1""", file.read_text("utf-8", "replace")):
            places = (folder / os.path.expanduser(name) for folder in (file.parent, Path()))
            yield from filter(os.path.isfile, places)
