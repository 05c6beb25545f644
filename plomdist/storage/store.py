"""A result store: one zarr group whose attributes list every array and its checksums."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.storage.chunks import StoredArray, damaged
from plomdist.storage.files import remove_drafts, write_atomically
from plomdist.storage.staging import Identity, partial_folder

FORMAT = 2
_CHUNK_BYTES = 1 << 23

# An array in memory goes with the names of its dimensions and, if they matter, the rows in a chunk.
Contents = dict[str, StoredArray | tuple[Array, tuple[str, ...]] | tuple[Array, tuple[str, ...], int]]


@dataclass
class Store:
    path: Path
    record: dict[str, Any]
    arrays: dict[str, StoredArray]

    def verify(self) -> None:
        for array in self.arrays.values():
            array.check(contents=True)


def digest(*parts: Any) -> str:
    """A fingerprint of arrays and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = part.shape
        state.update(json.dumps(part, sort_keys=True).encode())
    return state.hexdigest()


def write_store(path: Path, record: dict[str, Any], contents: Contents) -> None:
    """Write the arrays, then the manifest that makes them a store."""
    path.mkdir(exist_ok=True)
    arrays = {}
    for name, content in contents.items():
        if isinstance(content, StoredArray):
            arrays[name] = content.copy_to(path / name)
        else:
            values, dimensions, *given = content
            chunks = -(-values.nbytes // _CHUNK_BYTES) or 1
            rows = given[0] if given else -(-len(values) // chunks) or 1
            arrays[name] = StoredArray(path / name, values.shape, values.dtype.name, rows, dimensions)
            arrays[name].write(values)
    remove_drafts(path)
    manifest = {"format": FORMAT, **record, "arrays": {name: array.to_json() for name, array in arrays.items()}}
    attributes = {"plomdist": manifest, "checksum": digest(manifest)}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_atomically(path / "zarr.json", json.dumps(group, allow_nan=False).encode())


def open_store(location: str | os.PathLike[str]) -> Store:
    path = Path(location).expanduser().resolve()
    unfinished = path if path.suffix == ".partial" else partial_folder(path)
    if not (path / "zarr.json").is_file():
        if unfinished.is_dir():
            raise PlomError(f"{path} is unfinished. If no job is writing it, run its command again with --resume.")
        cause = "has no zarr.json, so it is damaged or not a result" if path.exists() else "cannot be found"
        raise PlomError(f"{path} {cause}. Give the output of `plomdist learn` or `save`.")
    try:
        group = json.loads((path / "zarr.json").read_bytes())
        attributes = group["attributes"]
        manifest = attributes["plomdist"]
        if manifest["format"] > FORMAT:
            raise PlomError(
                f"{path} has format version {manifest['format']}, and this plomdist reads up to {FORMAT}. "
                "Upgrade plomdist."
            )
        intact = (digest(manifest), 3, "group") == (attributes["checksum"], group["zarr_format"], group["node_type"])
    except (ValueError, KeyError, TypeError, OSError):
        raise PlomError(
            f"{path} is not a plomdist result, or its zarr.json is damaged. Give the output of "
            "`plomdist learn` or `save`."
        ) from None
    if not intact:
        raise damaged(path / "zarr.json", "fails its checksum")
    arrays = {name: StoredArray.from_json(path / name, entry) for name, entry in manifest["arrays"].items()}
    for array in arrays.values():
        array.check()
    return Store(path, manifest, arrays)


def recognise_store(path: Path) -> Identity | None:
    """What the store at `path` was made from; None if it is no store, or has a user's files in it."""
    try:
        manifest = json.loads((path / "zarr.json").read_bytes())["attributes"]["plomdist"]
        visible = {name for name in os.listdir(path) if name != ".DS_Store"}
        return manifest["identity"] if visible <= {"zarr.json", *manifest["arrays"]} else None
    except (ValueError, KeyError, TypeError, OSError):
        return None
