"""Finding a table among a file's rows: past its title, under its header, and above its footnotes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from plomdist.arrays import Array
from plomdist.data.readers.dataset import Options
from plomdist.data.readers.refusals import NoNumbersError, UnclearError, option
from plomdist.data.readers.tables.numbers import is_number, is_text
from plomdist.data.readers.tables.splitting import Row
from plomdist.errors import PlomError

_UNIT = re.compile(
    r"|[\[(].*[\])]|[-%°$€£]|°[CF]|units?|deg|rad|min|sec|kips?|[kp]si|in|ft|lbs?|USD|EUR"
    r"|[kMGmµμc]?(m|g|s|N|Pa|Hz|J|W|K|V|h)([23²³]|\^-?\d|[/*·.]\S+)?"
)
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|std|summe|gesamt|moyenne)\s*:?", re.IGNORECASE)


def find_header(rows: Sequence[Row], options: Options, origin: str) -> tuple[Row | None, int]:
    """The row of names, if there is one, and the position in `rows` of the first row of data."""
    header = options.header
    if header:
        for position, row in enumerate(rows):
            if row[0] == header:
                return row, position + 1
        raise PlomError(f"Line {header} of {origin} is blank or absent, so it cannot be the header.")
    body = [cells for _, cells in rows[len(rows) // 2 :][:30] if not is_comment(cells)]
    counts = Counter(i for cells in body for i, cell in enumerate(cells[:300]) if is_number(cell))
    numeric = [i for i, count in counts.items() if 2 * count >= max(counts.values())]
    start = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells, numeric)), None)
    if start is None:
        raise NoNumbersError(
            f"No rows of numbers were found in {origin}. If it has some, say what separates them with "
            f"{option('delimiter')}."
        )
    # A short line with a number in it, such as "Run, 12", above the real header.
    for later in range(start + 1, min(start + 10, len(rows) - 1)):
        cells = rows[later][1]
        names = all(i < len(cells) and is_text(cells[i]) for i in numeric)
        if names and all(len(row) < len(cells) or _is_label(row, numeric) for _, row in rows[start:later]):
            start = later + 1
    data = [cells[:300] for _, cells in rows[start:] if _is_data(cells, numeric)] if start > 1 else []
    known = {(i, _without_digits(cell)) for cells in data for i, cell in enumerate(cells) if i not in numeric}
    while start and (_is_incomplete_data(rows[start - 1][1]) or _is_failed_run(rows[:start], numeric, known)):
        start -= 1
    if header == 0:
        return None, start
    following = [cells for _, cells in rows[start + 1 : start + 20]]
    if options.numbered_header and following and _is_numbering(rows[start][1], following):
        return rows[start], start + 1
    width = Counter(map(len, body)).most_common(1)[0][0]
    above = [row for row in rows[:start] if _could_name(row[1], numeric, width)]
    if len(above) > 1 and _is_units(above[-1], above[-2], width):
        return above[-2], start
    return (above[-1] if above else None), start


def is_comment(cells: list[str]) -> bool:
    """Not `#12`, nor a spreadsheet's error such as `#DIV/0!`."""
    return cells[0].startswith(("#", "%", "//")) and not re.fullmatch(r"##+|#[A-Z/\d]+[!?]?", cells[0])


def is_unit(cell: str) -> bool:
    """Such as `kN` or `[m]`."""
    return bool(_UNIT.fullmatch(cell))


def without_footer(rows: list[Row]) -> list[Row]:
    """Notes and totals under the table are not samples."""
    end, width = len(rows), max(len(cells) for _, cells in rows[:20])
    # A row that starts as several rows of numbers do, with a category or a run's name, is a run that failed.
    labels = Counter(_without_digits(cells[0]) for _, cells in rows if any(map(is_number, cells)))
    while end > 1:
        cells = [cell for cell in rows[end - 1][1] if cell]
        is_note = width > 1 and is_text(cells[0]) and cells[0][0] != "#" and not any(map(is_number, cells))
        if not (is_note or _SUMMARY.fullmatch(cells[0])) or labels[_without_digits(cells[0])] > 2:
            break
        end -= 1
    return rows[:end]


def ends_in_totals(values: Array) -> bool:
    """Whether the last row holds the sums of the others, in most of the columns that it fills."""
    last, others = values[-1], values[:-1]
    telling = np.isfinite(last) & (last != 0) & ((np.nan_to_num(others) != 0).sum(axis=0) > 2)
    with np.errstate(all="ignore"):  # a value that dwarfs the others may just be repeated
        sums = np.isclose(last, np.nansum(others, axis=0), rtol=1e-3, atol=0)
        telling &= ~np.isclose(last, others, rtol=2e-3, atol=0).any(axis=0)
    return bool(2 * sums[telling].sum() > max(telling.sum(), 2 * (len(values) < 10)))


