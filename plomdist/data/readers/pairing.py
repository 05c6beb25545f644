"""Matching run files with one another, and with the rows of a table, by the runs' names or numbers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plomdist.data.readers.dataset import Dataset, Flaw
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.run_names import natural, run_numbers
from plomdist.data.readers.source import Picked
from plomdist.data.readers.stacking import Stacked
from plomdist.errors import PlomError

Keys = list[Any]  # for each row, the name or the number of its run


def paired(pieces: Sequence[Dataset], missing: str) -> list[Dataset]:
    """The pieces with the same run in each row, in natural order. Without run files, they stay as they are."""
    lead = next((piece for piece in pieces if _is_files(piece)), None)
    if lead is None or len(pieces) == 1:
        return list(pieces)
    names = lead.row_names or []
    keyed = [(piece, names) if piece is lead else _keyed(piece, lead) for piece in pieces]
    # What has no names of its own follows the rows of a table that has, if they are as many.
    tables = {len(keys): keys for piece, keys in keyed if keys and not _is_files(piece)}
    keyed = [(piece, keys) if keys else _in_order(piece, lead, tables) for piece, keys in keyed]

    every = sorted({key for _, keys in keyed for key in keys}, key=natural)
    for piece, keys in keyed:
        if absent := sorted(set(every).difference(keys), key=natural):
            may_fail = isinstance(piece.source, Stacked)
            if missing == "drop-rows":
                every = [key for key in every if key not in absent]
            elif not (may_fail and missing == "failed"):
                failed = f"If those runs failed, use {option('missing', 'failed')}. " if may_fail else ""
                raise PlomError(
                    f"{piece.origin} has no {'file' if may_fail else 'row'} for run {listed(absent)}. {failed}"
                    f"Add what is missing, or leave those runs out with {option('missing', 'drop-rows')}."
                )
    arranged = [_arranged(piece, keys, every) for piece, keys in keyed]
    if dropped := sorted({key for _, keys in keyed for key in keys}.difference(every), key=natural):
        arranged[0] = arranged[0].noting(f"Left out run {listed(dropped)}, for want of a file or a row.")
    return arranged


def _is_files(piece: Dataset) -> bool:
    return isinstance(piece.source, Stacked) and any(isinstance(run, str) for run in piece.source.runs)


def _keyed(piece: Dataset, lead: Dataset) -> tuple[Dataset, Keys]:
    """For each row of `piece`, the name of its run, as `lead` writes it. None, if it does not name them."""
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
    return replace(piece, flaws={**piece.flaws, column: [Flaw("label")]}), keys


def _candidates(piece: Dataset) -> Iterator[tuple[int | None, list[str]]]:
    """The cells that may name the runs, and their column."""
    yield from ((column, cells) for column, cells in piece.texts.items() if 2 * len(set(cells)) > len(cells))
    if piece.row_names:
        yield None, piece.row_names
    first = [0] if piece.columns.names else []  # it counts if it holds whole numbers, whatever its name
    for column in sorted(
        {*piece.flawed("counter"), *first}, key=lambda column: piece.columns.label(column)[:7] == "column_"
    ):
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
        return piece.noting(
            f"{piece.origin} does not name the runs, so its rows were taken in the order {order}."
        ), names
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
    rows = [places[key] for key in every]
    return replace(
        piece,
        source=Picked(piece.source, np.array(rows), np.arange(piece.shape[1])),
        flaws={
            column: [
                Flaw(flaw.kind, {new: flaw.rows[old] for new, old in enumerate(rows) if old in flaw.rows})
                for flaw in flaws
            ]
            for column, flaws in piece.flaws.items()
        },
        texts={column: [cells[row] for row in rows] for column, cells in piece.texts.items()},
        row_names=every,
    )
