"""A table's columns: their names, and which of them are not fit to learn from."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.data.readers.dataset import Dataset, Flaw, listed
from plomdist.data.readers.gridded import Sliceable

_COUNTER = re.compile(
    r"#?\s*(|num|no\.?|nr\.?|number|id|idx|index|unnamed: 0|(row|run|sample|case)[ _]?(id|no\.?|number|#)?)",
    re.IGNORECASE,
)


def from_table(
    values: Array,
    names: list[str] | None,
    texts: dict[int, dict[int, str]],
    place: Callable[[int], str],
    origin: str,
    notes: list[str],
    *,
    saved: bool,
) -> Dataset:
    """`texts` has the cells that are not numbers, by column and row, and `place` says where a row is.

    A first column of 1, 2, 3... is taken for a row counter, whatever its name, only in a `saved` table.
    """
    flaws: dict[int, list[Flaw]] = {}
    absent = np.isnan(values)
    empty = np.asarray(absent.all(axis=0))
    for column in np.flatnonzero(absent.any(axis=0)).tolist():
        text = texts.get(column, {})
        if empty[column] and not text:
            flaws[column] = [Flaw("empty")]
            continue
        missing = {row: place(row) for row in np.flatnonzero(absent[:, column]).tolist() if row not in text}
        cells = {row: f"{cell!r} in {place(row)}" for row, cell in text.items()}
        flaws[column] = [Flaw("text", cells), Flaw("missing", missing)]

    first = int(np.argmin(empty))
    if len(values) > 2 and (~empty).sum() > 1:
        named = [i for i, name in enumerate(names or ()) if _COUNTER.fullmatch(name.strip())]
        for column in {first, *named}:
            if _counts_rows(values[:, column], column in named, saved and column == first):
                flaws[column] = [Flaw("counter")]
    columns = Columns.unnamed(values.shape[1]) if names is None else Columns.named(_distinct(names, notes, saved))
    return Dataset(Sliceable(values), columns, origin, notes, flaws)


def tidy_name(name: str) -> str:
    """Without stray spaces, nor the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"^'(?=[-=+@])", "", " ".join(unicodedata.normalize("NFC", name).split()))


def _counts_rows(values: Array, named_so: bool, leads: bool) -> bool:
    if named_so:  # it may have been sorted or filtered since
        return bool((values == np.round(values)).all() and len(np.unique(values)) == len(values))
    return leads and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _distinct(names: list[str], notes: list[str], tidy: bool) -> list[str]:
    if tidy:
        names = [tidy_name(name) for name in names]
    taken, seen, distinct, renamed = set(names), set(), [], []
    for position, name in enumerate(names):
        new = name = name or f"column_{position}"
        copy = 0
        while new in seen or (copy and new in taken):
            copy += 1
            new = f"{name}.{copy}"
        if copy:
            renamed.append(repr(new))
        seen.add(new)
        distinct.append(new)
    if renamed:
        notes.append(f"Columns with a repeated name were renamed {listed(renamed)}.")
    return distinct
