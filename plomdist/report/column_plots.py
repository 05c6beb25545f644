"""Histograms and scatter plots of single columns, on logarithmic axes where those span decades."""

import numpy as np
from matplotlib.axes import Axes

from plomdist.arrays import Array
from plomdist.report.canvas import GUIDE, LEARNED, plain, use_log_scale
from plomdist.report.choosing import spans_decades

_MOST_LEVELS = 30


class ColumnView:
    """One column's values in two sets of rows, and the range and the scale on which to show them."""

    def __init__(self, reference: Array, samples: Array) -> None:
        self.both = reference, samples
        self.levels = np.union1d(reference, samples)
        self.has_levels = len(self.levels) <= _MOST_LEVELS
        self.logarithmic = not self.has_levels and bool((samples > 0).any()) and spans_decades(reference)
        if self.logarithmic:
            self.low, self.high = np.exp(_bulk(*(np.log(values[values > 0]) for values in self.both)))
        else:
            self.low, self.high = self.levels[[0, -1]] if self.has_levels else _bulk(*self.both)

    def visible(self, values: Array) -> Array:
        return np.where((self.low <= values) & (values <= self.high), values, np.nan)

    def draw_histograms(self, axes: Axes, categories: list[str] | None = None) -> None:
        """Histograms show a bound, a gap or a level as it is, where a kernel estimate would blur it."""
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        if self.has_levels:
            for values, colour, width in zip(self.both, (GUIDE, LEARNED), (7, 2.5), strict=True):
                present, counts = np.unique(values, return_counts=True)
                axes.vlines(present, 0, counts / len(values), color=colour, linewidth=width, alpha=0.8)
            axes.margins(x=0.1)
            if categories:
                axes.set_xticks(range(len(categories)), [plain(text, 12)["text"] for text in categories])
                for label in axes.get_xticklabels():
                    label.set(parse_math=False, usetex=False, rotation=90 * (len(categories) > 3))
        else:
            edges = self._edges()
            shares = [np.histogram(values, edges)[0] / len(values) for values in self.both]
            axes.stairs(shares[0], edges, fill=True, color=GUIDE, alpha=0.5)
            axes.stairs(shares[1], edges, color=LEARNED, linewidth=1.6)
        if self.logarithmic:
            use_log_scale(axes, "x")
            if any(hidden := [(values <= 0).mean() for values in self.both]):
                axes.set_xlabel("0 or less: {:.0%} grey, {:.0%} blue".format(*hidden), fontsize=8.5)
        axes.set_ylim(bottom=0)

    def _edges(self) -> Array:
        count = int(np.clip(1.8 * len(self.both[0]) ** 0.5, 8, 40)) + 1
        if self.logarithmic:
            return np.geomspace(self.low, self.high, count)
        edges = np.linspace(self.low, self.high, count)
        if (self.levels == np.rint(self.levels)).all():  # bins that hold unequal numbers of levels would look jagged
            step = np.ceil(edges[1] - edges[0])
            return np.floor(edges[0]) - 0.5 + step * np.arange(np.ptp(edges) // step + 2)
        return edges


def _bulk(first: Array, second: Array) -> Array:
    """The range of the values, less the outliers that would squeeze the rest into a corner."""
    both = np.concatenate([first, second])
    bulk = np.array([np.quantile(values, [0.02, 0.98]) for values in (first, second)])
    reach = 0.6 * np.ptp(bulk) if np.ptp(bulk) > 1e-6 * np.ptp(both) else np.inf
    return np.array([max(both.min(), bulk.min() - reach), min(both.max(), bulk.max() + reach)])
