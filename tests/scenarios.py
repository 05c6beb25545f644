"""Small jobs that tests run on each engine, in their own process or in another."""

import hashlib
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import numpy as np

import plomdist
from plomdist.cli.dask_cluster import start_cluster
from plomdist.cli.main import main
from plomdist.storage.files import write_atomically

# Names with spaces, which every launch script must keep whole.
LEARN = ["learn", "my data.npy", "--out", "my run.zarr", "--samples", "500", "--constraints", "my.py:targets"]
STAGES = ["Rechunking", "Reading", "Principal components", "Regressions", "Candidates"]
STAGES += ["Newton iteration 2", "Sampling", "Exporting"]


def python(function, *arguments):
    """The command that calls one of this module's functions."""
    code = f"import sys, scenarios; scenarios.{function.__name__}(*sys.argv[1:])"
    return [sys.executable, "-c", code, *arguments]


@contextmanager
def engine_named(name):
    if name == "mpi":
        from mpi4py import MPI

        yield MPI.COMM_WORLD
    elif name == "dask":
        with start_cluster(2) as client:
            yield client
    else:
        yield int(name)


def table(rows=150, columns=3, seed=0):
    """Three independent columns, and mixtures of them."""
    rng = np.random.default_rng(seed)
    free = rng.normal(size=(rows, 3))
    return np.hstack([free, free @ rng.normal(size=(3, columns - 3))])


def mixed_table(columns=5):
    """With a positive and a discrete column, so that every array of a store holds something."""
    data = table(80, columns)
    data[:, 1], data[:, 2] = np.exp(data[:, 1] / 2), data[:, 2] > 0
    return data


def results(engine):
    """A fingerprint of every kind of job."""
    points = np.linspace(-4, 4, 41)
    kinds = {
        "free": [],
        "Moments": plomdist.Moments([0, 1], [0.2, -0.1], [1.1, 0.9]),
        "Marginal": plomdist.Marginal(0, points, np.exp(-((points - 0.2) ** 2) / 2)),
        "Expectation": plomdist.Expectation(lambda x: np.tanh(x[:, 0]), 0.15, columns=[0]),
        "Measurement": plomdist.Measurement([0, 1], [0.5, 0.2], 0.3),
        "Realizations": plomdist.Realizations([0, 1], table(30, seed=1)[:, :2] + 0.2),
    }
    found = {}
    for shape, data in {"tall": table(), "wide": table(100, 25_000)}.items():
        model = plomdist.PLoM(bounds={2: (-5, 5)}).fit(data, engine)
        kinds["Linear"] = plomdist.Linear(np.eye(2, data.shape[1]), [0.1, 0.2])
        for kind, constraints in kinds.items():
            learned = model.sample(300, constraints, seed=1, engine=engine, strict=False)
            found[f"{shape} {kind}"] = _fingerprint(learned)
    for law in ("kernels", "regression", "reduced"):
        model = plomdist.PLoM(law=law).fit(table() if law == "kernels" else mixed_table(), engine)
        found[law] = _fingerprint(model.sample(300, kinds["Moments"], engine=engine, strict=False))
    model = plomdist.PLoM(law="reduced").fit(np.random.default_rng(0).normal(size=(4000, 30)), engine)
    found["kernel in tiles"] = _fingerprint(
        model.sample(100, chains=1, engine=engine, strict=False, thinning=1, burn_in=1)
    )
    return found


def _fingerprint(learned):
    values = learned.to_numpy(rows=slice(-20, None)).tobytes() + learned.coordinates[:].tobytes()
    return hashlib.sha256(values + repr(learned.diagnostics.to_json()).encode()).hexdigest()


def save_results(folder):
    """Under MPI: each rank's fingerprints, and a store that all ranks save together."""
    with engine_named("mpi") as world:
        Path(folder, f"rank-{world.rank}").write_text(repr(results(world)))
        for _ in range(2):  # the second time, the result is read from the finished store
            learned = plomdist.learn(table(), Path(folder, "run.zarr"), 300, engine=world, resume=True)
            learned.save(Path(folder, "copy.zarr"), overwrite=True)


def write_simulation(path):
    """Wide data with a chunk per row, so that a job on them goes through every stage."""
    import zarr

    zarr.create_array(path, data=table(40, 220_000).astype("f4"), chunks=(1, 220_000))


def learn_and_export(data, folder, engine):
    """A table gets enough samples for many batches, and a field few."""
    count, columns = (200_000, None) if Path(data).suffix == ".npy" else (400, range(20_000))
    targets = plomdist.Moments([0], [0.4], [1.3])
    learned = plomdist.learn(data, Path(folder, "run.zarr"), count, constraints=targets, engine=engine, resume=True)
    learned.export(Path(folder, "samples.zarr"), columns, engine=engine, resume=True)


