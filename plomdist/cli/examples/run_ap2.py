"""`plomdist example ap2`: Section 7 of Soize and Ghanem (2020)."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import plomdist
from plomdist.cli.convergence import describe_sizes
from plomdist.cli.engine_options import chosen_engine
from plomdist.cli.examples.common import add_common_options, at_least, claim_folder, record_tables, rerun_advice
from plomdist.cli.summary import summary

if TYPE_CHECKING:
    from plomdist.arrays import Array
    from plomdist.problems.ap2 import FieldLaw, Mesh

_PCA_TOL = 1e-3
_SCATTERED = (21_000 / 420_000, 121_000 / 420_000, 321_000 / 420_000)  # Figure 10's places in W
_SOLVES_PER_SIZE = 400


def add_arguments(parser: ArgumentParser) -> None:
    add_common_options(parser, "ap2", rows=200, samples=50_000)
    add = parser.add_argument_group("the problem (the defaults are the paper's)").add_argument
    add("--mesh", type=int, nargs=3, metavar="K", help="elements along each side (default: 50 10 5)")
    for prefix, whose, length, dispersion in (("", "training", 0.2, 0.25), ("experiment-", "experiment", 0.16, 0.45)):
        add(
            f"--{prefix}lengths",
            type=float,
            nargs="+",
            metavar="L",
            help=f"the {whose} field's correlation length in metres, or one per side (default: {length})",
        )
        add(
            f"--{prefix}dispersion",
            type=float,
            metavar="D",
            help=f"how much the {whose} field fluctuates, below 0.79 (default: {dispersion})",
        )
    add(
        "--experiment-rows",
        type=at_least(2),
        default=1000,
        metavar="R",
        help="how many simulated measurements give the targets (default: 1000)",
    )
    add = parser.add_argument_group("checks of the result").add_argument
    add(
        "--assess",
        type=at_least(2),
        default=1000,
        metavar="R",
        help="how many learned fields go back through the model (default: 1000)",
    )
    add(
        "--sizes",
        type=at_least(4),
        nargs="+",
        metavar="N",
        help="the smaller numbers of rows to learn from, to see the convergence (default: five, from N/8 up)",
    )
    add("--no-figures", action="store_true", help="stop after Table 1: no study of the convergence, no figures")


def run(args: Namespace) -> None:
    import numpy as np

    from plomdist.problems import ap2
    from plomdist.problems.measured_moments import moments_of, write_targets

    mesh = ap2.Mesh(tuple(args.mesh)) if args.mesh else ap2.Mesh()
    training_law = _law(ap2.TRAINING_LAW, args.lengths, args.dispersion)
    experiment_law = _law(ap2.EXPERIMENT_LAW, args.experiment_lengths, args.experiment_dispersion)
    if args.sizes and max(args.sizes) >= args.rows:
        raise plomdist.PlomError(f"--sizes goes up to {max(args.sizes)}. Give sizes below --rows, {args.rows}.")
    data, table, out = (args.out / name for name in ("training.zarr", "targets.csv", "learned.zarr"))
    with chosen_engine(args) as pool:
        pool.once(claim_folder, args.out)
        common: dict[str, Any] = {"seed": args.seed, "engine": pool, "overwrite": True}
        training = ap2.training_set(data, args.rows, mesh=mesh, law=training_law, **common)
        experiment = np.asarray(
            ap2.experiment(args.out / "experiment.zarr", args.experiment_rows, mesh=mesh, law=experiment_law, **common)
        )
        targets = moments_of(experiment)
        pool.once(write_targets, table, targets)
        pool.once(record_tables, args.out)
        model = plomdist.PLoM(pca_tol=_PCA_TOL, law="reduced")
        learned = plomdist.learn(data, out, args.samples, model=model, constraints=targets, **common)

        reported = mesh.reported_columns
        solved = ap2.model_response(learned, min(args.assess, args.samples), mesh=mesh, seed=args.seed, engine=pool)
        responses = {
            "training": np.asarray(training.oindex[:, np.array(reported)]),
            "learned": learned.to_numpy(reported),
            "model of learned W": solved[:, reported],
            "experiment": experiment[:, reported],
        }
        if pool.is_root:
            print(summary(learned, out), _table_1(responses), sep="\n\n", flush=True)
        if not args.no_figures:
            _study_and_draw(args, pool, mesh, targets, learned, responses, np.asarray(training[0]))
        if pool.is_root:
            print("\n" + rerun_advice(data, args.samples, args.seed, "--constraints", table, "--pca-tol", _PCA_TOL))


def _law(default: "FieldLaw", lengths: list[float] | None, dispersion: float | None) -> "FieldLaw":
    if lengths:
        default = replace(default, correlation_lengths=tuple(lengths * 3 if len(lengths) == 1 else lengths))
    return default if dispersion is None else replace(default, dispersion=dispersion)


def _table_1(responses: dict[str, "Array"]) -> str:
    from plomdist.problems.ap2 import PAPER_TABLE

    lines = [f"{'Table 1, in mm':26}" + "".join(f"{name:>10} (paper)" for name in ("Q2", "Q31", "Q33"))]
    for place, moment in enumerate(("mean", "std")):
        for name, q in responses.items():
            ours = 1e3 * (q.std(axis=0, ddof=1) if place else q.mean(axis=0))
            pairs = zip(ours, PAPER_TABLE[name][place], strict=True)
            lines.append(f"{moment:6}{name:20}" + "".join(f"{our:10.2f} ({their:5.2f})" for our, their in pairs))
    return "\n".join(lines)


def _study_and_draw(
    args: Namespace,
    pool: Any,
    mesh: "Mesh",
    targets: "plomdist.Moments",
    learned: "plomdist.Learned",
    responses: dict[str, "Array"],
    first_row: "Array",
) -> None:
    from plomdist.problems import ap2

    reported, solves = mesh.reported_columns, min(args.assess, args.samples, _SOLVES_PER_SIZE)
    scattered = [mesh.n_q + round(share * mesh.n_w) - 1 for share in _SCATTERED]
    common: dict[str, Any] = {"seed": args.seed, "engine": pool}
    study = plomdist.convergence(
        args.out / "training.zarr",
        args.sizes and [*args.sizes, args.rows],
        columns=[*reported, *scattered[:2]],
        constraints=targets,
        n_samples=args.samples,
        model=learned.model,
        scratch=args.out,
        measure=lambda smaller: ap2.model_response(smaller, solves, mesh=mesh, **common)[:, reported],
        strict=False,
        **common,
    )
    free = learned.model.sample(args.samples, **common)
    if not pool.is_root:
        return
    from plomdist.cli.examples import figures_ap2

    print("\nConvergence with N", describe_sizes(study), sep="\n")
    figures_ap2.draw_field(args.out, mesh, first_row[mesh.n_q :])
    figures_ap2.draw_solver(args.out, learned)
    figures_ap2.draw_convergence(args.out, study, responses["experiment"], mesh)
    figures_ap2.draw_distributions(args.out, responses)
    figures_ap2.draw_clouds(args.out, free, learned, scattered, mesh)
    print(f"\nThe counterparts of Figures 5 to 10 are in {args.out}.")
