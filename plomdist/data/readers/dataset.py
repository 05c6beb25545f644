"""What a reader is told, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Field
from plomdist.data.readers.gridded import Gridded
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.source import Joined, Source
from plomdist.errors import PlomError


@dataclass(frozen=True)
class Options:
    """The arguments of `read`, and two more for the package's own use."""

    columns: Any = None
    drop: Any = None
    rows: Any = None
    categories: Any = None
    weights: Any = None
    accept_fill: bool = False
    variables: Sequence[str] | None = None
    sheet: str | int | None = None
    samples_in_columns: bool = False
    sample_dim: str | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    storage_options: dict[str, Any] | None = None
    na_values: frozenset[str] = frozenset()
    missing: str = "refuse"
    stack: bool = False
    join: bool = False
    numbered_header: bool = True  # whether a first row of numbers may be a header
    single_run: bool = False  # all that the file holds is one row

    @property
    def keeps_empty_rows(self) -> bool:
        """Whether a table's line such as `,,,` is a masked row of a grid or a failed run, and not just a gap."""
        return self.single_run or self.missing == "failed"

    def sample_axis(self, dimensions: int) -> int | None:
        """The axis that counts the samples, in an array of so many dimensions."""
        return None if self.single_run else dimensions - 1 if self.samples_in_columns else 0


@dataclass(frozen=True)
class Flaw:
    """Why a table's column is not plain numbers: "counter", "label", "category", "empty", "text" or "missing"."""

    kind: str
    rows: dict[int, str] = field(default_factory=dict)  # where the cells at fault are, in words


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """N rows of data, ready to be read in blocks. `notes` say what was left out, and `origin` where it came from."""

    source: Source
    columns: Columns
    origin: str
    notes: list[str] = field(default_factory=list)
    flaws: dict[int, list[Flaw]] = field(default_factory=dict)
    texts: dict[int, list[str]] = field(default_factory=dict)  # every cell of the columns that hold words
    row_names: list[str] | None = None  # of run files, or from an index
    is_one_array: bool = False  # and so has no name of its own
    paths: tuple[Path, ...] = ()  # set by `read`, so that no output replaces them
    weights: Array | None = None  # (N,), positive, with a mean of 1
    suggested: Array | None = None  # (N,), True for runs whose inputs were chosen, and not drawn from their law

    @property
    def shape(self) -> tuple[int, int]:
        """(N, n)."""
        """(rows, columns)."""
        return self.source.shape

    @property
    def failed(self) -> Array:
        """(N,), True for a run that failed. In `source`, its outputs are finite stand-ins."""
        failure = self.columns.failure
        return self.column(failure.flag) == 1 if failure else np.zeros(self.shape[0], bool)

    def to_numpy(self) -> Array:
        """All the values, (N, n): codes for categories, and NaN in masked cells and failed runs' outputs."""
        values = self.source.read(slice(None), slice(None))
        if self.columns.mask is not None:
            values[:, self.columns.mask] = np.nan
        if failure := self.columns.failure:
            values[np.ix_(values[:, failure.flag] == 1, failure.outputs)] = np.nan
        return values

    def __repr__(self) -> str:
        return "\n".join([f"{self.origin}: {self.shape[0]:,} rows, {self.columns!r}", *self.notes])

    def column(self, index: int) -> Array:
        """One column, (N,)."""
        return self.source.read(slice(None), slice(index, index + 1))[:, 0]

    def flawed(self, kind: str) -> dict[int, dict[int, str]]:
        """The columns with this flaw, and its rows in each."""
        return {i: flaw.rows for i, flaws in sorted(self.flaws.items()) for flaw in flaws if flaw.kind == kind}

    def quoted(self, indices: Any) -> str:
        """Some columns' names, for a message."""
        labels = self.columns.labels(indices[:6])
        return listed(labels if self.columns.is_unnamed else [repr(label) for label in labels], count=len(indices))

    def noting(self, *notes: str) -> "Dataset":
        """A copy with further notes."""
        """A copy with further notes."""
        return replace(self, notes=[*self.notes, *notes])

    def called(self, name: str, *, prefix: bool = False) -> "Dataset":
        """Make plain columns one variable `name`. With `prefix`, other names become `name.old`."""
        old = self.columns
        parts, kept = old.parts, old.kept
        if old.is_unnamed or self.is_one_array:
            plain = () if self.texts and len(old) == 1 else self.source.field_shape
            parts = [Field(name, plain) if old.is_unnamed else replace(parts[0], name=name)]  # type: ignore[type-var]
        elif not prefix:
            return self
        elif len(parts) == 1 and isinstance(parts[0], Field):
            parts = [replace(parts[0], name=name)]
        elif len(parts) == len(parts[0]) == 1:
            parts = [[name]]
        else:
            parts = [
                replace(part, name=part.name and f"{name}.{part.name}")
                if isinstance(part, Field)
                else [f"{name}.{own}" for own in part]
                for part in parts
            ]
        return replace(self, columns=Columns(parts, kept, old.coordinates, old.sample_dim, old.categories, old.mask))


def from_array(source: Gridded, origin: str) -> Dataset:
    """A matrix has plain columns. With more dimensions, it is a field, so that it keeps its shape."""
    if len(source.field_shape) > 1:
        return Dataset(source, Columns([Field("samples", source.field_shape)]), origin, is_one_array=True)
    return Dataset(source, Columns.unnamed(source.shape[1]), origin)


def join(pieces: Sequence[Dataset], origin: str | None = None) -> Dataset:
    """The pieces side by side."""
    if not pieces:
        raise PlomError("There are no data to read: the list of arrays is empty.")
    if len({piece.shape[0] for piece in pieces}) > 1:
        counts = listed([f"{piece.origin} has {piece.shape[0]:,}" for piece in pieces])
        raise PlomError(
            f"Joined arrays need the same number of samples, but {counts}. Pick those that belong together "
            f"with {option('variables')}; if the samples run along the last axis, use "
            f"{option('samples_in_columns', True)}."
        )
    if len(pieces) > 1 and any(piece.columns.failure or piece.weights is not None for piece in pieces):
        raise PlomError("Weights and failed runs belong to the whole data. Give them to the `read` that joins it.")
    placed = list(zip(pieces, np.cumsum([0, *(piece.shape[1] for piece in pieces)]).tolist(), strict=False))
    return replace(
        pieces[0],
        source=Joined([piece.source for piece in pieces]) if len(pieces) > 1 else pieces[0].source,
        columns=Columns.joined([piece.columns for piece in pieces]),
        origin=origin or " + ".join(dict.fromkeys(piece.origin for piece in pieces)),
        notes=list(dict.fromkeys(note for piece in pieces for note in piece.notes)),
        flaws={start + i: flaws for piece, start in placed for i, flaws in piece.flaws.items()},
        texts={start + i: cells for piece, start in placed for i, cells in piece.texts.items()},
        row_names=next((piece.row_names for piece in pieces if piece.row_names), None),
        suggested=next((piece.suggested for piece in pieces if piece.suggested is not None), None),
        is_one_array=False,
    )
