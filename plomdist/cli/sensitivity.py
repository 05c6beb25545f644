"""Which inputs matter to each output."""

import argparse

import plomdist
from plomdist.cli.destinations import add_table_options, destination, write_frame
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.prediction_options import add_simulator_options, parse_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_simulator_options(parser, "the outputs whose variance to share out")
    parser.add_argument(
        "--tuning",
        choices=["auto", "each", "shared"],
        default="auto",
        help="shared tunes one smoothing for a whole field or table, which is faster (default: if over 256 columns)",
    )
    add_table_options(parser, "also write a row for each output and input here")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    with chosen_engine(args) as pool:
        out = pool.once(destination, args)
        learned = plomdist.load(args.run)
        outputs = parse_outputs(args.outputs, learned)
        indices = learned.sensitivity(outputs, args.inputs, tuning=args.tuning, engine=pool)
        if out:
            pool.once(write_frame, out, indices.to_pandas().reset_index())
        if pool.is_root:
            print(indices)
