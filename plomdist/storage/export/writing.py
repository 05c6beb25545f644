"""Expanding learned samples into a file or a zarr store, a tile at a time."""

import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plomdist import progress
from plomdist.arrays import Array, slices
from plomdist.checks import size_text
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.storage.chunks import StoredArray
from plomdist.storage.export import table_files, zarr_group
from plomdist.storage.export.arrangement import CHUNK_COLUMNS, arrange, even_size
from plomdist.storage.export.netcdf_file import write_netcdf
from plomdist.storage.export.npy import NpyFile, NpyStrip
from plomdist.storage.export.table_files import SHEET_COLUMNS, SHEET_ROWS
from plomdist.storage.export.zarr_group import ZarrStrip
from plomdist.storage.files import remove_drafts
from plomdist.storage.row_view import RowView
from plomdist.storage.store import digest
from plomdist.storage.workspace import Identity, Workspace, workspace

Expand = Callable[[Array], Array]  # from rows' coordinates to the values of some columns
Load = Callable[[], Expand]  # it reads those columns' part of the basis, in the process that calls it
Strip = tuple[ZarrStrip | NpyStrip, Array, int]  # where some columns go, which they are, and a tile's rows

_LABEL = "Exporting"
_TILE_VALUES = 1 << 20
_TASK_VALUES = 1 << 24  # at most; a task loads its piece of the basis once, for all its tiles
_TEXT_VALUES = 1 << 17


@dataclass
class _Job:
    pool: Engine
    work: Workspace
    coordinates: RowView
    loader_for: Callable[[Array], Load]
    columns: Columns
    indices: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.coordinates), len(self.indices)

    @property
    def categories(self) -> table_files.Categories:
        return self.columns.categories_among(self.indices)

    def expand_for(self, indices: Array) -> Expand:
        return self.loader_for(indices)()


def export_samples(
    pool: Engine,
    coordinates: RowView,
    loader_for: Callable[[Array], Load],
    columns: Columns,
    indices: Array,
    path: str | os.PathLike[str],
    *,
    fingerprint: str,
    overwrite: bool = False,
    resume: bool = False,
    marks: Sequence[str] = (),
) -> None:
    """Write the columns `indices` of the rows with these `coordinates`, in the format that the suffix of `path` names.

    Tiles depend on the shape alone, so any engine, and a resumed export, gives the same bits.
    """
    suffix = Path(path).suffix.lower()
    _check_request(path, suffix, len(coordinates), len(indices))
    recognise = zarr_group.recognise_export if suffix == ".zarr" else _recognise_file
    with workspace(path, pool.once, recognise, resume=resume, overwrite=overwrite, marks=marks) as work:
        work.agree(run=fingerprint, rows=digest(coordinates.selection), columns=digest(indices))
        if not work.finished:
            _WRITERS[suffix](_Job(pool, work, coordinates, loader_for, columns, indices))


def _check_request(path: str | os.PathLike[str], suffix: str, rows: int, width: int) -> None:
    if suffix not in _WRITERS:
        raise PlomError(f"The format of {path} is not known. End its name in one of {', '.join(_WRITERS)}.")
    if not rows or not width:
        raise PlomError(f"There is nothing to export: {rows:,} rows and {width:,} columns were picked.")
    remedy = f"and this export has {rows:,} rows and {width:,} columns. Pick fewer, or export to .zarr or .npy."
    if suffix == ".xlsx" and (rows > SHEET_ROWS or width > SHEET_COLUMNS):
        raise PlomError(f"A worksheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, {remedy}")
    if suffix == ".parquet" and width > SHEET_COLUMNS:  # its footer grows with columns times row groups
        raise PlomError(f"Parquet is written with at most {SHEET_COLUMNS:,} columns, {remedy}")


def _recognise_file(path: Path) -> Identity | None:
    return {} if path.is_file() else None


def _to_zarr(job: _Job) -> None:
    arrays, axes = arrange(job.columns, job.indices, len(job.coordinates), zarr_group.node_name)
    _prepare(job, sum(array.stored_bytes for array in arrays))
    job.work.agree(arrays=[*(array.name for array in arrays), *axes])
    job.pool.once(zarr_group.create_arrays, job.work.result, arrays, axes, job.work.identity)
    strips: list[Strip] = []
    for array in arrays:
        if array.texts:
            job.pool.once(
                zarr_group.write_texts, job.work.result, array, job.expand_for(array.indices.ravel()), job.coordinates
            )
            continue
        for at, box in array.boxes().items():
            own = np.asarray(array.indices[box])
            strips.append(
                (ZarrStrip(job.work.result / array.name, at, own.shape, array.chunks), own.ravel(), array.chunks[0])
            )
    _fill(job, strips, _LABEL)
    job.pool.once(remove_drafts, job.work.result)


def _to_netcdf(job: _Job) -> None:
    job.pool.once(_check_room, job, 8 * job.shape[0] * job.shape[1])
    job.pool.once(write_netcdf, job.work.result, job.columns, job.indices, job.coordinates, job.expand_for, _LABEL)


def _to_npy(job: _Job) -> None:
    _prepare(job, 8 * job.shape[0] * job.shape[1])
    _fill_npy(job, job.work.result, _LABEL)


