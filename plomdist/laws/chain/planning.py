"""The chain's order: combinations, inputs, other scalars, and then a field's components in ever wider bands."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.chain.combinations import find_combinations
from plomdist.laws.chain.inputs import find_inputs, held_out_errors
from plomdist.laws.chain.link_fit import QUICK_ROWS, LinkPlan
from plomdist.laws.chain.parents import Screen
from plomdist.laws.law import Training
from plomdist.laws.regression.covariance import spread_rows
from plomdist.laws.scale import Scale
from plomdist.reduction.domains import Domain

_BAND_STARTS = (0, 1, 2, 3, 4, 6, 8, 12, 20, 40)
_PARENT_COMPONENTS = 12
_JUDGED_OUTPUTS = 6
_CLEAR_OF_ZERO = 20  # the greatest value over the least; beyond it a logarithm may stretch a flat edge into a tail
_MOST_INPUTS = 16  # found ones; of more, each regression takes those that tell of its columns


class ChainPlan(NamedTuple):
    """Variables go by their places."""

    scales: list[Scale]  # of all that can be parents
    inputs: list[int]
    combined: Array  # those that are drawn first, as combinations
    links: list[LinkPlan]


def plan_chain(training: Training) -> ChainPlan:
    variables, n_scalars = training.variables, len(training.domains)
    domains = training.domains + [Domain()] * min(len(training.variances), _PARENT_COMPONENTS)
    scales = [Scale.of(values, domain) for values, domain in zip(variables.T, domains, strict=False)]
    encoded = [scale.encode(values) for scale, values in zip(scales, variables.T, strict=False)]
    coordinates = np.column_stack([*encoded, variables[:, len(scales) :]])
    found, combined = training.inputs, np.zeros(0, np.int64)
    if found is None:
        found = find_inputs(coordinates[training.drawn_rows, : n_scalars + 5], n_scalars)
        combined = find_combinations(variables[:, :n_scalars]) if n_scalars > 1 else combined
    scales = _with_telling_warps(scales, found, variables)
    screen, most = Screen(coordinates, len(scales)), int(np.clip(len(variables) / 25, 2, 8))
    first, inputs = combined.tolist(), np.setdiff1d(found, combined).tolist()
    links = [_plan_input(place, inputs[:count], first, screen, most) for count, place in enumerate(inputs)]

    is_one_block = len(inputs) <= len(variables) / 4 and (np.diff(inputs) == 1).all()  # as a design of runs is
    given = inputs if training.inputs is not None or len(inputs) <= _MOST_INPUTS or is_one_block else []
    earlier = [place for place in first + inputs if place not in given]
    outputs = screen.order(first + inputs, np.setdiff1d(np.arange(n_scalars), first + inputs).tolist())
    starts = [n_scalars + start for start in _BAND_STARTS if start < len(training.variances)]
    for start, stop in [*((place, place + 1) for place in outputs), *pairwise([*starts, variables.shape[1]])]:
        columns: Array = np.arange(start, stop)
        others = screen.parents(columns[:8], given, earlier, most if given else 2 * most) if earlier else []
        links.append(LinkPlan(columns, given, others))
        earlier += range(start, min(stop, len(scales)))
    return ChainPlan(scales, found.tolist(), combined, links)


def _with_telling_warps(scales: list[Scale], inputs: Array, variables: Array) -> list[Scale]:
    """With the logarithms of those positive inputs for which they predict better, as they do under a power law."""
    rows, scales = variables[spread_rows(len(variables), QUICK_ROWS)], list(scales)
    outputs = np.setdiff1d(np.arange(len(scales)), inputs)[:_JUDGED_OUTPUTS]
    if not len(outputs) or not 0 < len(inputs) <= _MOST_INPUTS:
        return scales
    forms = [(scales[at], scales[at].logarithmic(variables[:, at]) or scales[at]) for at in outputs]
    values = np.column_stack(
        [form.encode(rows[:, at]) for at, pair in zip(outputs, forms, strict=True) for form in pair]
    )

    def log_error(scales: list[Scale]) -> float:
        errors = held_out_errors(np.hstack([scales[at].as_predictor(rows[:, at]) for at in inputs]), values)
        return float(np.log(abs(errors).mean(axis=0).reshape(-1, 2).min(axis=1) + 1e-4).mean())

    least = log_error(scales)
    for place in inputs:
        is_clear_of_zero = _CLEAR_OF_ZERO * variables[:, place].min() > variables[:, place].max()
        if is_clear_of_zero and (rival := scales[place].logarithmic(variables[:, place])):
            trial = [*scales[:place], rival, *scales[place + 1 :]]
            if (error := log_error(trial)) < least - 0.02:
                scales, least = trial, error
    return scales


def _plan_input(place: int, earlier: list[int], combined: list[int], screen: Screen, most: int) -> LinkPlan:
    """Many pairs of inputs are tried, so a weak dependence is left to the stricter test of the partition."""
    column = np.array([place])
    parents = screen.parents(column, [], earlier, most) if earlier else []
    is_strong = parents and screen.explained(place, parents) > 20 / screen.count
    others = screen.parents(column, [], combined, most) if combined else []
    return LinkPlan(column, earlier[-_MOST_INPUTS:] if is_strong else [], others)
