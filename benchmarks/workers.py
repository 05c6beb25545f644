"""AP2's sampling on one and two workers of each engine, start-up aside."""

import json
import sys
from pathlib import Path

import numpy as np
from measuring import Inputs, best_time, run_on, show_table, started_engine

import plomdist

JOBS = {"50,000 free": (50_000, False), "50,000 constrained": (50_000, True), "500,000 constrained": (500_000, True)}


def scaling(inputs: Inputs) -> None:
    plomdist.PLoM(1e-3).fit(inputs.ap2(), store=inputs.path("model.zarr"), overwrite=True)
    times = {
        engine: [run_on(engine, workers, __file__, inputs.folder)[0] for workers in (1, 2)]
        for engine in ("local", "mpi", "dask")
    }
    rows = [
        [job, engine, one[job], two[job], one[job] / two[job], two[job] / times["local"][1][job]]
        for job in JOBS
        for engine, (one, two) in times.items()
    ]
    show_table(["samples", "engine", "1 worker: seconds", "2 workers", "speed-up", "time over local's"], rows)


def _time_jobs(engine: str, workers: int, folder: Path) -> None:
    model = plomdist.load_model(folder / "model.zarr")
    columns, mean, std = np.loadtxt(folder / "targets.csv", delimiter=",", skiprows=1, unpack=True)
    moments = plomdist.Moments(columns.astype(int), mean, std)
    with started_engine(engine, workers) as pool:
        model.sample(50_000, engine=pool)
        times = {
            job: best_time(lambda: model.sample(count, [moments] * constrained, engine=pool))  # noqa: B023
            for job, (count, constrained) in JOBS.items()
        }
        if pool.is_root:
            print(json.dumps(times))


if __name__ == "__main__":
    _time_jobs(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
