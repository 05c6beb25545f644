"""Files that hold several named arrays: which of them make up the data set."""

import fnmatch
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from plomdist.data.columns import Columns, Coordinate, Field
from plomdist.data.readers.dataset import Dataset, Options, join, listed, option
from plomdist.data.readers.gridded import Gridded, check_array, is_numeric
from plomdist.data.readers.memory import from_array
from plomdist.errors import PlomError

_SAMPLE_DIMS = ("sample", "samples", "realization", "realisation", "member", "run", "draw", "simulation")


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: Any
    open: Callable[[int], Gridded]  # given the axis of the samples
    dims: tuple[str, ...] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)


def from_variables(
    found: Mapping[str, Variable], options: Options, path: str, coordinates: Mapping[str, Coordinate] | None = None
) -> Dataset:
    origin = os.path.basename(path.rstrip("/"))
    chosen = _chosen(found, options, origin)
    sample_dim = _sample_dim(chosen, options, origin)
    pieces = {}
    for name, variable in chosen.items():
        if sample_dim is None:
            axis = options.sample_axis(len(variable.shape))
        elif sample_dim in (variable.dims or ()):
            axis = (variable.dims or ()).index(sample_dim)
        elif options.variables:
            raise PlomError(
                f"{name!r} in {origin} has no dimension {sample_dim!r}. Leave it out, or name the "
                f"dimension that counts the samples with {option('sample_dim')}."
            )
        else:
            continue
        source = variable.open(axis)
        dims = variable.dims and source.without_samples(variable.dims)
        pieces[name] = Dataset(source, Columns([Field(name, source.field_shape, dims, variable.attrs)]), name)
        if len(found) == 1 and name == "arr_0":  # NumPy's name for an array that was given none
            return from_array(source, origin)

    data = join(list(pieces.values()), origin)
    kept = {name: value for name, value in (coordinates or {}).items() if sample_dim not in value.dims}
    notes = []
    if sample_dim and not options.sample_dim and sample_dim.lower() not in _SAMPLE_DIMS:
        notes.append(f"Took the dimension {sample_dim!r} to count the samples.")
    if not options.variables and (others := [repr(name) for name in found if name not in pieces]):
        notes.append(f"Left out what is not an array of numbers for each sample: {listed(others)}.")
    return replace(data, columns=Columns(data.columns.parts, None, kept, sample_dim or "sample"), notes=notes)


def _chosen(found: Mapping[str, Variable], options: Options, origin: str) -> dict[str, Variable]:
    if not options.variables:
        usable = {name: v for name, v in found.items() if is_numeric(v.dtype) and max(v.shape, default=0) > 1}
        for name, variable in found.items():
            if getattr(variable.dtype, "kind", "") == "c" and variable.shape:
                check_array(variable.shape, variable.dtype, f"{name!r} in {origin}")
        if not usable:
            raise PlomError(f"{origin} holds no array of numbers. It holds: {listed(list(found)) or 'nothing'}.")
        return usable
    chosen = {}
    for pattern in options.variables:
        pattern = pattern.lstrip("/")
        names = [pattern] if pattern in found else [n for n in found if fnmatch.fnmatchcase(n, pattern)]
        names = names or [name for name in found if name.startswith(f"{pattern}/")]
        if not names:
            raise PlomError(f"{origin} has no variable {pattern!r}. It has: {listed(list(found), 20)}.")
        for name in names:
            check_array(found[name].shape, found[name].dtype, f"{name!r} in {origin}")
            chosen[name] = found[name]
    return chosen


def _sample_dim(chosen: Mapping[str, Variable], options: Options, origin: str) -> str | None:
    dims = [variable.dims for variable in chosen.values() if variable.dims]
    every = list(dict.fromkeys(dim for own in dims for dim in own))
    if options.sample_dim is not None:
        if options.sample_dim not in every:
            known = f"It has: {listed(every, 20)}." if every else "Its dimensions have no names."
            raise PlomError(f"{origin} has no dimension {options.sample_dim!r}. {known}")
        return options.sample_dim
    if len(dims) < len(chosen):
        return None
    if options.samples_in_columns:
        return Counter(own[-1] for own in dims).most_common(1)[0][0]
    if usual := [dim for dim in every if dim.lower() in _SAMPLE_DIMS]:
        return usual[0]
    if len({own[0] for own in dims}) > 1:
        raise PlomError(
            f"Which dimension of {origin} counts the samples? Name one of {listed(every, 20)} with "
            f"{option('sample_dim')}."
        )
    return dims[0][0]
