"""Which inputs matter to each output."""

import argparse

import plomdist
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.prediction_options import add_simulator_options, parse_outputs
from plomdist.cli.result_table import add_table_options, check_destination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_simulator_options(parser, "the outputs whose variance to share out")
    add_table_options(parser, "also write a row for each output and input here")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    with chosen_engine(args) as pool:
        pool.once(check_destination, args)
        learned = plomdist.load(args.run)
        indices = learned.sensitivity(parse_outputs(args.outputs, learned), args.inputs, engine=pool)
        if args.out:
            frame = indices.to_pandas()
            texts = {place: list(level) for place, level in enumerate(frame.index.levels)}
            values = frame.set_axis(frame.index.set_levels([range(len(own)) for own in texts.values()])).reset_index()
            pool.once(plomdist.write_table, args.out, list(values), values.to_numpy(float), texts)
        if pool.is_root:
            print(indices)
