"""Sampling and fitting beside pyplom 2.0.1 and `dask.array.linalg.svd`."""

import shutil
from functools import partial

import dask
import dask.array as da
import numpy as np
import plom
from measuring import CORES, Inputs, best_time, curved_table, product_rate, show_table

import plomdist
from plomdist.arrays import Array
from plomdist.problems import ap1

MATRICES = 100  # ours; pyplom's cost per matrix does not depend on their number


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
    rows, rate = [], product_rate()
    for name, data in (inputs.own_tables() or _tables()).items():
        peer, model, n_rows = _fastest_peer(data), plomdist.PLoM().fit(data), len(data)
        theirs = 2 * CORES * n_rows / best_time(partial(peer.sample, 2 * CORES), 2)
        diagnostics = model.sample(MATRICES * n_rows).diagnostics
        ours = MATRICES * n_rows / best_time(lambda: model.sample(MATRICES * n_rows).to_numpy())  # noqa: B023
        correlation = max(diagnostics.successive_correlation, 0)
        with plomdist.open_engine(1) as pool:
            their_step = best_time(partial(peer.sample, 1, n_jobs=1), 2) / peer.sampler.steps
            our_step = step_time(model, pool)
        operations = 4 * n_rows**2 * model.n_components_
        rows.append(
            [
                f"{name} ({n_rows:,}, {model.n_components_})",
                ours,
                ours * (1 - correlation) / (1 + correlation),
                diagnostics.successive_correlation,
                theirs,
                ours / theirs,
                their_step / our_step,
                f"{operations / our_step / (rate / CORES):.0%}",
            ]
        )
    header = ["(N, ν)", "rows/s", "effective rows/s", "correlation", "pyplom rows/s", "ratio", "ratio per step"]
    show_table([*header, "step's share of the product rate"], rows)
    print(f"NumPy's float32 matrix product: {rate / 1e9:.0f} GFLOP/s on {CORES} cores.")


def step_time(model: plomdist.PLoM, pool: object) -> float:
    """One integrator step, noise included: the extra time of a longer burn-in."""
    steps = int(np.clip(3e10 / len(model.latent_) ** 2 / (model.n_components_ + 8) / 4, 20, 3000))
    short, long = (
        best_time(partial(model.sample, 1, chains=1, engine=pool, burn_in=burn_in)) for burn_in in (20, 20 + steps)
    )
    return (long - short) / steps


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
        "AP2 from zarr, against dask.array.linalg.svd": (min(our_fit() for _ in range(3)), best_time(dask_svd, 2)),
        "1,000 × 30, against pyplom": (
            best_time(lambda: plomdist.PLoM().fit(table)),
            best_time(lambda: plom.PLoM(verbose=0).fit(table), 2),
        ),
    }
    shutil.rmtree(out)
    show_table(["fit", "seconds", "peer's seconds", "ratio"], [[name, a, b, b / a] for name, (a, b) in pairs.items()])
