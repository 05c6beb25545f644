"""MATLAB files. Version 7.3 is HDF5, and is read in blocks; older ones are loaded."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.io

from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.gridded import Gridded, Sliceable
from plomdist.data.readers.hdf5 import variables_in
from plomdist.data.readers.variables import Variable, from_variables


def open_path(path: str, options: Options) -> Dataset:
    if scipy.io.matlab.matfile_version(path)[0] == 2:
        found = variables_in(path, matlab=True)
    else:
        content = {name: value for name, value in scipy.io.loadmat(path).items() if name[0] != "_"}
        found = dict(pair for name, value in content.items() for pair in _variables(name, value))
    for name, variable in found.items():
        if len(variable.shape) == 2 and 1 in variable.shape:
            found[name] = replace(variable, open=partial(_vector, variable))
    return from_variables(found, options, path)


def _variables(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct's fields are named `struct/field`, as version 7.3 names them."""
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if value.dtype.names and value.size == 1:
        for member in value.dtype.names:
            yield from _variables(f"{name}/{member}", value[member].item())
    else:
        yield name, Variable(value.shape, value.dtype, partial(Sliceable, value))


def _vector(variable: Variable, _sample_axis: int) -> Gridded:
    """MATLAB has no arrays of one dimension: a row or a column has one value for each sample."""
    return Sliceable(variable.open(0).read(slice(None), slice(None)).ravel())
