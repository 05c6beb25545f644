"""`file.py:name`. The file is run, as a script that the user names would be."""

import inspect
import runpy
import sys
from pathlib import Path
from typing import Any

from plomdist.constraints import Constraint
from plomdist.errors import PlomError


def constraints_in(reference: str, folder: Path) -> list[Any]:
    """The name is a constraint, a list of them, or a function of no arguments that returns either."""
    found = named_in(reference, folder, {})
    if inspect.isfunction(found):
        try:
            inspect.signature(found).bind()
        except TypeError:
            raise PlomError(
                f"{reference} is a function of the columns, so it needs a target. Give a TOML file with the "
                f'lines [[expectation]], function = "{reference}", columns = [...] and target = ...'
            ) from None
        found = _running(reference, found)
    constraints = list(found) if isinstance(found, list | tuple) else [found]
    if not constraints or not all(isinstance(constraint, Constraint) for constraint in constraints):
        raise PlomError(f"{reference} must be, or return, a constraint such as Moments(...) or a list of them.")
    return constraints


def named_in(reference: str, folder: Path, already_run: dict[Path, dict[str, Any]]) -> Any:
    """The object that `FILE.py:NAME` names. Each file is run once."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name:
        raise PlomError(f"{reference!r} does not name something in a Python file. Write it as FILE.py:NAME.")
    path = (folder / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise PlomError(f"{path} cannot be found. Check the name in {reference!r}.")
    if path not in already_run:
        already_run[path] = _run(path)
    names = already_run[path]
    if name not in names:
        own = [key for key, value in names.items() if key[0] != "_" and not inspect.ismodule(value)]
        raise PlomError(f"{file} does not define {name!r}. It defines: {', '.join(own) or 'nothing'}.")
    return names[name]


def _run(path: Path) -> dict[str, Any]:
    """Workers cannot import this file or its neighbours, so their functions must travel by value.

    The file's own do, since `runpy` leaves no module behind.
    """
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    try:
        names = _running(path.name, lambda: runpy.run_path(str(path), run_name="plomdist_constraints_file"))
    finally:
        sys.path.remove(str(path.parent))
    for name in set(sys.modules) - before:
        file = getattr(sys.modules[name], "__file__", None)
        if file in (str(path.parent / f"{name}.py"), str(path.parent / name / "__init__.py")):
            import cloudpickle

            cloudpickle.register_pickle_by_value(sys.modules[name])
    return names


def _running(what: str, code: Any) -> Any:
    try:
        return code()
    except PlomError:
        raise
    except Exception as error:
        raise PlomError(f"Running {what} failed with {type(error).__name__}: {error}. Correct it.") from error
