"""The statistics of a response that `optimize` can minimise or limit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from plomdist.analysis.conditional.law import Law
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.support import Places
from plomdist.arrays import Array
from plomdist.errors import PlomError


@dataclass(frozen=True, eq=False)
class Measure(ABC):
    """A statistic of `of`: columns, or a function from (rows, `columns`) to (rows,) or (rows, k).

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
    def describe(self, name: str) -> str: ...

    @abstractmethod
    def value(self, responder: Responder, places: Places) -> Array:
        """(P,)."""

    @abstractmethod
    def error(self, responder: Responder, places: Places) -> Array:
        """(P,) standard error of the value."""


class Mean(Measure):
    """E{of | design}."""

    def describe(self, name: str) -> str:
        return f"mean({name})"

    def value(self, responder: Responder, places: Places) -> Array:
        return responder.mean(places)[:, 0]

    def error(self, responder: Responder, places: Places) -> Array:
        return responder.standard_error(places)[:, 0]


@dataclass(frozen=True, eq=False)
class Quantile(Measure):
    """The value that `of` stays below with the probability `level`."""

    level: float

    def __post_init__(self) -> None:
        if not 0 < _number(self.level, "A quantile's level") < 1:
            raise PlomError(f"The quantile level {self.level} is not between 0 and 1. Write 95% as 0.95.")

    def describe(self, name: str) -> str:
        return f"quantile({name}, {self.level:g})"

    def value(self, responder: Responder, places: Places) -> Array:
        return responder.law(places).quantile(np.full((1, 1, 1), self.level))[:, 0, 0]

    def error(self, responder: Responder, places: Places) -> Array:
        law = responder.law(places)
        room = min(self.level, 1 - self.level)
        step = np.minimum(_share_error(self.level, law), 0.9 * room)
        ends = law.quantile((self.level + step[:, None] * [-1, 1])[..., None])[..., 0]
        return np.hypot((ends[:, 1] - ends[:, 0]) / 2, responder.standard_error(places)[:, 0])


@dataclass(frozen=True, eq=False)
class Probability(Measure):
    """The probability that `of` is above one value, or else that it is at or below one."""

    above: float | None = None
    below: float | None = None

    def __post_init__(self) -> None:
        if (self.above is None) == (self.below is None):
            raise PlomError("A Probability needs one threshold. Give either above= or below=.")
        _number(self._threshold, "A threshold")

    def describe(self, name: str) -> str:
        return f"probability({name} {'>' if self.below is None else '<='} {self._threshold:g})"

    def value(self, responder: Responder, places: Places) -> Array:
        return self._under(responder.law(places))

    def error(self, responder: Responder, places: Places) -> Array:
        law, shift = responder.law(places), responder.standard_error(places)
        from_mean = (self._under(law.shifted(shift)) - self._under(law.shifted(-shift))) / 2
        return np.hypot(from_mean, _share_error(self._under(law), law))

    @property
    def _threshold(self) -> Any:
        return self.above if self.below is None else self.below

    def _under(self, law: Law) -> Array:
        exceedance = law.exceedance(np.full((1, 1, 1), float(self._threshold)))[:, 0, 0]
        return exceedance if self.below is None else 1 - exceedance


@dataclass(frozen=True)
class Limit:
    measure: Measure
    limit: float
    is_upper: bool

    def __post_init__(self) -> None:
        if isinstance(self.measure, Probability) and not 0 < self.limit < 1:
            raise PlomError(f"The limit {self.limit:g} of a probability is not between 0 and 1. Write 5% as 0.05.")

    def __bool__(self) -> bool:
        raise PlomError("Python would drop half of `a < Mean(...) < b`. Give the two limits as two constraints.")


def _share_error(share: Any, law: Law) -> Array:
    return np.sqrt(np.maximum(share * (1 - share), 0) / law.effective_rows[:, 0])


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise PlomError(f"{what} must be a finite number, and {value!r} is not. Correct it.")
    return float(value)