def _to_csv(job: _Job) -> None:
    rows, width = job.shape
    trial = job.expand_for(job.indices[:CHUNK_COLUMNS])(job.coordinates[:8])
    # Every band of rows needs the whole basis, so a wide export is expanded by strips of columns first.
    wide = width > CHUNK_COLUMNS
    _prepare(job, int((len(table_files.csv_lines(trial)) / trial.size + 8 * wide) * rows * width))
    if wide:
        values_of: Callable[[slice], Array] = _fill_npy(job, job.work.scratch / "values.npy", "Expanding").read
    else:
        values_of = partial(_expand, job.expand_for(job.indices), job.coordinates)

    file = table_files.CsvFile(job.work.result, job.work.scratch / "bands.json")
    done = job.pool.once(file.start, table_files.csv_header(job.columns.headings(job.indices), job.categories))
    bands = slices(rows, _TEXT_VALUES // width)
    label = _LABEL if job.pool.is_root else None
    progress.report(label, done, len(bands))
    while done < len(bands):
        batch = bands[done : done + min(4 * job.pool.workers, 32)]
        done += len(batch)
        job.pool.once(file.append, job.pool.map(_as_text, batch, values_of, job.categories), done)
        progress.report(label, done, len(bands))


def _to_table(write: Callable[..., None], bytes_per_value: int, job: _Job) -> None:
    """One process writes these formats, from the start."""
    rows, width = job.shape
    job.pool.once(_check_room, job, bytes_per_value * rows * width)

    def bands() -> Iterator[Array]:
        expand, pieces = job.expand_for(job.indices), slices(rows, max(512, _TILE_VALUES // width))
        for done, piece in enumerate(pieces):
            progress.report(_LABEL, done, len(pieces))
            yield expand(job.coordinates[piece])
        progress.report(_LABEL, len(pieces), len(pieces))

    job.pool.once(write, job.work.result, job.columns.headings(job.indices), bands(), job.categories)


_WRITERS: dict[str, Callable[[_Job], None]] = {
    ".zarr": _to_zarr,
    ".nc": _to_netcdf,
    ".npy": _to_npy,
    ".csv": _to_csv,
    ".parquet": partial(_to_table, table_files.write_parquet, 8),
    ".xlsx": partial(_to_table, table_files.write_workbook, 12),
}


def _prepare(job: _Job, size: int) -> None:
    """Check the disk, and see that workers can read their rows from it, rather than each task carrying a copy."""
    rows = job.coordinates
    is_readable = isinstance(rows.source, StoredArray) and isinstance(rows.rows, range) and rows.rows.step == 1
    job.pool.once(_check_room, job, size + (not is_readable) * rows.dtype.itemsize * math.prod(rows.shape))
    if not is_readable:
        height = max(1, _TEXT_VALUES // max(1, rows.shape[1]))
        copy = StoredArray(job.work.scratch / "coordinates", rows.shape, rows.dtype.name, height, ("sample", "axis"))
        job.coordinates = RowView(job.pool.once(copy.write, rows))


def _check_room(job: _Job, size: int) -> None:
    folder = job.work.scratch.parent
    found = [file.stat() for file in folder.rglob("*") if file.is_file()]
    written = sum(min(entry.st_size, 512 * getattr(entry, "st_blocks", entry.st_size)) for entry in found)
    if size - written > (free := shutil.disk_usage(folder).free):
        raise PlomError(
            f"Exporting {job.shape[0]:,} rows of {job.shape[1]:,} columns takes {size_text(size - written)}, "
            f"and the disk of {job.work.out} has {size_text(free)} free. Pick fewer with --columns or "
            "--rows, or choose another disk."
        )


def _fill_npy(job: _Job, path: Path, label: str) -> NpyFile:
    file, width = NpyFile(path, job.shape), even_size(job.shape[1], CHUNK_COLUMNS)
    job.pool.once(file.create)
    strips: list[Strip] = [
        (NpyStrip(file, span.start, job.work.scratch), job.indices[span], _TILE_VALUES // width)
        for span in slices(job.shape[1], width)
    ]
    _fill(job, strips, label)
    return file


def _fill(job: _Job, strips: list[Strip], label: str) -> None:
    task_values = min(_TASK_VALUES, job.shape[0] * job.shape[1] // 256)
    items = []
    for target, indices, height in strips:
        load, tiles = _LazyLoad(job.loader_for, indices), slices(job.shape[0], height)
        items += [(target, load, tiles[run]) for run in slices(len(tiles), task_values // (height * len(indices)))]
    job.pool.map(_write_tiles, items, job.coordinates, label=label)


@dataclass
class _LazyLoad:
    """A `Load` that is made only when its task starts or is sent, so that few are in memory at a time."""

    loader_for: Callable[[Array], Load]
    indices: Array

    def __call__(self) -> Expand:
        return self.loader_for(self.indices)()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.loader_for(self.indices),)


def _write_tiles(item: tuple[ZarrStrip | NpyStrip, Load, list[slice]], coordinates: RowView) -> None:
    target, load, tiles = item
    if tiles := [rows for rows in tiles if not target.has(rows)]:
        expand, own = load(), coordinates.part(slice(None))  # threads would replace each other's chunk
        for rows in tiles:
            target.write(rows, expand(own[rows]))


def _expand(expand: Expand, coordinates: RowView, rows: slice) -> Array:
    return expand(coordinates[rows])


def _as_text(rows: slice, values_of: Callable[[slice], Array], categories: table_files.Categories) -> bytes:
    return table_files.csv_lines(values_of(rows), categories)
