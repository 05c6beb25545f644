"""What every law offers. A law of another kind is one subclass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.laws.noise import Noise
from plomdist.reduction.domains import Domain

_BATCH_NUMBERS = 1 << 20


@dataclass(frozen=True)
class Training:
    """What a law is fitted to: (N, D) variables, first scalars and then a field's whitened components."""

    variables: Array
    domains: list[Domain]  # of the scalars
    variances: Array  # of the components, which say how much each one matters
    inputs: Array | None = None  # places among the scalars; None: to be found
    open_ends: bool = False  # whether a far tilt may lead beyond the edges that the rows show
    suggested: Array | None = None  # (N,), True for rows that teach the regressions but not the inputs' law

    @property
    def drawn_rows(self) -> Array | slice:
        """The rows whose inputs were drawn from their law."""
        return slice(None) if self.suggested is None else ~self.suggested

    def take(self, rows: Array | slice) -> "Training":
        suggested = None if self.suggested is None else self.suggested[rows]
        return replace(self, variables=self.variables[rows], suggested=suggested)


@dataclass(frozen=True, kw_only=True)
class Law(ABC):
    """A row of variables is the `lift` of a germ, a vector whose mean is about 0 and covariance about I.

    Constraints tilt the germ and leave the lift alone, so constrained rows stay on the manifold.
    """

    name: str
    germ_size: int
    score: float = -np.inf  # the mean log density of held-out rows
    inputs: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    groups: list[Array] = field(default_factory=list)  # of variables that are drawn together
    weighed_by: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # variables that rows' weights depend on
    has_normal_germs: bool = True  # if not, their mean and covariance are measured
    keeps_moments: bool = True  # whether those are then corrected to 0 and I
    has_independent_rows: bool = True  # if not, a tilt acts on whole matrices of rows, and so moves them

    @property
    def is_linear(self) -> bool:
        """Whether `lift` is the identity."""
        return False

    @property
    def settings(self) -> dict[str, float]:
        """For the diagnostics."""
        return {}

    @abstractmethod
    def lift(self, germs: Array) -> Array:
        """(M, germ_size) -> (M, D)."""

    def germs(self, seed: list[int], count: int) -> Array:
        """(count, germ_size), by default independent standard normal numbers."""
        return Noise(seed).draw(count, self.germ_size)

    def germ_log_weights(self, germs: Array, seed: list[int]) -> Array:
        """(M,) logarithms of the germs' density over the standard normal one. Where that is not known, they are 0."""
        return np.zeros(len(germs))

    def with_own_errors(self) -> "Law":
        """This law, with a lift that adds random errors of the size that its regressions make on held-out rows."""
        return self

    def spread_over(self, pool: Engine, batches: int, count: int) -> "Law | None":
        """This law with `germs` worked out by all the workers, if that beats drawing `count` rows in `batches`."""
        return None

    def batch_rows(self, count: int, batches: int | None) -> int:
        """How many of `count` rows one task draws: enough tasks for 64 workers, unless they would be tiny."""
        longest = int(np.clip(_BATCH_NUMBERS // (self.germ_size + 16), 2500, 32_768))
        return -(-count // (batches or max(2 * min(count // 5000, 32), -(-count // longest), 1)))

    def fewest_rows(self) -> int:
        """On which a tilt is fitted, however few are asked for."""
        return 10_000
