"""What checkpoints cost: the same job with and without them, in turns.

    python benchmarks/checkpoints.py [FOLDER] [--repeats R]

Both jobs end with a store in FOLDER. One runs in memory and then saves; the other can be resumed.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from measuring import curved_table, show_table
from plomdist.storage.checkpoints import Checkpoints

import plomdist
from plomdist.arrays import Array

# Rows, columns and samples. The second job writes the most for its arithmetic.
JOBS = [(2000, 20, 5_000_000), (200, 20, 14_000_000)]


def timed_job(data: Array, samples: int, out: Path, checkpoints: bool) -> tuple[float, float]:
    """The job's seconds, and those of them that went into writing checkpoints."""
    head = data[:, :4]
    targets = plomdist.Moments(range(4), head.mean(axis=0) + 0.2 * head.std(axis=0), 1.1 * head.std(axis=0))
    made: list[Checkpoints] = []

    def recorded(folder: Path) -> Checkpoints:
        made.append(Checkpoints(folder))
        return made[-1]

    with patch("plomdist.results.sample.Checkpoints", recorded):
        start = time.perf_counter()
        if checkpoints:
            plomdist.learn(data, out, samples, constraints=targets)
        else:
            plomdist.PLoM().fit(data).sample(samples, targets).save(out)
        seconds = time.perf_counter() - start
    shutil.rmtree(out)
    return seconds, sum(saved.spent for saved in made)


def measure(folder: Path, repeats: int) -> None:
    rows = []
    for n_rows, n_columns, samples in JOBS:
        data, out = curved_table(n_rows, n_columns), folder / "run.zarr"
        timed_job(data, 1000, out, True)  # loads the kernels
        pairs = []
        for turn in range(repeats):
            times = {kept: timed_job(data, samples, out, kept) for kept in [False, True][:: (-1) ** turn]}
            pairs.append((times[False][0], *times[True]))
        plain, kept, writing = np.transpose(pairs)
        ratios = kept / plain
        rows.append(
            [
                f"{n_rows:,} × {n_columns}, {samples:,} samples",
                median(plain),
                median(kept),
                f"{median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})",
                f"{median(writing / kept):.1%}",
            ]
        )
    show_table(["job", "without (s)", "with (s)", "ratio: median (range)", "spent writing them"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time a job with and without checkpoints.")
    parser.add_argument("folder", nargs="?", help="a folder on the disk to measure (default: a temporary one)")
    parser.add_argument("--repeats", type=int, default=7, help="pairs of runs (default: 7)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
        measure(Path(scratch), args.repeats)
