"""Files that hold several named arrays: which of them make up the data set."""

import fnmatch
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Coordinate, Field
from plomdist.data.columns.fields import PACKING_ATTRIBUTES, plain_attributes
from plomdist.data.readers.dataset import Dataset, Options, from_array, join
from plomdist.data.readers.gridded import Gridded, check_array, is_numeric
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.source import Edited, Source
from plomdist.data.readers.tables.flaws import from_words
from plomdist.errors import PlomError

_SAMPLE_DIMS = ("sample", "samples", "realization", "realisation", "member", "run", "draw", "simulation")


@dataclass(frozen=True)
class Variable:
    """One array of a file. Nothing of it is read until `open` or `load` is called."""

    shape: tuple[int, ...]
    dtype: Any
    open: Callable[[int | None], Gridded]  # given the axis of the samples
    dims: tuple[str, ...] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)  # with those that say how it is packed
    load: Callable[[], Array] | None = None  # all of it, for coordinates and text
    is_coordinate: bool = False

    @property
    def is_text(self) -> bool:
        """Whether it is a list of words."""
        return self.load is not None and len(self.shape) == 1 and getattr(self.dtype, "kind", "") in tuple("SUOT")


def from_lone_array(variable: Variable, options: Options, origin: str) -> Dataset:
    """An array that has no name, and so gives plain columns."""
    check_array(variable.shape, variable.dtype, origin, options.single_run)
    data = from_array(variable.open(options.sample_axis(len(variable.shape))), origin)
    return replace(data, source=_unpacked(data.source, variable.dtype, variable.attrs))


def from_variables(found: Mapping[str, Variable], options: Options, path: str) -> Dataset:
    """The variables that have a value, or a field, for each sample, side by side."""
    origin = os.path.basename(path.rstrip("/"))
    if list(found) == ["arr_0"]:  # NumPy's name for an array that was given none
        return from_lone_array(found["arr_0"], options, origin)
    coordinates = _coordinates(found)
    chosen = _chosen(found, coordinates, options, origin)
    sample_dim = None if options.single_run else _sample_dim(chosen, options, origin)
    pieces = {}
    for name, variable in chosen.items():
        if sample_dim is None or variable.dims is None:
            pieces[name] = _piece(name, variable, options.sample_axis(len(variable.shape)), options)
        elif sample_dim in variable.dims:
            pieces[name] = _piece(name, variable, variable.dims.index(sample_dim), options)
        elif options.variables:
            raise PlomError(
                f"{name!r} in {origin} has no dimension {sample_dim!r}. Leave it out, or name the "
                f"dimension that counts the samples with {option('sample_dim')}."
            )
    if not options.variables:  # a list of words is data only if it has one for each sample
        counts = {piece.shape[0] for name, piece in pieces.items() if not found[name].is_text}
        pieces = {name: piece for name, piece in pieces.items() if piece.shape[0] in counts}

    data = join(list(pieces.values()), origin)
    along_fields = {name: found[name] for name in coordinates if sample_dim not in (found[name].dims or ())}
    if options.single_run:  # one number is the run's own, and no position in a field
        along_fields = {name: variable for name, variable in along_fields.items() if np.prod(variable.shape) > 1}
    kept = {os.path.basename(name): _coordinate(variable) for name, variable in sorted(along_fields.items())}
    data = replace(data, columns=Columns(data.columns.parts, None, kept, sample_dim or "sample"))
    if sample_dim in coordinates:
        data = replace(data, row_names=_coordinate(found[str(sample_dim)]).values.astype(str).tolist())
    if sample_dim and not options.sample_dim and sample_dim.lower() not in _SAMPLE_DIMS:
        data = data.noting(f"Took the dimension {sample_dim!r} to count the samples.")
    others = [repr(name) for name in found if name not in {*pieces, *along_fields, sample_dim}]
    if others and not options.variables:
        data = data.noting(f"Left out of {origin}, as coordinates or as no data for each sample: {listed(others)}.")
    return data


def _piece(name: str, variable: Variable, axis: int | None, options: Options) -> Dataset:
    if variable.is_text and variable.load:
        return from_words(variable.load(), name, options, name)
    source = variable.open(axis)
    shape, dims = source.field_shape, variable.dims and source.without_samples(variable.dims)
    if options.single_run:  # a run often keeps an axis of length 1 for its place in the ensemble
        dims = dims and tuple(dim for dim, size in zip(dims, shape, strict=True) if size > 1)
        shape = tuple(size for size in shape if size > 1)
    columns = Columns([Field(name, shape, dims, plain_attributes(variable.attrs))])
    return Dataset(_unpacked(source, variable.dtype, variable.attrs), columns, name)


def _coordinates(found: Mapping[str, Variable]) -> set[str]:
    """By the CF conventions, those named after their dimension, and those that other variables list."""
    auxiliary = {word for variable in found.values() for word in str(variable.attrs.get("coordinates", "")).split()}
    return {
        name
        for name, variable in found.items()
        if variable.load
        and (variable.dims or not variable.shape)
        and (variable.is_coordinate or variable.dims == (os.path.basename(name),) or name in auxiliary)
    }


