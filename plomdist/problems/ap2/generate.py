"""Monte Carlo runs of the model, written to zarr by the workers themselves.

A row depends only on the seed and its number, and a task owns its chunks, so every engine writes the same
bits. What is not written yet reads as NaN: that is how a second call finds what is left to do, and why a
half-written training set cannot be learned from by mistake.
"""

import json
import shutil
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from plomdist import PlomError, open_engine
from plomdist.arrays import Array, slices
from plomdist.errors import UnreachableError
from plomdist.problems.ap2.elasticity import Beam, draw_angles
from plomdist.problems.ap2.field import EXPERIMENT_LAW, TRAINING_LAW, FieldLaw, RandomField
from plomdist.problems.ap2.mesh import Mesh

TRAINING, EXPERIMENT, ASSESSMENT = range(3)  # one seed gives three independent streams
PAPER_MESH = Mesh()
_CHUNK_ROWS = 8
_CHUNK_COLUMNS = 16_384  # so that a block of columns can be read without the rest
_ATTRIBUTE = "plomdist_ap2"


@dataclass(frozen=True)
class _Campaign:
    mesh: Mesh
    law: FieldLaw
    n_rows: int
    seed: int
    stream: int

    def __post_init__(self) -> None:
        if self.n_rows < 1 or self.seed < 0:
            raise PlomError(
                f"Cannot simulate {self.n_rows} rows with seed {self.seed}. Give 1 or more rows, and a seed from 0 up."
            )

    @property
    def n_columns(self) -> int:
        return self.mesh.n_q + (self.mesh.n_w if self.stream == TRAINING else 0)


def training_set(
    path: str | PathLike[str],
    n_rows: int = 200,
    *,
    mesh: Mesh = PAPER_MESH,
    law: FieldLaw = TRAINING_LAW,
    seed: int = 0,
    engine: Any = None,
    overwrite: bool = False,
) -> zarr.Array:
    """Write realizations of (Q, W) to a zarr array of shape (n_rows, n_q + n_w), or finish writing them.

    `overwrite` replaces an array that this function wrote with other settings. Collective under MPI.
    """
    campaign = _Campaign(mesh, law, n_rows, seed, TRAINING)
    return _generate(Path(path).absolute(), campaign, engine, overwrite, "Simulating the training set")


def experiment(
    path: str | PathLike[str],
    n_rows: int = 1000,
    *,
    mesh: Mesh = PAPER_MESH,
    law: FieldLaw = EXPERIMENT_LAW,
    seed: int = 0,
    engine: Any = None,
    overwrite: bool = False,
) -> zarr.Array:
    """Like `training_set`, for the experiment of Section 7.2, of which only Q is kept."""
    campaign = _Campaign(mesh, law, n_rows, seed, EXPERIMENT)
    return _generate(Path(path).absolute(), campaign, engine, overwrite, "Simulating the experiment")


def _generate(path: Path, campaign: _Campaign, engine: Any, overwrite: bool, label: str) -> zarr.Array:
    with open_engine(engine) as pool:
        pool.once(_prepare, path, campaign, overwrite)
        pool.map(_write_rows, slices(campaign.n_rows, _CHUNK_ROWS), path, campaign, label=label)
    return zarr.open_array(path, mode="r")


def _prepare(path: Path, campaign: _Campaign, overwrite: bool) -> None:
    settings = json.loads(json.dumps(asdict(campaign), default=np.generic.item))
    found = _settings_at(path)
    if found == settings:
        for leftover in path.rglob("*.partial"):  # zarr's name for a file whose writer was killed
            leftover.unlink()
        return
    if found and not overwrite:
        raise PlomError(f"{path} was simulated with other settings. Choose another path, or overwrite it.")
    if found:
        shutil.rmtree(path / "c", ignore_errors=True)  # chunks first: a kill must leave a store we recognise
    try:
        zarr.create_array(
            path,
            shape=(campaign.n_rows, campaign.n_columns),
            chunks=(_CHUNK_ROWS, min(_CHUNK_COLUMNS, campaign.n_columns)),
            dtype="float64",
            fill_value=np.nan,
            compressors=Crc32cCodec(),
            dimension_names=("row", "column"),
            attributes={_ATTRIBUTE: settings},
            overwrite=True,
        )
    except OSError as error:
        raise PlomError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def _settings_at(path: Path) -> Any:
    """The settings of the simulation at `path`, or None if the place is free."""
    if not path.exists() or (path.is_dir() and all(file.suffix == ".partial" for file in path.iterdir())):
        return None
    try:
        return zarr.open_array(path, mode="r").attrs[_ATTRIBUTE]
    except (OSError, ValueError, KeyError) as error:
        raise PlomError(f"{path} exists and is not an AP2 simulation. Choose another path.") from error


def _write_rows(rows: slice, path: Path, campaign: _Campaign) -> None:
    if not path.exists():
        raise UnreachableError(f"{path} is not there.")
    array = zarr.open_array(path, mode="r+")
    if _is_written(array, rows):
        return
    try:
        array[rows] = _simulate(rows, campaign)
    except OSError as error:
        raise PlomError(f"Cannot write {path}: {error.strerror}. Make room, and run again to resume.") from error


def _is_written(array: zarr.Array, rows: slice) -> bool:
    try:
        return not np.isnan(array[rows]).any()
    except ValueError:  # a checksum failed
        return False


def _simulate(rows: slice, campaign: _Campaign) -> Array:
    field, beam = RandomField(campaign.mesh, campaign.law), Beam(campaign.mesh)
    block = np.empty((rows.stop - rows.start, campaign.n_columns))
    for row, values in enumerate(block, rows.start):
        rng = np.random.default_rng([campaign.seed, campaign.stream, row])
        w = field.draw(rng)
        q = beam.response(w, draw_angles(rng))
        values[: len(q)] = q
        values[len(q) :] = w[: len(values) - len(q)]
    return block
