"""AP2 at full size: the cost of a realization, and the time, memory and disk of `plomdist learn`.

    python benchmarks/ap2.py [--folder FOLDER] [--seed S]

Each time is given as a ratio to a reference measured in the same run. Needs 1.5 GB of disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import zarr
from scipy.linalg import solveh_banded

from plomdist import open_engine
from plomdist.arrays import Array, slices
from plomdist.problems import ap2
from plomdist.problems.measured_moments import moments_of, write_targets

SAMPLES, PCA_TOL = 50_000, 1e-3
# Section 7.5 of Soize and Ghanem (2020): f₀, Δt, ℓ₀, M₀, ε_diff, τ_c
DAMPING, TIME_STEP, BURN_IN, THINNING, EPSILON, RANK_TOL = 1.5, 0.217192, 10, 10, 800, 0.004


class PaperIteration:
    """One Newton iteration as published, in vectorised float64. Its set-up is not timed.

    To be fair to it, the constraints' force (Eq. 79) is first reduced to one vector and one ν × ν matrix.
    """

    def __init__(self, data: zarr.Array, experiment: Array) -> None:
        n_rows, n_q = data.shape[0], experiment.shape[1]
        gram = np.zeros((n_rows, n_rows))
        for columns in slices(data.shape[1], 16_384):
            block = np.asarray(data[:, columns])
            block = (block - block.mean(axis=0)) / self._ranges(block)
            gram += block @ block.T
        values, vectors = np.linalg.eigh(gram)
        self.eta = np.sqrt(n_rows - 1) * vectors[:, np.cumsum(values) > PCA_TOL * values.sum()]

        q = np.asarray(data[:, :n_q])
        q, experiment = ((x - q.min(axis=0)) / self._ranges(q) for x in (q, experiment))
        self.q_mean, self.q_basis = q.mean(axis=0), self.eta.T @ q / (n_rows - 1)
        _, spreads, directions = np.linalg.svd(self._centred_moments(q), full_matrices=False)
        self.psi = directions[spreads**2 > RANK_TOL * spreads[0] ** 2].T
        self.target = self._projected(experiment).mean(axis=0)

        squares = (self.eta**2).sum(axis=1)
        kernel = np.exp((2 * self.eta @ self.eta.T - squares - squares[:, None]) / (4 * EPSILON))
        root = np.sqrt(kernel.sum(axis=1))[:, None]
        self.g = (np.linalg.eigh(kernel / root / root.T)[1] / root)[:, -(self.eta.shape[1] + 2) :]
        self.a = self.g @ np.linalg.inv(self.g.T @ self.g)

    @staticmethod
    def _ranges(block: Array) -> Array:
        ranges = np.ptp(block, axis=0)
        return np.where(ranges > 0, ranges, 1)

    @staticmethod
    def _centred_moments(q: Array) -> Array:
        moments = np.hstack([q, q**2])
        return moments - moments.mean(axis=0)

    def _projected(self, q: Array) -> Array:
        on_mean, on_square = np.split(self.psi, 2)
        return q @ on_mean + (q * q) @ on_square

    def __call__(self, multipliers: Array) -> Array:
        """The next multipliers, by Appendix B and Eq. 55."""
        n_rows, nu = self.eta.shape
        s = (4 / (n_rows * (2 + nu))) ** (1 / (nu + 4))
        s_hat = s / np.sqrt(s**2 + (n_rows - 1) / n_rows)
        centres = self.eta * (s_hat / s)
        scaled, offsets = centres / s_hat**2, (centres**2).sum(axis=1) / (2 * s_hat**2)
        on_mean, on_square = np.split(self.psi @ multipliers, 2)
        push = self.q_basis @ (on_mean + 2 * self.q_mean * on_square)
        spring = 2 * (self.q_basis * on_square) @ self.q_basis.T + np.eye(nu) / s_hat**2

        rng, beta = np.random.default_rng(0), DAMPING * TIME_STEP / 4
        z, y = self.a.T @ self.eta, self.a.T @ rng.standard_normal(self.eta.shape)
        values = []
        for step in range(1, BURN_IN + SAMPLES // n_rows * THINNING + 1):
            z += TIME_STEP / 2 * y
            u = self.g @ z
            exponents = u @ scaled.T - offsets
            weights = np.exp(exponents - exponents.max(axis=1, keepdims=True))
            force = weights @ scaled / weights.sum(axis=1, keepdims=True) - u @ spring - push
            kick = TIME_STEP * force + np.sqrt(DAMPING * TIME_STEP) * rng.standard_normal(u.shape)
            y = ((1 - beta) * y + self.a.T @ kick) / (1 + beta)
            z += TIME_STEP / 2 * y
            if step > BURN_IN and step % THINNING == 0:
                values.append(self._projected(self.q_mean + self.g @ z @ self.q_basis))
        h = np.vstack(values)
        return multipliers - np.linalg.solve(np.cov(h.T), self.target - h.mean(axis=0))


def time_realization() -> None:
    mesh, rng = ap2.Mesh(), np.random.default_rng(0)
    field, beam = ap2.RandomField(mesh, ap2.TRAINING_LAW), ap2.Beam(mesh)
    band = beam.stiffness(field.draw(rng))[: -3 * mesh.node_grid[0].size]
    forces = np.ones(len(band))
    realization, solve = (
        min(timeit.repeat(action, number=1, repeat=20))
        for action in (
            lambda: beam.response(field.draw(rng), ap2.draw_angles(rng)),
            lambda: solveh_banded(band.T, forces, lower=True, check_finite=False),
        )
    )
    print(f"One realization         {1e3 * realization:7.1f} ms")
    print(f"Banded Cholesky solve   {1e3 * solve:7.1f} ms   ratio {realization / solve:.2f} (goal: 3 or less)")


def run_learn(folder: Path, out: Path) -> tuple[float, float]:
    """The seconds and the peak bytes of the whole command, start-up included."""
    shutil.rmtree(out, ignore_errors=True)
    command = [Path(sys.executable).with_name("plomdist"), "learn", folder / "training.zarr", "--out", out]
    command += ["--constraints", folder / "targets.csv"]
    command += [f"--samples={SAMPLES}", f"--pca-tol={PCA_TOL}", "--workers=2"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(process.communicate()[1].decode())
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def time_learning(folder: Path, seed: int, repeats: int) -> None:
    data = ap2.training_set(folder / "training.zarr", seed=seed)
    experiment = np.asarray(ap2.experiment(folder / "experiment.zarr", seed=seed))
    write_targets(folder / "targets.csv", moments_of(experiment))
    iteration = PaperIteration(data, experiment)

    ours, theirs, peaks = [], [], []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        out = Path(scratch, "learned.zarr")
        for _ in range(repeats):  # in turns, so that both meet the same load on the machine
            seconds, peak = run_learn(folder, out)
            ours.append(seconds)
            peaks.append(peak)
            theirs.append(timeit.timeit(lambda: iteration(np.zeros_like(iteration.target)), number=1))
        disk = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    print(f"plomdist learn, 2 cores {min(ours):7.1f} s")
    ratio = min(ours) / min(theirs)
    print(f"One published iteration {min(theirs):7.1f} s    ratio {ratio:.2f} (goal: 0.4 or less)")
    print(f"Peak memory             {max(peaks) / 1e9:7.2f} GB   (goal: under 1)")
    print(f"Result on disk          {disk / 1e9:7.2f} GB   (goal: under 1)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the simulated data here, for the next run")
    parser.add_argument("--seed", type=int, default=0, help="which draw of the data to use")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs counts")
    args = parser.parse_args()
    with open_engine(), tempfile.TemporaryDirectory() as scratch:  # an open engine holds BLAS to one thread
        time_realization()
        time_learning(args.folder or Path(scratch), args.seed, args.repeats)


if __name__ == "__main__":
    main()
