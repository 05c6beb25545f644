"""`plomdist learn`."""

from argparse import ArgumentParser, Namespace
from typing import Any

import plomdist
from plomdist.cli.data_options import add_data_options, read_data
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.model_options import add_model_options, make_model
from plomdist.cli.summary import summary

_PAPER_OPTIONS: dict[str, tuple[type, str, str]] = {
    "damping": (float, "F0", "how quickly a chain forgets its velocity"),
    "time_step": (float, "DT", "the length of a chain's step"),
    "burn_in": (int, "L0", "steps that a chain makes before its first matrix of samples"),
    "thinning": (int, "M0", "steps between two matrices of a chain"),
    "constraint_tol": (
        float,
        "TAU",
        "ignore combinations of targets with less than this share of the largest variance",
    ),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="RUN.zarr", help="where to store the result")
    add("--samples", type=int, default=10_000, metavar="M", help="how many new rows to draw (default: 10000)")
    add(
        "--constraints",
        action="append",
        default=[],
        metavar="FILE",
        help="what the samples must agree with: a table such as `column,mean,std`, a TOML file, or "
        "FILE.py:NAME; may be repeated",
    )
    add("--seed", type=int, default=0, metavar="S", help="another seed gives other samples (default: 0)")
    add("--chains", type=int, metavar="C", help="how many tasks share the sampling; more can use more workers")
    add("--resume", action="store_true", help="continue a run that was stopped, or do nothing if it is finished")
    add("--overwrite", action="store_true", help="replace an earlier result, once the new one is whole")
    add(
        "--allow-unconverged",
        action="store_true",
        help="if the constraints cannot be met, keep the best attempt, marked as unconverged",
    )
    add_data_options(parser)
    add_model_options(parser)
    add_engine_options(parser)
    group = parser.add_argument_group("the papers' sampler parameters (derived from the data by default)")
    for name, (kind, symbol, purpose) in _PAPER_OPTIONS.items():
        group.add_argument("--" + name.replace("_", "-"), type=kind, metavar=symbol, help=purpose)


def run(args: Namespace) -> None:
    with chosen_engine(args) as pool:
        data = pool.everywhere(read_data, args)
        files = [pool.everywhere(plomdist.read_constraints, file, data.columns) for file in args.constraints]
        options: dict[str, Any] = {name: getattr(args, name) for name in _PAPER_OPTIONS}
        learned = plomdist.learn(
            data,
            args.out,
            args.samples,
            model=make_model(args),
            constraints=[constraint for file in files for constraint in file],
            seed=args.seed,
            chains=args.chains,
            engine=pool,
            resume=args.resume,
            overwrite=args.overwrite,
            strict=not args.allow_unconverged,
            **options,
        )
        if pool.is_root:
            print(summary(learned, args.out))
