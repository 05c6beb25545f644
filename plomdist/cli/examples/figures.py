"""The panels that AP1 and AP2 share, and the counterparts of the 2020 paper's Figures 1 to 4."""

from pathlib import Path
from typing import Any

import numpy as np

from plomdist import Convergence, Learned
from plomdist.arrays import Array
from plomdist.cli.drawing import MOMENTS, STYLES, convergence_figure, draw_densities, panels, save


def draw_diffusion_values(axes: Any, learned: Learned) -> None:
    values, size = learned.model.diffusion_values_, learned.model.n_basis_
    values = values[: 2 * size]
    axes.semilogy(1 + np.arange(len(values)), values, ".-")
    axes.axvline(size, color="grey", linestyle=":")
    axes.set(xlabel="α", ylabel="Λ", title=f"Transition matrix's eigenvalues, m = {size}")


def draw_iterations(axes: Any, learned: Learned) -> None:
    history = learned.diagnostics.history
    axes.semilogy([run["paper_error"] for run in history], "o-", label="error of Eq. 59")
    axes.semilogy([run["rms_miss"] for run in history], "s-", label="rms miss, in standard deviations")
    axes.set(xlabel="run of the chains", title="Newton's iteration")
    axes.locator_params("x", integer=True)
    axes.legend(fontsize="small")


def draw_ap1(folder: Path, learned: Learned, study: Convergence, responses: dict[str, Array], peak: int) -> None:
    figure, grid = panels(1, 2)
    draw_diffusion_values(grid[0, 0], learned)
    draw_iterations(grid[0, 1], learned)
    save(figure, folder / "figure-1-solver.png")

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
