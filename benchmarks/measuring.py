"""Timing, peak memory, the machine's rate, and the inputs that the benchmarks share."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import plomdist
from plomdist.arrays import Array
from plomdist.cli.dask_cluster import start_cluster
from plomdist.problems import ap2
from plomdist.problems.measured_moments import moments_of, write_targets

BIN = Path(sys.executable).parent
with plomdist.open_engine() as _pool:
    CORES = _pool.workers

# A child's peak memory starts at its parent's, so a small process starts the command and measures it.
_MEASURE = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak * (1 if sys.platform == "darwin" else 1024), output.stdout]))
sys.exit(output.stderr if output.returncode else 0)
"""


class Process(NamedTuple):
    seconds: float
    peak_bytes: int  # of its largest process
    output: str


def run_process(*command: object) -> Process:
    measured = [sys.executable, "-c", _MEASURE, *map(str, command)]
    return Process(*json.loads(subprocess.run(measured, stdout=subprocess.PIPE, check=True).stdout))


def best_time(action: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)


def curved_table(n_rows: int, n_columns: int, seed: int = 0) -> Array:
    """Noisy, nonlinear functions of a few hidden variables."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(n_rows, 5))
    return np.tanh(hidden @ rng.normal(size=(5, n_columns)) / 2) + 0.2 * rng.normal(size=(n_rows, n_columns))


@contextmanager
def started_engine(name: str, workers: int) -> Iterator[Any]:
    """An open engine. For "mpi", this process is one of the ranks."""
    if name == "dask":
        with start_cluster(workers) as client, plomdist.open_engine(client) as pool:
            yield pool
        return
    if name == "mpi":
        from mpi4py import MPI
    with plomdist.open_engine(MPI.COMM_WORLD if name == "mpi" else workers) as pool:
        yield pool


def run_on(engine: str, workers: int, script: str, *arguments: object) -> tuple[Any, int]:
    """What `script ENGINE WORKERS ARGUMENTS` prints as JSON, and its peak memory."""
    launcher = [BIN / "mpiexec", "-n", workers] if engine == "mpi" else []
    process = run_process(*launcher, sys.executable, script, engine, workers, *arguments)
    return json.loads(process.output), process.peak_bytes


@dataclass
class Inputs:
    folder: Path
    tables: Sequence[Path] = ()
    release: Path | None = None  # a checkout of an earlier version

    def own_tables(self) -> dict[str, Array]:
        sources = {path.name: plomdist.read(path).source for path in self.tables}
        return {name: source.read(*(slice(0, size) for size in source.shape)) for name, source in sources.items()}

    def path(self, name: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def ap2(self) -> Path:
        """The training set. Its targets are beside it."""
        if not self.path("targets.csv").exists():
            ap2.training_set(self.path("training.zarr"))
            experiment = ap2.experiment(self.path("experiment.zarr"))
            write_targets(self.path("targets.csv"), moments_of(np.asarray(experiment)))
        return self.path("training.zarr")

    def ap2_model(self) -> Path:
        """A store of its fit."""
        plomdist.PLoM(1e-3).fit(self.ap2(), store=self.path("model.zarr"), resume=True)
        return self.path("model.zarr")
