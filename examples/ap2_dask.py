"""AP2 on Dask. FOLDER must be on a disk that every worker sees.

    python examples/ap2_dask.py FOLDER [--small] [--scheduler ADDRESS]

Without --scheduler, it starts a cluster on this machine that listens on loopback only.
"""

import argparse
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import plomdist
from plomdist.problems import ap2


def run(client: Client, folder: Path, small: bool) -> None:
    mesh = ap2.Mesh((5, 2, 1)) if small else ap2.Mesh()
    n_rows, n_solves, n_samples = (60, 100, 1000) if small else (200, 1000, 50_000)

    # The workers write the simulations themselves, and continue from wherever an earlier run stopped.
    training = ap2.training_set(folder / "training.zarr", n_rows, mesh=mesh, engine=client)
    measured = np.asarray(ap2.experiment(folder / "experiment.zarr", n_solves, mesh=mesh, engine=client))
    learned = plomdist.learn(
        training,
        folder / "learned.zarr",
        n_samples,
        model=plomdist.PLoM(pca_tol=1e-3),
        constraints=plomdist.Moments(range(mesh.n_q), measured.mean(axis=0), measured.std(axis=0, ddof=1)),
        engine=client,
        resume=True,
    )
    solved = ap2.model_response(learned, n_solves, mesh=mesh, engine=client)

    responses = {"experiment": measured, "learned": learned.to_numpy(range(mesh.n_q)), "model": solved}
    for name, q in responses.items():
        millimetres = 1e3 * q[:, mesh.reported_columns]
        print(f"{name:10} mean {millimetres.mean(axis=0).round(2)}  std {millimetres.std(axis=0).round(2)}")


if __name__ == "__main__":  # a local cluster's workers import this file
    parser = argparse.ArgumentParser(description="Simulate AP2, learn it, and check the result, on Dask.")
    parser.add_argument("folder", type=Path, help="where the data and the result go")
    parser.add_argument("--small", action="store_true", help="a coarse mesh and few solves, for a trial")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a running cluster to use")
    parser.add_argument("--workers", type=int, default=2, help="the size of the local cluster (default: 2)")
    args = parser.parse_args()
    if args.scheduler:
        with Client(args.scheduler) as client:
            run(client, args.folder, args.small)
    else:
        # Dask's dashboard would otherwise listen on every interface, whatever `host` says.
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=args.workers, threads_per_worker=1, **loopback) as cluster,
            Client(cluster) as client,
        ):
            run(client, args.folder, args.small)
