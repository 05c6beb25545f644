"""A polynomial surrogate that any program can evaluate."""

import argparse
import json

import plomdist
from plomdist.cli.destinations import add_table_options, destination
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.prediction_options import add_simulator_options, parse_outputs

_SUFFIXES = (".json",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_simulator_options(parser, "the outputs to expand")
    add_table_options(parser, "write the polynomials and their coefficients here", _SUFFIXES)
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    with chosen_engine(args) as pool:
        out = pool.once(destination, args, "out", _SUFFIXES)
        learned = plomdist.load(args.run)
        surrogate = learned.chaos(parse_outputs(args.outputs, learned), args.inputs, engine=pool)
        if out:
            pool.once(_write, out, surrogate)
        if pool.is_root:
            print(surrogate)


def _write(out: "plomdist.Destination", surrogate: "plomdist.Chaos") -> None:
    with out.draft() as draft, draft.open("w", encoding="utf-8") as file:
        json.dump(surrogate.to_json(), file)
