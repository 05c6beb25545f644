"""Constrained and calibrated laws against exact answers from the true simulators, with default settings.

python benchmarks/constraints.py [SECTION ...] [--draws 5] [--count 200] [--first 0] [--folder FOLDER]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np
import pandas as pd
from families import ap1_problem
from scipy.special import softmax
from scores import NormalScores, auc, output_spreads, residual
from simulators import SIMULATORS
from tilts import reweighted_problem, true_tilt

from plomdist import ConstraintError, Marginal, Measurement, Moments, PLoM
from plomdist.problems import ap2 as beam
from plomdist.problems.measured_moments import moments_of

HELD_BACK = [problem for problem in SIMULATORS if problem.held_back]
SAMPLES = 10_000


def models(args, rows=200):
    """For each held-back simulator and draw: the simulator, a generator of random numbers, runs, and their model."""
    for problem in HELD_BACK:
        for draw in range(args.first, args.first + args.draws):
            rng = np.random.default_rng([draw, 12])
            runs = problem.draw(rows, rng)
            yield problem, rng, runs, PLoM().fit(runs)


def an_output(problem, rows, rng):
    """A random output, among those that vary by at least a tenth of their mean."""
    outputs = np.delete(np.arange(rows.shape[1]), problem.inputs)
    return int(rng.choice(outputs[rows[:, outputs].std(0) > 0.1 * abs(rows[:, outputs].mean(0))]))


def tilts(args):
    """An output's mean raised by 0.5 std, with its std times 0.8 or 1.3; and an input's law changed."""
    found = []
    for problem, rng, _, model in models(args):
        unseen = problem.draw(3000, rng)
        column, spreads = an_output(problem, unseen, rng), output_spreads(problem, unseen)
        narrower, truth = true_tilt(problem, column, 0.5, 0.8, rng, pool=60_000 if unseen.shape[1] < 60 else 24_000)
        rows = model.sample(SAMPLES, narrower, strict=False)
        wider = model.sample(SAMPLES, Moments(column, narrower.mean, narrower.std * 1.3 / 0.8), strict=False)
        scores, plain, free = NormalScores(truth), NormalScores(unseen), model.sample(3000).to_numpy()
        found.append(
            {
                "problem": problem.name,
                "met": rows.diagnostics.converged and wider.diagnostics.converged,
                "residual, free": residual(problem, free[:1000], spreads),
                "residual, x0.8": residual(problem, rows.to_numpy()[:1000], spreads),
                "residual, x1.3": residual(problem, wider.to_numpy()[:1000], spreads),
                "auc, free": auc(plain(unseen), plain(free), rng),
                "auc, x0.8": auc(scores(truth), scores(rows.to_numpy()), rng),
                "exceedance moved": exceedance_moved(problem, model, unseen, column),
            }
        )
    show(found)


def exceedance_moved(problem, model, unseen, output):
    """The largest change, at three values of the most telling input, in the chance that the output tops its median."""
    given = max(problem.inputs, key=lambda place: abs(np.corrcoef(unseen[:, place], unseen[:, output])[0, 1]))
    triangle = Marginal(given, np.quantile(unseen[:, given], [0.05, 0.8, 0.98]), [0, 1, 0])
    bands, chances = np.quantile(unseen[:, given], [[0.36, 0.44], [0.56, 0.64], [0.76, 0.84]]), []
    for known in ([], triangle):
        x, y = model.sample(60_000, known).to_numpy([given, output]).T
        chances.append([(y[(x > low) & (x < high)] > np.median(unseen[:, output])).mean() for low, high in bands])
    return abs(np.subtract(*chances)).max()


def feasible(args):
    """Random reweightings of true laws. Silently wrong: called met, yet off target or far beyond the data's range."""
    found = []
    for seed in range(args.first, args.first + args.count):
        name, data, moments = reweighted_problem(seed)
        learned = PLoM().fit(data).sample(SAMPLES, moments, strict=False)
        rows, met = learned.to_numpy(), learned.diagnostics.converged
        own = rows[:, moments.columns]
        miss = np.sqrt(
            np.mean((np.r_[own.mean(0) - moments.mean, own.std(0) - moments.std] / np.tile(moments.std, 2)) ** 2)
        )
        tails = np.quantile(rows, [0.01, 0.99], axis=0)
        is_wild = (abs(tails - np.clip(tails, data.min(0), data.max(0))) > 2 * np.ptp(data, axis=0) + 1e-9).any()
        is_wrong = miss > 0.031 or is_wild or len(np.unique(rows, axis=0)) < 0.5 * SAMPLES
        found.append({"met": met, "silently wrong": met and is_wrong and not learned.diagnostics.notes})
        if not met or is_wrong:
            print(f"seed {seed}, {name} {data.shape}: met {met}, miss {miss:.3f}, wild {is_wild}", flush=True)
    print(pd.DataFrame(found).sum().to_string(), f"\nof {args.count}")


