"""Rates of reading and exporting, in GB of float64 values per second on 1 and 2 threads; the cost of run files."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from measuring import BIN, run_process

import plomdist
from plomdist.arrays import slices
from plomdist.data.columns import Columns
from plomdist.storage.export.writing import export_samples
from plomdist.storage.row_view import RowView


def rates(size: int, job: Callable[[int], Any]) -> str:
    def seconds(threads: int) -> float:
        start = time.perf_counter()
        job(threads)
        return time.perf_counter() - start

    return "  ".join(f"{size / min(seconds(threads) for _ in range(3)) / 1e9:6.2f}" for threads in (1, 2))


def read_all(read: Callable[..., Any], blocks: list[tuple[slice, slice]], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda block: read(*block).shape, blocks))


def time_reading(folder: Path, width: int) -> None:
    data = np.random.default_rng(0).random((200, width))
    layouts: dict[str, dict[str, Any]] = {
        "by row, zstd": {"chunks": (1, width)},
        "by row, uncompressed": {"chunks": (1, width), "compressors": None},
        "by column, zstd": {"chunks": (200, 2048)},
        "sharded, zstd": {"chunks": (25, 1024), "shards": (100, 16384)},
        "both, format 2": {"chunks": (50, 4096), "zarr_format": 2},
    }
    for name, layout in layouts.items():
        zarr.create_array(folder / "in.zarr", data=data, overwrite=True, **layout)
        source = plomdist.read(folder / "in.zarr").source
        if source.chunks[1] == width:
            blocks = [(rows, slice(None)) for rows in slices(200, 2)]
        else:
            blocks = [(slice(None), columns) for columns in slices(width, max(4096, source.chunks[1]))]
        print(f"read {name:22} {rates(data.nbytes, partial(read_all, source.read, blocks))}")
    shutil.rmtree(folder / "in.zarr")


def time_export(path: Path, rows: int, width: int) -> None:
    random = np.random.default_rng(0)
    latent, basis = random.standard_normal((rows, 20), np.float32), random.standard_normal((width, 20))

    def export(threads: int) -> None:
        def loader(indices: Any) -> Any:
            return lambda: lambda block: block.astype(float) @ basis[indices].T

        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        with plomdist.open_engine(threads) as pool:
            export_samples(
                pool, RowView(latent), loader, Columns.unnamed(width), np.arange(width), path, fingerprint=""
            )

    print(f"export {path.suffix:8} {rows:7} x {width:6} {rates(8 * rows * width, export)}")


def time_run_files(folder: Path, count: int, side: int) -> None:
    """`plomdist learn` on `count` files of side × side, whose fields depend on three inputs."""
    y, x = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    (folder / "runs").mkdir()
    for number, (a, b, c) in enumerate(np.random.default_rng(0).random((count, 3))):
        np.save(folder / f"runs/{number}.npy", np.where(x + y < 0.2, np.nan, a * np.sin(2 * b * x) + c * y))
    learn = run_process(BIN / "plomdist", "learn", folder / "runs", "--out", folder / "run.zarr", "--samples", 1000)
    print(f"{count:5} runs of {side**2:9}: learn {learn.seconds:.2f} s", end=" ")
    print(f"in {learn.peak_bytes / 1e6:.0f} MB", flush=True)
    for name in ("runs", "run.zarr"):
        shutil.rmtree(folder / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=420_000)
    width = parser.parse_args().width
    with tempfile.TemporaryDirectory() as scratch:
        for count, side in ((200, 70), (2000, 70), (100, 500), (100, 1000), (50, 2000)):
            time_run_files(Path(scratch), count, side)
        time_reading(Path(scratch), width)
        for suffix in (".zarr", ".npy"):
            time_export(Path(scratch, "out" + suffix), 200, width)
        for suffix in (".parquet", ".csv"):
            time_export(Path(scratch, "out" + suffix), 200_000, 27)