def fit_then_sample(folder, engine):
    store = Path(folder, "run.zarr")
    model = plomdist.PLoM().fit(table(), engine, store, resume=True)
    return model.sample(400, plomdist.Moments([0], [0.4], [1.3]), engine=engine, store=store, resume=True)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_in(stage, engine, job, *arguments):
    """Run a job, and be killed when `stage` has started and, if it has several parts, done one."""

    def listener(label, done, total):
        if label == stage and (done or total == 1):
            die()

    with engine_named(engine) as pool, plomdist.listening(listener):
        globals()[job](*arguments, pool)


def die_at_file_change(count, events=("os.rename", "os.mkdir", "os.remove", "os.rmdir")):
    """From now on, be killed just before the file system changes for the `count`th time."""
    remaining = iter(range(int(count) - 1, -1, -1))
    sys.addaudithook(lambda event, _: event in events and next(remaining, 0) == 0 and die())


def run_job(data, folder, engine, changes="0"):
    with engine_named(engine) as pool:
        if int(changes):
            die_at_file_change(changes)
        learn_and_export(data, folder, pool)


def replace_and_die(source, out):
    """Kill a copy of this process at each rename of a `save` over `out`, and print what `out` then holds."""
    new, old = plomdist.load(source), plomdist.load(out)
    for moment in range(1, 4):
        old.save(out, overwrite=True)
        if not (child := os.fork()):
            moves = iter(range(moment - 1, -1, -1))
            sys.addaudithook(
                lambda event, paths, moves=moves: (
                    event == "os.rename" and "draft" not in paths[0] and next(moves) == 0 and die()
                )
            )
            new.save(out, overwrite=True)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        try:
            old.save(out)  # any later job on this output first puts it in order
        except plomdist.PlomError:
            print({old.fingerprint: "old", new.fingerprint: "new"}[plomdist.load(out, verify=True).fingerprint])


def troubled(x):
    """A user's function. In the middle of a job, it does what files in the job's folder ask."""
    if any("constraints" in file.read_text() for file in Path().glob("*.partial/job/identity.json")):
        if Path(f"fail-on-{os.environ.get('PMI_RANK') or os.environ.get('OMPI_COMM_WORLD_RANK')}").exists():
            raise ZeroDivisionError("a fault in the user's function")
        if Path("hold").exists() and (scheduler := _scheduler_address()) is not None:
            write_atomically(Path(f"held-{os.getpid()}"), scheduler.encode())
            while Path("hold").exists():
                time.sleep(0.02)
    return np.tanh(x[:, 0])


def _scheduler_address():
    """Empty without Dask, and None in a client: a Dask job is held in its workers."""
    if not (dask := sys.modules.get("distributed")):
        return ""
    with suppress(ValueError):
        return dask.get_worker().scheduler.address


def describe_cluster(scheduler):
    """Print the protocols of a cluster's processes, and the addresses of their HTTP servers."""
    from distributed import Client

    def describe(dask_scheduler=None, dask_worker=None):
        node = dask_scheduler or dask_worker
        return [node.address.split(":")[0], *(bound.getsockname()[0] for bound in node.http_server._sockets.values())]

    with Client(scheduler) as client:
        found = [client.run_on_scheduler(describe), *client.run(describe).values()]
    print(*sorted({word for words in found for word in words}, reverse=True))


def prepare(folder):
    """The files that LEARN names."""
    np.save(folder / "my data.npy", table())
    (folder / "my.py").write_text(
        "import plomdist, scenarios\ntargets = plomdist.Expectation(scenarios.troubled, 0.15, columns=[0])\n"
    )
    return folder


def unbroken(folder):
    """The result of LEARN."""
    with chdir(prepare(folder)):
        assert main(LEARN) == 0
    return folder / "my run.zarr"


def write_format_archive(archive):
    """Small stores that use every array between them, and their samples: made once for each version of the format."""
    import pandas as pd

    scalars = pd.DataFrame(mixed_table(), columns=["load", "stiffness", "cracked", "drift", "tilt"])
    curves = scalars[["load", "drift"]].to_numpy() @ [np.linspace(0, 1, 24), np.linspace(0.5, 0, 24)]
    data = {"table": scalars, "stress": np.exp(curves), "yielded": 1.0 * (curves > 0.2), "sway": np.tanh(curves)}
    with tempfile.TemporaryDirectory() as folder:
        for law, weights in {"regression": 1 + np.tanh(scalars.load.to_numpy()) / 2, "reduced": None}.items():
            model = plomdist.PLoM(1e-3, law=law, positive="table.stiffness", bounds={"sway": (-1, 1)})
            learned = model.fit(data, weights=weights).sample(40, plomdist.Moments(0, 0.3))
            learned.save(Path(folder, f"{law}.zarr"))
            learned.export(Path(folder, f"{law}.npy"))
        shutil.make_archive(archive, "zip", folder)


def fail_outside_plomdist(*ranks):
    with engine_named("mpi") as world:
        model = plomdist.PLoM().fit(table(), world)
        if str(world.rank) in ranks:
            raise ZeroDivisionError("a fault in the user's script")
        model.sample(300, engine=world)
