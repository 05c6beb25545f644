"""Matching the rows of tables, and run files, with one another by the runs' names or numbers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from plomdist.data.columns import Columns
from plomdist.data.readers.absences import blanked
from plomdist.data.readers.dataset import Dataset, Flaw
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.runs.run_names import natural, run_numbers
from plomdist.data.readers.runs.stacking import Stacked
from plomdist.data.readers.source import Picked
from plomdist.errors import PlomError

Keys = list[str]  # for each row, the name of its run


def paired(pieces: Sequence[Dataset], missing: str) -> list[Dataset]:
    """The pieces with the same run in each row, in natural order. If nothing names the runs, as they are."""
    lead = next((piece for piece in pieces if _is_files(piece)), None)
    keyed = [] if len(pieces) < 2 else _keyed_by_files(pieces, lead) if lead else _keyed_by_shared_column(pieces)
    if not keyed:
        return list(pieces)
    every = sorted({key for _, keys in keyed for key in keys}, key=natural) if lead else _first_seen(keyed)
    dropped: set[str] = set()
    for place, (piece, keys) in enumerate(keyed):
        if absent := sorted(set(every).difference(keys), key=natural):
            holds_outputs = _is_files(piece) if lead else place > 0
            if missing == "drop-rows":
                dropped.update(absent)
            elif not (holds_outputs and missing == "failed"):
                failed = f"If those runs failed, use {option('missing', 'failed')}. " * holds_outputs
                raise PlomError(
                    f"{piece.origin} has no {'file' if _is_files(piece) else 'row'} for run {listed(absent)}. {failed}"
                    f"Add or rename what is missing, or leave those runs out with {option('missing', 'drop-rows')}."
                )
    arranged = [_arranged(piece, keys, [key for key in every if key not in dropped]) for piece, keys in keyed]
    if dropped:
        names = listed(sorted(dropped, key=natural))
        arranged[0] = arranged[0].noting(f"Left out run {names}, for want of a file or a row.")
    return _with_labels_apart(arranged)


def _first_seen(keyed: list[tuple[Dataset, Keys]]) -> Keys:
    return list(dict.fromkeys(key for _, keys in keyed for key in keys))


def _keyed_by_files(pieces: Sequence[Dataset], lead: Dataset) -> list[tuple[Dataset, Keys]]:
    keyed = [(piece, lead.row_names or []) if piece is lead else _keyed(piece, lead) for piece in pieces]
    # What has no names of its own follows the rows of a table that has, if they are as many.
    tables = {len(keys): keys for piece, keys in keyed if keys and not _is_files(piece)}
    return [(piece, keys) if keys else _in_order(piece, lead, tables) for piece, keys in keyed]


def _keyed_by_shared_column(pieces: Sequence[Dataset]) -> list[tuple[Dataset, Keys]]:
    """By a counter, or a column of distinct names, that every piece has."""
    found: list[dict[str, tuple[int, Keys]]] = [
        {
            piece.columns.label(column): (column, cells)
            for column, cells in _candidates(piece)
            if column is not None and len(set(cells)) == len(cells)
            if column in piece.texts or column in piece.flawed("counter")
        }
        for piece in pieces
    ]
    for name in found[0]:
        if not pieces[0].columns.is_unnamed and all(name in own for own in found):
            return [(_labelled(piece, own[name][0]), own[name][1]) for piece, own in zip(pieces, found, strict=True)]
    return []


def _labelled(piece: Dataset, column: int) -> Dataset:
    return replace(piece, flaws={**piece.flaws, column: [Flaw("label")]})


def _with_labels_apart(pieces: list[Dataset]) -> list[Dataset]:
    """Several tables may have a column `run`, and names must be distinct."""
    seen: set[str] = set()
    for place, piece in enumerate(pieces):
        if all(isinstance(part, list) for part in piece.columns.parts) and (idle := piece.flawed("label")):
            names = [
                f"{name}.{place}" if i in idle and name in seen else name
                for i, name in enumerate(piece.columns.names or ())
            ]
            pieces[place] = replace(piece, columns=Columns.named(names).marked(piece.columns.categories))
            seen.update(names)
    return pieces


def _is_files(piece: Dataset) -> bool:
    return isinstance(piece.source, Stacked) and any(isinstance(run, str) for run in piece.source.runs)


def _keyed(piece: Dataset, lead: Dataset) -> tuple[Dataset, Keys]:
    """For each row of `piece`, the name of its run, as `lead` writes it. No names, if it has none."""
    best: tuple[int, int | None, Keys] = (0, None, [])
    names = lead.row_names or []
    for column, cells in _candidates(piece):
        keys = _as_names(cells, names)
        if (matches := len(set(keys) & set(names))) > best[0]:
            best = matches, column, keys
    matches, column, keys = best
    if 2 * matches <= min(len(names), piece.shape[0]):
        return piece, []
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        raise PlomError(f"{piece.origin} has more than one row for run {twice}. Keep one.")
    if column is None:
        return piece, keys
    if _is_shifted(keys, names):
        if piece.columns.is_unnamed or piece.columns.label(column) == f"column_{column}":  # as pandas numbers rows
            return piece, []
        raise PlomError(
            f"{piece.origin} and {lead.origin} have as many runs, but one counts them from 0 and the other from 1. "
            f"Renumber the column {piece.quoted([column])}."
        )
    piece = piece.noting(f"Matched the rows of {piece.origin} with the files by its column {piece.quoted([column])}.")
    if column not in piece.texts and np.ptp(piece.column(column)) > 2 * len(keys):
        return piece, keys  # such as a Reynolds number, which is also an input
    return _labelled(piece, column), keys


def _candidates(piece: Dataset) -> Iterator[tuple[int | None, list[str]]]:
    """The cells that may name the runs, and their column."""
    yield from ((column, cells) for column, cells in piece.texts.items() if 2 * len(set(cells)) > len(cells))
    if piece.row_names:
        yield None, piece.row_names
    first = [0] if piece.columns.names else []  # it may number the runs, whatever its name
    nameless = {
        column: piece.columns.label(column) == f"column_{column}" for column in (*piece.flawed("counter"), *first)
    }
    for column in sorted(nameless, key=nameless.__getitem__):
        values = piece.column(column)
        if (values == np.round(values)).all() and 10 * len(set(values)) > 9 * len(values):
            yield column, [f"{value:.0f}" for value in values]


def _as_names(cells: list[str], names: list[str]) -> Keys:
    """Each cell as the name of the run that it refers to, by name or else by number. Others look like those names."""
    known = {name.casefold(): name for name in names}
    words = [[cell, os.path.splitext(cell)[0], *map(_stem, cell.replace("\\", "/").split("/"))] for cell in cells]
    by_name = [next((known[word.casefold()] for word in own if word.casefold() in known), None) for own in words]
    own, theirs = run_numbers(list(dict.fromkeys(cells))), run_numbers(names)
    if all(by_name) or own is None or theirs is None:
        return [name or _stem(cell) for name, cell in zip(by_name, cells, strict=True)]
    number_of, by_number = dict(zip(dict.fromkeys(cells), own, strict=True)), dict(zip(theirs, names, strict=True))
    return [by_number.get(number_of[cell]) or _renumbered(names, theirs, number_of[cell]) for cell in cells]


def _stem(name: str) -> str:
    return os.path.splitext(name)[0] if name.rpartition(".")[2].isalpha() else name


def _renumbered(names: list[str], numbers: list[float], number: float) -> str:
    """The name that the run of this number would have."""
    head, digits, tail = names[0].rpartition(f"{numbers[0]:.15g}")
    width = len(head + digits) - len(head.rstrip("0"))
    return head.rstrip("0") + f"{number:.15g}".zfill(width) + tail if digits else f"{number:.15g}"


def _is_shifted(keys: Keys, names: list[str]) -> bool:
    own, theirs = run_numbers(keys), run_numbers(names)
    if own is None or theirs is None or len(own) != len(theirs) or {min(own), min(theirs)} != {0, 1}:
        return False
    return max(own) - min(own) == max(theirs) - min(theirs) == len(own) - 1


def _in_order(piece: Dataset, lead: Dataset, tables: dict[int, Keys]) -> tuple[Dataset, Keys]:
    names, count = lead.row_names or [], piece.shape[0]
    numbers = run_numbers(names) or [-1]
    if count in tables and not _is_files(piece):
        return piece, tables[count]
    if count == len(names):
        order = f"{names[0]}, {names[min(1, count - 1)]}, ..., {names[-1]}"
        note = f"{piece.origin} does not name the runs, so its rows were taken in the order {order}."
        return piece.noting(note), names
    start = 0 if min(numbers) == 0 else 1 if max(numbers) == count else None
    if start is not None and set(numbers) <= set(range(start, start + count)) and 2 * len(names) > count:
        return piece, _as_names([str(start + row) for row in range(count)], names)
    raise PlomError(
        f"{lead.origin} has {len(names):,} runs, {names[0]} to {names[-1]}, and {piece.origin} has {count:,} rows. "
        "Give the table a column `run` with each run's name or number, so that they can be matched."
    )


def _arranged(piece: Dataset, keys: Keys, every: Keys) -> Dataset:
    if keys == every:
        return replace(piece, row_names=every)
    places = {key: row for row, key in enumerate(keys)}
    if isinstance(piece.source, Stacked):
        return replace(piece, source=piece.source.arranged([places.get(key) for key in every], every), row_names=every)
    rows, absent = [places.get(key, 0) for key in every], np.array([key not in places for key in every])
    source = blanked(
        Picked(piece.source, np.array(rows), np.arange(piece.shape[1])), absent, np.ones(piece.shape[1], bool)
    )
    moved = {old: new for new, old in enumerate(rows) if not absent[new]}
    flaws = {
        column: [Flaw(flaw.kind, {moved[row]: at for row, at in flaw.rows.items() if row in moved}) for flaw in own]
        for column, own in piece.flaws.items()
    }
    texts = {
        column: ["" if gone else own[row] for row, gone in zip(rows, absent, strict=True)]
        for column, own in piece.texts.items()
    }
    return replace(piece, source=source, flaws=flaws, texts=texts, row_names=every)
