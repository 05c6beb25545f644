"""The finite-element model Q = f(W, U) of Section 7.1: a clamped beam, pulled and bent at its free end."""

import numpy as np

from plomdist import PlomError
from plomdist.arrays import Array
from plomdist.problems.ap2.banded import solve_banded
from plomdist.problems.ap2.field import matrices_of
from plomdist.problems.ap2.mesh import CORNERS, GAUSS, UPPER, Mesh

YOUNG = 1e10
POISSON = 0.15
_LOWER_BOUND = 1e-6  # ε of Eq. 121
# The paper's Table 1 follows when its amplitudes act, in newtons, on each of its 66 end nodes.
_TOTAL_FORCES = 66 * np.array([15_000.0, 130.0, 50.0])
_MAX_ANGLE = np.radians(1)
_MANDEL_PAIRS = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))
_ELEMENT_UPPER = np.triu_indices(24)


def draw_angles(rng: np.random.Generator) -> Array:
    """The random angles U of the load (Eq. 120)."""
    return rng.uniform(-_MAX_ANGLE, _MAX_ANGLE, 3)


class Beam:
    """Linear elasticity on `mesh`, for any field W. The elements are alike: one product builds them all."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._weights, self._floor = _element_operators(mesh.spacing)
        dofs = (3 * mesh.elements[:, :, None] + np.arange(3)).reshape(-1, 24)
        # An element's degrees of freedom ascend, so all elements share one pattern in the band.
        columns, rows = (dofs[0, index] for index in _ELEMENT_UPPER)
        self._band_shape = (3 * mesh.node_grid.size, dofs[0, -1] + 1)
        width = self._band_shape[1]
        self._slots = (dofs[:, :1] * width + (columns * width + rows - columns)).ravel()

    def stiffness(self, w: Array) -> Array:
        """The matrix K before clamping, as a band whose entry [j, d] is K[j + d, j]."""
        if np.shape(w) != (self.mesh.n_w,):
            raise PlomError(f"W has shape {np.shape(w)}. On this mesh it must hold {self.mesh.n_w} values.")
        n1, n2, n3 = self.mesh.cells
        by_element = matrices_of(w).reshape(-1, n1, 2, n2, 2, n3, 2).transpose(2, 4, 6, 0, 1, 3, 5)
        entries = by_element.reshape(len(self._weights), -1).T @ self._weights
        entries += self._floor
        band = np.bincount(self._slots, entries.ravel(), np.prod(self._band_shape))
        return band.reshape(self._band_shape)

    def displacements(self, w: Array, angles: Array) -> Array:
        """The displacement of every node in metres, of shape (nodes, 3)."""
        grid = self.mesh.node_grid
        per_section = grid[0].size
        n_free = grid.size - per_section  # the clamped nodes come last
        forces = np.zeros((n_free, 3))
        forces[:per_section] = _end_force(angles) / per_section
        displacements = np.zeros((grid.size, 3))
        displacements[:n_free] = solve_banded(self.stiffness(w)[: 3 * n_free], forces).reshape(-1, 3)
        return displacements

    def response(self, w: Array, angles: Array) -> Array:
        """Q, of shape (n_q,)."""
        return self.displacements(w, angles)[self.mesh.observed_nodes].ravel()


def _end_force(angles: Array) -> Array:
    """Eqs. 117-119."""
    along, across = _TOTAL_FORCES * np.cos(angles), _TOTAL_FORCES * np.sin(angles)
    return -np.array([along[0], across[0] + along[1] + across[2], across[1] + along[2]])


def _element_operators(spacing: Array) -> tuple[Array, Array]:
    """The upper triangle of an element's matrix is affine in G₀ (Eq. 121): its slope and its offset.

    The slope has one row for each of the 21 entries of G₀ at each of the 8 Gauss points.
    """
    strains = _mean_elasticity_root() @ _strain_operators(spacing)
    weight = spacing.prod() / len(CORNERS) / (1 + _LOWER_BOUND)
    pairs = weight * np.einsum("gia,gjb->gijab", strains, strains)[..., *_ELEMENT_UPPER]
    first, second = UPPER
    slope = pairs[:, first, second] + (first != second)[:, None] * pairs[:, second, first]
    return slope.reshape(-1, slope.shape[-1]), _LOWER_BOUND * np.einsum("giie->e", pairs)


def _mean_elasticity_root() -> Array:
    """The square root of the isotropic mean, in Mandel notation."""
    volumetric = np.zeros((6, 6))
    volumetric[:3, :3] = 1 / 3
    deviatoric = np.eye(6) - volumetric
    return np.sqrt(YOUNG / (1 - 2 * POISSON)) * volumetric + np.sqrt(YOUNG / (1 + POISSON)) * deviatoric


def _strain_operators(spacing: Array) -> Array:
    """From an element's 24 displacements to its Mandel strains at each Gauss point: shape (8, 6, 24)."""
    points = GAUSS[CORNERS][:, None, :]
    factors = np.where(CORNERS, points, 1 - points)  # a shape function is the product of its three
    gradients = factors.prod(axis=2, keepdims=True) / factors * (2 * CORNERS - 1) / spacing
    operators = np.zeros((8, 6, 8, 3))
    for strain, (i, j) in enumerate(_MANDEL_PAIRS):
        scale = 1 / 2 if i == j else 1 / np.sqrt(2)
        operators[:, strain, :, i] += scale * gradients[:, :, j]
        operators[:, strain, :, j] += scale * gradients[:, :, i]
    return operators.reshape(8, 6, 24)
