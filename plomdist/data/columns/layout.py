"""Where each column lies: in which field or table, and under what name."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.fields import Coordinate, Field

Part = Field | list[str]


class Layout:
    """Parts side by side, each a field or a table's names.

    The parts' cells are numbered consecutively. `kept` lists, as [start, stop) pairs, the cells that are
    the columns, so that a field which lost some of its cells still costs no memory per column.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        kept: Any = None,
        coordinates: Mapping[str, Coordinate] | None = None,
        sample_dim: str = "sample",
    ) -> None:
        self.parts = list(parts)
        self.coordinates = dict(coordinates or {})
        self.sample_dim = sample_dim
        self.offsets = np.cumsum([0, *map(len, self.parts)])
        self.kept = np.array([[0, self.offsets[-1]]] if kept is None else kept, np.int64).reshape(-1, 2)
        self._firsts = np.concatenate([[0], np.cumsum(self.kept[:, 1] - self.kept[:, 0])])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __repr__(self) -> str:
        shown = ", ".join(self.labels(range(min(len(self), 6))))
        return f"<{len(self):,} columns: {shown}{', ...' if len(self) > 6 else ''}>"

    @property
    def is_unnamed(self) -> bool:
        """Whether the columns have only their indices."""
        return all(isinstance(part, Field) and part.name is None for part in self.parts)

    @cached_property
    def names(self) -> list[str] | None:
        """Every column's name if the data are a table, else None."""
        if any(isinstance(part, Field) and part.shape for part in self.parts):
            return None
        return self.labels(range(len(self)))

    def label(self, index: int) -> str:
        """A table column's name, `u[3,4]` within a field, or else the index."""
        return self.labels([index])[0]

    def labels(self, indices: Any) -> list[str]:
        """The `label` of each of these columns."""
        indices = np.asarray(indices, np.int64)
        owners, offsets = self.locate(indices)
        labels = []
        for index, owner, offset in zip(indices.tolist(), owners.tolist(), offsets.tolist(), strict=True):
            part = self.parts[owner]
            if isinstance(part, Field):
                labels.append(str(index) if part.name is None else part.label(offset))
            else:
                labels.append(part[offset])
        return labels

    def headings(self, indices: Any) -> list[str]:
        """The labels for a table's header, where bare numbers would pass for a row of data."""
        return [f"column_{label}" if self.is_unnamed else label for label in self.labels(indices)]

    def in_fields(self, indices: Array) -> Array:
        """For each column, whether it is a cell of a named field."""
        gridded = [isinstance(part, Field) and part.name is not None and len(part) > 1 for part in self.parts]
        return np.array(gridded)[self.locate(indices)[0]]

    def locate(self, indices: Array) -> tuple[Array, Array]:
        """For each column, its part's number and its offset in that part."""
        cells = self._cells(indices)
        owners = np.searchsorted(self.offsets, cells, "right") - 1
        return owners, cells - self.offsets[owners]

    def indices_of(self, cells: Array) -> Array:
        """The columns at these cells, skipping cells that were left out."""
        by_start = np.argsort(self.kept[:, 0])
        pair = by_start[np.searchsorted(self.kept[by_start, 0], cells, "right") - 1]
        inside = (cells >= self.kept[pair, 0]) & (cells < self.kept[pair, 1])
        return (self._firsts[pair] + cells - self.kept[pair, 0])[inside]

    @cached_property
    def spans(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        """For each name, its first cell and its shape."""
        return dict(self._spans())

    def _cells(self, indices: Array) -> Array:
        pair = np.searchsorted(self._firsts, indices, "right") - 1
        return self.kept[pair, 0] + indices - self._firsts[pair]

    def _spans(self) -> Iterator[tuple[str, tuple[int, tuple[int, ...]]]]:
        for part, start in zip(self.parts, self.offsets.tolist(), strict=False):
            if isinstance(part, list):
                yield from ((name, (start + offset, ())) for offset, name in enumerate(part))
            elif part.name is not None:
                yield part.name, (start, part.shape)
