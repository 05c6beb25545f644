"""Tasks as bytes for Dask, which would otherwise search their arguments for keys and collections."""

import io
import pickle
from functools import partial
from typing import Any

import cloudpickle

from plomdist.errors import PlomError


def as_bytes(value: Any) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise PlomError(
            f"A function that you gave cannot be sent to Dask's workers ({error}). Let it open its files "
            "and connections when it is called, or use another engine."
        ) from error
    return stream.getvalue()


def size_of(value: Any) -> int:
    """The bytes that it would take to send `value`. Its arrays are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A zarr ZipStore reopens its file when it is unpickled, and in mode "w" that empties it."""
        if type(value).__name__ != "ZipStore" or value._zmode == "r":
            return super().reducer_override(value)
        if value._is_open:
            raise PlomError(
                f"{value.path} is open for writing, so workers cannot read it. Close it, and give its path."
            )
        return partial(value.__class__, mode="r"), (value.path,)
