"""Errors and interval coverage on rows that were held out."""

import argparse
import sys

import plomdist
from plomdist.cli.data_options import SELECTOR_HELP, add_data_options, read_data
from plomdist.cli.destinations import add_table_options, destination
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.model_options import add_model_options, make_model
from plomdist.cli.prediction_options import NAMES, add_method_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--given", **NAMES, required=True, help=f"the inputs to predict from: {SELECTOR_HELP}")
    add("--outputs", **NAMES, help="what to predict (default: all other columns)")
    add("--folds", type=int, default=5, metavar="K", help="how many parts to hold out in turn (default: 5)")
    add("--level", type=float, default=0.9, metavar="P", help="the intervals whose coverage to check (default: 0.9)")
    add("--seed", type=int, default=0, metavar="S", help="picks how the rows are split (default: 0)")
    add_table_options(parser, "also write each row's held-out prediction and interval here")
    add_method_option(parser)
    add_data_options(parser)
    add_model_options(parser)
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    with chosen_engine(args) as pool:
        out = pool.once(destination, args)
        data = pool.everywhere(read_data, args)
        if pool.is_root and data.notes:
            print(*data.notes, sep="\n", file=sys.stderr)
        result = plomdist.validate(
            data,
            args.given,
            args.outputs,
            folds=args.folds,
            level=args.level,
            model=make_model(args),
            method=args.method,
            seed=args.seed,
            engine=pool,
        )
        if pool.is_root:
            print(result)
        if out:
            parts = ("observed", "predicted", "low", "high")
            values = np.stack([getattr(result, part) for part in parts], axis=2).reshape(data.shape[0], -1)
            names = [f"{output}_{part}" for output in result.outputs for part in parts]
            pool.once(plomdist.write_table, out, [*names, "outside_data"], np.column_stack([values, result.outside]))
