"""Values that a file stores as other numbers, or marks as absent, by the CF conventions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.fields import PACKING_ATTRIBUTES
from plomdist.data.readers.source import Edit, Edited, Source


class Unpacked(Edited):
    """The values of a source that gives the stored numbers, of type `dtype`."""

    def __init__(self, source: Source, dtype: Any, packing: dict[str, Any]) -> None:
        super().__init__(source)
        self.dtype, self.packing = dtype, packing
        self.field_shape = getattr(source, "field_shape", ())

    def edit(self, rows: slice, columns: slice) -> Edit:
        return partial(_unpack, self.dtype, self.packing)


def unpacked(source: Source, dtype: Any, attributes: Mapping[str, Any]) -> Source:
    """`source` itself, unless the attributes say that its numbers are not the values. A NaN marker says nothing."""
    packing = {name: np.squeeze(value)[()] for name, value in attributes.items() if name in PACKING_ATTRIBUTES}
    packing = {name: value for name, value in packing.items() if str(value).lower() not in ("nan", "none")}
    return Unpacked(source, dtype, packing) if packing else source


def decoded(dims: tuple[str, ...], values: Array, attributes: Mapping[str, Any], *, times: bool) -> Any:
    """An xarray variable of the values that these stored numbers stand for."""
    import xarray

    stored = xarray.Dataset({"stored": (dims, values, dict(attributes))})
    return xarray.decode_cf(stored, decode_times=times, decode_coords=False, decode_timedelta=False)["stored"].variable


def _unpack(dtype: Any, packing: dict[str, Any], block: Array) -> None:
    low, high = packing.get("valid_range", (packing.get("valid_min", -np.inf), packing.get("valid_max", np.inf)))
    invalid = (block < low) | (block > high)  # xarray leaves these alone
    stored = block if dtype.kind == "f" else block.astype(dtype)
    markers = {
        name: np.asarray(packing[name]).astype(dtype)[()] for name in packing.keys() & {"_FillValue", "missing_value"}
    }
    block[...] = decoded(("row", "column"), stored, packing | markers, times=False).values
    block[invalid & ("_Unsigned" not in packing)] = np.nan
