""".npy and .npz files. Arrays of objects are pickles, and are never loaded."""

import math
import os
import struct
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from plomdist.arrays import Array
from plomdist.data.readers.containers import in_memory
from plomdist.data.readers.containers.raw import RawFile
from plomdist.data.readers.containers.variables import Variable, from_variables
from plomdist.data.readers.dataset import Dataset, Options, from_array
from plomdist.data.readers.gridded import Gridded, Sliceable, check_array
from plomdist.errors import PlomError


def open_path(path: str, options: Options) -> Dataset:
    """A .npy or .npz file."""
    if path.lower().endswith(".npz"):
        return _open_archive(path, options)
    origin = os.path.basename(path)
    with open(path, "rb") as file:
        shape, fortran, dtype = _header(file)
        offset = file.tell()
    if dtype.names and not dtype.hasobject:
        return in_memory.open_object(np.load(path, allow_pickle=False), options, origin)
    check_array(shape, dtype, origin, options.single_run)
    if os.path.getsize(path) < offset + math.prod(shape) * dtype.itemsize:
        raise PlomError(f"{origin} is too short for its shape {shape}: it was cut short. Write it again.")
    source = RawFile(path, offset, shape, dtype, fortran, options.sample_axis(len(shape)))
    return from_array(source, origin)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, Any]:
    old = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)


def _open_archive(path: str, options: Options) -> Dataset:
    found = {}
    with zipfile.ZipFile(path) as archive, open(path, "rb") as whole:
        for entry in archive.infolist():
            if not entry.filename.endswith(".npy"):
                continue
            with archive.open(entry) as file:
                shape, fortran, dtype = _header(file)
                header_size = file.tell()
            name = entry.filename.removesuffix(".npy")
            opener: Any = partial(_inflated, path, name)
            if entry.compress_type == zipfile.ZIP_STORED:
                offset = _content_offset(whole, entry) + header_size
                opener = partial(RawFile, path, offset, shape, dtype, fortran)
            found[name] = Variable(
                shape, dtype, opener, load=partial(_load, path, name) if dtype.kind in "SU" else None
            )
    return from_variables(found, options, path)


def _content_offset(file: IO[bytes], entry: zipfile.ZipInfo) -> int:
    """A zip entry's header is 30 bytes, and ends with the lengths of the two fields that follow it."""
    file.seek(entry.header_offset + 26)
    return entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))


def _load(path: str, name: str) -> Array:
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _inflated(path: str, name: str, sample_axis: int | None) -> Gridded:
    return Sliceable(_load(path, name), sample_axis)
