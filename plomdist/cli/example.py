"""`plomdist example`. An example's module has `add_arguments(parser)` and `run(args)`, like a command's."""

from argparse import ArgumentParser, Namespace
from importlib import import_module

EXAMPLES = {
    "ap1": ("examples.run_ap1", "learn 220 columns under 400 measured moments, in seconds (the 2020 paper's AP1)"),
    "ap2": ("examples.run_ap2", "learn a random elasticity field of 420,000 values, in minutes (the paper's AP2)"),
    "helix": ("examples.run_helix", "see that new samples stay on the curve that the data lie on"),
    "design": ("examples.run_design", "find the best design from 900 noisy runs (after the 2017 paper)"),
}


def add_arguments(parser: ArgumentParser) -> None:
    examples = parser.add_subparsers(dest="example", metavar="EXAMPLE", required=True)
    for name, (module, purpose) in EXAMPLES.items():
        example = examples.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        import_module(f"plomdist.cli.{module}").add_arguments(example)


def run(args: Namespace) -> None:
    import_module(f"plomdist.cli.{EXAMPLES[args.example][0]}").run(args)
