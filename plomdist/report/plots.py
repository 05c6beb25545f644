"""A result's plots."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plomdist import Learned, PlomError
from plomdist.arrays import Array
from plomdist.report.canvas import DATA, GUIDE, LEARNED, TARGET, add_key, describe, panels, plain, use_log_scale
from plomdist.report.choosing import some_rows, telling_columns, telling_pairs
from plomdist.report.column_plots import ColumnView
from plomdist.report.field_plots import field_figure
from plomdist.report.grids import Grid, grids_of
from plomdist.report.sensitivity_plots import index_bars, index_field

if TYPE_CHECKING:
    import pandas as pd

MOST_COLUMNS = 36
_MOST_ROWS = 50_000
_MOST_POINTS = 5000
_MOST_FIELDS = 4
_MOST_INPUTS, _MOST_OUTPUTS = 24, 8
_FREE_SAMPLES = 10_000


class Plots:
    """The report's plots of `learned`. Each method makes new matplotlib Figures, without pyplot.

    columns: those of `densities`, `scatter` and `sensitivities`. By default, a dozen that stand for the rest.
    """

    def __init__(self, learned: Learned, columns: Any = None) -> None:
        self._whole, self.learned = learned, learned.comparable
        if columns is None:
            self.indices = telling_columns(learned.quality.columns, learned.model.columns)
        else:
            self.indices = np.array(list(dict.fromkeys(learned.model.columns.resolve(columns))), np.int64)
        if not 0 < len(self.indices) <= MOST_COLUMNS:
            raise PlomError(f"{len(self.indices):,} columns were picked to plot. Pick 1 to {MOST_COLUMNS}.")

    @cached_property
    def names(self) -> list[str]:
        """Of the columns that are plotted."""
        return self._names(self.indices)

    def densities(self) -> Figure:
        """A histogram of each column, in the data and in the samples."""
        return self._histograms(self.indices, self._views, "data", "learned")

    def inputs(self) -> Figure:
        """A histogram of each input, before and after the constraints. Of many, those that moved most."""
        model = self._whole.model
        if not (self._whole.diagnostics.constraints and len(model.inputs_)):
            raise PlomError("These samples have no constraints, or no inputs, so none has moved. Use densities.")
        indices = model.inputs_[some_rows(len(model.inputs_), 10 * _MOST_INPUTS)]
        before = model.sample(_FREE_SAMPLES).to_numpy(indices)
        after = self._whole.to_numpy(indices, some_rows(len(self._whole), _MOST_ROWS))
        moves = (abs(after.mean(0) - before.mean(0)) + abs(after.std(0) - before.std(0))) / (before.std(0) + 1e-300)
        shown = np.sort(np.argsort(-moves, kind="stable")[:_MOST_INPUTS])
        views = [ColumnView(before[:, place], after[:, place]) for place in shown]
        return self._histograms(indices[shown], views, "before the constraints", "after")

    def sensitivities(self) -> dict[str, Figure]:
        """By name: Sobol indices of the plotted "outputs", and over each field. They need 2 to 24 inputs."""
        columns, inputs = self.learned.model.columns, self.learned.model.inputs_
        if not 1 < len(inputs) <= min(_MOST_INPUTS, self.learned.model.n_rows_ / 5):
            return {}
        grids = [grid for grid in self._grids if not np.isin(grid.indices, inputs).any()]
        scalars = self.learned.model.basis.scalars
        others = [inputs, list(columns.categories), (columns.failure or ())[:1], *(grid.indices.flat for grid in grids)]
        outputs = np.concatenate([self.indices[~columns.in_fields(self.indices)], scalars])
        outputs = np.array([*dict.fromkeys(outputs[~np.isin(outputs, np.concatenate(others))])], np.int64)
        most = np.clip(3000 // self.learned.model.n_rows_, 1, _MOST_OUTPUTS)  # each takes seconds at 1,000 rows
        bars = {"outputs": index_bars(self._whole.sensitivity(outputs[:most]))} if len(outputs) else {}
        return bars | {grid.name: index_field(self._whole, grid) for grid in grids}

    def scatter(self) -> Figure:
        """The data over the samples, for the pairs of columns that depend most on each other."""
        import pandas as pd

        if len(self.indices) < 2:
            raise PlomError("A scatter plot needs two columns, and there is one. Pick more, or use densities.")
        data, samples = (rows[some_rows(len(rows), _MOST_POINTS)] for rows in (self._data, self._samples))
        pairs = telling_pairs(pd.DataFrame(data))
        figure, grid = panels(len(pairs), 3 if len(pairs) > 1 else 2, 2.9 if len(pairs) > 1 else 3.8)
        for place, view in enumerate(self._views):
            data[:, place], samples[:, place] = view.visible(data[:, place]), view.visible(samples[:, place])
        for axes, (x, y) in zip(grid, pairs, strict=True):
            _draw_points(axes, samples[:, x], samples[:, y], LEARNED, 3.5, 0.25 if len(samples) > 500 else 0.8)
            _draw_points(axes, data[:, x], data[:, y], DATA, 2.4 if len(data) < 1000 else 1.8, 0.9)
            for which, axis, place in (("x", axes.xaxis, x), ("y", axes.yaxis, y)):
                if self._views[place].logarithmic:
                    use_log_scale(axes, which)
                if texts := self.learned.model.columns.categories.get(self.indices[place]):
                    axis.set_ticks(range(len(texts)), [plain(text, 12)["text"] for text in texts], parse_math=False)
                axis.label.set(**plain(self.names[place]), fontsize=9.5)
        add_key(figure, {"data": DATA, "learned": LEARNED}, "o")
        return figure

    def fields(self) -> dict[str, Figure]:
        """By name, for up to four fields or curves: the mean, the spread, and whole samples beside training runs."""
        return {grid.name: field_figure(self.learned, grid) for grid in self._grids}

    def likeness(self) -> Figure:
        """Spreads and correlations against the data's, and the distances to the nearest training row."""
        quality = self.learned.quality
        figure, grid = panels(2 + bool(len(quality.correlations)), 3, 2.8)
        _draw_spreads(grid[0], quality.columns)
        if len(pairs := quality.correlations):
            grid[1].plot([-1, 1], [-1, 1], color=GUIDE, linewidth=0.8)
            _draw_points(grid[1], pairs["data"], pairs["learned"], LEARNED, *_dots(len(pairs)))
            describe(grid[1], "Correlations of pairs", "data", "learned")
        top = 1.1 * max(np.quantile(values, 0.97) for values in (quality.spacings, quality.distances))
        for values, label, colour in (
            (quality.spacings, "data, to another row", GUIDE),
            (quality.distances, "learned", LEARNED),
        ):
            counts, edges = np.histogram(values, 40, (0, top))
            grid[-1].stairs(counts / len(values), edges, fill=True, alpha=0.6, color=colour, label=label)
        describe(grid[-1], "Distance to the nearest training row", "standard deviations", "share of rows")
        _add_legend(grid[-1])
        return figure

    def spectra(self) -> Figure:
        """The principal components' variances and the diffusion maps' eigenvalues."""
        model = self.learned.model
        figure, (left, right) = panels(2, 2, 2.7)
        _draw_spectrum(left, model.pca_variances_ / model.pca_variances_.sum(), model.n_components_)
        describe(left, f"Principal components: {model.n_components_} kept", "component", "share of variance")
        _draw_spectrum(right, model.diffusion_values_, model.n_basis_)
        describe(right, f"Diffusion maps: {model.n_basis_} vectors kept", "vector", "eigenvalue")
        return figure

    def newton(self) -> Figure:
        """How Newton's iteration converged, and what the delivered samples miss each target by."""
        diagnostics = self.learned.diagnostics
        if not diagnostics.constraints:
            raise PlomError("These samples have no constraints, so no Newton iteration to plot. Use likeness.")
        figure, (left, right) = panels(2, 2, 2.7)
        for key, label, colour in (("rms_miss", "rms miss", LEARNED), ("paper_error", "Eq. 59's error", GUIDE)):
            left.plot([max(run[key], 1e-6) for run in diagnostics.history], "o-", color=colour, label=label)
        tolerance = min(part["tolerance"] for part in diagnostics.constraints)
        left.axhline(tolerance, color=TARGET, linestyle="--", linewidth=1, label="tolerance of the rms")
        use_log_scale(left)
        describe(left, "Newton's iteration", "iteration", "")
        left.legend(fontsize=8.5, frameon=False)

        misses = 100 * diagnostics.targets["miss"]
        right.axhspan(-100 * tolerance, 100 * tolerance, color=TARGET, alpha=0.12, linewidth=0)
        _draw_points(right, misses.index, misses, LEARNED, *_dots(len(misses)))
        describe(right, "Misses of the delivered samples", "target", "% of a standard deviation")
        for axes in (left, right):
            axes.locator_params("x", integer=True, nbins=6, min_n_ticks=1)
        return figure

    def _names(self, indices: Array) -> list[str]:
        columns = self.learned.model.columns
        return [f"column {name}" if columns.is_unnamed else name for name in columns.labels(indices)]

    def _histograms(self, indices: Array, views: list[ColumnView], grey: str, blue: str) -> Figure:
        figure, grid = panels(len(indices), 4 if len(indices) > 3 else 3, 1.9)
        constrained = np.isin(indices, self.learned.diagnostics.constrained_columns)
        for place, (axes, name) in enumerate(zip(grid, self._names(indices), strict=True)):
            views[place].draw_histograms(axes, self.learned.model.columns.categories.get(indices[place]))
            axes.title.set(**plain(name), fontsize=9.5, color=TARGET if constrained[place] else DATA)
        marked = {"name of a constrained column": TARGET} if constrained.any() else {}
        add_key(figure, {grey: GUIDE, blue: LEARNED, **marked}, "s")
        return figure

    @cached_property
    def _grids(self) -> list[Grid]:
        """The largest fields. Numbered inputs, such as x1 to x9, are no curve."""
        model = self.learned.model
        grids = (own for own in grids_of(model.columns, model.inputs_) if not np.isin(own.indices, model.inputs_).all())
        return sorted(grids, key=lambda grid: -grid.indices.size)[:_MOST_FIELDS]

    @cached_property
    def _data(self) -> Array:
        return self.learned.model.training_rows(self.indices)

    @cached_property
    def _samples(self) -> Array:
        return self.learned.to_numpy(self.indices, some_rows(len(self.learned), _MOST_ROWS))

    @cached_property
    def _views(self) -> list[ColumnView]:
        return list(map(ColumnView, self._data.T, self._samples.T))


