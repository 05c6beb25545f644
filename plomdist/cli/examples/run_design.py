"""`plomdist example design`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import plomdist
from plomdist.cli.engine_options import chosen_engine
from plomdist.cli.examples.common import add_common_options, claim_folder, write_table

if TYPE_CHECKING:
    from plomdist.arrays import Array

_METHODS = {"process": "plomdist", "kernel": "the paper's kernel"}


def add_arguments(parser: ArgumentParser) -> None:
    add_common_options(parser, "design", rows=900, samples=9000)


def run(args: Namespace) -> None:
    from plomdist.problems import design

    training, grid = design.training_set(args.rows, args.seed), design.grid()
    data, out, figure = args.out / "training.csv", args.out / "learned.zarr", args.out / "contours.png"
    with chosen_engine(args) as pool:
        pool.once(claim_folder, args.out)
        pool.once(write_table, data, training, design.NAMES)
        learned = plomdist.learn(data, out, args.samples, seed=args.seed, engine=pool, overwrite=True)
        result = plomdist.optimize(learned, design.DESIGN, design.COST, design.CONSTRAINTS, engine=pool)
        surfaces = {
            title: learned.given(design.DESIGN, grid, method=method, engine=pool).mean(
                [design.COST, *design.CONSTRAINTS]
            )
            for method, title in _METHODS.items()
        }
        if not pool.is_root:
            return
    best = design.optimum()
    least, reached = design.cost(best[None])[0], design.cost(result.x[None])[0]
    print(f"From {args.rows:,} noisy runs, and no more:\n{result}\n")
    print(f"The true optimum is w1 = {best[0]:.4f}, w2 = {best[1]:.4f}, with a mean cost of {least:.4f}.")
    print(
        f"The design found truly costs {reached:.4f}: a gap of {design.gap(result.x):.1%} "
        "of the optimum's depth below the median cost."
    )
    for title, means in surfaces.items():
        error = ((means[:, 0] - design.cost(grid)) ** 2).mean() ** 0.5
        print(f"The rms error of the cost surface is {error:.4f} by {title}.")
    _draw(training, surfaces, result.x, figure)
    command = ["plomdist", "optimize", str(out), "--design", *design.DESIGN, "--minimize", design.COST]
    print(f"\nThe contour plots are in {figure}. To optimize as you would with your own data:")
    print(f"  {shlex.join([*command, '--subject-to', *design.CONSTRAINTS])}")


def _draw(training: "Array", surfaces: dict[str, "Array"], found: "Array", path: Path) -> None:
    import numpy as np

    from plomdist.cli.drawing import panels, save
    from plomdist.problems import design

    grid = design.grid()
    truth = np.column_stack([design.cost(grid), design.constraints(grid)])
    levels, side = np.linspace(-0.2, 0.2, 21), round(len(grid) ** 0.5)
    w1, w2 = grid.T.reshape(2, side, side)
    figure, square = panels(2, 2, height=4.2, sharex=True, sharey=True)
    runs, *maps = square.flat
    runs.scatter(*training[:, :2].T, c=training[:, 2], s=14, vmin=levels[0], vmax=levels[-1])
    runs.set(title=f"the {len(training):,} noisy runs", aspect="equal")
    for axes, (title, means) in zip(maps, {"the true mean": truth, **surfaces}.items(), strict=True):
        filled = axes.contourf(w1, w2, means[:, 0].reshape(w1.shape), levels, extend="both")
        axes.contour(w1, w2, means[:, 1:].max(axis=1).reshape(w1.shape), [0], colors="white")
        axes.plot(*design.optimum(), "D", color="white", mec="black", ms=9, label="true optimum")
        axes.set(title=title, aspect="equal")
    maps[1].plot(*found, "o", color="tab:red", ms=5, label="design found")
    maps[1].legend(loc="upper left", fontsize="small")
    figure.colorbar(filled, ax=[runs, *maps], label="cost; designs within the white line are feasible", shrink=0.7)
    figure.supxlabel("w1")
    figure.supylabel("w2")
    save(figure, path)
