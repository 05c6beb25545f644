"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from plomdist.errors import PlomError
from plomdist.readers.dataset import option

_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "-", "--", "—", "?", "."}
_TRUTH = {"true": 1.0, "false": 0.0}
_SPELLING = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return re.compile(rf"[-+]?(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[ed][-+]?\d+)?")


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_PLAIN = {
    ".": str.maketrans({",": "", " ": "", "'": "", "d": "e"}),
    ",": str.maketrans({".": "", " ": "", "'": "", "d": "e", ",": "."}),
}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it: NaN if it is missing, nothing if it is text."""
    text = cell.strip().translate(_SPELLING).lower()
    if text in _MISSING:
        return dict.fromkeys(".,", math.nan)
    if text in _TRUTH:
        return dict.fromkeys(".,", _TRUTH[text])
    if text.lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(".,", float(text))
    return {mark: float(text.translate(_PLAIN[mark])) for mark in ".," if _PATTERNS[mark].fullmatch(text)}


def is_number(cell: str) -> bool:
    return any(not math.isnan(value) for value in readings(cell).values())


def is_text(cell: str) -> bool:
    return not readings(cell)


def decimal_mark(cells: Iterable[tuple[str, str]], delimiter: str | None, origin: str) -> str:
    """The mark that the cells, each given with its place, show to be in use. `1,234` alone shows nothing."""
    votes = {".": 0, ",": 0}
    doubtful = None
    for cell, place in cells:
        if "." in cell or "," in cell:
            values = readings(cell)
            if len(values) == 1:
                votes[next(iter(values))] += 1
                if max(votes.values()) > 200:
                    break
            elif values and abs(values["."] - values[","]) > 0 and ("," in cell or delimiter == ";"):
                doubtful = doubtful or (cell, place)
    if doubtful and not any(votes.values()):
        raise PlomError(
            f"{doubtful[0]!r} in {doubtful[1]} of {origin} can be read in two ways. Say which mark starts "
            f"the decimals, with {option('decimal', ',')} or --decimal ."
        )
    return "," if votes[","] > votes["."] else "."


def to_number(cell: str, decimal: str) -> float | None:
    """None for text. A cell typed with the other mark counts, if it can mean only one thing."""
    values = readings(cell)
    return values.get(decimal, next(iter(values.values()), None))
