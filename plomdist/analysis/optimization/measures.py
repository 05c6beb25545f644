"""The statistics of a response that `optimize` can minimise or limit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from plomdist.analysis.conditional import bands
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array
from plomdist.errors import PlomError


@dataclass(frozen=True, eq=False)
class Measure(ABC):
    """A statistic of `of`: columns, a `Derived`, or a function from (rows, `columns`) to (rows,) or (rows, k).

    Compare it with a number, as in `Mean("stress") < 250`, to make a constraint.
    """

    of: Any
    columns: Any = field(default=None, kw_only=True)

    def __lt__(self, limit: float) -> "Limit":
        return Limit(self, _number(limit, "A limit"), is_upper=True)

    def __gt__(self, limit: float) -> "Limit":
        return Limit(self, _number(limit, "A limit"), is_upper=False)

    __le__, __ge__ = __lt__, __gt__

    @abstractmethod
    def describe(self, name: str) -> str:
        """How results write this statistic of the output `name`."""

    @abstractmethod
    def value(self, responder: Responder, places: Places) -> Array:
        """(P,) estimates."""

    @abstractmethod
    def bounds(self, responder: Responder, places: Places, scores: Sequence[float]) -> Array:
        """(scores, P) confidence bounds on the true value, each so many standard errors above the best guess."""

    def error(self, responder: Responder, places: Places) -> Array:
        """(P,) standard errors of the value."""
        low, high = self.bounds(responder, places, (-1, 1))
        return (high - low) / 2

    def linearised(self, values: Array) -> Array:
        """`values` on a scale where their errors are about Gaussian."""
        return values


class Mean(Measure):
    """The mean of `of` at a design, for `optimize`. It is columns or a function; `Mean("mass") < 12` limits it."""

    def describe(self, name: str) -> str:
        return f"mean({name})"

    def value(self, responder: Responder, places: Places) -> Array:
        return responder.mean(places)[:, 0]

    def bounds(self, responder: Responder, places: Places, scores: Sequence[float]) -> Array:
        distribution = responder.distribution(places)
        return distribution.mean()[:, 0] + np.outer(scores, distribution.standard_error())


@dataclass(frozen=True, eq=False)
class Quantile(Measure):
    """For `optimize`: the value that `of` stays below with the probability `level`, as in `Quantile("cost", 0.9)`."""

    level: float

    def __post_init__(self) -> None:
        if not 0 < _number(self.level, "A quantile's level") < 1:
            raise PlomError(f"The quantile level {self.level} is not between 0 and 1. Write 95% as 0.95.")

    def describe(self, name: str) -> str:
        return f"quantile({name}, {self.level:g})"

    def value(self, responder: Responder, places: Places) -> Array:
        return responder.distribution(places).quantile(np.full((1, 1, 1), self.level))[:, 0, 0]

    def bounds(self, responder: Responder, places: Places, scores: Sequence[float]) -> Array:
        distribution, level = responder.distribution(places), np.full((1, 1, 1), self.level)
        return np.array([bands.quantile_bound(distribution, level, score)[:, 0, 0] for score in scores])


@dataclass(frozen=True, eq=False)
class Probability(Measure):
    """For `optimize`: the probability that `of` is `above` a value, or else that it is at or `below` one."""

    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        if (self.above is None) == (self.below is None):
            raise PlomError("A Probability needs one threshold. Give either above= or below=.")
        _number(self._threshold, "A threshold")

    def describe(self, name: str) -> str:
        return f"probability({name} {'>' if self.below is None else '<='} {self._threshold:g})"

    def value(self, responder: Responder, places: Places) -> Array:
        chances = responder.distribution(places).exceedance(np.full((1, 1, 1), float(self._threshold)))[:, 0, 0]
        return chances if self.below is None else 1 - chances

    def bounds(self, responder: Responder, places: Places, scores: Sequence[float]) -> Array:
        distribution, threshold = responder.distribution(places), np.full((1, 1, 1), float(self._threshold))
        sign = 1 if self.below is None else -1
        chances = np.array([bands.exceedance_bound(distribution, threshold, sign * score)[:, 0, 0] for score in scores])
        return chances if self.below is None else 1 - chances

    def linearised(self, values: Array) -> Array:
        return bands.log_odds(values)

    @property
    def _threshold(self) -> Any:
        return self.above if self.below is None else self.below


@dataclass(frozen=True)
class Limit:
    measure: Measure
    limit: float
    is_upper: bool

    def __post_init__(self) -> None:
        if isinstance(self.measure, Probability) and not 0 < self.limit < 1:
            raise PlomError(f"The limit {self.limit:g} of a probability is not between 0 and 1. Write 5% as 0.05.")

    @property
    def risk(self) -> float:
        """How rarely the limit allows a failure; 1 for a limit on a mean."""
        if isinstance(self.measure, Probability):
            return self.limit if self.is_upper else 1 - self.limit
        if isinstance(self.measure, Quantile):
            return 1 - self.measure.level if self.is_upper else self.measure.level
        return 1.0

    def __bool__(self) -> bool:
        raise PlomError("Python would drop half of `a < Mean(...) < b`. Give the two limits as two constraints.")


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise PlomError(f"{what} must be a finite number, and {value!r} is not. Correct it.")
    return float(value)
