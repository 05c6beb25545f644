"""HDF5 files."""

from functools import partial
from typing import Any

from plomdist.arrays import Array
from plomdist.data.columns.extras import need
from plomdist.data.columns.fields import plain_attributes
from plomdist.data.readers.dataset import Dataset, Options
from plomdist.data.readers.files import refusing_unreadable
from plomdist.data.readers.gridded import Box, Gridded, is_numeric
from plomdist.data.readers.raw import RawFile, check_reachable
from plomdist.data.readers.variables import Variable, from_variables


class Hdf5Array(Gridded):
    """Opens the file for each block, so that it pickles as a path and holds no handle."""

    def __init__(self, path: str, name: str, extent: Any, grain: Any, reverse: bool, sample_axis: int) -> None:
        super().__init__(extent, sample_axis, grain)
        self.path, self.name, self.reverse = path, name, reverse

    def fill(self, target: Array, box: Box) -> None:
        check_reachable(self.path)
        with refusing_unreadable(self.path), _open(self.path) as file:
            target[...] = file[self.name][box[::-1]].T if self.reverse else file[self.name][box]


def open_path(path: str, options: Options) -> Dataset:
    return from_variables(variables_in(path), options, path)


def variables_in(path: str, *, matlab: bool = False) -> dict[str, Variable]:
    """MATLAB stores its arrays with their axes reversed, and text as numbers."""
    found = {}
    order = slice(None, None, -1 if matlab else 1)

    def visit(name: str, node: Any) -> None:
        if getattr(node, "shape", None) is None or name.startswith("#") or node.is_scale:
            return
        shape, dtype = node.shape[order], node.dtype
        if dtype.names == ("real", "imag"):
            dtype = dtype["real"].type(0).astype(complex).dtype
        elif matlab and not _is_matlab_matrix(node):
            dtype = "MATLAB object"
        offset = node.id.get_offset() if is_numeric(dtype) and node.id.get_storage_size() else None
        opener: Any
        if offset is not None:  # contiguous: plain reads need no library, and so no lock
            opener = partial(RawFile, path, offset, shape, dtype, matlab)
        else:
            opener = partial(Hdf5Array, path, name, shape, node.chunks and node.chunks[order], matlab)
        found[name] = Variable(shape, dtype, opener, attrs={} if matlab else plain_attributes(node.attrs))

    with _open(path) as file:
        file.visititems(visit)
    return found


def _is_matlab_matrix(node: Any) -> bool:
    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    return kind.startswith(("double", "single", "int", "uint", "logical")) and "MATLAB_empty" not in node.attrs


def _open(path: str) -> Any:
    # Locks are for writers, and many cluster file systems do not offer them.
    return need("h5py", "hdf5", "Reading HDF5 and MATLAB v7.3 files").File(path, "r", locking=False)
