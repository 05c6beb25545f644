"""From what a user wrote to column indices."""

import difflib
import fnmatch
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns.layout import Layout
from plomdist.errors import PlomError

_INDEX = re.compile(r"-?\d+")
_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?(?::(-?[1-9]\d*)?)?")
_SUBSCRIPT = re.compile(r"(.+)\[([-\d:, ]+)\]")


def resolve(columns: Layout, selector: Any) -> Array:
    """The indices, (k,), of the columns that `selector` picks, in its order."""
    count = len(columns)
    if selector is None:
        return np.arange(count, dtype=np.int64)
    if isinstance(selector, str):
        return _from_text(columns, selector)
    if isinstance(selector, slice):
        return _from_slice(columns, selector)
    if isinstance(selector, range):
        return _checked(np.arange(selector.start, selector.stop, selector.step), count)
    if isinstance(selector, int | np.integer) and not isinstance(selector, bool):
        return _checked(np.array([selector]), count)
    if not isinstance(selector, Iterable):
        raise PlomError(f"{selector!r} is not a column. Give a name or a 0-based whole number.")

    items: Any = np.array(selector, ndmin=1) if hasattr(selector, "__array__") else list(selector)
    if isinstance(items, list) and set(map(type, items)) in ({int}, {np.int64}, {bool}, {np.bool_}):
        items = np.array(items)
    if isinstance(items, np.ndarray) and items.dtype.kind in "iu":
        return _checked(items.ravel(), count)
    if isinstance(items, np.ndarray) and items.dtype.kind == "b":
        if items.shape != (count,):
            raise PlomError(f"A mask of columns needs {count:,} entries, and this one has {items.size:,}.")
        return np.flatnonzero(items)
    return resolve_each(columns, items)[0]


def resolve_each(columns: Layout, selectors: Any) -> tuple[Array, Array]:
    """The columns of all the selectors, and how many each one picks. Quick for long lists of labels."""
    if len(selectors) > 100:
        cells = [_cell(columns, item) if isinstance(item, str) else None for item in selectors]
        if None not in cells and len(found := columns.indices_of(np.array(cells))) == len(cells):
            return found, np.ones(len(found), np.int64)
        if all(isinstance(item, str) and item.isdecimal() and item not in columns.spans for item in selectors):
            return _checked(np.array(list(map(int, selectors))), len(columns)), np.ones(len(cells), np.int64)
    picks = [resolve(columns, item) for item in selectors]
    return np.concatenate([np.empty(0, np.int64), *picks]), np.array(list(map(len, picks)), np.int64)


def _cell(columns: Layout, label: str) -> int | None:
    """The cell that has exactly this label, if any."""
    if label in columns.spans:
        start, shape = columns.spans[label]
        return None if shape else start
    name, _, subscript = label.rpartition("[")
    start, shape = columns.spans.get(name, (0, ()))
    entries, offset = subscript[:-1].split(","), 0
    if len(entries) != len(shape) or not label.endswith("]"):
        return None
    for entry, size in zip(entries, shape, strict=True):
        if not entry.isdecimal() or int(entry) >= size:
            return None
        offset = offset * size + int(entry)
    return start + offset


def as_slice(text: str) -> slice | None:
    """The slice written as `A:B` or `A:B:STEP`, if that is what `text` is."""
    match = _RANGE.fullmatch(text.replace(" ", ""))
    return slice(*(None if part is None else int(part) for part in match.groups())) if match else None


def _checked(indices: Array, count: int) -> Array:
    outside = (indices >= count) | (indices < -count)
    if outside.any():
        raise PlomError(
            f"There is no column {indices[outside][0]}: the data have {count:,} columns, "
            f"numbered from 0 to {count - 1}."
        )
    indices = indices.astype(np.int64)
    return np.where(indices < 0, indices + count, indices)


def _from_slice(columns: Layout, span: slice) -> Array:
    """As in pandas, a range of numbers stops before its end, and a range of names includes it."""
    start = int(_from_text(columns, span.start)[0]) if isinstance(span.start, str) else span.start
    stop = int(_from_text(columns, span.stop)[-1]) + 1 if isinstance(span.stop, str) else span.stop
    return np.arange(*slice(start, stop, span.step).indices(len(columns)), dtype=np.int64)


def _from_text(columns: Layout, text: str) -> Array:
    spans = columns.spans
    if text not in spans:
        text = unicodedata.normalize("NFC", text.strip())
    if text in spans:
        found = _of_names(columns, [text])
    elif _INDEX.fullmatch(text):
        found = _checked(np.array([int(text)]), len(columns))
    elif span := as_slice(text):
        found = _from_slice(columns, span)
    elif (match := _SUBSCRIPT.fullmatch(text)) and spans.get(match[1], (0, ()))[1]:
        found = _within_field(columns, match[1], match[2])
    elif text.count(":") == 1 and all(not end or end in spans for end in text.split(":")):
        found = _from_slice(columns, slice(*(end or None for end in text.split(":"))))
    elif same := [name for name in spans if unicodedata.normalize("NFC", name.strip()) == text]:
        found = _of_names(columns, same[:1])
    elif matches := [name for name in spans if fnmatch.fnmatchcase(name, text)]:
        found = _of_names(columns, matches)
    elif len(items := [item for item in re.split(r",(?![^\[]*\])", text) if item.strip()]) > 1:
        found = resolve(columns, items)
    else:
        raise PlomError(f"There is no column {text!r}. {_advice(columns, text)}")
    if not len(found):
        raise PlomError(f"{text!r} picks none of the {len(columns):,} columns that were kept.")
    return found


def _of_names(columns: Layout, names: list[str]) -> Array:
    spans = (columns.spans[name] for name in names)
    return columns.indices_of(np.concatenate([start + np.arange(math.prod(shape)) for start, shape in spans]))


def _within_field(columns: Layout, name: str, subscript: str) -> Array:
    start, shape = columns.spans[name]
    entries = subscript.split(",")
    entries += [":"] * (len(shape) - len(entries))
    try:
        along = [
            np.atleast_1d(range(size)[as_slice(entry) or int(entry)]).astype(np.int64)
            for size, entry in zip(shape, entries, strict=True)
        ]
    except (IndexError, ValueError):
        raise PlomError(f"There is no column {name}[{subscript}]: {name} has the shape {shape}.") from None
    return columns.indices_of(start + np.ravel_multi_index(np.ix_(*along), shape).ravel())


def _advice(columns: Layout, text: str) -> str:
    names = list(columns.spans)
    if not names:
        return f"The columns have no names: use the numbers 0 to {len(columns) - 1}."
    folded = {name.casefold(): name for name in names[:20_000]}
    if close := difflib.get_close_matches(text.casefold(), folded):
        return f"Did you mean {' or '.join(repr(folded[name]) for name in close)}?"
    return f"The names are {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else '.'}"
