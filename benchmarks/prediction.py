"""The figures of docs/prediction.md. Needs scikit-learn.

python benchmarks/prediction.py [coverage] [accuracy] [design] [speed] [scale]
"""

import sys
import time
import tracemalloc

import numpy as np
from prediction_problems import PROBLEMS, draw, gaussian_process_mean, numpy_kernel_mean
from threadpoolctl import threadpool_limits

import plomdist
from plomdist.problems import design

SEEDS = range(100, 110)
NOISES = {
    "jointly Gaussian": lambda w, noise: w[:, 0] - 0.5 * w[:, 1] + 0.6 * noise,
    "skewed noise": lambda w, noise: np.sin(w[:, 0]) + w[:, 1] + 0.3 * np.exp(noise),
    "noise that varies": lambda w, noise: np.sin(w[:, 0]) + w[:, 1] + 0.2 * np.exp(0.7 * w[:, 0]) * noise,
}


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def timed(action):
    start = time.process_time()
    return action(), time.process_time() - start


def peak_megabytes(action):
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def coverage():
    for n_rows in (500, 60):
        for name, response in NOISES.items():
            shares, errors = [], []
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                inputs = rng.standard_normal((n_rows + 4000, 3))
                values, points = response(inputs, rng.standard_normal(len(inputs))), inputs[n_rows:]
                learned = plomdist.PLoM().fit(np.c_[inputs, values][:n_rows]).sample(10 * n_rows)
                given = learned.given([0, 1, 2], points)
                low, high = given.quantile(3, [0.05, 0.95])[..., 0]
                shares.append(np.mean((low < values[n_rows:]) & (values[n_rows:] < high)))
                misses = (given.mean(3)[:, 0] - response(points, 0), given.std(3) - 0.6, high - response(points, 1.645))
                errors.append([rms(miss) / 0.6 for miss in misses])
            print(
                f"{n_rows} rows, {name}: 90% intervals cover {np.mean(shares):.1%} "
                f"({min(shares):.1%} to {max(shares):.1%})"
            )
            if name == "jointly Gaussian":
                print("  rms error of mean, std and 95% quantile, over the true std:", np.mean(errors, axis=0).round(3))


def accuracy():
    print(f"{'rms error over that of':26} Gaussian GP   Matérn GP   the paper's kernel")
    table = []
    for name, problem in PROBLEMS.items():
        errors = []
        for seed in SEEDS[:5]:
            data, points, truth = draw(problem, seed)
            learned, inputs = plomdist.PLoM().fit(data).sample(20 * len(data)), range(problem[1])
            means = [
                learned.given(inputs, points).mean(-1)[:, 0],
                gaussian_process_mean(data, points),
                gaussian_process_mean(data, points, matern=True),
                learned.given(inputs, points, method="kernel").mean(-1)[:, 0],
            ]
            errors.append([rms(mean - truth) for mean in means])
        own, *others = np.mean(errors, axis=0)
        table.append(own / np.array(others))
        print(f"{name:26}" + "".join(f"{ratio:12.2f}" for ratio in table[-1]), flush=True)
    print(f"{'mean':26}" + "".join(f"{ratio:12.2f}" for ratio in np.mean(table, axis=0)))


def design_example():
    gaps, violations, scores = [], [], []
    for seed in SEEDS:
        learned = plomdist.PLoM().fit(design.training_set(seed=seed)).sample(9000, seed=seed)
        result = plomdist.optimize(learned, [0, 1], 2, [3, 4, 5, 6])
        gaps.append(abs(design.gap(result.x)))
        violations.append(design.constraints(result.x[None]).max() / design.CONSTRAINT_NOISE)
        scores.append((result.x - design.optimum()) / result.x_std)
    print(f"design example: mean absolute gap {np.mean(gaps):.2%}, largest {max(gaps):.2%}")
    print(
        f"  worst true constraint {max(violations):.2f} of one run's noise; rms error of x over x_std {rms(scores):.2f}"
    )


def speed():
    learned, grid = plomdist.PLoM().fit(design.training_set(seed=SEEDS[0])).sample(90_000), design.grid()
    samples = learned.to_numpy([0, 1, 2])
    actions = {
        "the paper's estimator in NumPy": lambda: numpy_kernel_mean(samples, grid),
        "plomdist, mean": lambda: learned.given([0, 1], grid, engine=1).mean(2),
        "plomdist, 3 quantiles": lambda: learned.given([0, 1], grid, engine=1).quantile(2, [0.05, 0.5, 0.95]),
        "plomdist, method='kernel'": lambda: learned.given([0, 1], grid, method="kernel", engine=1).mean(2),
    }
    print("3,600 points against 90,000 samples, on one core, with fitting; best of three")
    for name, action in actions.items():
        print(f"  {name:32}{min(timed(action)[1] for _ in range(3)):7.3f} s{peak_megabytes(action):6.0f} MB")


def scale():
    rng = np.random.default_rng(SEEDS[0])
    tall, wide, position = rng.random((13_056, 4)), rng.random((200, 2)), np.linspace(0, 1, 420_000)
    response = np.sin(6 * tall[:, 0]) * np.cos(5 * tall[:, 1]) + tall[:, 2] * tall[:, 3] + rng.normal(0, 0.2, len(tall))
    field = np.sin(3 * wide[:, :1] + 5 * position) + rng.normal(0, 0.3, (200, len(position)))
    for inputs, outputs, count in ((tall, response, 3600), (wide, field, 10)):
        learned = plomdist.PLoM().fit(np.c_[inputs, outputs]).sample(len(inputs))
        given = learned.given(range(inputs.shape[1]), rng.random((count, inputs.shape[1])), engine=1)
        seconds = [timed(action)[1] for action in (given.mean, given.std)]
        peak = peak_megabytes(learned.given(given.columns, given.points, engine=1).std)
        print(
            f"{len(inputs):,} rows, {learned.shape[1]:,} columns, {count:,} points, one core: "
            f"mean {seconds[0]:.1f} s, then std {seconds[1]:.1f} s; {peak:.0f} MB"
        )


if __name__ == "__main__":
    parts = {"coverage": coverage, "accuracy": accuracy, "design": design_example, "speed": speed, "scale": scale}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
