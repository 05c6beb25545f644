"""Opening zarr arrays and groups, on disk or at a URL."""

import os
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import zarr
from zarr.errors import GroupNotFoundError
from zarr.storage import ZipStore

from plomdist.data.columns import Columns
from plomdist.data.columns.extras import need
from plomdist.data.columns.fields import plain_attributes
from plomdist.data.readers.dataset import Dataset, Options, option
from plomdist.data.readers.gridded import check_array
from plomdist.data.readers.memory import from_array
from plomdist.data.readers.variables import Variable, from_variables
from plomdist.data.readers.zarr_source import ZarrSource
from plomdist.data.readers.zipped import reopened_for_reading
from plomdist.errors import PlomError


def open_path(path: str, options: Options) -> Dataset:
    store: Any = path
    if "://" in path:
        need("aiohttp" if path.startswith("http") else "fsspec", "remote", "Reading from a URL")
    elif os.path.isfile(path):
        store = ZipStore(path, mode="r")
    try:
        node = zarr.open(store, mode="r", storage_options=options.storage_options)
    except (GroupNotFoundError, FileNotFoundError) as error:
        raise PlomError(
            f"{path} is not a zarr store: it has no zarr.json, .zarray or .zgroup. Give a store or a file."
        ) from error
    return open_object(node, options, os.path.basename(path.rstrip("/")))


def open_object(node: Any, options: Options, origin: str = "the zarr store") -> Dataset:
    node = reopened_for_reading(node)
    if not isinstance(node, zarr.Array | zarr.Group):
        return open_object(zarr.open(node, mode="r"), options, origin)
    if isinstance(node, zarr.Group):
        return _open_group(node, options, origin)
    check_array(node.shape, node.dtype, origin)
    if options.sample_dim is not None:
        return from_variables({node.basename or "samples": _variable(node)}, options, origin)
    return from_array(ZarrSource(node, options.sample_axis(node.ndim)), origin)


def _open_group(group: zarr.Group, options: Options, origin: str) -> Dataset:
    members = dict(group.members(max_depth=None))
    for name in options.variables or ():  # a web server may serve a folder that it will not list
        if name not in members and not set(name) & set("*?[") and name in group:
            members[name] = group[name]
    arrays = {name: node for name, node in sorted(members.items()) if isinstance(node, zarr.Array)}
    if not arrays:
        raise PlomError(f"No arrays can be listed in {origin}. Name them with {option('variables')}.")
    if "plomdist_export" in group.attrs and arrays.keys() == {"samples", "column"}:
        labels, data = np.asarray(arrays["column"][:]), open_object(arrays["samples"], Options(), origin)
        return data if labels.dtype.kind == "i" else replace(data, columns=Columns.named(labels.tolist()))
    found = {name: _variable(array) for name, array in arrays.items()}
    packed = {name for name, array in arrays.items() if _is_packed(array)}
    auxiliary = {word for v in found.values() for word in str(v.attrs.get("coordinates", "")).split()}
    axes = {name for name, v in found.items() if v.dims == (name,) or name in auxiliary}
    flat_and_named = all("/" not in name and (v.dims or not v.shape) for name, v in found.items())
    if not flat_and_named or not (packed or (axes and find_spec("xarray"))):
        return from_variables({name: v for name, v in found.items() if name not in axes}, options, origin)

    # xarray knows how coordinates and packed values are encoded. The bulk is still read directly.
    xarray = need("xarray", "xarray", f"Unpacking the values in {origin}")
    from plomdist.data.readers.labelled import coordinates_of, variables_of

    decoded = xarray.open_zarr(group.store, group=group.path or None, chunks=None, consolidated=False)
    variables = dict(sorted(variables_of(decoded).items()))  # zarr lists them in no fixed order
    for name, variable in variables.items():
        unpacked = decoded[name].variable if name in packed else None
        variables[name] = replace(variable, open=partial(ZarrSource, arrays[name], unpacked=unpacked))
    return from_variables(variables, options, origin, dict(sorted(coordinates_of(decoded).items())))


def _is_packed(array: Any) -> bool:
    """Whether the stored numbers need decoding by the CF conventions. A NaN marker needs none."""
    marker = array.attrs.get("_FillValue")
    if "_ARRAY_DIMENSIONS" in array.attrs and array.fill_value and str(array.fill_value) != "nan":
        marker = array.fill_value  # where xarray keeps it in format 2
    marked = marker is not None and marker not in ("NaN", "AAAAAAAA+H8=")  # xarray's NaN, in base64
    return marked or not {"scale_factor", "add_offset", "missing_value"}.isdisjoint(array.attrs)


def _variable(array: Any) -> Variable:
    attrs = {key: value for key, value in plain_attributes(array.attrs).items() if not key.startswith("_")}
    dims = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    named = tuple(dims) if dims and all(dims) else None
    return Variable(array.shape, array.dtype, partial(ZarrSource, array), named, attrs)
