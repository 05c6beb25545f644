"""The options that predict, optimize and validate share."""

import argparse
from typing import Any

NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}


def add_method_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=["process", "kernel"],
        default="process",
        help="how to smooth: a Gaussian process (the default; more accurate), or the 2017 paper's kernel",
    )
