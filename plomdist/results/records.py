"""A fit and a set of samples as the contents of a store, and back. docs/format.md describes the format."""

from pathlib import Path
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.laws.reduced.diffusion import DiffusionBasis
from plomdist.reduction.basis import Basis
from plomdist.reduction.shaping import Ranges, Shaping
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.fit import Fit
from plomdist.storage.chunks import StoredArray
from plomdist.storage.store import Contents, Store

_SHAPING_AXES = {
    "bounded": "bounded_column",
    "discrete": "discrete_column",
    "level_ends": "discrete_column",
    "levels": "level",
    "shares": "level",
}


def fit_contents(fit: Fit) -> tuple[dict[str, Any], Contents]:
    record = {
        "columns": fit.columns.to_json(),
        "epsilon": fit.diffusion.epsilon,
        "n_basis": fit.diffusion.size,
        "notes": fit.notes,
        "origin": fit.origin,
        "fingerprint": fit.fingerprint,
        "data_marks": fit.data_marks,
    }
    contents: Contents = {
        "training": (fit.latent, ("training_row", "component")),
        "pca_variances": (fit.variances, ("pca_order",)),
        "diffusion_values": (fit.diffusion.eigenvalues, ("diffusion_order",)),
        "diffusion_vectors": (fit.diffusion.vectors.T, ("diffusion_vector", "training_row")),
        "ranges": (fit.shaping.ranges.table[:4].T, ("bounded_column", "range_point")),
        **{name: (getattr(fit.shaping, name), (axis,)) for name, axis in _SHAPING_AXES.items()},
    }
    for name, values, axis in [("summary", fit.basis.summary, "statistic"), ("basis", fit.basis.vectors, "component")]:
        # A chunk is a block, so that a loaded basis is expanded in the same pieces, to the same bits.
        block = fit.basis.block
        contents[name] = values if isinstance(values, StoredArray) else (values, ("column", axis), block)
    return record, contents


def read_fit(store: Store) -> Fit:
    record, arrays = store.record["model"], store.arrays
    values, vectors = (arrays["diffusion_values"].read(), np.ascontiguousarray(arrays["diffusion_vectors"].read().T))
    parts = {name: arrays[name].read() for name in _SHAPING_AXES}
    table = arrays["ranges"].read().T
    ranges = Ranges(np.vstack([table, np.ones(table.shape[1]), np.zeros(table.shape[1])]))
    # A basis of one chunk is small. In memory, it does not depend on the store staying in place.
    stored = arrays["basis"]
    summary, modes = (array if len(stored.checksums) > 1 else array.read() for array in (arrays["summary"], stored))
    return Fit(
        Columns.from_json(record["columns"]),
        arrays["training"].read(),
        Basis(summary, modes, stored.chunk_rows),
        arrays["pca_variances"].read(),
        DiffusionBasis(record["epsilon"], record["n_basis"], values, vectors),
        Shaping(ranges=ranges, ceilings=parts["levels"], **parts),
        record["notes"],
        record["origin"],
        record["fingerprint"],
        record.get("data_marks", record["origin"].split(" + ")),
    )


def sample_contents(latent: Array, shaping: Shaping, diagnostics: Diagnostics) -> Contents:
    return {
        "latent": (latent, ("sample", "component")),
        "range_lines": (shaping.ranges.table[4:].T, ("bounded_column", "line_coefficient")),
        "ceilings": (shaping.ceilings, ("level",)),
        "targets": (diagnostics.target_values, ("target", "target_figure")),
    }


def read_samples(store: Store, fitted: Shaping) -> tuple[Array, Shaping, Diagnostics]:
    arrays = store.arrays
    ranges = Ranges(np.vstack([fitted.ranges.table[:4], arrays["range_lines"].read().T]))
    shaping = Shaping(**{**vars(fitted), "ranges": ranges, "ceilings": arrays["ceilings"].read()})
    diagnostics = Diagnostics(**store.record["diagnostics"], target_values=arrays["targets"].read())
    return arrays["latent"].read(), shaping, diagnostics


def follow_store(basis: Basis, old: Path, new: Path) -> None:
    """Point a stored basis at its new place, once the store that holds it has been renamed."""
    for array in (basis.summary, basis.vectors):
        if isinstance(array, StoredArray) and array.path.parent == old:
            array.path = new / array.path.name
