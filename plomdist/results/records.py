"""A fit and a set of samples as the contents of a store, and back. docs/format.md describes the format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.laws.generator import Recipe
from plomdist.laws.reduced.diffusion import DiffusionBasis
from plomdist.laws.reduced.reduced_law import PaperSettings
from plomdist.reduction.basis import Basis
from plomdist.reduction.scalars import Declared
from plomdist.reduction.shaping import Ranges, Shaping
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.fit import Fit, LawChoice, failure_among
from plomdist.storage.chunks import StoredArray
from plomdist.storage.store import Contents, Store

_SAMPLES_IN_MEMORY = 1 << 26  # bytes. So few do not depend on their store staying in place.
_SHAPING_AXES = {
    "bounded": "bounded_column",
    "discrete": "discrete_column",
    "level_ends": "discrete_column",
    "levels": "level",
    "shares": "level",
}
_FORMAT_1_NAMES = {"basis": "modes", "training": "training_coordinates", "latent": "coordinates"}


def fit_contents(fit: Fit) -> tuple[dict[str, Any], Contents]:
    """The manifest's entry `model`, and the arrays of a fit."""
    basis, diffusion = fit.basis, fit.recipe.diffusion
    record = {
        "columns": fit.columns.to_json(),
        "choice": fit.choice._asdict(),
        "declared": fit.recipe.declared.to_json(),
        "epsilon": diffusion and diffusion.epsilon,
        "n_basis": diffusion and diffusion.size,
        "suggested": None if fit.recipe.suggested is None else np.flatnonzero(fit.recipe.suggested).tolist(),
        "notes": fit.notes,
        "origin": fit.origin,
        "fingerprint": fit.fingerprint,
        "data_marks": fit.data_marks,
    }
    contents: Contents = {
        "training_coordinates": (fit.coordinates, ("training_row", "coordinate")),
        "scalars": (basis.scalars, ("scalar",)),
        "pca_variances": (fit.variances, ("pca_order",)),
        "ranges": (fit.shaping.ranges.table[:4].T, ("bounded_column", "range_point")),
        **{name: (getattr(fit.shaping, name), (axis,)) for name, axis in _SHAPING_AXES.items()},
    }
    if fit.recipe.weights is not None:
        contents["weights"] = fit.recipe.weights, ("training_row",)
    if diffusion:
        contents["diffusion_values"] = diffusion.eigenvalues, ("diffusion_order",)
        contents["diffusion_vectors"] = diffusion.vectors.T, ("diffusion_vector", "training_row")
    by_column = [("summary", basis.summary, "statistic"), ("modes", basis.vectors, "component")]
    for name, values, axis in by_column + ([] if basis.warps is None else [("warps", basis.warps, "warp_figure")]):
        # A chunk is a block, so that a loaded basis is expanded in the same pieces, to the same bits.
        contents[name] = values if isinstance(values, StoredArray) else (values, ("column", axis), basis.block)
    return record, contents


def read_fit(store: Store) -> Fit:
    """The inverse of `fit_contents`, for either format. The law is fitted again when it is first needed."""
    record, arrays = store.record["model"], _arrays(store)
    coordinates, variances = arrays["training_coordinates"].read(), arrays["pca_variances"].read()
    columns, basis = Columns.from_json(record["columns"]), _read_basis(arrays)
    choice = LawChoice("reduced", "format 1 has no other", [], [list(range(coordinates.shape[1]))])
    choice = LawChoice(**record["choice"]) if "choice" in record else choice
    settings = store.record["identity"]["model settings"]
    recipe = Recipe(
        choice.law,
        Declared.from_json(record.get("declared", {})),
        variances[: coordinates.shape[1] - len(basis.scalars)],
        PaperSettings(**{name: settings[name] for name in PaperSettings.__dataclass_fields__}),
        _read_diffusion(record, arrays),
        weights=arrays["weights"].read() if "weights" in arrays else None,
        failure=failure_among(basis.scalars, columns),
        suggested=np.isin(np.arange(len(coordinates)), record["suggested"]) if record.get("suggested") else None,
    )
    shaping, marks = _read_shaping(arrays, basis.scalars), record.get("data_marks", record["origin"].split(" + "))
    about = record["notes"], record["origin"], record["fingerprint"], marks
    return Fit(columns, coordinates, basis, variances, shaping, recipe, choice, *about)


