"""Before any command runs, its outputs are checked against its inputs.

A command is covered if its arguments have the names below. Add to them for a new kind of file.
"""

import os
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from plomdist.originals import check_apart, paths_of

INPUTS = ("data", "constraints", "points", "run", "result")
OUTPUTS = ("out", "figure")


def check_outputs(args: Namespace) -> None:
    given = vars(args)
    inputs = [path for name in INPUTS for path in paths_of(given.get(name))]
    inputs += [path for file in given.get("constraints") or () for path in _files_named_in(file)]
    outputs = [given[name] for name in OUTPUTS if given.get(name)]
    if given.get("scratch"):
        outputs.append(Path(given["scratch"], "plomdist-scratch"))
    for out in outputs:
        check_apart(out, inputs)


def _files_named_in(constraints: str) -> Iterator[Path]:
    """A TOML or Python file of constraints, and the files that it names in quotes."""
    file = Path(re.sub(r"(?<=\.py):\w*$", "", constraints)).expanduser()
    if file.suffix.lower() in (".py", ".toml") and os.access(file, os.R_OK) and file.is_file():
        yield file
        for _, name in re.findall(r"""(["'])(.+?)\1""", file.read_text("utf-8", "replace")):
            places = (folder / os.path.expanduser(name) for folder in (file.parent, Path()))
            yield from filter(os.path.isfile, places)
