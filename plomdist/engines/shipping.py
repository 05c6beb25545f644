"""Tasks and results as bytes for Dask, which would otherwise search them for keys and collections."""

import io
import pickle
from functools import partial
from typing import Any

import cloudpickle

from plomdist.errors import PlomError


def as_bytes(value: Any) -> bytes:
    stream = io.BytesIO()
    try:
        _Pickler(stream, protocol=5).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise PlomError(
            f"A function that you gave cannot be sent to Dask's workers ({error}). Let it open its files "
            "and connections when it is called, or use another engine."
        ) from error
    return stream.getvalue()


class Results:
    """Tasks' results, which Dask keeps and moves as one opaque object."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides whether to move them, and would count only the outermost object."""
        buffers: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(self.values, protocol=5, buffer_callback=buffers.append)
        return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask's own transport leaves arrays at odd addresses, where NumPy's products round differently."""
        return _unpack, (as_bytes(self.values),)


def _unpack(values: bytes) -> Results:
    return Results(pickle.loads(values))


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
