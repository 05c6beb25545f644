"""Any mixture of constraints, as a TOML file. The keys are the arguments of the Python classes."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from plomdist import constraints as kinds
from plomdist.constraints.files.python import named_in
from plomdist.constraints.files.tables import read_numbers, read_table
from plomdist.data.columns import Columns
from plomdist.data.readers.refusals import UnclearError, refusing_unreadable
from plomdist.data.readers.tables.splitting import read_text
from plomdist.errors import PlomError

# For each section, the keys that it needs and those that it may have.
_KEYS = {
    "moments": (["columns"], ["mean", "std", "covariance", "correlation"]),
    "measurement": (["columns", "values", "noise"], []),
    "linear": (["matrix", "target"], ["columns"]),
    "marginal": (["column", "points", "density"], []),
    "expectation": (["function", "target"], ["columns", "gradient"]),
    "realizations": (["columns", "values"], []),
}
_TABLES = ("moments", "measurement", "marginal", "realizations")
_SETTINGS = ["tolerance", "name"]
_MATRICES = ("matrix", "values", "noise", "covariance", "correlation")


def read_toml(path: Path, columns: Columns) -> list[Any]:
    """The constraints in a TOML file, for data with these columns."""
    try:
        document = tomllib.loads(read_text(str(path)))
    except tomllib.TOMLDecodeError as error:
        raise PlomError(f"{path.name} is not valid TOML: {error}. Correct that line.") from error
    _refuse_unknown(document, [*_KEYS, "tolerance"], path.name)
    defaults = {"tolerance": document.pop("tolerance")} if "tolerance" in document else {}
    reader = _Sections(path.parent, columns)
    constraints = []
    for kind, sections in document.items():
        for number, section in enumerate(sections if isinstance(sections, list) else [sections], 1):
            where = f"[[{kind}]] number {number} of {path.name}"
            if not isinstance(section, dict):
                raise PlomError(f"In {path.name}, write {kind} as a section that starts with [[{kind}]].")
            needed, optional = ([], []) if "table" in section else _KEYS[kind]
            table = ["table"] if kind in _TABLES else []
            settings = ["name"] if kind == "measurement" else _SETTINGS + ["count"] * (kind == "moments")
            _refuse_unknown(section, [*needed, *optional, *table, *settings], where)
            try:
                section = {key: defaults[key] for key in defaults if key in settings} | section
                constraints += reader.read(kind, section, f"{path.name}, {kind} {number}")
            except PlomError as error:
                cause = error.args[0] if isinstance(error, UnclearError) else error
                raise PlomError(f"In {where}: {cause}") from error
    if not constraints:
        raise PlomError(f"{path.name} holds no constraints. Add a section: {', '.join(f'[[{k}]]' for k in _KEYS)}.")
    return constraints


def _refuse_unknown(keys: Iterable[str], known: list[str], where: str) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            guess = f"Did you mean {close[0]!r}? " if close else ""
            raise PlomError(f"The key {key!r} is not known in {where}. {guess}It takes: {', '.join(known)}.")


class _Sections:
    def __init__(self, folder: Path, columns: Columns) -> None:
        self.folder, self.columns = folder, columns
        self.python_files: dict[Path, dict[str, Any]] = {}

    def read(self, kind: str, section: dict[str, Any], name: str) -> list[Any]:
        kind_class = getattr(kinds, kind.capitalize())
        tolerance = section.get("tolerance", 1)
        if type(tolerance) not in (int, float) or not tolerance > 0:
            raise PlomError(f"the tolerance is {tolerance!r}. Give a positive number, such as 0.03.")
        if "table" in section:
            table = section.pop("table")
            constraints = read_table(self._file(table), self.columns, section)
            if not all(isinstance(constraint, kind_class) for constraint in constraints):
                raise PlomError(f"{table} holds another kind of constraint. Move it to that kind's section.")
            return constraints

        arguments: dict[str, Any] = {"name": name}
        for key, value in section.items():
            if key in ("function", "gradient"):
                arguments[key] = named_in(str(value), self.folder, self.python_files)
                if not callable(arguments[key]):
                    raise PlomError(f"{value} is not a function. Name one.")
            elif key in ("column", "columns", "count", *_SETTINGS) or (key == "noise" and "%" in str(value)):
                arguments[key] = value
            else:
                arguments[key], names = self._numbers(key, value)
                if names and key in _MATRICES:
                    self._adopt_header(arguments, section, names, value)
                if key == "noise" and 1 in arguments[key].shape:  # one row of a table
                    arguments[key] = arguments[key].ravel()
        if absent := [key for key in _KEYS[kind][0] if key not in arguments]:
            raise PlomError(f"{' and '.join(absent)} must be given.")
        if "columns" in arguments:
            named = arguments["columns"]
            are_shares = any(map(self.columns.level, named if isinstance(named, list) else [named]))
            arguments["columns"] = named if are_shares else self.columns.resolve(named)
        if "column" in arguments:
            self.columns.resolve(arguments["column"])
        return [kind_class(**arguments)]

    def _adopt_header(self, arguments: dict[str, Any], section: dict[str, Any], names: list[str], file: str) -> None:
        stated = section.get("columns", arguments.setdefault("columns", names))
        if not np.array_equal(self.columns.resolve(stated), self.columns.resolve(names)):
            raise PlomError(f"the header of {file} names other columns than `columns` does. Remove `columns`.")

    def _numbers(self, key: str, value: Any) -> tuple[Any, list[str] | None]:
        """Numbers written in place, or those in a file, with its header."""
        if not isinstance(value, str):
            try:
                numbers = np.array(value)
            except ValueError:
                raise PlomError(f"the rows of {key} differ in length. Make them equal.") from None
            if numbers.dtype.kind not in "iuf":
                raise PlomError(f"{key} must be numbers without quotes (nan for no target), or a file's name.")
            return numbers.astype(float), None
        path = self._file(value)
        if key == "matrix" and path.suffix.lower() == ".npz":
            import scipy.sparse

            with refusing_unreadable(value):
                return scipy.sparse.load_npz(path), None
        if path.suffix.lower() == ".npy":
            with refusing_unreadable(value):
                return np.load(path, allow_pickle=False), None
        values, names, _ = read_numbers(path)
        if key in _MATRICES:
            return values, names
        if 1 not in values.shape:
            raise PlomError(f"{key} takes one row or column, and {value} has the shape {values.shape}.")
        return values.ravel(), None

    def _file(self, name: Any) -> Path:
        path = self.folder / Path(str(name)).expanduser()
        if not path.exists():
            raise PlomError(f"{name!r} is not a file in {self.folder.resolve()}. Correct it; numbers take no quotes.")
        return path
