"""Sobol indices: bars for single outputs, and curves or maps for a field."""

import numpy as np
from matplotlib.figure import Figure

from plomdist import Learned, Sensitivity
from plomdist.report.canvas import DATA, GUIDE, LEARNED, add_colour_bar, add_heading, add_key, describe, panels, plain
from plomdist.report.grids import Grid

_MOST_BARS, _MOST_CURVES, _MOST_MAPS = 10, 6, 5
_MOST_POINTS = {1: 200, 2: 48}  # along each axis of a curve, and of a map


def index_bars(indices: Sensitivity) -> Figure:
    """A panel for each output, with the inputs that matter most to any of them."""
    shown = np.sort(np.argsort(-indices.total.max(axis=0), kind="stable")[:_MOST_BARS])
    places = -np.arange(len(shown))
    figure, grid = panels(len(indices.outputs), 4 if len(indices.outputs) > 3 else 3, 0.9 + 0.24 * len(shown))
    for output, axes in enumerate(grid):
        total, error = indices.total[output, shown], indices.total_error[output, shown]
        axes.barh(places, total, 0.75, xerr=error, color=GUIDE, alpha=0.6, error_kw={"ecolor": DATA, "linewidth": 1})
        axes.barh(places, indices.first_order[output, shown], 0.35, color=LEARNED)
        axes.set(xlim=(0, 1.03), xticks=[0, 0.5, 1])
        axes.set_yticks(places, [plain(indices.inputs[place], 16)["text"] for place in shown], parse_math=False)
        axes.title.set(**plain(indices.outputs[output], 26), fontsize=9.5)
        axes.set_xlabel(f"{indices.unexplained[output]:.0%} unexplained", fontsize=8.5)
    add_key(figure, {"total, ± its error": GUIDE, "first order": LEARNED}, "s")
    return figure


def index_field(learned: Learned, grid: Grid) -> Figure:
    """The total indices over a field, of the inputs that matter most to it."""
    grid = grid.landscape().thinned(_MOST_POINTS[grid.indices.ndim])
    indices = learned.sensitivity(grid.indices[grid.indices >= 0], tuning="shared")
    ranking = np.argsort(-indices.total.mean(axis=0), kind="stable")
    layers = [(indices.inputs[place], grid.filled(indices.total[None, :, place])[0]) for place in ranking]
    figure = _curves(grid, layers[:_MOST_CURVES]) if grid.indices.ndim == 1 else _maps(grid, layers[:_MOST_MAPS])
    add_heading(figure, f"{grid.name}: total indices")
    return figure


def _curves(grid: Grid, layers: list) -> Figure:
    figure, (axes,) = panels(1, 1, 2.5)
    ((axis_name, positions),) = grid.axes
    lines = [axes.plot(positions, layer, linewidth=1.5)[0] for _, layer in layers]
    key = axes.legend(lines, ["?"] * len(lines), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    for label, (name, _) in zip(key.get_texts(), layers, strict=True):
        label.set(**plain(name, 20), fontsize=9.5)
    describe(axes, "", "", "share of the variance")
    axes.set_ylim(0, 1.03)
    axes.xaxis.label.set(**plain(axis_name))
    return figure


def _maps(grid: Grid, layers: list) -> Figure:
    (y_name, y), (x_name, x) = grid.axes
    figure, row = panels(len(layers), max(len(layers), 3), grid.map_height + 0.7)
    for axes, (name, layer) in zip(row, layers, strict=True):
        mesh = axes.pcolormesh(x, y, layer, vmin=0, vmax=1, cmap="cividis", rasterized=True)
        axes.title.set(**plain(name, 22), fontsize=9.5)
        axes.label_outer()
    row[0].yaxis.label.set(**plain(y_name), fontsize=9.5)
    row[0].xaxis.label.set(**plain(x_name), fontsize=9.5)
    add_colour_bar(figure, mesh, row)
    return figure
