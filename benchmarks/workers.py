"""AP2's constrained sampling on each engine: speed-up, the cost model, and the bytes that a rank receives."""

import json
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measuring import CORES, Inputs, best_time, run_on, show_table, started_engine

import plomdist
from plomdist.engines.threads import LocalEngine

SAMPLES = 500_000
PROJECTED_WORKERS = (16, 64)


class TimingEngine(LocalEngine):
    """One worker, which notes how many tasks each round had and how long they took in all."""

    def __init__(self) -> None:
        super().__init__(1)
        self.rounds: list[tuple[int, float]] = []

    def map(self, task: Callable[..., Any], items: Any, *shared: Any, label: str | None = None) -> list[Any]:
        start = time.perf_counter()
        results = super().map(task, items, *shared, label=label)
        self.rounds += [(len(items), time.perf_counter() - start)] * bool(len(items))
        return results

    def seconds_on(self, workers: int) -> float:
        """The cost model's parallel part: a round lasts as long as its busiest worker's share."""
        return sum(seconds / tasks * -(-tasks // workers) for tasks, seconds in self.rounds)


class CountingCommunicator:
    """Counts the bytes of the objects that a rank receives."""

    def __init__(self, comm: Any) -> None:
        self.comm, self.received = comm, 0

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.comm, name)
        if name not in ("recv", "bcast", "allgather"):
            return method

        def counted(*arguments: Any, **options: Any) -> Any:
            self.received += len(pickle.dumps(result := method(*arguments, **options)))
            return result

        return counted


def scaling(inputs: Inputs) -> None:
    inputs.ap2_model()
    rows = []
    for engine in ("local", "mpi", "dask"):
        one, many = (run_on(engine, workers, __file__, "time", inputs.folder)[0] for workers in (1, CORES))
        rows.append([engine, one, many, one / many])
    show_table([f"{SAMPLES:,} constrained samples", "1 worker (s)", f"{CORES} workers (s)", "speed-up"], rows)

    job = _job(inputs.folder)
    job(1000, 1)
    runs = []
    for _ in range(2):
        engine = TimingEngine()
        runs.append((job(SAMPLES, engine), engine))
    total, engine = min(runs, key=lambda run: run[0])
    serial = total - engine.seconds_on(1)
    print(f"The serial part is {serial:.2f} s, or {serial / total:.1%} of one worker's time.\n")
    counts = [CORES, *PROJECTED_WORKERS]
    speed_ups = [total / (serial + engine.seconds_on(workers)) for workers in counts]
    show_table(["workers", *counts], [["speed-up by the cost model", *speed_ups]])


def traffic(inputs: Inputs) -> None:
    inputs.ap2_model()
    rows = run_on("mpi", 4, __file__, "count", inputs.folder)[0]
    show_table(["4 ranks: samples", "chains", "most kB to a rank in one Newton iteration", "MB in the whole job"], rows)


def _job(folder: Path) -> Callable[..., float]:
    """A function from a count and an engine to the seconds that sampling into a store takes."""
    model, out = plomdist.load_model(folder / "model.zarr"), folder / "sampled.zarr"
    targets = plomdist.read_constraints(folder / "targets.csv", model.columns)

    def job(count: int, engine: Any, chains: int | None = None) -> float:
        with plomdist.open_engine(engine) as pool:
            seconds = best_time(lambda: model.sample(count, targets, chains=chains, engine=pool, store=out), 1)
            pool.once(shutil.rmtree, out)
        return seconds

    return job


def _time(pool: Any, folder: Path) -> float:
    job = _job(folder)
    job(1000, pool)
    return min(job(SAMPLES, pool) for _ in range(2))


def _count(pool: Any, folder: Path) -> list[list[Any]]:
    job, comm, rows = _job(folder), pool.comm, []
    for count, chains in ((50_000, 16), (SAMPLES, 16), (SAMPLES, 256)):
        pool.comm, marks = CountingCommunicator(comm), {}
        with plomdist.listening(lambda label, *_, marks=marks: marks.setdefault(label, pool.comm.received)):
            job(count, pool, chains)
        starts = [received for label, received in marks.items() if label.startswith("Newton")]
        most, total = np.max(comm.allgather([np.diff(starts).max(), pool.comm.received]), axis=0)
        rows.append([f"{count:,}", chains, most / 1e3, total / 1e6])
    return rows


if __name__ == "__main__":
    with started_engine(sys.argv[1], int(sys.argv[2])) as started:
        found = {"time": _time, "count": _count}[sys.argv[3]](started, Path(sys.argv[4]))
        if started.is_root:
            print(json.dumps(found))
