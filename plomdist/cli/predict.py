"""A table of inputs in, a table of predicted outputs out."""

import argparse
import sys
from functools import partial
from typing import Any

import plomdist
from plomdist import PlomError
from plomdist.cli.destinations import add_table_options, destination
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.prediction_options import (
    NAMES,
    OUTPUTS_HELP,
    add_method_option,
    add_noise_option,
    parse_noise,
    parse_outputs,
)

_LAYOUT = ("sheet", "header", "delimiter", "decimal", "encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN.zarr", help="the output of `plomdist learn`")
    add(
        "points",
        metavar="POINTS",
        nargs="?",
        help="a table with a row of inputs for each prediction, under their names",
    )
    add("--at", nargs="+", action="extend", metavar="NAME=VALUE", help="one point, in place of a table")
    add("--given", **NAMES, help="the inputs, if the table has no header or holds other columns too")
    add("--outputs", **NAMES, help=f"what to predict (default: all other columns): {OUTPUTS_HELP}")
    add(
        "--quantiles",
        nargs="*",
        type=float,
        default=[0.05, 0.5, 0.95],
        metavar="P",
        help="the quantiles to report beside the mean and standard deviation (default: 0.05 0.5 0.95)",
    )
    add(
        "--above",
        nargs="+",
        type=float,
        default=[],
        metavar="X",
        help="also report the chance of exceeding these values, or of failing if runs can fail",
    )
    add(
        "--band",
        type=float,
        metavar="P",
        help="also report confidence bands of this probability, such as 0.9, on those quantiles and chances",
    )
    add_noise_option(parser)
    add_table_options(parser, "where to write the predictions (default: the screen, as CSV)")
    add_method_option(parser)
    add = parser.add_argument_group("reading the table, where it is unclear").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read")
    add("--header", type=int, metavar="LINE", help="the line with the column names, from 1; 0 if there is none")
    add("--delimiter", metavar="CHAR", help="what separates the cells: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--encoding", metavar="NAME", help="the encoding if not UTF-8, such as cp1252 or utf-16")
    add_engine_options(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    if (args.points is None) == (args.at is None):
        raise PlomError("Say where to predict: give either a table of points, or --at NAME=VALUE ...")
    if not all(0 < level < 1 for level in args.quantiles):
        raise PlomError(f"The quantiles {args.quantiles} are not all between 0 and 1. Write 95% as 0.95.")
    with chosen_engine(args) as pool:
        out = pool.once(destination, args)
        learned = plomdist.load(args.run)
        columns = learned.model.columns
        layout = {name: getattr(args, name) for name in _LAYOUT}
        read = partial(plomdist.read_points, args.at or args.points, columns, args.given, **layout)
        given, points, notes = pool.everywhere(read)
        outputs = parse_outputs(args.outputs, learned)
        if isinstance(outputs, plomdist.Derived):
            labels, are_lost = outputs.labels(1), [columns.lost(columns.resolve(outputs.columns)).any()]
        elif outputs and len(outputs) == 1 and (level := columns.level(outputs[0])):
            labels, outputs, are_lost = outputs, outputs[0], list(columns.lost(columns.resolve(level[0])))
        else:
            outputs = columns.resolve(outputs)
            if not (args.noise and args.outputs):  # a noisy sensor's true value is worth asking for
                outputs = outputs[~np.isin(outputs, given)]
            columns.refuse_masked(outputs)
            if len(outputs) and np.isin(outputs, list(columns.categories)).all():
                name, first = columns.label(outputs[0]), columns.categories[outputs[0]][0]
                raise PlomError(f"{name} is a category. Ask for one level's probability: --outputs '{name}={first}'.")
            outputs = outputs[~np.isin(outputs, list(columns.categories)) & ~columns.masked(outputs)]
            labels, are_lost = columns.headings(outputs), list(columns.lost(outputs))
        if not labels:
            raise PlomError("Every output is also given, so nothing is left to predict. Name the inputs with --given.")
        named = columns.to_pandas(points, given) if columns.categories else points
        conditional = learned.given(given, named, noise=parse_noise(args.noise), method=args.method, engine=pool)
        statistics = _statistics(conditional, outputs, args)
        events = ["_or_failed" * bool(lost and conditional.counts_failures) for lost in are_lost]
        names = [
            f"{label}_{suffix.format(event)}"
            for label, event in zip(labels, events, strict=True)
            for suffix in statistics
        ]
        values = np.stack(list(statistics.values()), axis=2).reshape(len(points), -1)
        table = np.column_stack([points, values, conditional.outside])
        pool.once(
            plomdist.write_table,
            out,
            [*columns.headings(given), *names, "outside_data"],
            table,
            columns.categories_among(given),
        )
        if pool.is_root:
            if outside := conditional.outside.sum():
                notes.append(f"{outside:,} of {len(points):,} points lie outside the data: see outside_data.")
            print(*notes, sep="\n", end="\n" * bool(notes), file=sys.stderr)
            if out:
                print(f"Wrote {len(labels):,} outputs at {len(points):,} points to {out}")


def _statistics(conditional: "plomdist.Conditional", outputs: Any, args: argparse.Namespace) -> dict[str, Any]:
    """By the ending of their columns' names, with {} where a probability's name may say that failures count."""
    std = conditional.std(outputs)  # first, since its fit serves the mean too
    statistics = {"mean": conditional.mean(outputs), "std": std}
    ends = [""] if args.band is None else ["", "_low", "_high"]
    quantiles = [conditional.quantile(outputs, args.quantiles)]
    if args.band is not None:
        quantiles += conditional.quantile_band(outputs, args.quantiles, args.band)
    for place, level in enumerate(args.quantiles):
        statistics |= {f"q{100 * level:.10g}{end}": own[place] for end, own in zip(ends, quantiles, strict=True)}
    for threshold in args.above:
        chances = [conditional.exceedance(outputs, threshold)]
        if args.band is not None:
            chances += conditional.exceedance_band(outputs, threshold, args.band)
        statistics |= {f"above_{threshold:.10g}{{}}{end}": own for end, own in zip(ends, chances, strict=True)}
    return statistics
