"""The array type, and the cutting of an axis into pieces."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def slices(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
