"""Each feature through Python, the command line, MPI and Dask, on small, wide and tall data."""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measuring import BIN, CORES, Inputs, best_time, curved_table, run_on, run_process, show_table, started_engine

import plomdist
from plomdist.arrays import Array

SAMPLES, EXPORTED_ROWS, PCA_TOL = 20_000, 200, 1e-3
KINDS = ["Moments", "Linear", "Marginal", "Expectation", "Realizations"]
COLUMNS = [1, 30]  # constrained, and given
OUTPUT = 32


def constraint(kind: str, pair: Array) -> plomdist.Constraint:
    """A moderate target on `COLUMNS`, whose data are `pair`."""
    mean, std, grid = pair.mean(axis=0), pair.std(axis=0), np.linspace(-4, 4, 81)
    if kind == "Expectation":
        target = np.tanh((pair - mean) / std).mean(axis=0) + 0.15
        return plomdist.Expectation(lambda x: np.tanh((x - mean) / std), target, COLUMNS)
    return {
        "Moments": plomdist.Moments(COLUMNS, mean + 0.3 * std, 1.2 * std),
        "Linear": plomdist.Linear([1 / std], mean @ (1 / std) + 0.3, COLUMNS),
        "Marginal": plomdist.Marginal(COLUMNS[0], mean[0] + std[0] * (0.3 + grid), np.exp(-(grid**2) / 2)),
        "Realizations": plomdist.Realizations(COLUMNS, pair[:30] + 0.3 * std),
    }[kind]


def compare(inputs: Inputs) -> None:
    np.save(inputs.path("small.npy"), curved_table(150, 40))
    np.save(inputs.path("tall.npy"), curved_table(4000, 35))
    for size, data in {
        "small": inputs.path("small.npy"),
        "wide": inputs.ap2(),
        "tall": inputs.path("tall.npy"),
    }.items():
        work = inputs.path("work")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        source = plomdist.read(data, columns=COLUMNS).source
        np.save(work / "pair.npy", source.read(slice(0, source.shape[0]), slice(0, 2)))
        (python, *engines), peaks = zip(
            *(run_on(name, CORES, __file__, data, work) for name in ("local", "mpi", "dask")), strict=True
        )
        commands = _time_commands(data, work)
        rows = [
            [
                job,
                1e3 * seconds,
                commands[job].seconds,
                *(times[job] / seconds for times in engines),
                commands[job].peak_bytes / 1e6,
            ]
            for job, seconds in python.items()
        ]
        show_table([size, "Python, ms", "command, s", "MPI over Python", "Dask over Python", "command's peak MB"], rows)
        print("Peak MB per process, Python, MPI and Dask:", *(round(peak / 1e6) for peak in peaks), "\n")
        shutil.rmtree(work)


def _time_commands(data: Path, work: Path) -> dict[str, Any]:
    """Whole commands, start-up included. `learn` always fits too."""
    run, given = work / "command.zarr", [str(column) for column in COLUMNS]
    kinds = "".join(f"{kind} = constraint({kind!r}, pair)\n" for kind in KINDS)
    (work / "kinds.py").write_text(
        f"import sys, numpy\nsys.path.append({str(Path(__file__).parent)!r})\nfrom interfaces import constraint\n"
        f"pair = numpy.load({str(work / 'pair.npy')!r})\n{kinds}"
    )
    np.savetxt(work / "points.csv", np.load(work / "pair.npy")[:100], delimiter=",")
    learn = ["learn", data, "--out", run, f"--pca-tol={PCA_TOL}"]
    commands = {
        "fit": [*learn, "--samples=1"],
        **{kind: [*learn, f"--samples={SAMPLES}", "--constraints", f"{work / 'kinds.py'}:{kind}"] for kind in KINDS},
        "sample": [*learn, f"--samples={SAMPLES}"],
        "predict": ["predict", run, work / "points.csv", "--given", *given, "--outputs", OUTPUT],
        "optimize": ["optimize", run, "--design", *given, "--minimize", OUTPUT],
        "export": ["export", run, "--out", work / "command-rows.zarr", f"--rows=0:{EXPORTED_ROWS}"],
        "report": ["report", run, "--out", work / "command.html"],
        "load": ["info", run],
    }
    results = {}
    for job, command in commands.items():
        if command[0] == "learn":
            shutil.rmtree(run, ignore_errors=True)
        results[job] = run_process(BIN / "plomdist", *command)
    return results


def _time_calls(engine: str, workers: int, data: str, work: Path) -> None:
    pair, fitted, run, rows = (np.load(work / "pair.npy"), *(work / f"{name}.zarr" for name in ("fit", "run", "rows")))
    with started_engine(engine, workers) as pool:
        model = plomdist.PLoM(PCA_TOL)
        plomdist.learn(data, run, SAMPLES, model=model, engine=pool)
        jobs: dict[str, Callable[[], Any]] = {
            "fit": lambda: plomdist.PLoM(PCA_TOL).fit(data, pool, fitted),
            "sample": lambda: model.sample(SAMPLES, engine=pool),
            **{kind: lambda kind=kind: model.sample(SAMPLES, constraint(kind, pair), engine=pool) for kind in KINDS},
            "predict": lambda: plomdist.load(run).given(COLUMNS, pair[:100], engine=pool).mean(OUTPUT),
            "optimize": lambda: plomdist.optimize(plomdist.load(run), COLUMNS, OUTPUT, engine=pool),
            "export": lambda: plomdist.load(run).export(rows, rows=slice(EXPORTED_ROWS), engine=pool),
            "report": lambda: pool.once(lambda: plomdist.report_html(plomdist.load(run))),
            "load": lambda: plomdist.load(run),
        }
        times = dict.fromkeys(jobs, np.inf)
        for job in [*jobs] * 2:
            times[job] = min(times[job], best_time(jobs[job], 1))
            pool.once(lambda: [shutil.rmtree(path, ignore_errors=True) for path in (fitted, rows)])
        pool.once(shutil.rmtree, run)
        if pool.is_root:
            print(json.dumps(times))


if __name__ == "__main__":
    _time_calls(sys.argv[1], int(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
