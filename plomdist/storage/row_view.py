"""Some rows of an array that may be in a store. They are read only when they are asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.storage.chunks import StoredArray


class RowView:
    """`view[a:b]` is an array. `rows` picks from `source`; by default, all its rows."""

    ndim = 2

    def __init__(self, source: Array | StoredArray, rows: range | Array | None = None) -> None:
        self.source, self.rows = source, range(source.shape[0]) if rows is None else rows
        self.shape, self.dtype = (len(self.rows), source.shape[1]), np.dtype(source.dtype)
        self._last: tuple[int, Array] | None = None  # readers often ask for a chunk in several slices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: Any) -> Array:
        rows, source = self.rows[span[0] if isinstance(span, tuple) else span], self.source
        if not isinstance(rows, range) or rows.step != 1 or not rows:
            return source[np.asarray(rows, np.int64)]
        if not isinstance(source, StoredArray):
            return source[rows.start : rows.stop]
        parts = []
        for index in range(rows.start // source.chunk_rows, (rows.stop - 1) // source.chunk_rows + 1):
            last = self._last
            self._last = last = last if last and last[0] == index else (index, source.read_chunk(index))
            parts.append(
                last[1][max(rows.start - index * source.chunk_rows, 0) : rows.stop - index * source.chunk_rows]
            )
        return np.concatenate(parts)

    def part(self, rows: slice | Array) -> "RowView":
        """A view of some of these rows: a slice of them, or those at the places given, from 0 up."""
        if isinstance(self.rows, range) and not isinstance(rows, slice):
            return RowView(self.source, self.rows.start + self.rows.step * rows)
        return RowView(self.source, self.rows[rows])  # type: ignore[index, arg-type]

    def tiles(self, height: int) -> Iterator[Array]:
        """All the rows, so many at a time."""
        reader = self.part(slice(None))  # its chunk is its own, and is freed at the end
        return (reader[rows] for rows in slices(len(self), height))

    @property
    def selection(self) -> Any:
        """Which rows these are, for a digest."""
        return [self.rows.start, self.rows.stop, self.rows.step] if isinstance(self.rows, range) else self.rows

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_last": None}
