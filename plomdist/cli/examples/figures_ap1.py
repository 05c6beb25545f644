"""The counterparts of the 2020 paper's Figures 1 to 4."""

from pathlib import Path

import numpy as np

from plomdist import Convergence, Learned, Plots
from plomdist.arrays import Array
from plomdist.cli.drawing import MOMENTS, STYLES, convergence_figure, draw_densities, panels, save


def draw_ap1(folder: Path, learned: Learned, study: Convergence, responses: dict[str, Array], peak: int) -> None:
    plots = Plots(learned, [peak])
    save(plots.spectra(), folder / "figure-1-spectra.png")
    save(plots.newton(), folder / "figure-1-solver.png")
    save(convergence_figure(study)[0], folder / "figure-2-convergence.png")

    figure, grid = panels(1, 2)
    for axes, (title, moment) in zip(grid.flat, MOMENTS.items(), strict=True):
        for name, q in responses.items():
            axes.plot(1 + np.arange(q.shape[1]), moment(q, axis=0), label=name, **STYLES[name])
        axes.set(xlabel="component k of Q", ylabel=title)
    grid[0, 0].legend(fontsize="small")
    save(figure, folder / "figure-3-moments.png")

    figure, grid = panels(1, 1)
    draw_densities(grid[0, 0], {name: q[:, peak] for name, q in responses.items()})
    grid[0, 0].set_xlabel(f"Q{peak + 1}")
    grid[0, 0].legend(fontsize="small")
    save(figure, folder / "figure-4-densities.png")
