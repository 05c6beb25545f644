"""What `--constraints` accepts: a table, a TOML file, or a name in a Python file."""

import os
import re
from pathlib import Path
from typing import Any

from plomdist.constraints.files.python import constraints_in
from plomdist.constraints.files.tables import read_table
from plomdist.constraints.files.toml import read_toml
from plomdist.data.columns import Columns
from plomdist.data.readers.refusals import UnclearError, refusing_unreadable
from plomdist.errors import PlomError


def read_constraints(location: str | os.PathLike[str], columns: Columns) -> list[Any]:
    """The constraints in a file, for data with these columns."""
    path_text = os.fspath(location)
    if re.search(r"\.py(:\w*)?$", path_text):
        return constraints_in(path_text, Path())
    path = Path(path_text).expanduser()
    if not path.is_file():
        raise PlomError(f"The constraints file {path_text} cannot be found. Check its name.")
    try:
        with refusing_unreadable(path_text):
            return read_toml(path, columns) if path.suffix.lower() == ".toml" else read_table(path, columns, {})
    except UnclearError as error:  # the options that it offers apply to the data only
        raise PlomError(error.args[0]) from error
