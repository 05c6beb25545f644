"""`plomdist convergence`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import plomdist
from plomdist.cli.data_options import SELECTOR_HELP, add_data_options, read_data
from plomdist.cli.destinations import destination
from plomdist.cli.engine_options import add_engine_options, chosen_engine
from plomdist.cli.model_options import add_model_options, make_model


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--sizes",
        type=int,
        nargs="+",
        metavar="N",
        help="the numbers of rows to learn from (default: six, from an eighth of the rows to all)",
    )
    add(
        "--show",
        nargs="+",
        action="extend",
        metavar="NAME",
        help=f"the columns to follow one by one (default: up to six): {SELECTOR_HELP}",
    )
    add(
        "--constraints",
        action="append",
        default=[],
        metavar="FILE",
        help="what the samples must agree with, as for `plomdist learn`; may be repeated",
    )
    add("--samples", type=int, default=10_000, metavar="M", help="new rows to draw at each size (default: 10000)")
    add("--seed", type=int, default=0, metavar="S", help="another seed picks other subsets of rows (default: 0)")
    add(
        "--allow-unconverged",
        action="store_true",
        help="at a size where the constraints cannot be met, show the best attempt rather than nothing",
    )
    add("--out", type=Path, metavar="TABLE.csv", help="save the means and standard deviations that are shown")
    add("--figure", type=Path, metavar="FILE.png", help="draw them against N, with the densities")
    add("--overwrite", action="store_true", help="replace the table or the figure, if they exist")
    add("--scratch", metavar="FOLDER", help="where to put temporary models; on a cluster, a shared folder")
    add_data_options(parser)
    add_model_options(parser)
    add_engine_options(parser)


def run(args: Namespace) -> None:
    with chosen_engine(args) as pool:
        table = pool.once(destination, args, "out", (".csv",))
        figure = pool.once(destination, args, "figure", (".png", ".pdf", ".svg"))
        data = pool.everywhere(read_data, args)
        files = [pool.everywhere(plomdist.read_constraints, file, data.columns) for file in args.constraints]
        study = plomdist.convergence(
            data,
            args.sizes,
            columns=args.show,
            constraints=[constraint for file in files for constraint in file],
            n_samples=args.samples,
            model=make_model(args),
            seed=args.seed,
            engine=pool,
            scratch=args.scratch,
            strict=not args.allow_unconverged,
        )
        if pool.is_root:
            print(_describe_columns(study), describe_sizes(study), sep="\n\n")
            _write(study, table, figure)


def describe_sizes(study: "plomdist.Convergence") -> str:
    """The figures that cover all columns, and what they say about running more simulations."""
    summary = study.summary.dropna()
    lines = [f"{'rows':>7} {'components':>10} {'Eq. 101':>11} {'Eq. 102':>8} {'means move':>11} {'stds move':>10}"]
    lines += [
        f"{size:7,} {components:10} {second:11.6g} {split:8.4f} {mean:11.1%} {std:10.1%}"
        for size, components, second, split, mean, std in summary.itertuples()
    ]
    for size, problem in study.problems.items():
        lines.append(f"{size:7,} {'unconverged' if size in summary.index else 'refused'}: {problem}")
    *smaller, largest = summary.index
    if not smaller:
        return "\n".join([*lines, f"Only {largest:,} rows were enough to learn from: run more simulations."])
    if not study.n_unconstrained:
        return "\n".join([*lines, "Constraints hold every column, so judge by the densities: use --figure."])
    half = min(smaller, key=lambda size: abs(size - largest / 2))
    # A statistic of n of the N rows differs from that of all by a variance c (1/n - 1/N). Its own is c/N.
    mean, std = summary.loc[half, ["mean_change", "std_change"]] * (half / (largest - half)) ** 0.5
    lines += [
        f"From the move between {half:,} and {largest:,} rows, more simulations would still shift the "
        "unconstrained columns'",
        f"means by about {mean:.1%} and their stds by about {std:.1%} of a standard deviation (rms). "
        "Four times the rows should halve that.",
    ]
    return "\n".join(lines)


def _describe_columns(study: "plomdist.Convergence") -> str:
    lines = []
    for name, table in study.table.groupby("column", sort=False):
        lines.append(f"{name} ({'constrained' if table['constrained'].iloc[0] else 'unconstrained'})")
        for heading in ("rows", "mean", "std"):
            lines.append(f"  {heading:4}" + "".join(f"{value:12.5g}" for value in table[heading]))
    return "\n".join(lines)


def _write(
    study: "plomdist.Convergence", table: "plomdist.Destination | None", figure: "plomdist.Destination | None"
) -> None:
    if table:
        with table.draft() as draft:
            study.table.to_csv(draft, index=False)
    if figure:
        from plomdist.cli.drawing import convergence_figure

        with figure.draft() as draft:
            kind = Path(figure.name).suffix[1:]
            convergence_figure(study)[0].savefig(draft, format=kind, dpi=120, bbox_inches="tight")
