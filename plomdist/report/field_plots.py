"""A field's mean and spread, and a few whole samples beside training runs, as curves or as maps."""

from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from plomdist import Learned
from plomdist.arrays import Array, slices
from plomdist.report.canvas import (
    DATA,
    LEARNED,
    add_colour_bar,
    add_heading,
    add_key,
    describe,
    panels,
    plain,
    use_log_scale,
)
from plomdist.report.choosing import some_rows, spans_decades
from plomdist.report.grids import Grid

_MOST_ROWS = 2000
_TILE_COLUMNS = 1000
_CURVES = 12
_MAPS = 3


class _Layers(NamedTuple):
    """Each has the grid's shape, with NaN at masked cells; `runs` stacks a few whole rows."""

    mean: Array
    std: Array
    low: Array  # the 5% quantile
    high: Array
    runs: Array


def field_figure(learned: Learned, grid: Grid) -> Figure:
    grid = grid.landscape()
    figure = (_curves if grid.indices.ndim == 1 else _maps)(grid, *_layers(learned, grid))
    add_heading(figure, grid.name)
    return figure


def _layers(learned: Learned, grid: Grid) -> list[_Layers]:
    """Of the training rows and of some samples, a tile of columns at a time."""
    cells, rows = grid.indices[grid.indices >= 0], some_rows(len(learned), _MOST_ROWS)
    tiles: list[list[Array]] = [[], []]
    for part in slices(len(cells), _TILE_COLUMNS):
        both = learned.model.training_rows(cells[part]), learned.to_numpy(cells[part], rows)
        for kept, values in zip(tiles, both, strict=True):
            runs = values[some_rows(len(values), _CURVES)]
            kept.append(np.vstack([values.mean(0), values.std(0), np.quantile(values, [0.05, 0.95], axis=0), runs]))
    stacks = [grid.filled(np.hstack(kept)) for kept in tiles]
    return [_Layers(stack[0], stack[1], stack[2], stack[3], stack[4:]) for stack in stacks]


def _is_logarithmic(data: _Layers, samples: _Layers) -> bool:
    return not (data.runs <= 0).any() and not (samples.runs <= 0).any() and spans_decades(data.runs)


def _curves(grid: Grid, data: _Layers, samples: _Layers) -> Figure:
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


def _maps(grid: Grid, data: _Layers, samples: _Layers) -> Figure:
    """A row for the data and one for the samples. The spreads share one colour scale, and the rest another."""
    (y_name, y), (x_name, x) = grid.axes
    across, logarithmic = 2 + _MAPS, _is_logarithmic(data, samples)
    figure, flat = panels(2 * across, across, grid.map_height)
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
            meshes[min(place, 1)] = axes.pcolormesh(x, y, layer, norm=scale, cmap=colours, rasterized=True)
            axes.set_title(f"{source}: {title}", fontsize=9.5, color=DATA if summary is data else LEARNED)
            axes.label_outer()
        row[0].yaxis.label.set(**plain(y_name), fontsize=9.5)
    flat[across].xaxis.label.set(**plain(x_name), fontsize=9.5)
    for mesh, below in ((meshes[0], flat[::across]), (meshes[1], flat[1:across] + flat[across + 1 :])):
        add_colour_bar(figure, mesh, below)
    return figure


def _scale(layers: list[Array], logarithmic: bool) -> Normalize:
    values = np.concatenate([layer.ravel() for layer in layers])
    if logarithmic and (values > 0).any():
        return LogNorm(*np.quantile(values[values > 0], [0.01, 1]))
    return Normalize(np.nanmin(values), np.nanmax(values))
