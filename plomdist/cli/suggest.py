"""A table of the inputs to simulate next."""

import argparse
import sys

import plomdist
from plomdist.cli.destinations import add_table_options, destination, write_frame
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.prediction_options import add_simulator_options, parse_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_simulator_options(parser, "the outputs whose errors to reduce")
    add = parser.add_argument
    add("--count", "-n", type=int, default=10, metavar="K", help="how many runs to suggest (default: 10)")
    add("--seed", type=int, default=0, metavar="S", help="picks the candidates (default: 0)")
    add_table_options(parser, "where to write the runs (default: the screen, as CSV)")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    with chosen_engine(args) as pool:
        out = pool.once(destination, args)
        learned = plomdist.load(args.run)
        table = learned.suggest(
            args.count, parse_outputs(args.outputs, learned), args.inputs, seed=args.seed, engine=pool
        )
        pool.once(write_frame, out, table)
        if pool.is_root:
            where = f" to {out}" if out else ""
            advice = "Add them to your data with their column `suggested`, which is 0 or empty for other runs."
            print(f"Wrote {len(table):,} runs{where}, the most useful first. {advice}", file=sys.stderr)
