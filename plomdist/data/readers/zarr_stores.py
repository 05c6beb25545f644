"""Opening zarr arrays and groups, on disk or at a URL."""

import base64
import os
import struct
import zipfile
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import zarr
from zarr.errors import GroupNotFoundError
from zarr.storage import ZipStore

from plomdist.data.columns import Columns
from plomdist.data.readers.dataset import Dataset, Options, join
from plomdist.data.readers.refusals import option
from plomdist.data.readers.variables import Variable, from_lone_array, from_variables
from plomdist.data.readers.zarr_source import ZarrSource
from plomdist.data.readers.zipped import reopened_for_reading
from plomdist.errors import PlomError

_METADATA = ("zarr.json", ".zarray", ".zgroup")


def open_path(path: str, options: Options) -> Dataset:
    store: Any = path
    inside = ""
    if "://" in path and not find_spec("aiohttp" if path.startswith("http") else "fsspec"):
        raise PlomError(
            'Reading from a URL needs the extra "remote". In plomdist\'s folder, run: pip install ".[remote]"'
        )
    if os.path.isfile(path):
        with zipfile.ZipFile(path) as archive:  # it may hold the store's folder, or what is in that folder
            roots = [os.path.dirname(name) for name in archive.namelist() if os.path.basename(name) in _METADATA]
        store, inside = ZipStore(path, mode="r"), min(roots, key=len, default="")
    try:
        node = zarr.open(store, path=inside, mode="r", storage_options=options.storage_options)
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
    if options.sample_dim is not None:
        return from_variables({node.basename or "samples": _variable(node)}, options, origin)
    return from_lone_array(_variable(node), options, origin)


def _open_group(group: zarr.Group, options: Options, origin: str) -> Dataset:
    if "plomdist" in group.attrs:
        raise PlomError(
            f"{origin} is a result of plomdist, not data. To learn from its samples, write them out with "
            "`plomdist export`, and give that file."
        )
    members = dict(group.members(max_depth=None))
    for name in options.variables or ():  # a web server may serve a folder that it will not list
        if name not in members and not set(name) & set("*?[") and name in group:
            members[name] = group[name]
    arrays = {name: node for name, node in sorted(members.items()) if isinstance(node, zarr.Array)}
    if not arrays:
        raise PlomError(f"No arrays can be listed in {origin}. Name them with {option('variables')}.")
    auxiliary = str(group.attrs.get("coordinates", "")).split()
    found = {name: replace(_variable(array), is_coordinate=name in auxiliary) for name, array in arrays.items()}
    if "plomdist_export" in group.attrs and {"samples", "column"} <= found.keys() and not options.variables:
        return _open_export(found, np.asarray(arrays["column"][:]), options, origin)
    return from_variables(found, options, origin)


def _open_export(found: dict[str, Variable], labels: Any, options: Options, origin: str) -> Dataset:
    """An export keeps a table's columns in `samples`, and their names in `column`."""
    table = from_lone_array(found.pop("samples"), Options(), origin)
    del found["column"]
    if labels.dtype.kind != "i":
        table = replace(table, columns=Columns.named(labels.tolist()))
    words = [name for name, variable in found.items() if variable.is_text]
    others = replace(options, variables=words) if len(words) == len(found) else options
    return join([table, from_variables(found, others, origin)], origin) if found else table


def _variable(array: Any) -> Variable:
    attrs = dict(array.attrs)
    dims = getattr(array.metadata, "dimension_names", None) or attrs.get("_ARRAY_DIMENSIONS")
    # xarray keeps the marker of absent values as the fill value in format 2, and a float's in base64 in format 3.
    if "_ARRAY_DIMENSIONS" in attrs and (array.fill_value or "scale_factor" in attrs):
        attrs.setdefault("_FillValue", array.fill_value)
    if isinstance(marker := attrs.get("_FillValue"), str) and array.dtype.kind == "f":
        attrs["_FillValue"] = struct.unpack("<d", base64.b64decode(marker))[0] if marker[-1:] == "=" else float(marker)
    named = tuple(dims) if dims and all(dims) else None
    return Variable(array.shape, array.dtype, partial(ZarrSource, array), named, attrs, partial(array.__getitem__, ...))
