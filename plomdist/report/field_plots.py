"""A field's mean and spread, and a few whole samples beside training runs, as curves or as maps."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from plomdist import Learned
from plomdist.arrays import Array, slices
from plomdist.report.canvas import DATA, GUIDE, LEARNED, add_key, describe, label_plainly, panels, plain, use_log_scale
from plomdist.report.choosing import some_rows, spans_decades
from plomdist.report.grids import Grid

_MOST_ROWS = 2000
_TILE_COLUMNS = 1000
_CURVES = 12
_MAPS = 3


class Summary(NamedTuple):
    """Each has the grid's shape, with NaN at masked cells; `runs` stacks a few whole rows."""

    mean: Array
    std: Array
    low: Array  # the 5% quantile
    high: Array
    runs: Array


def field_figure(learned: Learned, grid: Grid) -> Figure:
    data, samples = _summaries(learned, grid)
    figure = (_curves if grid.indices.ndim == 1 else _maps)(grid, data, samples)
    figure.suptitle("", x=0.01, ha="left", fontweight="bold").set(**plain(grid.name), fontsize=11)
    return figure


def _summaries(learned: Learned, grid: Grid) -> list[Summary]:
    """Of the training rows and of some samples, a tile of columns at a time."""
    cells, rows = np.flatnonzero(grid.indices >= 0), some_rows(len(learned), _MOST_ROWS)
    tiles: list[list[Array]] = [[], []]
    for part in slices(len(cells), _TILE_COLUMNS):
        indices = grid.indices.flat[cells[part]]
        both = learned.model.training_rows(indices), learned.to_numpy(indices, rows)
        for kept, values in zip(tiles, both, strict=True):
            runs = values[some_rows(len(values), _CURVES)]
            kept.append(np.vstack([values.mean(0), values.std(0), np.quantile(values, [0.05, 0.95], axis=0), runs]))
    summaries = []
    for kept in tiles:
        layers = np.full((len(kept[0]), grid.indices.size), np.nan)
        layers[:, cells] = np.hstack(kept)
        mean, std, low, high, *runs = layers.reshape(-1, *grid.indices.shape)
        summaries.append(Summary(mean, std, low, high, np.array(runs)))
    return summaries


def _is_logarithmic(data: Summary, samples: Summary) -> bool:
    return not (data.runs <= 0).any() and not (samples.runs <= 0).any() and spans_decades(data.runs)


def _curves(grid: Grid, data: Summary, samples: Summary) -> Figure:
    figure, (means, spreads, runs, drawn) = panels(4, 2, 2.3)
    ((name, positions),) = grid.axes
    for summary, colour, whole in ((data, DATA, runs), (samples, LEARNED, drawn)):
        means.fill_between(positions, summary.low, summary.high, color=colour, alpha=0.16, linewidth=0)
        means.plot(positions, summary.mean, color=colour, linewidth=1.3)
        spreads.plot(positions, summary.std, color=colour, linewidth=1.3)
        whole.plot(positions, summary.runs.T, color=colour, linewidth=0.8, alpha=0.7, rasterized=len(positions) > 300)
    drawn.sharey(runs)
    drawn.autoscale()
    titles = ["Mean, and the middle 90%", "Standard deviation", "Training runs", "Samples"]
    for axes, title in zip(figure.axes, titles, strict=True):
        describe(axes, title, "", "")
        if _is_logarithmic(data, samples):
            use_log_scale(axes)
    for axes in (runs, drawn):
        axes.xaxis.label.set(**plain(name))
    add_key(figure, {"data": DATA, "learned": LEARNED}, "s")
    return figure


def _maps(grid: Grid, data: Summary, samples: Summary) -> Figure:
    """A row for the data and one for the samples. The spreads share one colour scale, and the rest another."""
    # The longer axis goes across the page.
    transposed = grid.indices.shape[0] > grid.indices.shape[1]
    (y_name, y), (x_name, x) = grid.axes[:: -1 if transposed else 1]
    across, logarithmic = 2 + _MAPS, _is_logarithmic(data, samples)
    figure, flat = panels(2 * across, across, float(np.clip(1.9 * len(y) / len(x), 1, 1.9)) + 0.75)
    values = _scale(
        [layer for summary in (data, samples) for layer in (summary.mean, summary.runs[:_MAPS])], logarithmic
    )
    spreads = _scale([data.std, samples.std], logarithmic)
    meshes = {}
    for summary, source, noun, row in (
        (data, "Data", "run", flat[:across]),
        (samples, "Learned", "sample", flat[across:]),
    ):
        layers = [("standard deviation", summary.std), ("mean", summary.mean)]
        layers += [(f"a {noun}", run) for run in summary.runs[:_MAPS]]
        for place, axes in enumerate(row):
            if place >= len(layers):
                axes.set_axis_off()
                continue
            title, layer = layers[place]
            scale, colours = (values, "viridis") if place else (spreads, "magma")
            layer = layer.T if transposed else layer
            meshes[min(place, 1)] = axes.pcolormesh(x, y, layer, norm=scale, cmap=colours, rasterized=True)
            axes.set_title(f"{source}: {title}", fontsize=9.5, color=DATA if summary is data else LEARNED)
            axes.label_outer()
        row[0].yaxis.label.set(**plain(y_name), fontsize=9.5)
    flat[across].xaxis.label.set(**plain(x_name), fontsize=9.5)
    for mesh, below in ((meshes[0], flat[::across]), (meshes[1], flat[1:across] + flat[across + 1 :])):
        _add_colour_bar(figure, mesh, below)
    return figure


def _scale(layers: list[Array], logarithmic: bool) -> Normalize:
    values = np.concatenate([layer.ravel() for layer in layers])
    if logarithmic and (values > 0).any():
        return LogNorm(*np.quantile(values[values > 0], [0.01, 1]))
    return Normalize(np.nanmin(values), np.nanmax(values))


def _add_colour_bar(figure: Figure, mesh: ScalarMappable, below: list[Axes]) -> None:
    bar = figure.colorbar(mesh, ax=below, location="bottom", aspect=8 * len(below), pad=0.03)
    bar.ax.tick_params(labelsize=8.5, color=GUIDE)
    if isinstance(mesh.norm, LogNorm):
        label_plainly(bar.ax.xaxis)
    else:
        bar.ax.locator_params(nbins=len(below) + 1)
