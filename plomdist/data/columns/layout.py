"""The description of a data set's columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.fields import Coordinate, Field
from plomdist.data.columns.labelled import as_dataset
from plomdist.data.columns.selectors import resolve, resolve_each
from plomdist.errors import PlomError

if TYPE_CHECKING:
    import pandas
    import xarray

Part = Field | list[str]


class Columns:
    """Parts side by side, each a field or a table's names.

    The parts' cells are numbered consecutively. `runs` lists, as [start, stop) pairs, the cells that are
    the columns, so that a field which lost some of its cells still costs no memory per column.

    categories: for each column of texts, by index, the texts that its codes 0, 1, 2... stand for.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        runs: Any = None,
        coordinates: Mapping[str, Coordinate] | None = None,
        sample_dim: str = "sample",
        categories: Mapping[int, Sequence[str]] | None = None,
    ) -> None:
        self.categories = {int(index): list(texts) for index, texts in (categories or {}).items()}
        self.parts = list(parts)
        self.coordinates = dict(coordinates or {})
        self.sample_dim = sample_dim
        self.offsets = np.cumsum([0, *map(len, self.parts)])
        self.runs = np.array([[0, self.offsets[-1]]] if runs is None else runs, np.int64).reshape(-1, 2)
        self._run_offsets = np.concatenate([[0], np.cumsum(self.runs[:, 1] - self.runs[:, 0])])

    @classmethod
    def unnamed(cls, count: int) -> "Columns":
        return cls([Field(None, (int(count),))])

    @classmethod
    def named(cls, names: Iterable[str]) -> "Columns":
        return cls([list(names)])

    @classmethod
    def joined(cls, pieces: Sequence["Columns"]) -> "Columns":
        starts = np.cumsum([0, *(piece.offsets[-1] for piece in pieces)])
        joined = cls(
            [part for piece in pieces for part in piece.parts],
            np.concatenate([piece.runs + start for piece, start in zip(pieces, starts, strict=False)]),
            {name: value for piece in pieces for name, value in piece.coordinates.items()},
            pieces[0].sample_dim,
        )
        for name, count in Counter(name for name, _ in joined._spans()).items():
            if count > 1:
                raise PlomError(
                    f"The name {name!r} is in more than one of the joined data sets. Rename it in one, "
                    "or join them in Python as {'a': first, 'b': second}, which prefixes the names."
                )
        joined = cls.unnamed(len(joined)) if joined.is_unnamed else joined
        firsts = np.cumsum([0, *map(len, pieces)]).tolist()
        joined.categories = {
            first + index: texts
            for piece, first in zip(pieces, firsts, strict=False)
            for index, texts in piece.categories.items()
        }
        return joined

    def __len__(self) -> int:
        return int(self._run_offsets[-1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        shown = ", ".join(self.labels(range(min(len(self), 6))))
        return f"<{len(self):,} columns: {shown}{', ...' if len(self) > 6 else ''}>"

    @property
    def is_unnamed(self) -> bool:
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

    def resolve(self, selector: Any) -> Array:
        """The indices meant by None (all), an index, name, pattern, range or mask, or a list of those."""
        return resolve(self, selector)

    def resolve_each(self, selectors: Sequence[Any]) -> tuple[Array, Array]:
        """`resolve(selectors)`, and how many columns each selector picks."""
        return resolve_each(self, selectors)

    def select(self, indices: Array) -> "Columns":
        """The description of these columns alone, numbered from 0."""
        chosen = self._layout_of(indices)
        chosen.categories = self.categories_among(indices)
        return chosen

    def categories_among(self, indices: Any) -> dict[int, list[str]]:
        """The texts of those of the columns `indices` that are categories, by position in `indices`."""
        places = np.flatnonzero(np.isin(indices, list(self.categories))).tolist()
        return {place: self.categories[int(indices[place])] for place in places}

    def encode(self, indices: Any, values: Any) -> Array:
        """`values`, (..., len(indices)), as floats: a category's text becomes its code. A code stays as it is."""
        if not (categories := self.categories_among(indices)):
            return np.asarray(values, float)
        cells = np.array(values, object, ndmin=1)
        table = cells.reshape(-1, len(indices))
        for place, texts in categories.items():
            codes: dict[Any, int] = {code: code for code in range(len(texts))}
            codes |= {text: code for code, text in enumerate(texts)}
            if unknown := [cell for cell in table[:, place] if cell not in codes]:
                raise PlomError(
                    f"{unknown[0]!r} is not a category of {self.label(indices[place])!r}. "
                    f"Give one of {', '.join(map(repr, texts))}."
                )
            table[:, place] = [codes[cell] for cell in table[:, place]]
        return table.astype(float).reshape(cells.shape)

    def _layout_of(self, indices: Array) -> "Columns":
        if self.is_unnamed:
            return Columns.unnamed(len(indices))
        if all(isinstance(part, list) for part in self.parts):
            return Columns.named(self.labels(indices))
        cells = self._cells(indices)
        breaks = np.flatnonzero(np.diff(cells) != 1)
        runs = np.column_stack([cells[np.r_[0, breaks + 1]], cells[np.r_[breaks, -1]] + 1])
        return Columns(self.parts, runs, self.coordinates, self.sample_dim)

    def locate(self, indices: Array) -> tuple[Array, Array]:
        """For each column, its part's number and its offset in that part."""
        cells = self._cells(indices)
        owners = np.searchsorted(self.offsets, cells, "right") - 1
        return owners, cells - self.offsets[owners]

    def indices_of(self, cells: Array) -> Array:
        """The columns at these cells, skipping cells that were left out."""
        by_start = np.argsort(self.runs[:, 0])
        run = by_start[np.searchsorted(self.runs[by_start, 0], cells, "right") - 1]
        kept = (cells >= self.runs[run, 0]) & (cells < self.runs[run, 1])
        return (self._run_offsets[run] + cells - self.runs[run, 0])[kept]

    @cached_property
    def spans(self) -> dict[str, tuple[int, tuple[int, ...]]]:
        """For each name, its first cell and its shape."""
        return dict(self._spans())

    def to_json(self) -> dict[str, Any]:
        return {
            "parts": [part.to_json() if isinstance(part, Field) else part for part in self.parts],
            "runs": self.runs.tolist(),
            "coordinates": {name: value.to_json() for name, value in self.coordinates.items()},
            "sample_dim": self.sample_dim,
            **({"categories": [[*item] for item in sorted(self.categories.items())]} if self.categories else {}),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Columns":
        parts = [Field.from_json(part) if isinstance(part, dict) else list(part) for part in saved["parts"]]
        coordinates = {name: Coordinate.from_json(value) for name, value in saved["coordinates"].items()}
        return cls(parts, saved["runs"], coordinates, saved["sample_dim"], dict(saved.get("categories", ())))

    def to_pandas(self, values: Array, indices: Any) -> "pandas.DataFrame":
        """`values`, whose columns are the columns `indices`, under their names."""
        import pandas

        names = np.asarray(indices) if self.is_unnamed else self.labels(indices)
        return pandas.DataFrame(values, columns=names, copy=False)

    def to_xarray(self, values: Any, indices: Any) -> "xarray.Dataset":
        """`values` (NumPy or dask), whose columns are the columns `indices`, as variables."""
        return as_dataset(self, values, np.asarray(indices, np.int64))

    def _cells(self, indices: Array) -> Array:
        run = np.searchsorted(self._run_offsets, indices, "right") - 1
        return self.runs[run, 0] + indices - self._run_offsets[run]

    def _spans(self) -> Iterator[tuple[str, tuple[int, tuple[int, ...]]]]:
        for part, start in zip(self.parts, self.offsets.tolist(), strict=False):
            if isinstance(part, list):
                yield from ((name, (start + offset, ())) for offset, name in enumerate(part))
            elif part.name is not None:
                yield part.name, (start, part.shape)
