"""A zarr ZipStore reopens its file when it is unpickled, or read after `close`. In mode "w", that empties it."""

from typing import Any

import zarr
from zarr.storage import ZipStore


def is_writable_zip(store: Any) -> bool:
    return isinstance(store, ZipStore) and store._zmode != "r"


def reopened_for_reading(node: Any) -> Any:
    """An array, group or store, read-only if it lies in a zip that has been closed."""
    store = getattr(node, "store", node)
    if not is_writable_zip(store) or store._is_open:
        return node
    return zarr.open(ZipStore(store.path, mode="r"), path="" if node is store else node.path, mode="r")
