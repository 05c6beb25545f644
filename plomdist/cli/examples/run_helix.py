"""`plomdist example helix`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import plomdist
from plomdist.cli.engine_options import chosen_engine
from plomdist.cli.examples.common import add_common_options, claim_folder, rerun_advice, write_table
from plomdist.cli.summary import summary

if TYPE_CHECKING:
    from plomdist.arrays import Array


def add_arguments(parser: ArgumentParser) -> None:
    add_common_options(parser, "helix", rows=400, samples=8000)
    parser.add_argument(
        "--noise", type=float, default=0.02, help="how far the data scatter about the curve (default: 0.02)"
    )
    parser.add_argument("--figures", action="store_true", help="also draw the data and the samples")


def run(args: Namespace) -> None:
    from plomdist.problems import helix

    training = helix.training_set(args.rows, args.noise, args.seed)
    data, out = args.out / "training.csv", args.out / "learned.zarr"
    with chosen_engine(args) as pool:
        pool.once(claim_folder, args.out)
        pool.once(write_table, data, training, ["x", "y", "z"])
        learned = plomdist.learn(data, out, args.samples, seed=args.seed, engine=pool, overwrite=True)
        # With as many basis vectors as rows, nothing holds the samples to the curve.
        plain = plomdist.PLoM(n_basis=args.rows).fit(data, pool).sample(args.samples, seed=args.seed, engine=pool)
        if not pool.is_root:
            return
    clouds = {"training": training, "learned": learned.to_numpy(), "plain kernel density": plain.to_numpy()}
    print(summary(learned, out))
    print(f"\n{'':22}{'rms distance to the curve':>26}   std of x, y, z")
    for name, points in clouds.items():
        spreads = " ".join(f"{std:.3f}" for std in points.std(axis=0, ddof=1))
        print(f"{name:22}{(helix.distance(points) ** 2).mean() ** 0.5:26.3f}   {spreads}")
    if args.figures:
        _draw(clouds, args.out / "helix.png")
        print(f"\nThe figure is {args.out / 'helix.png'}.")
    print("\n" + rerun_advice(data, args.samples, args.seed))


def _draw(clouds: dict[str, "Array"], path: Path) -> None:
    from plomdist.cli.drawing import panels, save

    figure, grid = panels(1, len(clouds), height=4.4, subplot_kw={"projection": "3d"})
    for axes, (name, points) in zip(grid.flat, clouds.items(), strict=True):
        axes.plot(*points.T, ".", markersize=max(1, 60 / len(points) ** 0.5))
        axes.set(title=f"{name}, {len(points):,} rows", xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), zlim=(-0.3, 2.3))
        axes.locator_params(nbins=4)
    save(figure, path)
