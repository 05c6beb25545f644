"""What the figures share. They are drawn without pyplot, so no display is needed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

import plomdist
from plomdist import PlomError
from plomdist.arrays import Array

# The papers' colours.
STYLES: dict[str, dict[str, Any]] = {
    "training": {"color": "black", "linewidth": 1},
    "experiment": {"color": "tab:red", "linewidth": 1.5},
    "learned": {"color": "tab:blue", "linewidth": 2},
    "model of learned W": {"color": "tab:cyan", "linewidth": 1.5, "linestyle": "--"},
}
MOMENTS: dict[str, Callable[..., Any]] = {"mean": np.mean, "std": np.std}
_BINS = 600


def panels(n_rows: int, n_columns: int, height: float = 3.2, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes as an array (n_rows, n_columns)."""
    figure = Figure((4.4 * n_columns, height * n_rows), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **options)


def save(figure: Figure, path: Path) -> None:
    try:
        figure.savefig(path, dpi=120, bbox_inches="tight")
    except (OSError, ValueError) as error:
        raise PlomError(f"Cannot write {path} ({error}). Give a .png, .pdf or .svg in an existing folder.") from error


def draw_densities(axes: Any, samples: dict[str, Array], styles: dict[str, dict[str, Any]] = STYLES) -> None:
    """Kernel estimates with Silverman's bandwidth, over a range that a few outliers do not stretch."""
    ends = np.array([np.quantile(values, [0.005, 0.995]) for values in samples.values()])
    margin = np.ptp(ends) / 4 or 1
    edges, step = np.linspace(ends.min() - margin, ends.max() + margin, _BINS + 1, retstep=True)
    for label, values in samples.items():
        spread = min(np.std(values), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34)
        width = max(1.06 * spread * len(values) ** -0.2 / step, 1)
        density = gaussian_filter1d(np.histogram(values, edges)[0] / len(values) / step, width, mode="constant")
        axes.plot(edges[1:] - step / 2, density, label=label, **styles[label])
    axes.set_ylabel("density")
    axes.locator_params("x", nbins=5)


def convergence_figure(study: "plomdist.Convergence") -> tuple[Figure, Any]:
    """One row of panels for each column shown: its mean, its std and its density as N grows."""
    by_column = study.table.groupby("column", sort=False)
    figure, grid = panels(len(by_column), 3, height=2.4)
    shades = colormaps["Blues"](np.linspace(0.3, 1, len(study.samples)))
    styles = {f"N = {size}": {"color": shade} for size, shade in zip(study.samples, shades, strict=True)}
    for (name, table), row in zip(by_column, grid, strict=True):
        title = f"{name} ({'constrained' if table['constrained'].iloc[0] else 'unconstrained'})"
        missed = table[table["rows"].isin(study.problems)]
        for axes, moment in zip(row, MOMENTS, strict=False):
            axes.plot(table["rows"], table[f"data_{moment}"], label="training", **STYLES["training"])
            axes.plot(table["rows"], table[moment], marker="o", label="learned", **STYLES["learned"])
            if len(missed):
                axes.plot(missed["rows"], missed[moment], "o", color="tab:blue", mfc="white", label="unconverged")
            axes.set(xlabel="training rows N", ylabel=moment, title=title)
        samples = [frame[name].to_numpy() for frame in study.samples.values()]
        draw_densities(row[2], dict(zip(styles, samples, strict=True)), styles)
        row[2].set_title(title)
    for axes in grid[0, ::2]:
        axes.legend(fontsize="small")
    return figure, grid
