"""What a reader is told, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Field
from plomdist.data.readers.source import Joined, Source
from plomdist.errors import PlomError


@dataclass(frozen=True)
class Options:
    """The arguments of `read` that say how a file is laid out."""

    variables: Sequence[str] | None = None
    sheet: str | int | None = None
    samples_in_columns: bool = False
    sample_dim: str | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    storage_options: dict[str, Any] | None = None
    numbered_header: bool = True  # whether a first row of 0, 1, 2... may be a header

    def sample_axis(self, dimensions: int) -> int:
        return dimensions - 1 if self.samples_in_columns else 0


class UnclearError(PlomError):
    """Its arguments are a whole refusal, and a second remedy for files that are read with options."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True)
class Flaw:
    """Why a table's column may be unfit to learn from: "counter", "empty", "text" or "missing"."""

    kind: str
    rows: dict[int, str] = field(default_factory=dict)  # where the cells at fault are, in words


@dataclass(frozen=True, eq=False)
class Failures:
    """The runs that failed. Their outputs hold finite stand-ins, which are not to be learned from."""

    flag: int  # the added column: 1 in a failed run, else 0
    columns: Array  # the indices of the outputs that a failed run lacks
    rows: Array  # (N,), True in a failed run


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Data ready to be read in blocks. `notes` say what was left out, and `origin` where it came from."""

    source: Source
    columns: Columns
    origin: str
    notes: list[str] = field(default_factory=list)
    flaws: dict[int, list[Flaw]] = field(default_factory=dict)
    is_one_array: bool = False  # and so has no name of its own
    paths: tuple[Path, ...] = field(default=(), kw_only=True)  # set by `read`, so that no output replaces them
    weights: Array | None = None  # (N,), positive, with a mean of 1
    failures: Failures | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def to_numpy(self) -> Array:
        return self.source.read(slice(None), slice(None))

    def __repr__(self) -> str:
        return "\n".join([f"{self.origin}: {self.shape[0]:,} rows, {self.columns!r}", *self.notes])

    def called(self, name: str, *, prefix: bool = False) -> "Dataset":
        """Make plain columns one variable `name`. With `prefix`, other names become `name.old`."""
        columns, parts = self.columns, self.columns.parts
        if columns.is_unnamed or self.is_one_array:
            shape = getattr(self.source, "field_shape", (len(columns),))
            return replace(self, columns=Columns([Field(name, shape)]))
        if not prefix:
            return self
        if len(parts) == 1 and isinstance(parts[0], Field):
            parts = [replace(parts[0], name=name)]
        elif len(parts) == len(parts[0]) == 1:
            parts = [[name]]
        else:
            parts = [
                replace(part, name=part.name and f"{name}.{part.name}")
                if isinstance(part, Field)
                else [f"{name}.{old}" for old in part]
                for part in parts
            ]
        return replace(self, columns=Columns(parts, columns.runs, columns.coordinates, columns.sample_dim))


def join(pieces: Sequence[Dataset], origin: str | None = None) -> Dataset:
    """The pieces side by side."""
    if not pieces:
        raise PlomError("There are no data to read: the list of arrays is empty.")
    if len({piece.shape[0] for piece in pieces}) > 1:
        counts = listed([f"{piece.origin} has {piece.shape[0]:,}" for piece in pieces])
        raise PlomError(
            f"Joined arrays need the same number of samples, but {counts}. Pick those that belong together "
            f"with {option('variables')}; if the samples run along the last axis, use "
            f"{option('samples_in_columns')}."
        )
    starts = np.cumsum([0, *(piece.shape[1] for piece in pieces)]).tolist()
    return Dataset(
        Joined([piece.source for piece in pieces]) if len(pieces) > 1 else pieces[0].source,
        Columns.joined([piece.columns for piece in pieces]),
        origin or " + ".join(piece.origin for piece in pieces),
        [note for piece in pieces for note in piece.notes],
        {start + i: flaws for p, start in zip(pieces, starts, strict=False) for i, flaws in p.flaws.items()},
    )


def option(name: str, value: object = None) -> str:
    """An option as both kinds of user write it."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{flag} (in Python, {name}=)"
    return f"{flag} {value} (in Python, {name}={value!r})"


def listed(items: Sequence[str], limit: int = 6) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
