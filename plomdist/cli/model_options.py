"""The options that say how to model the data."""

from argparse import ArgumentParser, Namespace
from typing import Any

import plomdist
from plomdist import PlomError


def add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("modelling the data").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add(
        "--law",
        default="auto",
        choices=["auto", "regression", "kernels", "reduced"],
        help="reduced is the papers' own (default: chosen on held-out rows)",
    )
    add("--inputs", **several, metavar="NAME", help="the columns that are set before each run (default: found)")
    add("--positive", **several, metavar="NAME", help="columns whose samples must not be negative")
    add(
        "--bounds",
        **several,
        metavar="NAME=LOW:HIGH",
        help="columns whose samples must stay in a range, as p=0:1 or t=:5",
    )
    add("--continuous", **several, metavar="NAME", help="columns that are continuous, although whole or much repeated")
    add(
        "--order",
        nargs="*",
        action="append",
        metavar="NAME",
        help="columns that rise in every row; may be repeated, and with no names keeps no order (default: found)",
    )
    add(
        "--pca-tol",
        type=float,
        default=1e-6,
        metavar="T",
        help="the share of the data's variance that may be dropped; more makes a smaller result (default: 1e-6)",
    )
    add("--epsilon", type=float, metavar="E", help="the width of the diffusion kernel (default: chosen from the data)")
    add("--n-basis", type=int, metavar="M", help="how many diffusion vectors to keep; more lets samples stray further")
    add("--no-balance", action="store_true", help="use the papers' sampler, which can lose much of the data's spread")


def make_model(args: Namespace) -> "plomdist.PLoM":
    return plomdist.PLoM(
        args.pca_tol,
        args.epsilon,
        args.n_basis,
        not args.no_balance,
        law=args.law,
        inputs=args.inputs or None,
        order=args.order and [names for names in args.order if names],
        positive=args.positive,
        bounds=dict(parse_bounds(text) for text in args.bounds),
        continuous=args.continuous,
    )


def parse_bounds(text: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, ends = text.rpartition("=")
    try:
        low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        name = ""
    if not name:
        raise PlomError(f"--bounds {text} is not of the form NAME=LOW:HIGH. Write porosity=0:1, or speed=:340.")
    return name, (low, high)
