"""The smallest job, many rows and many columns."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import zarr
from measuring import BIN, Inputs, curved_table, product_rate, run_process, show_table

import plomdist
from plomdist.problems import ap1
from plomdist.problems.measured_moments import moments_of, write_targets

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
    commands = {
        "importing NumPy, scipy.linalg and zarr": [sys.executable, "-c", "import numpy, scipy.linalg, zarr"],
        "plomdist learn on AP1, with its constraints": [
            *(BIN / "plomdist", "learn", data, "--constraints", targets, "--samples=15000", "--out", out)
        ],
        "plomdist --help": [BIN / "plomdist", "--help"],
    }
    times = []
    for _ in range(7):
        shutil.rmtree(out, ignore_errors=True)
        times.append([run_process(*command).seconds for command in commands.values()])
    best = np.min(times, axis=0)
    show_table(["", "seconds", "ratio"], [[name, t, t / best[0]] for name, t in zip(commands, best, strict=True)])


def many_rows(inputs: Inputs) -> None:
    n_rows, data, out = 13_056, inputs.path("rows.npy"), inputs.path("rows.zarr")
    np.save(data, curved_table(n_rows, 35))
    job = run_process(BIN / "plomdist", "learn", data, f"--samples={10 * n_rows}", "--out", out, "--overwrite")
    bare = 200 * 4 * n_rows**2 * plomdist.load_model(out).n_components_ / product_rate()
    header = ["13,056 × 35, fit and 10 N samples: seconds", "200 forces' bare products", "ratio", "peak MB"]
    show_table(header, [[job.seconds, bare, job.seconds / bare, job.peak_bytes / 1e6]])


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