def _dots(count: int) -> tuple[float, float]:
    """A size and an opacity at which so many points can be told apart."""
    return (6, 0.9) if count <= 60 else (4, 0.7) if count <= 500 else (2.5, 0.5)


def _draw_points(axes: Axes, x: Any, y: Any, colour: str, size: float, alpha: float, label: str = "") -> None:
    axes.plot(x, y, "o", color=colour, alpha=alpha, ms=size, mew=0, rasterized=len(x) > 150, label=label)


def _add_legend(axes: Axes) -> None:
    """In room made for it above the plot."""
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.18 * (high - low))
    spacing = {"borderaxespad": 0, "columnspacing": 1, "handletextpad": 0.4, "handlelength": 1}
    axes.legend(fontsize=8.5, frameon=False, ncols=2, loc="upper center", markerscale=1.5, **spacing)


def _draw_spreads(axes: Axes, columns: "pd.DataFrame") -> None:
    axes.axhline(1, color=GUIDE, linewidth=0.8)
    axes.update_datalim([(0, 0.85), (0, 1.15)])
    places = np.arange(len(columns))
    for wanted, colour, label in ((False, LEARNED, "free"), (True, TARGET, "constrained")):
        if (kind := columns["constrained"].to_numpy() == wanted).any():
            _draw_points(axes, places[kind], columns["std_ratio"][kind], colour, *_dots(len(columns)), label)
    whole = columns.index[-1] == len(columns) - 1
    describe(axes, "Spread against the data", "column" if whole else "column examined", "learned / data")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    if columns["constrained"].any():
        _add_legend(axes)


def _draw_spectrum(axes: Axes, values: Array, kept: int) -> None:
    places, values = 1 + np.arange(len(values)), np.maximum(values, 1e-16)
    axes.plot(places, values, color=GUIDE, linewidth=0.8)
    for part, colour in ((slice(kept), LEARNED), (slice(kept, None), GUIDE)):
        _draw_points(axes, places[part], values[part], colour, _dots(len(values))[0], 1)
    use_log_scale(axes)
    axes.locator_params("x", integer=True, nbins=6, min_n_ticks=1)
