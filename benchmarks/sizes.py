"""The smallest job; many rows, columns and samples; and a large positive field."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import zarr
from measuring import BIN, CORES, Inputs, Process, best_time, curved_table, run_process, show_table

import plomdist
from plomdist.arrays import slices
from plomdist.problems import ap1
from plomdist.problems.measured_moments import moments_of, write_targets

_ENGINES = ("local", "mpi", "dask")
_FIT = """
import sys, time, plomdist
plomdist.PLoM().fit([[0, 1], [1, 0], [2, 2.5], [3, 1]])
start = time.perf_counter()
plomdist.PLoM(1e-3).fit(sys.argv[1], store=sys.argv[2])
print(time.perf_counter() - start)
"""


def startup(inputs: Inputs) -> None:
    data, targets, out = (inputs.path(name) for name in ("ap1.csv", "ap1-targets.csv", "ap1.zarr"))
    np.savetxt(data, ap1.training_set(), delimiter=",")
    write_targets(targets, moments_of(ap1.experiment()))
    learn = [BIN / "plomdist", "learn", data, "--constraints", targets, "--samples=15000", "--out", out, "--overwrite"]
    commands = {
        "importing NumPy, scipy.linalg and zarr": [sys.executable, "-c", "import numpy, scipy.linalg, zarr"],
        "plomdist learn on AP1, with its constraints": learn,
        "the same under the papers' law": [*learn, "--law=reduced"],
        "plomdist --help": [BIN / "plomdist", "--help"],
    }
    best = np.min([[run_process(*command).seconds for command in commands.values()] for _ in range(4)], axis=0)
    show_table(["", "seconds", "ratio"], [[name, t, t / best[0]] for name, t in zip(commands, best, strict=True)])


def many_rows(inputs: Inputs) -> None:
    n_rows, data, out = 13_056, inputs.path("rows.npy"), inputs.path("rows.zarr")
    np.save(data, curved_table(n_rows, 35))
    jobs = {law: _learn(data, out, 10 * n_rows, f"--law={law}") for law in ("auto", "reduced")}
    rows = [
        [law, job.seconds, job.seconds / jobs["reduced"].seconds, job.peak_bytes / 1e6] for law, job in jobs.items()
    ]
    show_table(["13,056 × 35, fit and 10 N samples", "seconds", "over the papers' law's", "peak MB"], rows)


def positive_field(inputs: Inputs) -> None:
    data, out, rng = inputs.path("positive.zarr"), inputs.path("learned.zarr"), np.random.default_rng()
    hidden, orders = rng.normal(size=(200, 5)), np.arange(1, 41)[:, None]
    amplitudes = np.hstack([hidden, np.tanh(hidden @ rng.normal(size=(5, 35))) + 0.3 * rng.normal(size=(200, 35))])
    field = zarr.create_array(
        data, shape=(200, 420_000), chunks=(200, 5000), dtype="f8", compressors=None, overwrite=True
    )
    for span in slices(420_000, 20_000):
        field[:, span] = np.exp(amplitudes @ (np.cos(np.pi * orders * np.r_[span] / 420_000) / orders))
    os.sync()
    commands = {
        "AP2": (inputs.ap2(), "--pca-tol=1e-3", "--constraints", inputs.path("targets.csv")),
        "positive field of 200 × 420,000": (data, "--positive=0:420000"),
    }
    jobs = {
        name: min(_learn(own, out, 50_000, *options) for _ in range(2)) for name, (own, *options) in commands.items()
    }
    rows = [[name, job.seconds, job.seconds / jobs["AP2"].seconds, job.peak_bytes / 1e6] for name, job in jobs.items()]
    show_table(["plomdist learn, 50,000 samples", "seconds", "over AP2's", "peak MB"], rows)

    cells, rows = np.asarray(field[:, ::21]), []
    shutil.rmtree(data)
    for name, low in {"no bound": None, "positive": 0}.items():
        model = plomdist.PLoM(bounds={range(20_000): (low, None)}).fit(cells)
        drawing = best_time(partial(model.sample, 20_000))
        rows.append([name, 1e3 * drawing, 1e3 * best_time(model.sample(20_000).mean, 1)])
    show_table(["20,000 samples of 20,000 cells", "sample (ms)", "mean and std (ms)"], rows)


def many_samples(inputs: Inputs) -> None:
    """The largest process's peak memory. It takes 4 GB of disk, and some minutes."""
    table, targets, out = inputs.path("mixed.npy"), inputs.path("mixed-targets.csv"), inputs.path("learned.zarr")
    x, y, *noise = np.random.default_rng().normal(size=(5, 400))
    size, level = np.exp(x / 2 + noise[0] / 5), np.digitize(y + noise[1] / 2, [-0.5, 0.5])
    np.save(table, np.column_stack([x, y, size, level, np.maximum(x - y + noise[2] / 3, 0)]))
    write_targets(targets, plomdist.Moments([2], [1.15 * size.mean()], [size.std()]))
    jobs = {
        "5 million of AP2": (inputs.ap2(), 5_000_000, "--pca-tol=1e-3", "--constraints", inputs.path("targets.csv")),
        "50 million of a table with levels and zeros": (table, 50_000_000, "--constraints", targets),
    }
    rows = [
        [name, *(_learn(data, out, count, *options, engine=engine).peak_bytes / 1e6 for engine in _ENGINES)]
        for name, (data, count, *options) in jobs.items()
    ]
    show_table(["constrained samples: peak MB", *_ENGINES], rows)


def _learn(data: Path, out: Path, count: int, *options: object, engine: str = "local") -> Process:
    launcher = [BIN / "mpiexec", "-n", CORES] if engine == "mpi" else []
    command = BIN / "plomdist", "learn", data, f"--samples={count}", "--out", out, f"--engine={engine}", *options
    shutil.rmtree(out, ignore_errors=True)
    job = run_process(*launcher, *command)
    shutil.rmtree(out)
    return job


def many_columns(inputs: Inputs) -> None:
    """Each size in both chunkings, since one row per chunk has to be copied before it can be read by columns."""
    rows, data, out = [], inputs.path("wide.zarr"), inputs.path("wide-model.zarr")
    for chunking in ("by column", "by row"):
        fits = []
        for n_columns in (421_683, 4_216_830):
            _write_noise(data, n_columns, (200, 5000) if chunking == "by column" else (1, n_columns))
            os.sync()  # or the fit would compete with the writing of its input
            fits.append(run_process(sys.executable, "-c", _FIT, data, out))
            for folder in (data, out):
                shutil.rmtree(folder)
        small, large = fits
        seconds = float(small.output), float(large.output)
        rows.append([chunking, *seconds, seconds[1] / seconds[0], small.peak_bytes / 1e6, large.peak_bytes / 1e6])
    show_table(["chunks", "200 × 421,683: seconds", "ten times that", "ratio", "peak MB", "peak MB, ten times"], rows)


def _write_noise(path: Path, n_columns: int, chunks: tuple[int, int]) -> None:
    array = zarr.create_array(path, shape=(200, n_columns), chunks=chunks, dtype="f8", compressors=None, overwrite=True)
    rng = np.random.default_rng(0)
    for index in np.ndindex(array.cdata_shape):
        shape = np.minimum(chunks, array.shape - np.multiply(index, chunks))
        array.blocks[index] = rng.random(shape)
