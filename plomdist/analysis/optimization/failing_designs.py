"""Designs whose runs may fail. A failure violates every limit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plomdist.analysis.conditional.derived import Outputs
from plomdist.analysis.conditional.estimators import Estimator
from plomdist.analysis.conditional.failures import FailureChance
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.optimization.measures import Limit, Measure, Probability, Quantile
from plomdist.arrays import Array

_RISK = 0.05  # of failing, beyond that of the safest designs, where no limit sets one


@dataclass(frozen=True, eq=False)
class _OrFailure(Probability):
    """Over all runs. A failed one is in the event if the event is to be avoided, and else is not."""

    chance: Any = field(default=None, kw_only=True)
    is_avoided: bool = field(default=True, kw_only=True)
    is_failure: bool = field(default=False, kw_only=True)

    def describe(self, name: str) -> str:
        if self.is_failure:
            return f"probability({name})"
        return f"{super().describe(name)[:-1]}{', or failed' if self.is_avoided else ', and not failed'})"

    def value(self, responder: Responder, places: Places) -> Array:
        return self._over_all(super().value(responder, places), self.chance(places.points))

    def bounds(self, responder: Responder, places: Places, scores: Sequence[float]) -> Array:
        pairs = zip(super().bounds(responder, places, scores), scores, strict=True)
        sign = 1 if self.is_avoided else -1
        return np.array([self._over_all(own, self.chance(places.points, sign * score)) for own, score in pairs])

    def _over_all(self, chances: Array, failing: Array) -> Array:
        return failing * self.is_avoided + (1 - failing) * chances


def counting_failures(
    goal: Measure, maximize: bool, limits: list[Limit], chance: FailureChance, estimator: Estimator, outputs_of: Any
) -> tuple[Measure, list[Limit]]:
    """The objective and the limits over all runs. Means stay those of the runs that do not fail.

    `estimator` is of those runs, and `outputs_of(measure)` gives a measure's `Outputs` among them.
    """
    failure = _OrFailure(chance.flag, above=0.5, chance=chance, is_failure=True)

    def converted(measure: Measure, is_avoided: bool) -> Measure:
        outputs: Outputs = outputs_of(measure)
        if outputs.indices.tolist() == [chance.flag] and getattr(measure, "below", None) is None:
            return failure
        if isinstance(measure, Probability) and outputs.are_lost.any():
            return _OrFailure(**vars(measure), chance=chance, is_avoided=is_avoided)
        return measure

    limits = [_as_probability(limit) if outputs_of(limit.measure).are_lost.any() else limit for limit in limits]
    limits = [replace(limit, measure=converted(limit.measure, limit.is_upper)) for limit in limits]
    goal = converted(goal, not maximize)
    if not any(isinstance(measure, _OrFailure) for measure in (goal, *(limit.measure for limit in limits))):
        safest = np.quantile(chance(estimator.designs), 0.1)
        limits.append(failure < min(round(float(safest) + _RISK, 2), 0.99))
    return goal, limits


def _as_probability(limit: Limit) -> Limit:
    if not isinstance(measure := limit.measure, Quantile):
        return limit
    side: dict[str, Any] = {"above" if limit.is_upper else "below": limit.limit}
    return Probability(measure.of, columns=measure.columns, **side) < limit.risk
