"""MATLAB files. Version 7.3 is HDF5, and is read in blocks; older ones are loaded."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.io

from plomdist.data.readers.containers.hdf5 import open_file, variables_in
from plomdist.data.readers.containers.variables import Variable, from_variables
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Gridded, Sliceable
from plomdist.errors import PlomError


def open_path(path: str, options: Options) -> Dataset:
    """A .mat file of any version."""
    if scipy.io.matlab.matfile_version(path)[0] == 2:
        with open_file(path) as file:
            return _from_matrices(variables_in(file, matlab=True), options, path)
    content = {name: value for name, value in scipy.io.loadmat(path).items() if name[0] != "_"}
    return _from_matrices((pair for name, value in content.items() for pair in _variables(name, value)), options, path)


def _from_matrices(variables: Iterable[tuple[str, Variable]], options: Options, path: str) -> Dataset:
    found = dict(variables)
    if found and all(isinstance(variable.dtype, str) for variable in found.values()):
        raise PlomError(
            f"{path} holds only objects that MATLAB alone can read, such as tables and strings: {', '.join(found)}. "
            "Save matrices, as from table2array, or use writetable."
        )
    for name, variable in found.items():
        if len(variable.shape) == 2 and 1 in variable.shape and not options.single_run:
            found[name] = replace(variable, open=partial(_vector, variable))
    return from_variables(found, options, path)


def _variables(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct's fields are named `struct/field`, as version 7.3 names them."""
    if isinstance(value, scipy.io.matlab.MatlabOpaque | scipy.io.matlab.MatlabFunction):  # its numbers are handles
        own = value["s0"].item().decode() if name == "None" and "s0" in (value.dtype.names or ()) else name
        yield own, Variable((), "MATLAB object", partial(Sliceable, None))
        return
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if value.dtype.names and value.size == 1:
        for member in value.dtype.names:
            yield from _variables(f"{name}/{member}", value[member].item())
    elif value.dtype.kind == "O" and value.size in value.shape and all(_is_word(cell) for cell in value.flat):
        words = np.array(["".join(cell) for cell in value.flat])
        yield name, Variable(words.shape, words.dtype, partial(Sliceable, words), load=words.copy)
    else:
        yield name, Variable(value.shape, value.dtype, partial(Sliceable, value))


def _is_word(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U" and cell.size <= 1


def _vector(variable: Variable, _sample_axis: int | None) -> Gridded:
    """MATLAB has no arrays of one dimension: a row or a column has one value for each sample."""
    return Sliceable(variable.open(0).read(slice(None), slice(None)).ravel())
