"""An optimization's objective and constraints, as surfaces fitted over the design."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.estimators import Estimator, Rows
from plomdist.analysis.conditional.responder import Responder
from plomdist.analysis.optimization.measures import Limit, Mean, Measure
from plomdist.arrays import Array
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.limits import require_memory

_MOST_CONSTRAINTS = 1000


class Term(NamedTuple):
    """sign × (value − limit) is to be least for the objective, and below 0 for a constraint."""

    name: str
    measure: Measure
    responder: Responder
    limit: float
    sign: int


def fit_terms(
    estimator: Estimator, columns: Columns, objective: Any, maximize: bool, constraints: Any, pool: Engine
) -> list[Term]:
    """The objective first. A constraint of several columns gives a term for each."""
    if isinstance(objective, Limit):
        raise PlomError("The objective has a limit. Leave the comparison out, or make it a constraint.")
    goal = _as_measure(objective)
    responses = _responses(goal, estimator.rows, columns)
    if len(responses) != 1:
        raise PlomError(
            f"The objective has {len(responses):,} values per row. Name one, or combine them in a function."
        )
    outlines = [(goal.describe(responses[0][0]), goal, 0.0, -1 if maximize else 1)]
    if isinstance(constraints, str) or not isinstance(constraints, Iterable):
        constraints = [] if constraints is None else [constraints]
    for item in constraints:
        bound = item if isinstance(item, Limit) else Limit(_as_measure(item), 0.0, is_upper=True)
        for response in _responses(bound.measure, estimator.rows, columns):
            name = f"{bound.measure.describe(response[0])} {'<' if bound.is_upper else '>'} {bound.limit:g}"
            outlines.append((name, bound.measure, bound.limit, 1 if bound.is_upper else -1))
            responses.append(response)
    responders = estimator.fit([response[1:] for response in responses], pool)
    return [
        Term(name, measure, responder, limit, sign)
        for (name, measure, limit, sign), responder in zip(outlines, responders, strict=True)
    ]


def _as_measure(item: Any) -> Measure:
    return item if isinstance(item, Measure) else Mean(item)


def _responses(measure: Measure, rows: Rows, columns: Columns) -> list[tuple[str, Array, Admissible]]:
    if not callable(measure.of):
        indices = columns.resolve(measure.of)
        _check_count(len(indices))
        return [(columns.label(index), *rows.take(np.array([index]))) for index in indices]
    name = getattr(measure.of, "__name__", "function").strip("<>")
    indices = columns.resolve(measure.columns)
    remedy = "Name those that it needs, as in Mean(function, columns=[...])."
    require_memory(8 * len(rows.latent) * len(indices), f"The columns for the function {name}", remedy)
    values = _evaluate(measure.of, name, rows.values(indices))
    _check_count(values.shape[1])
    names = [name] if values.shape[1] == 1 else [f"{name}[{place}]" for place in range(values.shape[1])]
    return [(name, values[:, [place]], Admissible.anything(1)) for place, name in enumerate(names)]


def _evaluate(function: Any, name: str, arguments: Array) -> Array:
    usage = f"It gets an array of the shape {arguments.shape}, and must return a number for each row."
    try:
        values = np.array(function(arguments), float)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise PlomError(f"The function {name} failed with {error!r}. {usage}") from error
    if values.ndim not in (1, 2) or len(values) != len(arguments):
        raise PlomError(f"The function {name} returned the shape {values.shape}. {usage}")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise PlomError(f"The function {name} returned {values[row]} for {arguments[row]}. Keep it finite.")
    return values.reshape(len(values), -1)


def _check_count(count: int) -> None:
    if count > _MOST_CONSTRAINTS:
        raise PlomError(
            f"One objective or constraint has {count:,} values per row, and the limit is "
            f"{_MOST_CONSTRAINTS:,}. Combine them in a function, such as their maximum."
        )