def ap1(args):
    """The relative error of the means and of the standard deviations."""
    errors = []
    for seed in range(args.first + 200, args.first + 200 + 4 * args.draws):
        data, moments = ap1_problem(seed)
        q = PLoM().fit(data).sample(SAMPLES, moments, strict=False).to_numpy(range(200))
        pairs = (q.mean(0), moments.mean), (q.std(0), moments.std)
        errors.append(max(np.linalg.norm(ours - wanted) / np.linalg.norm(wanted) for ours, wanted in pairs))
        print(f"seed {seed}: {errors[-1]:.2%}", flush=True)
    print(f"within 2%: {(np.array(errors) < 0.02).sum()} of {len(errors)}; median {np.median(errors):.2%}")


def ap2(args):
    """The worst relative error of the three standard deviations that the paper reports."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, reported = args.folder or Path(scratch), beam.Mesh().reported_columns
        data = beam.training_set(folder / "training.zarr")
        moments = moments_of(np.asarray(beam.experiment(folder / "experiment.zarr")))
        learned = PLoM(pca_tol=1e-3).fit(data).sample(50_000, moments)
        spreads, solved = learned.std(reported), beam.model_response(learned, 1000)[:, reported]
        print(f"all targets, rms miss: {learned.diagnostics.constraints[0]['rms_miss']:.2%}")
        print(f"samples against targets: {abs(spreads / moments.std[list(reported)] - 1).max():.1%}")
        print(f"model of their W against samples: {abs(solved.std(0) / spreads - 1).max():.1%} (paper: 18%)")


def measurement(args):
    """150 runs, and up to 5 sensors with noise of 15% of their spread. Errors are in the inputs' spreads."""
    found = []
    for problem, rng, runs, model in models(args, rows=150):
        prior = problem.draw(40_000, rng)
        inputs, outputs = list(problem.inputs), np.delete(np.arange(prior.shape[1]), problem.inputs)
        sensors = outputs[np.unique(np.linspace(0.15 * len(outputs), 0.9 * len(outputs), 5).astype(int))]
        noise, unit = 0.15 * prior[:, sensors].std(0), prior[:, inputs].std(0)
        for truth in problem.draw(-(-args.count // (2 * args.draws * len(HELD_BACK))), rng):
            readings = truth[sensors] + noise * rng.normal(size=len(sensors))
            weights = softmax(-(((prior[:, sensors] - readings) / noise) ** 2).sum(axis=1) / 2)
            try:
                learned = model.sample(2000, Measurement(sensors, readings, noise))
            except ConstraintError:
                print(f"{problem.name}: refused", flush=True)
                learned = model.sample(2000, Measurement(sensors, readings, noise), strict=False)
            posteriors = {
                "exact Bayes": prior[rng.choice(len(prior), 2000, p=weights)][:, inputs],
                "plomdist": learned.to_numpy(inputs),
                "ensemble Kalman": kalman_update(runs[:, inputs], runs[:, sensors], readings, noise, rng),
            }
            for method, rows in posteriors.items():
                low, high = np.quantile(rows, [0.05, 0.95], axis=0)
                square = (((rows.mean(0) - truth[inputs]) / unit) ** 2).mean()
                covered = ((low <= truth[inputs]) & (truth[inputs] <= high)).mean()
                found.append({"problem": problem.name, "method": method, "error": square, "coverage": covered})
    table = pd.DataFrame(found)
    table = pd.concat([table, table.assign(problem="all")]).groupby(["problem", "method"], sort=False).mean()
    print(table.assign(error=table.error**0.5).unstack().round(3).to_string(), f"\n{len(found) // 3} specimens")


def kalman_update(inputs, predicted, readings, noise, rng):
    """Of the runs' inputs, with perturbed readings."""
    covariance, size = np.cov(np.hstack([inputs, predicted]).T), inputs.shape[1]
    gain = np.linalg.solve(covariance[size:, size:] + np.diag(noise**2), covariance[size:, :size])
    return inputs + (readings + noise * rng.normal(size=predicted.shape) - predicted) @ gain


def show(found):
    table = pd.DataFrame(found)
    print(pd.concat([table, table.assign(problem="all")]).groupby("problem", sort=False).mean().round(3).to_string())


SECTIONS = {section.__name__: section for section in (tilts, feasible, ap1, ap2, measurement)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument(
        "--draws", type=int, default=5, help="of each simulator's training set; four times as many of AP1"
    )
    parser.add_argument("--count", type=int, default=200, help="of random problems; half as many specimens")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--folder", type=Path, help="keep the simulated data of AP2 here, for the next run")
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name}: {SECTIONS[name].__doc__}\n", flush=True)
        SECTIONS[name](arguments)