def _coordinate(variable: Variable) -> Coordinate:
    assert variable.load
    dims, values, attrs = variable.dims or (), np.asarray(variable.load()), variable.attrs
    if is_numeric(values.dtype) and ("scale_factor" in attrs or " since " in str(attrs.get("units"))):
        unpacked = _decoded(dims, values, attrs, times=True)
        values, attrs = unpacked.values, unpacked.attrs
    if values.dtype.kind == "T":
        values = values.astype(object)
    return Coordinate(dims, values, plain_attributes(attrs))


def _chosen(found: Mapping[str, Variable], coordinates: set[str], options: Options, origin: str) -> dict[str, Variable]:
    if not options.variables:
        chosen = {}
        for name, variable in found.items():
            if getattr(variable.dtype, "kind", "") == "c" and variable.shape:
                check_array(variable.shape, variable.dtype, f"{name!r} in {origin}")
            if options.single_run:
                usable = is_numeric(variable.dtype) and 0 not in variable.shape
            else:
                usable = (is_numeric(variable.dtype) or variable.is_text) and max(variable.shape, default=0) > 1
            if usable and name not in coordinates:
                chosen[name] = variable
        if all(variable.is_text for variable in chosen.values()):
            raise PlomError(f"{origin} holds no array of numbers. It holds: {listed(list(found)) or 'nothing'}.")
        return chosen
    chosen = {}
    for pattern in options.variables:
        pattern = pattern.lstrip("/")
        names = [pattern] if pattern in found else [n for n in found if fnmatch.fnmatchcase(n, pattern)]
        names = names or [name for name in found if name.startswith(f"{pattern}/")]
        if not (names := [name for name in names if name == pattern or name not in coordinates]):
            raise PlomError(f"{origin} has no variable {pattern!r}. It has: {listed(list(found), 20)}.")
        for name in names:
            if options.single_run or not found[name].is_text:
                check_array(found[name].shape, found[name].dtype, f"{name!r} in {origin}", options.single_run)
            chosen[name] = found[name]
    return chosen


def _sample_dim(chosen: Mapping[str, Variable], options: Options, origin: str) -> str | None:
    numeric = [variable for variable in chosen.values() if not variable.is_text] or list(chosen.values())
    dims = [variable.dims for variable in numeric if variable.dims]
    every = list(dict.fromkeys(dim for own in dims for dim in own))
    if options.sample_dim is not None:
        if options.sample_dim not in every:
            known = f"It has: {listed(every, 20)}." if every else "Its dimensions have no names."
            raise PlomError(f"{origin} has no dimension {options.sample_dim!r}. {known}")
        return options.sample_dim
    if not options.samples_in_columns and (usual := [dim for dim in every if dim.lower() in _SAMPLE_DIMS]):
        return usual[0]
    if len(dims) < len(numeric):
        return None
    if options.samples_in_columns:
        return Counter(own[-1] for own in dims).most_common(1)[0][0]
    if len({own[0] for own in dims}) > 1:
        raise PlomError(
            f"Which dimension of {origin} counts the samples? Name one of {listed(every, 20)} with "
            f"{option('sample_dim')}."
        )
    return dims[0][0]


def _unpacked(source: Source, dtype: Any, attributes: Mapping[str, Any]) -> Source:
    """`source` itself, unless the attributes say, by the CF conventions, that its numbers are not the values."""
    packing = {name: np.squeeze(value)[()] for name, value in attributes.items() if name in PACKING_ATTRIBUTES}
    packing = {name: value for name, value in packing.items() if str(value).lower() not in ("nan", "none")}
    return Edited(source, partial(_unpack, dtype, packing)) if packing else source


def _decoded(dims: tuple[str, ...], values: Array, attributes: Mapping[str, Any], *, times: bool) -> Any:
    """An xarray variable of the values that these stored numbers stand for."""
    import xarray

    stored = xarray.Dataset({"stored": (dims, values, dict(attributes))})
    coder = times and xarray.coders.CFDatetimeCoder(time_unit="us")  # nanoseconds end in 2262
    return xarray.decode_cf(stored, decode_times=coder, decode_coords=False, decode_timedelta=False)["stored"].variable


def _unpack(dtype: Any, packing: dict[str, Any], block: Array) -> None:
    low, high = packing.get("valid_range", (packing.get("valid_min", -np.inf), packing.get("valid_max", np.inf)))
    invalid = (block < low) | (block > high)  # xarray leaves these alone
    stored = block if dtype.kind == "f" else block.astype(dtype)
    markers = {
        name: np.asarray(packing[name]).astype(dtype)[()] for name in packing.keys() & {"_FillValue", "missing_value"}
    }
    block[...] = _decoded(("row", "column"), stored, packing | markers, times=False).values
    block[invalid & ("_Unsigned" not in packing)] = np.nan
