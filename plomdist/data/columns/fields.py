"""A variable that spans many columns, and the coordinates along its dimensions."""

import base64
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomdist.arrays import Array

# The CF conventions' ways to store values as other numbers, and to mark those that are absent.
PACKING_ATTRIBUTES = frozenset(
    ["scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value", "valid_min", "valid_max", "valid_range"]
)


@dataclass(frozen=True)
class Field:
    """One sample of it has `shape`, and fills consecutive columns in C order. No name: plain columns."""

    name: str | None
    shape: tuple[int, ...]
    dims: tuple[str, ...] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def label(self, offset: int) -> str:
        """Such as `T[3,4]`, for the cell at this offset."""
        if not self.shape:
            return str(self.name)
        position = np.unravel_index(offset, self.shape) if len(self.shape) > 1 else (offset,)
        return f"{self.name}[{','.join(map(str, position))}]"

    def dimensions(self) -> tuple[str, ...]:
        """The names of the axes, made up if the data gave none."""
        return self.dims or tuple(f"{self.name}_dim_{axis}" for axis in range(len(self.shape)))

    def to_json(self) -> dict[str, Any]:
        dims = self.dims and list(self.dims)
        return {"name": self.name, "shape": list(self.shape), "dims": dims or None, "attrs": self.attrs}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Field":
        dims = saved["dims"] and tuple(saved["dims"])
        return cls(saved["name"], tuple(saved["shape"]), dims, saved["attrs"])


@dataclass(frozen=True, eq=False)
class Coordinate:
    """Positions, times or names along the dimensions `dims` of the fields."""

    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        values = self.values
        saved = {"dims": list(self.dims), "shape": list(values.shape), "attrs": self.attrs}
        if values.dtype.kind in "biufmM":  # as bytes, since JSON has no NaN and no dates
            return {**saved, "dtype": values.dtype.str, "bytes": base64.b64encode(values.tobytes()).decode()}
        return {**saved, "text": values.astype(str).ravel().tolist()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Coordinate":
        if "text" in saved:
            values = np.array(saved["text"], dtype=str)
        else:
            values = np.frombuffer(base64.b64decode(saved["bytes"]), saved["dtype"]).copy()
        return cls(tuple(saved["dims"]), values.reshape(saved["shape"]), saved["attrs"])


def plain_attributes(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes that describe the values, not how a file stored them, and that strict JSON can hold."""
    plain = {}
    for key, value in attributes.items():
        if str(key).startswith("_") or key in PACKING_ATTRIBUTES or key == "coordinates":
            continue
        try:
            value = value.decode() if isinstance(value, bytes) else value
            plain[str(key)] = json.loads(json.dumps(value, allow_nan=False, default=lambda x: x.tolist()))
        except (AttributeError, TypeError, ValueError):
            continue
    return plain
