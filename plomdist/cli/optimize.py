"""The best design, from the learned samples alone."""

import argparse
import json
import re
from typing import Any

import plomdist
from plomdist import PlomError
from plomdist.cli.data_options import SELECTOR_HELP
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.model_options import parse_bounds
from plomdist.cli.prediction_options import NAMES, add_method_option, parse_output

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?)\s*"
_COMPARISON = re.compile(rf"(.+?)\s*([<>])=?{_NUMBER}")
_QUANTILE = re.compile(rf"(.+?)\s*,{_NUMBER}")
_CALL = re.compile(r"(mean|quantile|probability)\s*\((.+)\)", re.IGNORECASE)
_FORMS = "'cost', 'quantile(cost, 0.95)' or 'probability(cost > 3)'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN.zarr", help="the output of `plomdist learn`")
    add("--design", **NAMES, required=True, help=f"the columns that you can choose: {SELECTOR_HELP}")
    goal = parser.add_mutually_exclusive_group(required=True).add_argument
    goal("--minimize", metavar="WHAT", help=f"a column, for its mean, or a statistic: {_FORMS}")
    goal("--maximize", metavar="WHAT", help="the same, to be made as large as possible")
    add(
        "--subject-to",
        nargs="+",
        action="extend",
        default=[],
        metavar="LIMIT",
        help="limits to keep, in quotes: 'mass < 12', 'probability(stress > 250) < 0.01'; "
        "a bare column must have a negative mean",
    )
    add(
        "--bounds",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=LOW:HIGH",
        help="the range to search for a design column (default: that of the data)",
    )
    add(
        "--confidence",
        type=float,
        metavar="P",
        help="the probability, such as 0.9, with which all the limits must truly hold (default: their estimates must)",
    )
    add("--discrete", **NAMES, default=[], help="design columns that may only take values found in the data")
    add("--seed", type=int, default=0, metavar="S", help="picks the search's random starts (default: 0)")
    add("--json", action="store_true", help="print the result for a program to read")
    add_method_option(parser)
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    with chosen_engine(args) as pool:
        learned = plomdist.load(args.run)
        names = learned.model.columns.spans
        result = plomdist.optimize(
            learned,
            args.design,
            _measure(args.maximize if args.minimize is None else args.minimize, names),
            [_constraint(text, names) for text in args.subject_to],
            dict(map(parse_bounds, args.bounds)),
            maximize=args.minimize is None,
            confidence=args.confidence,
            discrete=args.discrete,
            method=args.method,
            seed=args.seed,
            engine=pool,
        )
        if pool.is_root:
            print(json.dumps(result.to_json(), indent=2) if args.json else result, flush=True)
    if not result.feasible:
        raise PlomError(result.message)


def _constraint(text: str, names: Any) -> Any:
    if text not in names and (match := _COMPARISON.fullmatch(text.strip())):
        measure, limit = _measure(match[1], names), _number(match[3])
        return measure < limit if match[2] == "<" else measure > limit
    return _measure(text, names)


def _measure(text: str, names: Any) -> Any:
    """A column's own name comes first, even if it looks like a formula."""
    call = None if text in names else _CALL.fullmatch(text.strip())
    if not call:
        if text not in names and re.search("[<>]", text):
            raise PlomError(
                f"{text!r} is not understood. Write one of {_FORMS}, then, for a limit, < or > and a number."
            )
        return plomdist.Mean(parse_output(text, names))
    kind, inside = call[1].lower(), call[2].strip()
    if kind == "mean":
        return plomdist.Mean(parse_output(inside, names))
    if kind == "quantile" and (match := _QUANTILE.fullmatch(inside)):
        return plomdist.Quantile(parse_output(match[1], names), _number(match[2]))
    if kind == "probability" and (match := _COMPARISON.fullmatch(inside)):
        threshold = {"above" if match[2] == ">" else "below": _number(match[3])}
        return plomdist.Probability(parse_output(match[1], names), **threshold)
    raise PlomError(f"{text!r} is not understood. Write it like {_FORMS}.")


def _number(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
