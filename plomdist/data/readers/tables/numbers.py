"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from plomdist.data.readers.refusals import UnclearError, option

_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "-", "--", "—", "?", "."}
_TRUTH = {"true": 1.0, "false": 0.0}
_SIMPLE = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")  # most cells, which need no closer look
_ACCOUNTING = re.compile(r"\(([\d.,]+)\)|(\d[\d.,]*)-")
_FULL_WIDTH = {chr(ord(character) + 0xFEE0): character for character in "0123456789.,+-"}
_SPELLING = str.maketrans(_FULL_WIDTH | {"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return re.compile(rf"[-+]?(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[ed][-+]?\d+)?")


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_PLAIN = {
    ".": str.maketrans({",": "", " ": "", "'": "", "d": "e"}),
    ",": str.maketrans({".": "", " ": "", "'": "", "d": "e", ",": "."}),
}


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it: NaN if it is missing, nothing if it is text."""
    text = cell.strip().lower()
    if not text.isascii():
        text = text.translate(_SPELLING)
    if text[-1:] in (")", "-") and (negative := _ACCOUNTING.fullmatch(text)):
        text = f"-{negative[1] or negative[2]}"
    if text in _MISSING:
        return dict.fromkeys(".,", math.nan)
    if text in _TRUTH:
        return dict.fromkeys(".,", _TRUTH[text])
    if text.lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(".,", float(text))
    return {mark: float(text.translate(_PLAIN[mark])) for mark in ".," if _PATTERNS[mark].fullmatch(text)}


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return bool(_SIMPLE.fullmatch(cell)) or any(not math.isnan(value) for value in _readings(cell).values())


def is_text(cell: str) -> bool:
    """Neither a number nor the mark of a missing one."""
    return not _SIMPLE.fullmatch(cell) and not _readings(cell)


def decimal_mark(cells: Iterable[tuple[str, str]], delimiter: str | None, origin: str) -> str:
    """The mark that the cells, each given with its place, show to be in use. `1,234` alone shows nothing."""
    votes = {".": 0, ",": 0}
    doubtful = None
    for cell, place in cells:
        if "." in cell or "," in cell:
            values = _readings(cell)
            if len(values) == 1:
                votes[next(iter(values))] += 1
                if max(votes.values()) > 200:
                    break
            elif values and abs(values["."] - values[","]) > 0 and ("," in cell or delimiter == ";"):
                doubtful = doubtful or (cell, place)
    if doubtful and not any(votes.values()):
        raise UnclearError(
            f"In {doubtful[1]} of {origin}, the mark in {doubtful[0]!r} may start decimals or part "
            "thousands. Save the numbers with a fourth decimal, or without marks between thousands.",
            f"Or name the decimal mark with {option('decimal', ',')} or --decimal .",
        )
    return "," if votes[","] > votes["."] else "."


def to_number(cell: str, decimal: str) -> float | None:
    """None for text. A cell typed with the other mark counts, if it can mean only one thing."""
    if decimal == "." and _SIMPLE.fullmatch(cell):
        return float(cell)
    values = _readings(cell)
    return values.get(decimal, next(iter(values.values()), None))
