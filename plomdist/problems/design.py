"""A design problem in the spirit of Soize and Ghanem (2017, Section 4.4), which gives no formulas.

Two design variables, a noisy cost with four wells, and four noisy affine constraints. The deepest well lies
outside the feasible region, and a constraint cuts through the side of the next one.
"""

from functools import cache

import numpy as np
from scipy.optimize import minimize

from plomdist import PlomError
from plomdist.arrays import Array

DESIGN, COST, CONSTRAINTS = ["w1", "w2"], "cost", ["b1", "b2", "b3", "b4"]
NAMES = [*DESIGN, COST, *CONSTRAINTS]
SIDE = 1.1  # the admissible designs are [0, SIDE]²
COST_NOISE, CONSTRAINT_NOISE = 0.05, 0.05

_WELLS = np.array([[0.78, 0.47], [0.33, 0.70], [0.36, 0.27], [0.95, 0.98]])
_DEPTHS = np.array([0.25, 0.17, 0.13, 0.36])
_WIDTHS = np.array([0.15, 0.13, 0.12, 0.14])
_SLOPES = np.array([[0.8, -0.6], [0.6, 0.8], [-1.0, 0.2], [-0.3, -1.0]])
_OFFSETS = np.array([-0.29, -1.04, 0.04, 0.25])


def cost(designs: Array) -> Array:
    """The expected cost of each row of `designs`."""
    squares = ((designs[:, None] - _WELLS) ** 2).sum(axis=2)
    bowl = 0.1 + 0.15 * ((designs - SIDE / 2) ** 2).sum(axis=1)
    return bowl - np.exp(-squares / (2 * _WIDTHS**2)) @ _DEPTHS


def constraints(designs: Array) -> Array:
    """(rows, 4) expected constraints. A design is feasible where all are negative."""
    return designs @ _SLOPES.T + _OFFSETS


def training_set(n_rows: int = 900, seed: int = 0) -> Array:
    """One noisy run at each of `n_rows` random designs, in the columns NAMES. The cost's noise is skewed."""
    if n_rows < 10 or seed < 0:
        raise PlomError(f"n_rows is {n_rows} and the seed is {seed}. Give 10 or more rows, and a seed from 0 up.")
    rng = np.random.default_rng(seed)
    designs = SIDE * rng.random((n_rows, 2))
    germ = (rng.gamma(9, size=n_rows) - 9) / 3
    coupled = 0.6 * germ[:, None] + 0.8 * rng.standard_normal((n_rows, 4))
    return np.column_stack(
        [designs, cost(designs) + COST_NOISE * germ, constraints(designs) + CONSTRAINT_NOISE * coupled]
    )


def grid(count: int = 60) -> Array:
    """count² designs, w1 running fastest; the paper has 3,600."""
    axis = np.linspace(0, SIDE, count)
    return np.column_stack([np.tile(axis, count), np.repeat(axis, count)])


@cache
def optimum() -> Array:
    """The true optimum: the best point of a fine grid, polished."""
    designs = grid(200)
    designs = designs[(constraints(designs) < 0).all(axis=1)]
    inside = {"type": "ineq", "fun": lambda w: -constraints(w[None])[0]}
    return minimize(lambda w: cost(w[None])[0], designs[cost(designs).argmin()], constraints=inside, tol=1e-12).x


def gap(design: Array) -> float:
    """The true cost at `design` above the optimum's, as a share of the optimum's depth below the median."""
    here, best = cost(np.array([design, optimum()]))
    return float((here - best) / (np.median(cost(grid())) - best))
