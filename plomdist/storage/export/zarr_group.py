"""Samples as a zarr group that xarray opens: a variable for each whole field, and `samples` for the rest."""

import json
import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.data.columns import Coordinate
from plomdist.data.columns.description import as_texts
from plomdist.storage.chunks import checksum
from plomdist.storage.export.arrangement import ExportedArray
from plomdist.storage.files import write_atomically
from plomdist.storage.row_view import RowView
from plomdist.storage.workspace import Identity


@dataclass
class ZarrStrip:
    """The chunks, one above the other, that hold some columns. Written directly, so that a resumed export can
    tell which are whole."""

    folder: Path
    position: tuple[int, ...]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]

    def has(self, rows: slice) -> bool:
        if not (file := self._file(rows)).is_file() or file.stat().st_size != 8 * math.prod(self.chunks) + 4:
            return False
        raw = np.fromfile(file, np.uint8)
        return checksum(raw[:-4]) == int.from_bytes(raw[-4:].tobytes(), "little")

    def write(self, rows: slice, values: Array) -> None:
        chunk = np.ascontiguousarray(values, "<f8").reshape(len(values), *self.shape)
        if chunk.shape != self.chunks:
            padding = [(0, full - own) for full, own in zip(self.chunks, chunk.shape, strict=True)]
            chunk = np.pad(chunk, padding, constant_values=np.nan)
        if self.folder.is_dir():
            self._file(rows).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._file(rows), chunk.data, checksum(chunk).to_bytes(4, "little"))

    def _file(self, rows: slice) -> Path:
        return self.folder.joinpath("c", *map(str, (rows.start // self.chunks[0], *self.position)))


def create_arrays(
    path: Path, arrays: list[ExportedArray], coordinates: dict[str, Coordinate], identity: Identity
) -> None:
    """Describe the arrays. zarr does so in memory, since on disk it would clear the chunks of an earlier attempt."""
    import zarr
    from zarr.codecs import Crc32cCodec

    common: dict[str, Any] = {"compressors": [Crc32cCodec()], "config": {"write_empty_chunks": True}}
    attributes = {"plomdist_export": json.dumps(identity, sort_keys=True)}  # as text, which NetCDF can hold too
    if auxiliary := [name for name, coordinate in coordinates.items() if coordinate.dims != (name,)]:
        attributes["coordinates"] = " ".join(auxiliary)
    files: dict[str, Any] = {}
    group = zarr.create_group(files, attributes=attributes)
    for array in arrays:
        group.create_array(
            array.name,
            shape=(array.rows, *array.indices.shape),
            dtype=str if array.texts else "<f8",
            chunks=array.chunks,
            fill_value="" if array.texts else np.nan,
            dimension_names=array.dims,
            attributes=array.attrs,
            **common,
        )
    for name, coordinate in coordinates.items():
        values, attrs = _encoded(coordinate)
        described = {"dimension_names": coordinate.dims, "attributes": attrs, "chunks": values.shape, **common}
        group.create_array(name, shape=values.shape, dtype=values.dtype, **described)[...] = values
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # xarray warns if there is none
        zarr.consolidate_metadata(files)
    for key, content in files.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path / key, content.to_bytes())


def write_texts(path: Path, array: ExportedArray, expand: Callable[[Array], Array], samples: RowView) -> None:
    """Fill the array of a category."""
    import zarr

    stored = zarr.open_array(path / array.name, mode="r+")
    for rows in slices(array.rows, array.chunks[0]):
        stored[rows] = as_texts(expand(samples[rows])[:, 0], array.texts or [])


def _encoded(coordinate: Coordinate) -> tuple[Array, dict[str, Any]]:
    values, attrs = coordinate.values, coordinate.attrs
    if values.dtype.kind in "mM":
        import xarray

        encoded = xarray.conventions.encode_cf_variable(xarray.Variable(coordinate.dims, values, attrs))
        return encoded.values, encoded.attrs
    return (values if values.dtype.kind in "biuf" else values.astype(str).astype(np.dtypes.StringDType())), attrs


def recognise_export(path: Path) -> Identity | None:
    """What the export at `path` was made from; None if it is not one, or has a user's files in it."""
    try:
        group = json.loads((path / "zarr.json").read_bytes())
        identity = json.loads(group["attributes"]["plomdist_export"])
        return identity if set(os.listdir(path)) <= {"zarr.json", ".DS_Store", *identity["arrays"]} else None
    except (ValueError, KeyError, TypeError, OSError):
        return None


def node_name(name: str) -> str:
    """One folder's name, inside the group."""
    name = name.replace("/", "_").replace("\\", "_")
    return f"x{name}" if name.startswith((".", "__")) or name == "zarr.json" else name
