"""`plomdist example ap1`: Section 6 of Soize and Ghanem (2020)."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import plomdist
from plomdist.cli.engine_options import chosen_engine
from plomdist.cli.examples.common import add_common_options, claim_folder, record_tables, rerun_advice, write_table
from plomdist.cli.summary import summary

if TYPE_CHECKING:
    from plomdist.arrays import Array

_PEAK = 109  # the paper's Q₁₁₀, where the response is largest
_PAPER_SIZES = (125 / 300, 150 / 300, 250 / 300, 1)


def add_arguments(parser: ArgumentParser) -> None:
    add_common_options(parser, "ap1", rows=300, samples=15_000)
    parser.add_argument(
        "--figures",
        action="store_true",
        help="also study the convergence with N, and draw the counterparts of the paper's Figures 1 to 4",
    )


def run(args: Namespace) -> None:
    from plomdist.problems import ap1
    from plomdist.problems.measured_moments import moments_of, write_targets

    training, experiment = ap1.training_set(args.rows, args.seed), ap1.experiment(seed=args.seed)
    names = [f"Q{k + 1}" for k in range(ap1.N_Q)] + [f"W{k + 1}" for k in range(ap1.N_W)]
    targets = moments_of(experiment)
    data, table, out = (args.out / name for name in ("training.csv", "targets.csv", "learned.zarr"))
    with chosen_engine(args) as pool:
        pool.once(claim_folder, args.out)
        pool.once(write_table, data, training, names)
        pool.once(write_targets, table, targets, names[: ap1.N_Q])
        pool.once(record_tables, args.out)
        settings = {"constraints": targets, "seed": args.seed, "engine": pool, "model": plomdist.PLoM(law="reduced")}
        learned = plomdist.learn(data, out, args.samples, overwrite=True, **settings)
        if args.figures:
            study = plomdist.convergence(
                data,
                [max(4, round(share * args.rows)) for share in _PAPER_SIZES],
                columns=[_PEAK, ap1.N_Q + ap1.N_W // 2],
                n_samples=args.samples,
                strict=False,
                **settings,
            )
        if not pool.is_root:
            return
    samples = learned.to_numpy()
    responses = {
        "training": training[:, : ap1.N_Q],
        "experiment": experiment,
        "learned": samples[:, : ap1.N_Q],
        "model of learned W": ap1.response(samples[:, ap1.N_Q :], args.seed),
    }
    print(summary(learned, out), _comparison(responses), sep="\n\n")
    if args.figures:
        from plomdist.cli.examples.figures_ap1 import draw_ap1

        draw_ap1(args.out, learned, study, responses, _PEAK)
        print(f"\nThe figures are in {args.out}.")
    print("\n" + rerun_advice(data, args.samples, args.seed, "--law", "reduced", "--constraints", table))


def _comparison(responses: dict[str, "Array"]) -> str:
    import numpy as np

    curves = {name: np.array([q.mean(axis=0), q.std(axis=0, ddof=1)]) for name, q in responses.items()}
    wanted = curves["experiment"]
    lines = [
        f"{'':20}{'Q110':^18}   all of Q, off the experiment by",
        f"{'':20}{'mean':>9}{'std':>9}{'means':>14}{'stds':>10}",
    ]
    for name, curve in curves.items():
        mean, std = np.linalg.norm(curve - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
        lines.append(f"{name:20}{curve[0, _PEAK]:9.2f}{curve[1, _PEAK]:9.2f}{mean:14.1%}{std:10.1%}")
    lines.append("Only Q was constrained. The last line puts the learned inputs W back through the model.")
    return "\n".join(lines)