def refuse_numbers_as_names(values: Array, line: int, origin: str) -> None:
    """A first row that rises or falls throughout, and is unlike the others, may hold times or positions."""
    first, others = values[0], values[1:]
    if len(first) < 2 or len(others) < 4 or not np.isfinite(first).all():
        return
    if not ((first[1:] > first[:-1]).all() or (first[1:] < first[:-1]).all()):
        return
    with np.errstate(all="ignore"):
        low, high = np.fmin.reduce(others), np.fmax.reduce(others)
        far = (first > 2 * high - low) | (first < 2 * low - high)
    whole = (np.nan_to_num(values) == np.round(np.nan_to_num(values))).all(axis=1)
    if 2 * far.sum() > len(first) or (len(first) > 2 and whole[0] and not whole[1:].any()):
        raise UnclearError(
            f"Line {line} of {origin} holds only numbers, but is unlike the lines under it, so it may be their names.",
            f"Give {option('header', line)} if it is, and --header 0 if it is data.",
        )


def transposed(rows: list[Row]) -> list[Row]:
    """Each column as a row, numbered from 1, without the title above them."""
    width = max((len(cells) for _, cells in rows), default=0)
    table = [cells + [""] * (width - len(cells)) for _, cells in rows if 2 * len(cells) > width]
    if len(table) > 1 and not any(map(is_number, table[0])):  # the samples' own names
        table = table[1:]
    return [(number, list(cells)) for number, cells in enumerate(zip(*table, strict=True), 1)]


def _is_data(cells: list[str], numeric: list[int]) -> bool:
    own = [cells[i] for i in numeric if i < len(cells)]
    numbers, texts = sum(map(is_number, own)), sum(map(is_text, own))
    return numbers >= max(texts, 1) and not is_comment(cells)


def _is_incomplete_data(cells: list[str]) -> bool:
    """Such as `nan,nan` or `,2.5,3`, but not the units `-,-` or a year as a title."""
    return not any(map(is_text, cells)) and sum(is_number(cell) or cell.lower() in ("nan", "na") for cell in cells) > 1


def _is_failed_run(rows: Sequence[Row], numeric: list[int], known: set[tuple[int, str]]) -> bool:
    """Whether the last of `rows` is like `0.5,collapse,collapse` or `steel,NaN`, with names above it.

    It has a number where the data have, or a word that is `known` in its column, but for its digits.
    """
    *above, (_, cells) = rows
    has_names = any(all(i < len(own) and is_text(own[i]) for i in numeric) for _, own in above)
    like_data = any(
        is_number(cell) if i in numeric else is_text(cell) and (i, _without_digits(cell)) in known
        for i, cell in enumerate(cells)
    )
    return has_names and like_data and not is_comment(cells) and not any(map(is_unit, filter(is_text, cells)))


def _without_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _is_label(cells: list[str], numeric: list[int]) -> bool:
    return 0 in numeric and is_text(cells[0])


def _could_name(cells: list[str], numeric: list[int], width: int) -> bool:
    if not any(map(is_text, cells)):
        return False
    if is_comment(cells) and len(cells) not in (width, width + 1):
        return False
    if width == 1:
        return True
    return 2 * sum(map(bool, cells)) > len(numeric) or len(cells) == width


def _is_units(row: Row, previous: Row, width: int) -> bool:
    """Names are distinct, and units repeat or look like units. The row of names above them is full."""
    cells = row[1]
    if sum(map(bool, previous[1])) < sum(map(bool, cells)) or row[0] > previous[0] + 2:
        return False
    if len(set(cells)) < len(cells) and len(set(previous[1])) == len(previous[1]) >= width:
        return True
    return 2 * sum(map(is_unit, cells)) > len(cells)


def _is_numbering(cells: list[str], following: list[list[str]]) -> bool:
    """pandas names unnamed columns 0, 1, 2..., which looks like a row of data."""
    numbers = cells if cells[0] else cells[1:]
    if numbers != [str(i) for i in range(len(numbers))] or len(cells) < 2:
        return False
    decimals = [bool({".", ","} & set("".join(row))) for row in following]
    return not cells[0] or len(cells) > 5 or (any(decimals) if len(cells) > 2 else all(decimals))
