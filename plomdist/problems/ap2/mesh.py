"""The beam of 1 × 0.2 × 0.1 m, cut into equal eight-node bricks."""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from plomdist import PlomError
from plomdist.arrays import Array

SIDES = (1.0, 0.2, 0.1)
CORNERS = np.array(list(product((0, 1), repeat=3)))  # the order of a brick's nodes and of its Gauss points
GAUSS = (1 + np.array([-1, 1]) / np.sqrt(3)) / 2  # the two-point rule on [0, 1]
UPPER = np.triu_indices(6)  # the order of W's 21 values at each integration point


@dataclass(frozen=True)
class Mesh:
    """Nodes and integration points form grids, numbered with ζ₃ fastest, which keeps the band narrow."""

    cells: tuple[int, ...] = (50, 10, 5)

    def __post_init__(self) -> None:
        if len(self.cells) != 3 or min(self.cells) < 1:
            raise PlomError(f"The mesh is {self.cells}. Give three numbers of elements, each 1 or more.")

    @property
    def spacing(self) -> Array:
        return np.divide(SIDES, self.cells)

    @property
    def node_grid(self) -> Array:
        """The number of the node at each position (i₁, i₂, i₃)."""
        shape = [count + 1 for count in self.cells]
        return np.arange(prod(shape)).reshape(shape)

    @property
    def nodes(self) -> Array:
        """Coordinates, of shape (nodes, 3)."""
        return np.indices(self.node_grid.shape).reshape(3, -1).T * self.spacing

    @property
    def elements(self) -> Array:
        """Node numbers, of shape (elements, 8)."""
        grid = self.node_grid
        return grid[:-1, :-1, :-1].reshape(-1, 1) + grid[tuple(CORNERS.T)]

    @property
    def point_axes(self) -> list[Array]:
        """The coordinates of the grid of integration points, along each axis."""
        return [
            (np.arange(count)[:, None] + GAUSS).ravel() * step
            for count, step in zip(self.cells, self.spacing, strict=True)
        ]

    @property
    def observed_nodes(self) -> Array:
        """The top face, with ζ₂ fastest. Q holds the three displacements of each in turn."""
        return self.node_grid[:, :, -1].ravel()

    @property
    def n_q(self) -> int:
        return 3 * len(self.observed_nodes)

    @property
    def n_w(self) -> int:
        return len(UPPER[0]) * len(CORNERS) * prod(self.cells)

    @property
    def reported_columns(self) -> list[int]:
        """The columns of the paper's Q₂, Q₃₁ and Q₃₃: displacements of the free end's top corners."""
        far_corner = 3 * self.cells[1]
        return [1, far_corner, far_corner + 2]
