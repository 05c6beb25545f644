"""The description of a data set's columns."""

import base64
import copy
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import selectors
from plomdist.data.columns.fields import Coordinate, Field
from plomdist.data.columns.layout import Layout, Part
from plomdist.data.columns.regridding import as_dataset
from plomdist.errors import PlomError

if TYPE_CHECKING:
    import pandas
    import xarray


class Failure(NamedTuple):
    """How the columns show that a run failed."""

    flag: int  # the column that is 1 in such a run, else 0
    outputs: Array  # (n,), True for the columns that it lacks


class Columns(Layout):
    """The names of a data set's n columns, and what their numbers stand for.

    categories: for each column of texts, by index, the texts that its codes 0, 1, 2... stand for.
    mask: (n,), True for a field's cells that have no value in any run; None if there are none.
    failure: None unless runs may fail.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        kept: Any = None,
        coordinates: Mapping[str, Coordinate] | None = None,
        sample_dim: str = "sample",
        categories: Mapping[int, Sequence[str]] | None = None,
        mask: Array | None = None,
    ) -> None:
        super().__init__(parts, kept, coordinates, sample_dim)
        self.categories = {int(index): list(texts) for index, texts in (categories or {}).items()}
        self.mask = mask if mask is not None and mask.any() else None
        self.failure: Failure | None = None

    @classmethod
    def unnamed(cls, count: int) -> "Columns":
        """`count` columns that go by their indices."""
        return cls([Field(None, (int(count),))])

    @classmethod
    def named(cls, names: Iterable[str]) -> "Columns":
        """A table's columns."""
        return cls([list(names)])

    @classmethod
    def joined(cls, pieces: Sequence["Columns"]) -> "Columns":
        """The pieces side by side."""
        starts = np.cumsum([0, *(piece.offsets[-1] for piece in pieces)])
        joined = cls(
            [part for piece in pieces for part in piece.parts],
            np.concatenate([piece.kept + start for piece, start in zip(pieces, starts, strict=False)]),
            {name: value for piece in pieces for name, value in piece.coordinates.items()},
            pieces[0].sample_dim,
        )
        for name, count in Counter(name for name, _ in joined._spans()).items():
            if count > 1:
                raise PlomError(
                    f"The name {name!r} is in more than one of the joined data sets. Rename it in one, or have the "
                    "names prefixed: add --join, or in Python give {'a': first, 'b': second}."
                )
        firsts = np.cumsum([0, *map(len, pieces)]).tolist()
        categories = {
            first + index: texts
            for piece, first in zip(pieces, firsts, strict=False)
            for index, texts in piece.categories.items()
        }
        mask = np.concatenate([np.zeros(len(piece), bool) if piece.mask is None else piece.mask for piece in pieces])
        return (cls.unnamed(len(joined)) if joined.is_unnamed else joined).marked(categories, mask)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Columns) and self.to_json() == other.to_json()

    def resolve(self, selector: Any) -> Array:
        """The indices meant by None (all), an index, name, pattern, range or mask, or a list of those."""
        return selectors.resolve(self, selector)

    def resolve_each(self, items: Sequence[Any]) -> tuple[Array, Array]:
        """`resolve(items)`, and how many columns each item picks."""
        return selectors.resolve_each(self, items)

    def select(self, indices: Array) -> "Columns":
        """The description of these columns alone, numbered from 0."""
        if self.is_unnamed:
            chosen = Columns.unnamed(len(indices))
        elif all(isinstance(part, list) for part in self.parts):
            chosen = Columns.named(self.labels(indices))
        else:
            cells = self._cells(indices)
            breaks = np.flatnonzero(np.diff(cells) != 1)
            kept = np.column_stack([cells[np.r_[0, breaks + 1]], cells[np.r_[breaks, -1]] + 1])
            chosen = Columns(self.parts, kept, self.coordinates, self.sample_dim)
        if self.failure and self.failure.flag in indices:
            chosen.failure = Failure(int(np.argmax(indices == self.failure.flag)), self.failure.outputs[indices])
        return chosen.marked(self.categories_among(indices), self.masked(indices))

    def marked(self, categories: Mapping[int, list[str]] | None = None, mask: Array | None = None) -> "Columns":
        """A copy with further categories, or further masked cells."""
        marked = copy.copy(self)
        marked.categories = {**self.categories, **(categories or {})}
        if mask is not None and mask.any():
            marked.mask = mask if self.mask is None else mask | self.mask
        return marked

    def refuse_masked(self, indices: Array, masked: Any = None) -> None:
        """Refuse outputs that are all masked cells. Data that were not yet fitted need their own `masked`, (k,)."""
        if len(indices) and (self.masked(indices) if masked is None else masked).all():
            others = f", like the other {len(indices) - 1:,} named" * (len(indices) > 1)
            raise PlomError(f"{self.label(indices[0])} is masked{others}: no run has a value there. Name another cell.")

    def masked(self, indices: Any) -> Array:
        """For each of these columns, whether it is masked."""
        return np.zeros(len(indices), bool) if self.mask is None else self.mask[np.asarray(indices, np.int64)]

    def lost(self, indices: Any) -> Array:
        """For each of these columns, whether a failed run lacks it."""
        return self.failure.outputs[np.asarray(indices, np.int64)] if self.failure else np.zeros(len(indices), bool)

    def categories_among(self, indices: Any) -> dict[int, list[str]]:
        """The texts of those of the columns `indices` that are categories, by position in `indices`."""
        places = np.flatnonzero(np.isin(indices, list(self.categories))).tolist() if self.categories else []
        return {place: self.categories[int(indices[place])] for place in places}

    def encode(self, indices: Any, values: Any) -> Array:
        """`values`, (..., len(indices)), as floats: a category's text becomes its code.

        A code stays as it is, unless it could be taken for one of the texts, as among "1", "2" and "4".
        """
        if not (categories := self.categories_among(indices)):
            return np.asarray(values, float)
        cells = np.array(values, object, ndmin=1)
        table = cells.reshape(-1, len(indices))
        for place, texts in categories.items():
            codes: dict[Any, int] = {text: code for code, text in enumerate(texts)}
            codes |= {float(text): code for text, code in codes.items() if re.fullmatch(r"-?\d+(\.\d+)?", text)}
            if codes.keys().isdisjoint(range(len(texts))):
                codes |= {code: code for code in range(len(texts))}
            if unknown := [cell for cell in table[:, place] if cell not in codes]:
                raise PlomError(
                    f"{unknown[0]!r} is not a category of {self.label(indices[place])!r}. "
                    f"Give one of {', '.join(map(repr, texts))}."
                )
            table[:, place] = [codes[cell] for cell in table[:, place]]
        return table.astype(float).reshape(cells.shape)

    def level(self, selector: Any) -> tuple[int, int] | None:
        """The column and the code that a text such as "material=steel" stands for; None for any other selector."""
        if isinstance(selector, str) and selector not in self.spans:
            for index in self.categories:
                if match := re.fullmatch(rf"{re.escape(self.label(index))}\s*==?\s*(.+)", selector.strip()):
                    return index, int(self.encode([index], [match[1]])[0])
        return None

    def to_json(self) -> dict[str, Any]:
        """As a store records them."""
        saved: dict[str, Any] = {
            "parts": [part.to_json() if isinstance(part, Field) else part for part in self.parts],
            "runs": self.kept.tolist(),
            "coordinates": {name: value.to_json() for name, value in self.coordinates.items()},
            "sample_dim": self.sample_dim,
        }
        if self.categories:
            saved["categories"] = [[*item] for item in sorted(self.categories.items())]
        if self.mask is not None:
            saved["mask"] = _packed(self.mask)
        if self.failure:
            saved["failure"] = [self.failure.flag, _packed(self.failure.outputs)]
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Columns":
        """The inverse of `to_json`."""
        parts = [Field.from_json(part) if isinstance(part, dict) else list(part) for part in saved["parts"]]
        coordinates = {name: Coordinate.from_json(value) for name, value in saved["coordinates"].items()}
        columns = cls(parts, saved["runs"], coordinates, saved["sample_dim"], dict(saved.get("categories", ())))
        if "mask" in saved:
            columns.mask = _unpacked(saved["mask"], len(columns))
        if "failure" in saved:
            columns.failure = Failure(saved["failure"][0], _unpacked(saved["failure"][1], len(columns)))
        return columns

    def to_pandas(self, values: Array, indices: Any) -> "pandas.DataFrame":
        """`values`, whose columns are the columns `indices`, under their names, and with categories as text."""
        import pandas

        names = np.asarray(indices) if self.is_unnamed else self.labels(indices)
        frame = pandas.DataFrame(values, columns=names, copy=False)
        for place, texts in self.categories_among(indices).items():
            frame.isetitem(place, pandas.Categorical(as_texts(values[:, place], texts, None), texts))
        return frame

    def to_xarray(self, values: Any, indices: Any) -> "xarray.Dataset":
        """`values` (NumPy or dask), whose columns are the columns `indices`, as variables."""
        dataset = as_dataset(self, values, np.asarray(indices, np.int64))
        for place, texts in self.categories_among(indices).items():
            if (name := self.label(indices[place])) in dataset:
                dataset[name] = (self.sample_dim, as_texts(np.asarray(values[:, place]), texts))
        return dataset


def _packed(mask: Array) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, count: int) -> Array:
    return np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8), count=count).astype(bool)


def as_texts(codes: Array, texts: list[str], absent: str | None = "") -> Array:
    """The text of each code, and `absent` for NaN."""
    return np.array([*texts, absent])[np.rint(np.nan_to_num(codes, nan=len(texts))).astype(np.int64)]
