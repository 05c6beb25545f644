"""Columns of words: which are categories, which only label the runs, and which are numbers gone wrong."""

import re
from collections import Counter
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.dataset import Dataset, Flaw
from plomdist.data.readers.refusals import listed, option
from plomdist.data.readers.runs.run_names import natural
from plomdist.data.readers.source import Edited
from plomdist.data.readers.tables.headers import is_unit
from plomdist.errors import PlomError

_MOST_CATEGORIES = 50
_ABSENT = {"", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}  # but "none" and "-" may be a choice
_QUANTITY = re.compile(r"[-+(<>~$€£ ]*\d[\d.,' ]*(?:[eE][-+]?\d+)?\)?\s*(.*)")
_DATE_OR_ERROR = re.compile(r"\d+[-/.]\d+[-/.]\d+\b.*|\d+:\d\d.*|\d+ days .*|#[A-Z/\d]+[!?]?")


def with_categories(data: Dataset, down: Array, across: Array, declared: Array) -> tuple[Dataset, Array]:
    """The data with codes for words, and the columns `across` less those that only label the rows `down`."""
    worded = {index: rows for index, rows in data.flawed("text").items() if not rows.keys().isdisjoint(down.tolist())}
    categories, codes, flaws, labels = {}, {}, dict(data.flaws), []
    for index in across[np.isin(across, [*worded, *declared])].tolist():
        if index in data.columns.categories:
            continue
        cells = data.texts.get(index) or [f"{value:.15g}" for value in data.column(index)]
        counts = Counter(cells[row] for row in down.tolist() if cells[row] not in _ABSENT)
        if index not in declared:
            words = {cells[row]: worded[index][row] for row in down[::-1].tolist() if row in worded[index]}
            _refuse_numbers_with_words(data, index, counts, words)
            if (
                len(counts) == 1
                or len(counts) == counts.total() > 2
                or 2 * counts.total() < len(down) < 4 * len(counts)
            ):
                labels.append(index)
                continue
            _refuse_unlike_categories(data, index, counts)
        categories[index] = sorted(counts, key=natural)
        code = {text: float(place) for place, text in enumerate(categories[index])}
        codes[index] = np.array([code.get(cell, np.nan) for cell in cells])
        places = data.flawed("missing").get(index, {}) | data.flawed("text").get(index, {})
        flaws[index] = [Flaw("missing", {row: place for row, place in places.items() if cells[row] in _ABSENT})]
        data = data.noting(f"Column {data.quoted([index])} is a category: {listed(categories[index])}.")
    if labels:
        data = data.noting(f"Left out text that is the same in every run, or names the runs: {data.quoted(labels)}.")
    if codes:
        places_in_codes = np.full(data.shape[1], -1)
        places_in_codes[list(codes)] = range(len(codes))
        source = Edited(data.source, _put_codes, np.column_stack(list(codes.values())), places_in_codes)
        data = replace(data, source=source, columns=data.columns.marked(categories), flaws=flaws)
    return data, across[~np.isin(across, labels)]


def _put_codes(block: Array, codes: Array, places: Array) -> None:
    block[:, places >= 0] = codes[:, places[places >= 0]]


def _refuse_numbers_with_words(data: Dataset, index: int, counts: Counter[str], words: dict[str, str]) -> None:
    """`words` has a place for each cell that is no number."""
    values, cells = data.column(index), data.texts[index]
    numbers = {cell for cell, value in zip(cells, values, strict=True) if cell in counts and not np.isnan(value)}
    numbers = {cell for cell in numbers if cell.lower() not in ("true", "false")}
    among_numbers = 2 * sum(counts[cell] for cell in numbers) >= counts.total() or len(numbers) > len(words)
    among_numbers |= bool((np.nan_to_num(values) % 1).any())
    quantities = [word for word in words if _is_quantity(word)]
    if not among_numbers and 2 * len(quantities) <= len(words):
        return
    shown = list(words)[::-1] if among_numbers else quantities[::-1]
    name = data.columns.label(index)
    header = data.columns.is_unnamed and list(data.flawed("text")[index]) == [0]
    remedies = [
        f"If that line holds the names, give its number with {option('header')}." * header,
        f"If such a word marks a run that failed, or a missing value, give {option('na_values', shown[0])}, with "
        "--missing failed or drop-rows." * (among_numbers and len(words) < 10),
        f"If the column is a category, give {option('categories', name)}." * (len(counts) <= _MOST_CATEGORIES),
        f"Otherwise correct the cells, or leave the column out with {option('drop', name)}.",
    ]
    raise PlomError(
        f"Column {data.quoted([index])} of {data.origin} holds text, not numbers: "
        f"{listed([words[word] for word in shown], 2)}. {' '.join(filter(None, remedies))}"
    )


def _is_quantity(word: str) -> bool:
    """Such as `12.5 kN`, `45%`, a date, or a spreadsheet's error. As a category, it would lose its order."""
    match = _QUANTITY.fullmatch(word)
    return bool(
        _DATE_OR_ERROR.fullmatch(word) or (match and (is_unit(match[1]) or re.match(r"\d+[.,]\d+ ?[^\W\d]+$", word)))
    )


def _refuse_unlike_categories(data: Dataset, index: int, counts: Counter[str]) -> None:
    where, name = f"Column {data.quoted([index])} of {data.origin}", data.columns.label(index)
    if len(counts) > min(_MOST_CATEGORIES, max(2, counts.total() // 2)):
        raise PlomError(
            f"{where} holds {len(counts):,} different texts in {counts.total():,} rows, too many for a category. Leave "
            f"it out with {option('drop', name)}, or insist with {option('categories', name)}."
        )
    spellings: dict[str, str] = {}
    for text in counts:
        if (other := spellings.setdefault(normalize("NFKC", text).casefold().rstrip(".,;"), text)) != text:
            raise PlomError(
                f"{where} holds both {other!r} and {text!r}. Spell them alike or, if they differ, give "
                f"{option('categories', name)}."
            )
