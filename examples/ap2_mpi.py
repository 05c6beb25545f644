"""AP2 under MPI. Every rank runs this whole script, and FOLDER must be on a disk that all of them see.

mpirun -n 4 python examples/ap2_mpi.py FOLDER [--small]
"""

import argparse
from pathlib import Path

import numpy as np
from mpi4py import MPI

import plomdist
from plomdist.problems import ap2

parser = argparse.ArgumentParser(description="Simulate AP2, learn it, and check the result, under MPI.")
parser.add_argument("folder", type=Path, help="where the data and the result go")
parser.add_argument("--small", action="store_true", help="a coarse mesh and few solves, for a trial")
args = parser.parse_args()
mesh = ap2.Mesh((5, 2, 1)) if args.small else ap2.Mesh()
n_rows, n_solves, n_samples = (60, 100, 1000) if args.small else (200, 1000, 50_000)
comm = MPI.COMM_WORLD

# These calls are collective. The simulations continue from wherever an earlier run stopped.
training = ap2.training_set(args.folder / "training.zarr", n_rows, mesh=mesh, engine=comm)
measured = np.asarray(ap2.experiment(args.folder / "experiment.zarr", n_solves, mesh=mesh, engine=comm))
learned = plomdist.learn(
    training,
    args.folder / "learned.zarr",
    n_samples,
    model=plomdist.PLoM(pca_tol=1e-3),
    constraints=plomdist.Moments(range(mesh.n_q), measured.mean(axis=0), measured.std(axis=0, ddof=1)),
    engine=comm,
    resume=True,
)
solved = ap2.model_response(learned, n_solves, mesh=mesh, engine=comm)

if comm.rank == 0:  # reading the result is local
    responses = {"experiment": measured, "learned": learned.to_numpy(range(mesh.n_q)), "model": solved}
    for name, q in responses.items():
        millimetres = 1e3 * q[:, mesh.reported_columns]
        print(f"{name:10} mean {millimetres.mean(axis=0).round(2)}  std {millimetres.std(axis=0).round(2)}")
