"""The paper's quality assessment: learned fields W go back through the finite-element model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plomdist import Learned, PlomError, open_engine
from plomdist.arrays import Array, slices
from plomdist.problems.ap2.elasticity import Beam, draw_angles
from plomdist.problems.ap2.generate import ASSESSMENT, PAPER_MESH
from plomdist.problems.ap2.mesh import Mesh

# Table 1 of the paper, in mm: the means, then the standard deviations, of Q₂, Q₃₁ and Q₃₃.
PAPER_TABLE = {
    "training": [[-4.01, -6.82, -6.98], [5.78, 1.04, 1.52]],
    "learned": [[-4.53, -7.69, -7.84], [7.38, 1.23, 3.18]],
    "model of learned W": [[-4.65, -7.79, -8.21], [6.47, 1.17, 3.74]],
    "experiment": [[-4.75, -7.95, -7.95], [7.12, 1.50, 3.59]],
}
_FIELDS_PER_TASK = 50  # a task reads the whole basis, and holds its fields: 170 MB on the paper's mesh


def model_response(
    learned: Learned, n_rows: int = 1000, *, mesh: Mesh = PAPER_MESH, seed: int = 0, engine: Any = None
) -> Array:
    """f(W, U) for the W of the first `n_rows` learned rows, with fresh load angles U: shape (n_rows, n_q)."""
    if learned.shape[1] != mesh.n_q + mesh.n_w:
        raise PlomError(
            f"The samples have {learned.shape[1]:,} columns, but this mesh has {mesh.n_q + mesh.n_w:,}. "
            "Pass the mesh that the training set was simulated on."
        )
    if not 1 <= n_rows <= len(learned):
        raise PlomError(f"Cannot assess {n_rows:,} of {len(learned):,} learned rows. Give 1 to {len(learned):,}.")
    columns = mesh.n_q + np.arange(mesh.n_w)
    blocks = [(places, learned.expander(columns[places])) for places in learned.model.basis.groups(columns)]
    batches = [(rows.start, learned.coordinates[rows]) for rows in slices(n_rows, _FIELDS_PER_TASK)]
    with open_engine(engine) as pool:
        return np.vstack(pool.map(_respond, batches, blocks, mesh, seed, label="Solving for learned fields"))


def _respond(
    batch: tuple[int, Array], blocks: list[tuple[Array, Callable[[Array], Array]]], mesh: Mesh, seed: int
) -> Array:
    first_row, latent = batch
    fields, beam = np.empty((len(latent), mesh.n_w)), Beam(mesh)
    for places, expand in blocks:
        fields[:, places[0] : places[-1] + 1] = expand(latent)
    return np.array(
        [
            beam.response(w, draw_angles(np.random.default_rng([seed, ASSESSMENT, row])))
            for row, w in enumerate(fields, first_row)
        ]
    )
