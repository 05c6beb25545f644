"""Samples as a zarr group that xarray opens: a variable for each whole field, and `samples` for the rest."""

import json
import math
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Coordinate, Field
from plomdist.storage.chunks import checksum
from plomdist.storage.files import remove_drafts, write_atomically
from plomdist.storage.workspace import Identity

CHUNK_COLUMNS = 4096
_CHUNK_VALUES = 1 << 20
_TIME_UNITS = {"M": "nanoseconds since 1970-01-01", "m": "nanoseconds"}


@dataclass
class ExportedArray:
    name: str
    rows: int
    indices: Array  # the column at each point of one sample
    dims: tuple[str, ...]
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def chunks(self) -> tuple[int, ...]:
        """Of nearly equal sizes along each axis, since zarr pads the last one."""
        sides, left = [], CHUNK_COLUMNS
        for size in self.indices.shape[::-1]:
            sides.append(even_size(size, left))
            left //= sides[-1]
        return even_size(self.rows, _CHUNK_VALUES // math.prod(sides)), *sides[::-1]

    @property
    def stored_bytes(self) -> int:
        grid = np.ceil(np.divide((self.rows, *self.indices.shape), self.chunks))
        return int(grid.prod()) * (8 * math.prod(self.chunks) + 4)

    def strips(self) -> list[tuple[tuple[int, ...], Array]]:
        """For each chunk of one sample, its position in the grid of chunks, and its columns."""
        sides = self.chunks[1:]
        grid = [math.ceil(size / side) for size, side in zip(self.indices.shape, sides, strict=True)]
        boxes = {
            at: tuple(slice(i * n, (i + 1) * n) for i, n in zip(at, sides, strict=True)) for at in np.ndindex(*grid)
        }
        return [(at, np.asarray(self.indices[box])) for at, box in boxes.items()]


@dataclass
class ZarrStrip:
    """The chunks, one above the other, that hold some columns."""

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


def even_size(length: int, limit: int) -> int:
    return math.ceil(length / math.ceil(length / max(1, limit)))


def lay_out(columns: Columns, indices: Array, rows: int) -> tuple[list[ExportedArray], dict[str, Coordinate]]:
    arrays, loose = [], np.ones(len(indices), bool)
    owners, offsets = columns.locate(indices)
    for owner in dict.fromkeys(owners.tolist()):
        part, places = columns.parts[owner], np.flatnonzero(owners == owner)
        if isinstance(part, Field) and part.name and len(places) == len(np.unique(offsets[places])) == len(part):
            in_order = indices[places[np.argsort(offsets[places])]].reshape(part.shape)
            dims = (columns.sample_dim, *part.dimensions())
            arrays.append(ExportedArray(_node_name(part.name), rows, in_order, dims, part.attrs))
            loose[places] = False
    dims_in_use = {dim for array in arrays for dim in array.dims}
    coordinates = {
        _node_name(name): coordinate
        for name, coordinate in columns.coordinates.items()
        if dims_in_use.issuperset(coordinate.dims)
    }
    if loose.any():
        taken = {*dims_in_use, *coordinates, *(array.name for array in arrays)}
        name, dim = (f"other_{word}" if word in taken else word for word in ("samples", "column"))
        labels = indices[loose] if columns.is_unnamed else np.array(columns.labels(indices[loose]))
        arrays.append(ExportedArray(name, rows, indices[loose], (columns.sample_dim, dim)))
        coordinates[dim] = Coordinate((dim,), labels)
    return arrays, coordinates


def create_arrays(path: Path, arrays: list[ExportedArray], coordinates: dict[str, Coordinate]) -> None:
    """Describe the arrays, leaving the chunks of an earlier attempt in place."""
    import zarr
    from zarr.codecs import Crc32cCodec

    common: dict[str, Any] = {"compressors": [Crc32cCodec()], "config": {"write_empty_chunks": True}}
    files: dict[str, Any] = {}
    group = zarr.create_group(files)
    for array in arrays:
        group.create_array(
            array.name,
            shape=(array.rows, *array.indices.shape),
            dtype="<f8",
            chunks=array.chunks,
            fill_value=np.nan,
            dimension_names=array.dims,
            attributes=array.attrs,
            **common,
        )
    for name, coordinate in coordinates.items():
        values, attrs = coordinate.values, coordinate.attrs
        if (kind := values.dtype.kind) in _TIME_UNITS:
            values, attrs = (values.astype(f"{kind}8[ns]").view(np.int64), {**attrs, "units": _TIME_UNITS[kind]})
        elif kind not in "biuf":
            values = values.astype(str).astype(np.dtypes.StringDType())
        described = {"dimension_names": coordinate.dims, "attributes": attrs, "chunks": values.shape, **common}
        group.create_array(name, shape=values.shape, dtype=values.dtype, **described)[...] = values
    auxiliary = [name for name, coordinate in coordinates.items() if coordinate.dims != (name,)]
    group.attrs.update({"coordinates": " ".join(auxiliary)} if auxiliary else {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # xarray warns if there is none
        zarr.consolidate_metadata(files)
    for key, content in files.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path / key, content.to_bytes())


def seal(path: Path, identity: Identity) -> None:
    """Mark the group as an export, and so as something that a later one may replace."""
    remove_drafts(path)
    group = json.loads((path / "zarr.json").read_bytes())
    group["attributes"]["plomdist_export"] = json.dumps(identity)  # as text, which NetCDF can hold too
    write_atomically(path / "zarr.json", json.dumps(group, sort_keys=True).encode())


def recognise_export(path: Path) -> Identity | None:
    """What the export at `path` was made from; None if it is not one, or has a user's files in it."""
    try:
        group = json.loads((path / "zarr.json").read_bytes())
        identity = json.loads(group["attributes"]["plomdist_export"])
        return identity if set(os.listdir(path)) <= {"zarr.json", ".DS_Store", *identity["arrays"]} else None
    except (ValueError, KeyError, TypeError, OSError):
        return None


def _node_name(name: str) -> str:
    """One folder's name, inside the group."""
    name = name.replace("/", "_").replace("\\", "_")
    return f"x{name}" if name.startswith((".", "__")) or name == "zarr.json" else name
