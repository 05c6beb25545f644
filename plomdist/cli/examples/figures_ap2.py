"""The counterparts of the 2020 paper's Figures 5 to 10."""

from dataclasses import replace
from pathlib import Path

from plomdist import Convergence, Learned, Plots
from plomdist.arrays import Array
from plomdist.cli.drawing import MOMENTS, STYLES, convergence_figure, draw_densities, panels, save
from plomdist.problems.ap2 import Mesh

_REPORTED = ("Q2", "Q31", "Q33")  # the paper's names, which are kept on other meshes
_MM = 1e3
_FIELD_ENTRIES = {"log L₁₁": 0, "log L₂₂": 6, "log L₄₄": 15, "L₁₂": 1}


def draw_field(folder: Path, mesh: Mesh, w: Array) -> None:
    first, second, third = mesh.point_axes
    top = w.reshape(len(first), len(second), len(third), -1)[:, :, -1]
    figure, grid = panels(2, 2, height=1.7)
    for axes, (name, entry) in zip(grid.flat, _FIELD_ENTRIES.items(), strict=True):
        figure.colorbar(axes.pcolormesh(first, second, top[:, :, entry].T, shading="gouraud"))
        axes.set(title=name, xlabel="ζ₁ (m)", ylabel="ζ₂ (m)")
    figure.suptitle(f"One training field, in the plane ζ₃ = {third[-1]:.4f} m")
    save(figure, folder / "figure-5-field.png")


def draw_solver(folder: Path, learned: Learned) -> None:
    plots = Plots(learned, [0])
    save(plots.spectra(), folder / "figure-6-spectra.png")
    # The paper shows its 14 multipliers. Here no constraint is dropped, so each one's miss says more.
    save(plots.newton(), folder / "figure-7-constraints.png")


def draw_convergence(folder: Path, study: Convergence, experiment: Array, mesh: Mesh) -> None:
    """The study's first columns are the three reported displacements, and the rest are of W."""
    columns = study.table["column"].unique()
    names = [f"{name} in m" for name in _REPORTED] + [f"W{int(i) - mesh.n_q + 1}" for i in columns[3:]]
    named = replace(
        study,
        table=study.table.assign(column=study.table["column"].map(dict(zip(columns, names, strict=True)))),
        samples={size: frame.set_axis(names, axis=1) for size, frame in study.samples.items()},
    )
    figure, grid = convergence_figure(named)
    for place, row in enumerate(grid[: len(_REPORTED)]):
        for axes, moment in zip(row, MOMENTS.values(), strict=False):
            axes.axhline(moment(experiment[:, place]), label="experiment", **STYLES["experiment"])
            solved = [moment(q[:, place]) for q in study.measures.values()]
            axes.plot(list(study.measures), solved, label="model of learned W", **STYLES["model of learned W"])
    grid[0, 0].legend(fontsize="x-small", ncols=2)
    save(figure, folder / "figure-8-convergence.png")


def draw_distributions(folder: Path, responses: dict[str, Array]) -> None:
    figure, grid = panels(1, len(_REPORTED))
    for place, (axes, title) in enumerate(zip(grid.flat, _REPORTED, strict=True)):
        draw_densities(axes, {name: _MM * q[:, place] for name, q in responses.items()})
        axes.set_xlabel(f"{title} (mm)")
    grid[0, -1].legend(fontsize="small")
    save(figure, folder / "figure-9-densities.png")


def draw_clouds(folder: Path, free: Learned, constrained: Learned, scattered: list[int], mesh: Mesh) -> None:
    figure, grid = panels(1, 2, height=4.4, subplot_kw={"projection": "3d"})
    for axes, pair in zip(grid.flat, (scattered[:2], scattered[1:]), strict=True):
        for name, learned, colour in (("constrained", constrained, "tab:blue"), ("free", free, "tab:red")):
            points = learned.to_numpy([*pair, mesh.reported_columns[-1]]) * [1, 1, _MM]
            axes.plot(*points.T, ".", markersize=1, alpha=0.3, color=colour, label=name)
        first, second = (f"W{column - mesh.n_q + 1}" for column in pair)
        axes.set(xlabel=first, ylabel=second, zlabel="Q33 (mm)")
        axes.set_box_aspect(None, zoom=0.85)
        axes.locator_params(nbins=3)
    grid[0, 0].legend(markerscale=10)
    save(figure, folder / "figure-10-clouds.png")
