"""Figures that need neither pyplot nor a display, and whose names stay text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

DATA, LEARNED, TARGET, GUIDE = "#22272e", "#1f78c8", "#d9730d", "#8c959f"
_WIDTH = 10.5  # inches, of a full row of panels


class Sheet(Figure):
    """A Figure that a notebook shows although pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


def panels(count: int, across: int, height: float) -> tuple[Figure, list[Axes]]:
    """`count` panels, each `height` inches high and 1/`across` of a page wide."""
    n_rows, n_columns = -(-count // across), min(count, across)
    figure = Sheet((_WIDTH * n_columns / across, height * n_rows + 0.25))
    figure.set_layout_engine("constrained", h_pad=0.07, w_pad=0.09)
    for place in range(count):
        axes = figure.add_subplot(n_rows, n_columns, place + 1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GUIDE)
        axes.tick_params(labelsize=8.5, color=GUIDE)
        axes.locator_params(nbins=4)
        axes.ticklabel_format(scilimits=(-3, 5))
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set_fontsize(8.5)
    return figure, figure.axes


def plain(name: str, longest: int = 34) -> dict[str, Any]:
    """`Text.set`'s options for a user's name: not mathematics, short enough, and legal in SVG."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
    return {"text": text, "parse_math": False, "usetex": False}


def describe(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=10.5)
    axes.set_xlabel(x, fontsize=9.5)
    axes.set_ylabel(y, fontsize=9.5)


def add_key(figure: Figure, colours: dict[str, str], marker: str) -> None:
    handles = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour in colours.values()]
    figure.legend(handles, list(colours), loc="outside upper right", ncols=3, frameon=False, fontsize=9.5)


def add_heading(figure: Figure, name: str) -> None:
    figure.suptitle("", x=0.01, ha="left", fontweight="bold").set(**plain(name, 60), fontsize=11)


def add_colour_bar(figure: Figure, mesh: ScalarMappable, below: list[Axes]) -> None:
    bar = figure.colorbar(mesh, ax=below, location="bottom", aspect=8 * len(below), pad=0.03)
    bar.ax.tick_params(labelsize=8.5, color=GUIDE)
    if isinstance(mesh.norm, LogNorm):
        label_plainly(bar.ax.xaxis)
    else:
        bar.ax.locator_params(nbins=len(below) + 1)


def use_log_scale(axes: Axes, which: str = "y") -> None:
    axes.set(**{f"{which}scale": "log"})
    label_plainly(axes.xaxis if which == "x" else axes.yaxis)


def label_plainly(axis: Axis) -> None:
    """Of a logarithmic axis: mathtext is slow to start, and a browser sets it badly."""
    low, high = axis.get_view_interval()
    labels = FuncFormatter(lambda value, _: f"{value:.3g}".replace("e-0", "e-").replace("e+0", "e").replace("+", ""))
    axis.set_major_locator(LogLocator(numticks=5))
    axis.set_major_formatter(labels)
    axis.set_minor_formatter(labels if high < 10 * low else NullFormatter())
    if high > 10 * low:  # each tick costs as much to draw as a curve
        axis.set_minor_locator(NullLocator())
    axis.set_tick_params(which="minor", labelsize=8.5, color=GUIDE)


@contextmanager
def page_style() -> Iterator[None]:
    """The same look whatever the user's settings. Text is left to the browser, which knows every script."""
    from matplotlib import style

    settings: Any = ["default", {"svg.fonttype": "none", "svg.hashsalt": "plomdist"}]
    with style.context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def as_svg(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", dpi=140, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return stream.getvalue()
