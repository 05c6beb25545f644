"""Users' inputs, which no output may replace or lie inside."""

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from plomdist.errors import PlomError

Location = str | os.PathLike[str]

_MARKED_BYTES = 1 << 15
_OUTPUT_SUFFIXES = (".csv", ".json", ".nc", ".npy", ".parquet", ".xlsx")
_ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")


def paths_of(data: Any) -> Iterator[Path]:
    """The files and folders behind anything that `read` accepts, so far as it tells them."""
    if isinstance(data, str | os.PathLike):
        path = os.path.abspath(os.path.expanduser(data))
        yield from map(Path, [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True)))
    elif isinstance(data, dict):
        yield from (path for item in data.values() for path in paths_of(item))
    elif isinstance(data, list | tuple):
        items = takewhile(lambda item: not isinstance(item, float | int), data)  # a row of numbers names no file
        yield from (path for item in items for path in paths_of(item))
    else:
        for kind in type(data).__mro__:
            if where := _WHERE.get(kind.__module__.partition(".")[0]):
                yield from paths_of(where(data))
                return


def _zarr_path(node: Any) -> Any:
    store = getattr(node, "store", node)
    return store.root / getattr(node, "path", "") if hasattr(store, "root") else getattr(store, "path", None)


_WHERE = {
    "plomdist": lambda dataset: getattr(dataset, "paths", None),
    "zarr": _zarr_path,
    "xarray": lambda labelled: labelled.encoding.get("source"),
    "h5py": lambda node: node.file.filename,
    "numpy": lambda mapped: getattr(mapped, "filename", None),
}


def check_apart(out: Location, inputs: Iterable[Any] = (), marks: Sequence[str] = ()) -> None:
    """Refuse an output that is, holds or lies in one of `inputs`, or that is a file with one of `marks`.

    inputs: paths, or anything else that `read` accepts.

    Files are compared by identity, so links and other spellings make no difference. No output may lie in a
    zarr store: it would spoil the store, and a lazy array does not always tell which store it reads.
    """
    path = Path(os.path.realpath(os.path.expanduser(out)))
    around = {_file_id(folder) for folder in path.parents}
    written = {_file_id(path), _file_id(Path(f"{path}.partial"))} - {None}
    for source in paths_of(list(inputs)):
        real = Path(os.path.realpath(source))
        if (identity := _file_id(real)) is None:
            continue
        if identity in written:
            raise PlomError(f"{out} is the input {source}, and an input is never replaced. Choose another output.")
        if identity in around and real.is_dir():
            raise PlomError(f"{out} is inside the input {source}. Choose a place outside it.")
        if written and not written.isdisjoint(map(_file_id, real.parents)):
            raise PlomError(f"{out} holds the input {source}, and an input is never replaced. Choose another output.")
    for folder in path.parents:
        if any(os.path.isfile(folder / name) for name in _ZARR_METADATA):
            raise PlomError(f"{out} is inside the run or zarr store {folder}. Choose a place outside it.")
    if written and any(_bears(path, mark) for mark in marks):
        raise PlomError(
            f"{out} holds the data that this run was learned from, so it is never replaced. Choose another output."
        )


def marks_of(paths: Iterable[Path]) -> list[str]:
    """What a run keeps in order to know its data's files again, even if they are moved or added to."""
    files = [file for path in paths for file in _marked_files(path)]
    return sorted({mark for file in files if (mark := _mark(file, file.stat().st_size))})


def _marked_files(path: Path) -> Iterator[Path]:
    """A zarr store is known by its metadata, and a folder of runs by the files that an output could replace."""
    if path.is_file():
        yield path
    for folder, below, names in os.walk(path):
        if not set(names).isdisjoint(_ZARR_METADATA):
            below.clear()
        files = (Path(folder, name) for name in names if name.lower().endswith(_OUTPUT_SUFFIXES))
        yield from filter(Path.is_file, files)


def _bears(path: Path, mark: str) -> bool:
    size, slash, _ = mark.partition("/")
    if not slash:  # a store of format 1 keeps only the file's name
        return mark == path.name
    return mark == _mark(path / "zarr.json" if path.is_dir() else path, int(size))


def _mark(file: Path, size: int) -> str | None:
    """`size`, and a digest of both ends of the file's first `size` bytes."""
    length = min(size, _MARKED_BYTES)
    try:
        with file.open("rb") as stream:
            head = stream.read(length)
            stream.seek(size - length)
            return f"{size}/{hashlib.sha256(head + stream.read(length)).hexdigest()[:16]}" if size else None
    except OSError:
        return None


def _file_id(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
