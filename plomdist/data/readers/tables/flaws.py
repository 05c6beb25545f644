"""A table's columns: their names, and which of them are not fit to learn from."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns, Field
from plomdist.data.readers.dataset import Dataset, Flaw, Options, from_array
from plomdist.data.readers.gridded import Sliceable
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.tables.numbers import to_number
from plomdist.errors import PlomError

_COUNTER = re.compile(
    r"#?\s*(|num|no\.?|nr\.?|number|id|idx|index|unnamed: 0"
    r"|(row|run|sample|case|eval|sim|simulation|member|reali[sz]ation)[ _]?(id|no\.?|number|#)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """What a reader of tables found."""

    values: Array  # (N, n), with NaN for words and missing values
    names: list[str] | None
    texts: dict[int, list[str]]  # every cell of the columns that hold words
    place: Callable[[int], str]  # where a row is, for messages
    origin: str
    saved: bool = False  # if so, a first column of 1, 2, 3... is a row counter, whatever its name


def from_table(table: Table, options: Options) -> Dataset:
    """The table as a data set, with distinct names, and with the flaws of its columns."""
    notes: list[str] = []
    names = table.names and _distinct(table.names, notes, table.saved)
    values, texts = table.values, {}
    if marks := [number for word in options.na_values if (number := to_number(word, ".")) is not None]:
        values = np.where(np.isin(values, marks), np.nan, values)
    for column, cells in table.texts.items():
        texts[column] = ["" if cell in options.na_values else tidy_name(cell) for cell in cells]
    if options.single_run:
        return _as_one_run(values, names, texts, table)
    columns = Columns.named(names) if names else Columns.unnamed(values.shape[1])
    return Dataset(Sliceable(values), columns, table.origin, notes, _flaws(values, texts, table), texts)


def from_words(words: Array, name: str | None, options: Options, origin: str) -> Dataset:
    """An array of one word for each sample, as a table of one column."""
    cells = [(word.decode() if isinstance(word, bytes) else str(word)).strip() for word in words.tolist()]
    values = np.array([to_number(cell, ".") for cell in cells], float)[:, None]
    data = from_table(Table(values, [name] if name else None, {0: cells}, "row {}".format, origin), options)
    return replace(data, columns=Columns([Field(name, ())])) if name else data


def _flaws(values: Array, texts: dict[int, list[str]], table: Table) -> dict[int, list[Flaw]]:
    flaws: dict[int, list[Flaw]] = {}
    absent = np.isnan(values)
    for column in np.flatnonzero(absent.any(axis=0)).tolist():
        rows, words = np.flatnonzero(absent[:, column]).tolist(), _words(values[:, column], texts.get(column))
        flaws[column] = [
            Flaw("text", {row: f"{word!r} in {table.place(row)}" for row, word in words.items()}),
            Flaw("missing", {row: table.place(row) for row in rows if row not in words}),
        ]
        if len(rows) == len(values) and not words:
            flaws[column] = [Flaw("empty")]

    names = [name.strip() for name in table.names or ()]
    filled = [i for i in range(values.shape[1]) if i not in flaws or flaws[i][0].kind != "empty"]
    if len(values) > 2 and len(filled) > 1:
        named = [i for i, name in enumerate(names) if _COUNTER.fullmatch(name)]
        for column in {filled[0], *named}:
            has_words = bool(_words(values[:, column], texts.get(column)))
            if not has_words and _counts_rows(values[:, column], column in named, table.saved and column == filled[0]):
                flaws[column] = [Flaw("counter"), *flaws.get(column, ())]
    if names[1:2] == ["interface"] and names[0].endswith("_id"):  # Dakota's own columns
        flaws[0], flaws[1] = [Flaw("counter")], [Flaw("label")]
    return flaws


def _words(values: Array, cells: list[str] | None) -> dict[int, str]:
    """By row, the cells that are neither numbers nor marks of a missing one."""
    unread = np.flatnonzero(np.isnan(values)).tolist() if cells else []
    return {row: cells[row] for row in unread if cells and ("," in cells[row] or to_number(cells[row], ".") is None)}


def _as_one_run(values: Array, names: list[str] | None, texts: dict[int, list[str]], table: Table) -> Dataset:
    """With no names, a grid. Otherwise each column is a curve, or one number if there is one row."""
    labels = [column for column in texts if np.isnan(values[:, column]).all() and any(texts[column])]
    for column in texts.keys() - labels:
        for row, word in _words(values[:, column], texts[column]).items():
            raise PlomError(
                f"{table.origin} holds the text {word!r} in {table.place(row)}. Correct it, or declare it a "
                f"missing value with {option('na_values', word)}."
            )
    numbers = np.delete(values, labels, axis=1)
    if len(labels) == 1 and numbers.shape[1] == 1 and len(set(texts[labels[0]])) == len(values) > 1:
        return Dataset(Sliceable(numbers.T), Columns.named(texts[labels[0]]), table.origin)  # lines of name and value
    notes = [f"Left out the text in {listed([repr(names[i] if names else i) for i in labels])} of each run."] * bool(
        labels
    )
    if not names:
        return replace(from_array(Sliceable(numbers.squeeze(), None), table.origin), notes=notes)
    names = [name for column, name in enumerate(names) if column not in labels]
    columns = Columns([Field(name, (len(values),)) for name in names] if len(values) > 1 else [names])
    return Dataset(Sliceable(numbers.T.reshape(1, -1)), columns, table.origin, notes)


def tidy_name(name: str) -> str:
    """Without stray spaces, nor the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"^'(?=[-=+@])", "", " ".join(unicodedata.normalize("NFC", name).split()))


def _counts_rows(values: Array, named_so: bool, leads: bool) -> bool:
    """Rows that were added later may have been left without a number."""
    values = values[~np.isnan(values)]
    if len(values) < 3:
        return False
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
