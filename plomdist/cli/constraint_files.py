"""What `--constraints` accepts: a table, a TOML file, or a name in a Python file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plomdist.errors import PlomError

if TYPE_CHECKING:
    from plomdist.columns import Columns


def read_constraints(path_text: str, columns: "Columns") -> list[Any]:
    """The constraints in a file, for data with these columns."""
    # Imported here, so that `plomdist --help` does not wait for NumPy.
    from plomdist.cli.constraint_python import constraints_in
    from plomdist.cli.constraint_tables import read_table
    from plomdist.cli.constraint_toml import read_toml
    from plomdist.readers.dataset import UnclearError
    from plomdist.readers.files import refusing_unreadable

    if re.search(r"\.py(:\w*)?$", path_text):
        return constraints_in(path_text, Path())
    path = Path(path_text).expanduser()
    if not path.is_file():
        raise PlomError(f"The constraints file {path_text} cannot be found. Check its name.")
    try:
        with refusing_unreadable(path_text):
            return (
                read_toml(path, columns) if path.suffix.lower() == ".toml" else read_table(path, columns, {})
            )
    except UnclearError as error:  # the options that it offers apply to the data only
        raise PlomError(error.args[0]) from error
