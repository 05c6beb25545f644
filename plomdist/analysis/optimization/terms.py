"""An optimization's objective and constraints, as surfaces fitted over the design."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plomdist.analysis.conditional.derived import MOST_VALUES, Derived, Outputs
from plomdist.analysis.conditional.estimators import Estimator
from plomdist.analysis.conditional.failures import FailureChance
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.conditional.support import Places
from plomdist.analysis.optimization.failing_designs import counting_failures
from plomdist.analysis.optimization.measures import Limit, Mean, Measure
from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.errors import PlomError


class Term(NamedTuple):
    """sign × (value − limit) is to be least for the objective, and below 0 for a constraint."""

    name: str
    measure: Measure
    responder: Responder
    limit: float
    sign: int
    risk: float = 1.0  # as in `Limit`

    def score(self, places: Places, near: float) -> Array:
        """(P,) standard errors by which the true value is within the limit. It is exact where it equals `near`."""
        best, bound = self.measure.linearised(self.measure.bounds(self.responder, places, (0, self.sign * near)))
        room, error = self.sign * (self.measure.linearised(np.array(self.limit)) - best), abs(bound - best) / near
        with np.errstate(over="ignore"):
            return np.clip(room / (error + 1e-300), -1e6, 1e6)


def fit_terms(
    estimator: Estimator, objective: Any, maximize: bool, constraints: Any, chance: FailureChance | None, pool: Engine
) -> list[Term]:
    """The objective first. A constraint of several columns gives a term for each."""
    if isinstance(objective, Limit):
        raise PlomError("The objective has a limit. Leave the comparison out, or make it a constraint.")
    if isinstance(constraints, str) or not isinstance(constraints, Iterable):
        constraints = [] if constraints is None else [constraints]
    limits = [item if isinstance(item, Limit) else Limit(_as_measure(item), 0.0, is_upper=True) for item in constraints]
    goal = _as_measure(objective)
    if chance:
        goal, limits = counting_failures(
            goal, maximize, limits, chance, estimator, partial(_outputs, estimator=estimator)
        )
    wanted, *limited = (_outputs(measure, estimator) for measure in (goal, *(limit.measure for limit in limits)))
    if len(wanted) != 1:
        raise PlomError(f"The objective has {len(wanted):,} values per row. Name one, or combine them in a function.")
    responder = estimator.responders(wanted, pool)[0]
    terms = [Term(goal.describe(wanted.labels[0]), goal, responder, 0.0, -1 if maximize else 1)]
    for limit, outputs in zip(limits, limited, strict=True):
        for label, responder in zip(outputs.labels, estimator.responders(outputs, pool), strict=True):
            name = f"{limit.measure.describe(label)} {'<' if limit.is_upper else '>'} {limit.limit:g}"
            terms.append(Term(name, limit.measure, responder, limit.limit, 1 if limit.is_upper else -1, limit.risk))
    return terms


def _as_measure(item: Any) -> Measure:
    return item if isinstance(item, Measure) else Mean(item)


def _outputs(measure: Measure, estimator: Estimator) -> Outputs:
    outputs = Outputs(Derived(measure.of, measure.columns) if callable(measure.of) else measure.of, estimator.runs)
    if len(unanswered := outputs.unanswered()) < len(outputs) and len(unanswered):  # a field, less its mask
        outputs = Outputs(np.delete(outputs.indices, unanswered), estimator.runs)
    elif len(unanswered):
        raise PlomError(
            f"{outputs.labels[unanswered[0]]} is a category or a masked cell, and has no mean. Leave it out, or name "
            "one level, as in 'material=steel', whose mean is its probability."
        )
    if len(outputs) > MOST_VALUES:
        raise PlomError(
            f"One objective or constraint has {len(outputs):,} values per row, and the limit is "
            f"{MOST_VALUES:,}. Combine them in a function, such as their maximum."
        )
    return outputs
