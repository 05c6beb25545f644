"""Small pieces of HTML for notebooks. Every value is escaped, since names come from users' files."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

# The classes stop a notebook from reading `$x_1$` in a name as mathematics.
_CARD = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


def card(title: str, *pieces: str) -> str:
    return _CARD.format(f"<p><strong>{escape(title)}</strong></p>{''.join(pieces)}")


def paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def alarms(*texts: str) -> str:
    return "".join(f'<p style="color:#d32f2f"><strong>{escape(text)}</strong></p>' for text in texts)


def table(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> str:
    lines = [_row(header, "th")] * bool(header) + [_row(row, "td") for row in rows]
    return f"<table>{''.join(lines)}</table>"


def _row(cells: Sequence[Any], tag: str) -> str:
    texts = (f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(text)}</{tag}>' for text in texts) + "</tr>"
