"""The accuracy of the papers' law, free and under constraints, on draws that the tests do not use.

python benchmarks/accuracy.py
"""

import sys
from pathlib import Path

import numpy as np
from measuring import show_table
from numpy.linalg import norm

from plomdist import ConstraintError, PLoM
from plomdist.problems import helix

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families import FAMILIES, ap1_problem, feasible_problem, make, successive_correlation, whitener

FIRST_SEED = 90_000


def unconstrained() -> None:
    figures = []
    for family in [*FAMILIES, "wide", "ap1"]:
        for n_rows in (40, 300, 1500):
            data = make(family, n_rows, 4, FIRST_SEED + n_rows)
            learned = PLoM(law="reduced").fit(data).sample(max(40_000, 100 * len(data)))
            rows, std, diagnostics = learned.to_numpy(), data.std(0, ddof=1), learned.diagnostics
            figures.append(
                [
                    abs((rows.mean(0) - data.mean(0)) / std).max(),
                    abs(rows.std(0) / std - 1).max(),
                    abs(np.corrcoef(rows.T) - np.corrcoef(data.T)).max(),
                    diagnostics.correction,
                    successive_correlation(whitener(data)(rows), len(data)),
                ]
            )
    header = ["mean, in σ", "std", "correlation", "last correction", "successive correlation"]
    show_table(
        ["unconstrained", *header], [[f"worst of {len(figures)}", *map("{:.4f}".format, np.max(figures, axis=0))]]
    )
    curves = [helix.training_set(400, noise, FIRST_SEED) for noise in (0.003, 0.01, 0.02, 0.05)]
    ratios = [
        helix.distance(PLoM(law="reduced").fit(x).sample(8000).to_numpy()).mean() / helix.distance(x).mean()
        for x in curves
    ]
    spreads = [
        PLoM(law="reduced").fit(make("ap1", seed=FIRST_SEED + k)).sample(30_000).diagnostics.concentration
        for k in range(10)
    ]
    print(
        f"Helix: {min(ratios):.2f} to {max(ratios):.2f} times as thick.",
        f"AP1: d² {min(spreads):.4f} to {max(spreads):.4f}.\n",
    )


def constrained() -> None:
    problems = {
        "AP1, relative L2 error of the curves": [ap1_problem(FIRST_SEED + k) for k in range(100)],
        "sweep, rms miss": [feasible_problem(FIRST_SEED + k)[1:] for k in range(200)],
    }
    rows = []
    for name, cases in problems.items():
        errors, iterations, refused = [], [], []
        for data, moments in cases:
            columns = list(moments.columns)
            try:
                learned = PLoM(law="reduced").fit(data).sample(15_000, moments)
            except ConstraintError:
                refused.append(f"{norm(moments.std) / norm(data[:, columns].std(0)):.1f}")
                continue
            values = learned.to_numpy(columns)
            gaps = np.array([values.mean(0) - moments.mean, values.std(0) - moments.std])
            relative = norm(gaps, axis=1) / [norm(moments.mean), norm(moments.std)]
            errors.append(relative.max() if name.startswith("AP1") else np.sqrt(((gaps / moments.std) ** 2).mean()))
            iterations.append(learned.diagnostics.iterations)
        met = f"{len(errors)} of {len(cases)}"
        figures = (f"{np.median(errors):.2%}, {max(errors):.2%}", f"{np.median(iterations):g}, {max(iterations)}")
        rows.append([name, met, *figures, ", ".join(refused)])
    show_table(["", "met", "error: median, worst", "iterations: median, most", "spread ratios of those refused"], rows)


if __name__ == "__main__":
    unconstrained()
    constrained()