def _read_basis(arrays: dict[str, StoredArray]) -> Basis:
    """A basis of one chunk is small. In memory, it does not depend on the store staying in place."""
    by_column = [arrays[name] for name in ("summary", "modes", "warps") if name in arrays]
    summary, modes, *warps = (array if len(array.checksums) > 1 else array.read() for array in by_column)
    scalars = arrays["scalars"].read() if "scalars" in arrays else np.zeros(0, np.int64)
    return Basis(summary, modes, arrays["modes"].chunk_rows, warps[0] if warps else None, scalars)


def _read_shaping(arrays: dict[str, StoredArray], scalars: Array) -> Shaping:
    parts, table = {name: arrays[name].read() for name in _SHAPING_AXES}, arrays["ranges"].read().T
    ranges = Ranges(np.vstack([table, np.ones(table.shape[1]), np.zeros(table.shape[1])]))
    return Shaping(ranges=ranges, ceilings=parts["levels"], scalars=scalars, **parts).with_nearest_levels()


def _read_diffusion(record: dict[str, Any], arrays: dict[str, StoredArray]) -> DiffusionBasis | None:
    if "diffusion_values" not in arrays:
        return None
    vectors = np.ascontiguousarray(arrays["diffusion_vectors"].read().T)
    return DiffusionBasis(record["epsilon"], record["n_basis"], arrays["diffusion_values"].read(), vectors)


def holds_samples(store: Store) -> bool:
    return "coordinates" in _arrays(store)


def sample_contents(coordinates: Array | StoredArray, shaping: Shaping, diagnostics: Diagnostics) -> Contents:
    """The arrays that samples add to a store."""
    return {
        "coordinates": coordinates if isinstance(coordinates, StoredArray) else (coordinates, ("sample", "coordinate")),
        "bends": (shaping.ranges.table.T, ("bounded_column", "bend_figure")),
        "ceilings": (shaping.ceilings, ("level",)),
        "targets": (diagnostics.target_values, ("target", "target_figure")),
    }


def read_samples(store: Store, fitted: Shaping) -> tuple[Array | StoredArray, Shaping, Diagnostics]:
    """The inverse of `sample_contents`. `fitted` is the model's own shaping."""
    arrays = _arrays(store)
    if "bends" in arrays:
        bends = arrays["bends"].read().T
    else:
        bends = np.vstack([fitted.ranges.table[:4], arrays["range_lines"].read().T])
    shaping = replace(fitted, ranges=Ranges(bends), ceilings=arrays["ceilings"].read())
    diagnostics = Diagnostics(**store.record["diagnostics"], target_values=arrays["targets"].read())
    return in_memory_if_small(arrays["coordinates"]), shaping, diagnostics


def in_memory_if_small(array: Array | StoredArray) -> Array | StoredArray:
    is_small = np.prod(array.shape) * np.dtype(array.dtype).itemsize <= _SAMPLES_IN_MEMORY
    return array.read() if isinstance(array, StoredArray) and is_small else array


def follow_store(arrays: list[Any], old: Path, new: Path) -> None:
    """Point stored arrays at their new place, once the store that holds them has been renamed."""
    for array in arrays:
        if isinstance(array, StoredArray) and array.path.parent == old:
            array.path = new / array.path.name


def _arrays(store: Store) -> dict[str, StoredArray]:
    """Format 1 is the case with no scalars and no warps, under other names."""
    return {_FORMAT_1_NAMES.get(name, name): array for name, array in store.arrays.items()}
