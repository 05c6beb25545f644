"""Speed beside pyplom 2.0.1, Forest-Flow, `dask.array.linalg.svd` and an earlier version of plomdist."""

import json
import shutil
import sys
from functools import partial

import dask
import dask.array as da
import numpy as np
import plom
from measuring import CORES, Inputs, best_time, curved_table, run_process, show_table

import plomdist
from plomdist.arrays import Array
from plomdist.problems import ap1

MATRICES = 100  # ours; pyplom's cost per matrix does not depend on their number

_PAPERS_LAW = """
import inspect, json, sys, timeit, numpy, plomdist
law = {"law": "reduced"} if "law" in inspect.signature(plomdist.PLoM).parameters else {}
times = {}
for name, data, tolerance, targets, count in json.loads(sys.argv[1]):
    best = lambda action: min(timeit.repeat(action, number=1, repeat=3))
    model = plomdist.PLoM(tolerance, **law)
    times[f"{name}: fit"] = best(lambda: model.fit(data))
    times[f"{name}: {count:,} samples"] = best(lambda: model.sample(count))
    if targets:
        constraints = plomdist.read_constraints(targets, model.columns)
        times[f"{name}: {count:,} constrained samples"] = best(lambda: model.sample(count, constraints))
print(json.dumps(times))
"""


def _tables() -> dict[str, Array]:
    rng = np.random.default_rng()
    tables = {"AP1": ap1.training_set(), "table": curved_table(1000, 30), "wide": rng.normal(size=(200, 190))}
    for seed in range(3):  # new shapes in every run, so nothing can be tuned to them
        tables[f"drawn {seed + 1}"] = curved_table(int(rng.integers(100, 900)), int(2 ** rng.uniform(1, 6)), seed)
    return tables


def _fastest_peer(data: Array) -> plom.PLoM:
    peers = [plom.PLoM(ito_potential_method=method, n_jobs=CORES, verbose=0).fit(data) for method in ("python", "auto")]
    peers[0].sample(CORES)  # starts its worker processes
    return min(peers, key=lambda peer: best_time(partial(peer.sample, CORES), 1))


def sampling(inputs: Inputs) -> None:
    rows = []
    for name, data in (inputs.own_tables() or _tables()).items():
        peer, row = _fastest_peer(data), [f"{name}, {len(data):,} × {data.shape[1]}"]
        theirs = 2 * CORES * len(data) / best_time(partial(peer.sample, 2 * CORES), 1)
        for law in ("auto", "reduced"):
            model, count = plomdist.PLoM(law=law).fit(data), MATRICES * len(data)
            ours = count / best_time(lambda: model.sample(count).to_numpy())  # noqa: B023
            row += [theirs, model.law_, ours, ours / theirs] if law == "auto" else [ours, ours / theirs]
        rows.append(row)
    show_table(["data", "pyplom's rows/s", "default law", "its rows/s", "ratio", "papers' law's rows/s", "ratio"], rows)


def whole_job(inputs: Inputs) -> None:
    """Forest-Flow is cut to 30 steps and 50 copies of the data, from 50 and 100, which only makes it faster."""
    from ForestDiffusion import ForestDiffusionModel

    data = curved_table(300, 10, int(np.random.default_rng().integers(2**31)))
    count = MATRICES * len(data)
    ours = best_time(lambda: plomdist.PLoM().fit(data).sample(count).to_numpy())
    theirs = best_time(lambda: ForestDiffusionModel(data, n_t=30, duplicate_K=50, n_jobs=CORES).generate(count), 1)
    show_table(["300 × 10, fit and 100 N samples (s)", "Forest-Flow's (s)", "ratio"], [[ours, theirs, theirs / ours]])


def release(inputs: Inputs) -> None:
    """The papers' law here and in the checkout `--release`."""
    if not inputs.release:
        return print("Give --release, a checkout of the version to compare with.")
    jobs = [["AP2", str(inputs.ap2()), 1e-3, str(inputs.path("targets.csv")), 50_000]]
    for name, data in {"AP1": ap1.training_set(), "1,000 × 30": curved_table(1000, 30)}.items():
        np.save(path := inputs.path(f"table-{len(data)}.npy"), data)
        jobs.append([name, str(path), 1e-6, None, MATRICES * len(data)])
    command = sys.executable, "-P", "-c", _PAPERS_LAW, json.dumps(jobs)
    ours, theirs = (
        json.loads(run_process(*env, *command).output) for env in ([], ["env", f"PYTHONPATH={inputs.release}"])
    )
    rows = [[job, 1e3 * ours[job], 1e3 * theirs[job], ours[job] / theirs[job]] for job in ours]
    show_table(["papers' law", "ms", "the release's ms", "ratio"], rows)


def fit(inputs: Inputs) -> None:
    path, out, table = inputs.ap2(), inputs.path("fitted.zarr"), curved_table(1000, 30)

    def dask_svd() -> None:
        data = da.from_zarr(str(path)).rechunk({0: -1})
        low, span = data.min(axis=0), data.max(axis=0) - data.min(axis=0)
        scaled = (data - low) / da.where(span > 0, span, 1)
        with plomdist.open_engine():  # one BLAS thread per task is its fastest setting
            dask.compute(*da.linalg.svd((scaled - scaled.mean(axis=0)).T))

    def our_fit() -> float:
        shutil.rmtree(out, ignore_errors=True)
        return best_time(lambda: plomdist.PLoM(1e-3).fit(path, store=out), 1)

    pairs = {
        "AP2 from zarr, against dask.array.linalg.svd": (min(our_fit() for _ in range(3)), best_time(dask_svd, 1)),
        "1,000 × 30, against pyplom": (
            best_time(lambda: plomdist.PLoM().fit(table)),
            best_time(lambda: plom.PLoM(verbose=0).fit(table), 2),
        ),
    }
    shutil.rmtree(out)
    show_table(["fit", "seconds", "peer's seconds", "ratio"], [[name, a, b, b / a] for name, (a, b) in pairs.items()])
