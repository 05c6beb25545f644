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
    by_column = {"summary": (basis.summary, "statistic"), "modes": (basis.vectors, "component")}
    for name, (values, axis) in (
        by_column | ({} if basis.warps is None else {"warps": (basis.warps, "warp_figure")})
    ).items():
        # A chunk is a block, so that a loaded basis is expanded in the same pieces, to the same bits.
        contents[name] = values if isinstance(values, StoredArray) else (values, ("column", axis), basis.block)
    return record, contents


def read_fit(store: Store) -> Fit:
    record, arrays, settings = store.record["model"], _arrays(store), store.record["identity"]["model settings"]
    coordinates, variances = arrays["training_coordinates"].read(), arrays["pca_variances"].read()
    scalars = arrays["scalars"].read() if "scalars" in arrays else np.zeros(0, np.int64)
    parts, table = {name: arrays[name].read() for name in _SHAPING_AXES}, arrays["ranges"].read().T
    ranges = Ranges(np.vstack([table, np.ones(table.shape[1]), np.zeros(table.shape[1])]))
    # A basis of one chunk is small. In memory, it does not depend on the store staying in place.
    by_column = [arrays[name] for name in ("summary", "modes", "warps") if name in arrays]
    summary, modes, *warps = (array if len(array.checksums) > 1 else array.read() for array in by_column)
    diffusion = None
    if "diffusion_values" in arrays:
        vectors = np.ascontiguousarray(arrays["diffusion_vectors"].read().T)
        diffusion = DiffusionBasis(record["epsilon"], record["n_basis"], arrays["diffusion_values"].read(), vectors)
    choice = LawChoice("reduced", "format 1 has no other", [], [list(range(coordinates.shape[1]))])
    choice = LawChoice(**record["choice"]) if "choice" in record else choice
    paper = PaperSettings(**{name: settings[name] for name in PaperSettings.__dataclass_fields__})
    declared, kept = Declared.from_json(record.get("declared", {})), coordinates.shape[1] - len(scalars)
    columns, weights = Columns.from_json(record["columns"]), arrays["weights"].read() if "weights" in arrays else None
    return Fit(
        columns,
        coordinates,
        Basis(summary, modes, arrays["modes"].chunk_rows, warps[0] if warps else None, scalars),
        variances,
        Shaping(ranges=ranges, ceilings=parts["levels"], scalars=scalars, **parts).with_nearest_levels(),
        Recipe(
            choice.law,
            declared,
            variances[:kept],
            paper,
            diffusion,
            weights=weights,
            failure=failure_among(scalars, columns),
            suggested=np.isin(np.arange(len(coordinates)), record["suggested"]) if record.get("suggested") else None,
        ),
        choice,
        record["notes"],
        record["origin"],
        record["fingerprint"],
        record.get("data_marks", record["origin"].split(" + ")),
    )


def holds_samples(store: Store) -> bool:
    return "coordinates" in _arrays(store)


def sample_contents(coordinates: Array | StoredArray, shaping: Shaping, diagnostics: Diagnostics) -> Contents:
    return {
        "coordinates": coordinates if isinstance(coordinates, StoredArray) else (coordinates, ("sample", "coordinate")),
        "bends": (shaping.ranges.table.T, ("bounded_column", "bend_figure")),
        "ceilings": (shaping.ceilings, ("level",)),
        "targets": (diagnostics.target_values, ("target", "target_figure")),
    }


def read_samples(store: Store, fitted: Shaping) -> tuple[Array | StoredArray, Shaping, Diagnostics]:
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
