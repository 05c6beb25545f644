"""Fitting the chain. Its regressions and its groups' kernel densities are tasks for the workers."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.laws.base import Training
from plomdist.laws.chain.chain_law import ChainLaw
from plomdist.laws.chain.combinations import find_combinations, fit_combinations
from plomdist.laws.chain.dependence import independent_groups
from plomdist.laws.chain.inputs import find_inputs
from plomdist.laws.chain.link_fit import FittedLink, Plan, fit_link
from plomdist.laws.chain.parents import Screen
from plomdist.laws.mixture import fit_mixture, tuning_rows
from plomdist.laws.scale import Scale
from plomdist.reduction.domains import Domain

_BAND_STARTS = (0, 1, 2, 3, 4, 6, 8, 12, 20, 40)  # of a field's components
_PARENT_COMPONENTS = 12
_MOST_INPUTS = 16  # found ones; of more, each regression takes those that tell of its columns
_SMALL_ERROR = 0.1
_TRIAL_ROWS = 8000
_MOST_JOINED = 64  # residuals of later components are drawn apart


def fit_chain_law(training: Training, pool: Engine) -> ChainLaw:
    scales, inputs, combined, plans = pool.once(_plan, training)
    fitted = pool.map(_fit_link, plans, training, scales, inputs, label="Regressions")
    if len(combined):
        fitted.insert(0, fit_combinations(combined, training.variables[training.drawn_rows][:, combined]))
    links, germs = [part.link for part in fitted], np.hstack([part.germs for part in fitted])
    owners = np.concatenate([link.columns[: len(link.sizes)] for link in links])
    # A kernel density would blur an input for the sake of a tiny residual, so those are partitioned apart.
    errors = np.concatenate([np.full(len(link.sizes), link.unexplained) for link in links])
    kinds = np.where(owners < len(training.domains) + _MOST_JOINED, errors > _SMALL_ERROR, -1)
    groups = list(np.flatnonzero(kinds < 0)[:, None])
    for members in (np.flatnonzero(kinds == kind) for kind in (1, 0)):
        groups += [members[group] for group in pool.once(independent_groups, germs[:, members])]
    several = [group for group in groups if len(group) > 1]
    mixtures = pool.map(fit_mixture, [germs[:, group] for group in several])

    rows, apart = tuning_rows(len(germs)), [int(group[0]) for group in groups if len(group) == 1]
    score = sum(part.log_densities[rows] for part in fitted) + sum(scores for _, scores in mixtures)
    score -= (germs[rows][:, apart] ** 2 + np.log(2 * np.pi)).sum(axis=1) / 2
    decided = {int(link.columns[0]) for link in links if link.unexplained < _SMALL_ERROR and training.inputs is None}
    law = ChainLaw(
        name="regression",
        germ_size=len(owners) + sum(mixture.selectors for mixture, _ in mixtures),
        score=float(np.mean(score)),
        inputs=np.array([place for place in inputs if place not in decided], np.int64),
        groups=_joined([owners[group] for group in groups], combined),
        links=links,
        scales=scales,
        mixtures=[(group, mixture) for group, (mixture, _) in zip(several, mixtures, strict=True)],
    )
    return pool.once(_with_matched_links, law, training.take(training.drawn_rows))


def _joined(groups: list[Array], members: Array) -> list[Array]:
    """With all the groups that hold some of `members` made one."""
    touched = [group for group in groups if np.isin(group, members).any()]
    apart = [group for group in groups if not np.isin(group, members).any()]
    return [np.sort(group) for group in ([np.concatenate(touched)] if touched else []) + apart]


def _fit_link(plan: Plan, training: Training, scales: list[Scale], inputs: list[int]) -> FittedLink:
    """Suggested runs teach only the outputs' links. The germs and densities are those of the other rows."""
    if plan.columns[0] in inputs or not inputs:
        return fit_link(plan, training.take(training.drawn_rows), scales)
    link, germs, log_densities = fit_link(plan, training, scales)
    return FittedLink(link, germs[training.drawn_rows], log_densities[training.drawn_rows])


def _plan(training: Training) -> tuple[list[Scale], list[int], Array, list[Plan]]:
    """The scales of all possible parents, the inputs, the columns drawn as combinations, and the links in order."""
    variables, n_scalars, n_components = training.variables, len(training.domains), len(training.variances)
    domains = training.domains + [Domain()] * min(n_components, _PARENT_COMPONENTS)
    scales = [Scale.of(values, domain) for values, domain in zip(variables.T, domains, strict=False)]
    encoded = [scale.encode(values) for scale, values in zip(scales, variables.T, strict=False)]
    coordinates = np.column_stack([*encoded, variables[:, len(scales) :]])
    drawn = coordinates[training.drawn_rows]
    found = find_inputs(drawn[:, : n_scalars + 5], n_scalars) if training.inputs is None else training.inputs
    inputs, screen, most = found.tolist(), Screen(coordinates, len(scales)), int(np.clip(len(variables) / 25, 2, 8))

    combined = find_combinations(variables[:, :n_scalars]) if training.inputs is None and n_scalars > 1 else found[:0]
    inputs, fixed = [place for place in inputs if place not in combined], combined.tolist()

    plans = []
    for count, place in enumerate(inputs):
        parents = screen.parents(np.array([place]), [], inputs[:count], most) if count else []
        # Many pairs of inputs are tried, so a weak dependence is left to the stricter test of the partition.
        is_strong = parents and screen.explained(place, parents) > 20 / len(variables)
        others = screen.parents(np.array([place]), [], fixed, most) if fixed else []
        plans.append(Plan(np.array([place]), inputs[:count][-_MOST_INPUTS:] if is_strong else [], others))
    outputs = screen.order(fixed + inputs, [place for place in range(n_scalars) if place not in fixed + inputs])
    starts = [n_scalars + start for start in _BAND_STARTS if start < n_components]
    bands: list[Array] = [
        np.arange(start, stop, dtype=np.int64) for start, stop in pairwise([*starts, variables.shape[1]])
    ]
    given = inputs if training.inputs is not None or len(inputs) <= _MOST_INPUTS else []
    earlier = [place for place in fixed + inputs if place not in given]
    for columns in [np.array([place], np.int64) for place in outputs] + bands:
        others = screen.parents(columns[:8], given, earlier, most if given else 2 * most) if earlier else []
        plans.append(Plan(columns, given, others))
        earlier += [place for place in columns.tolist() if place < len(scales)]
    return scales, found.tolist(), combined, plans


def _with_matched_links(law: ChainLaw, training: Training) -> ChainLaw:
    if not any(link.scale and link.predictor and len(link.sizes) for link in law.links):
        return law
    variables: Array = np.empty((_TRIAL_ROWS, training.variables.shape[1]), order="F")
    germs, links = law.germs([0], _TRIAL_ROWS // 2), []
    for link, coordinates in law.walk(np.vstack([germs, -germs]), variables):
        links.append(link.matched(coordinates[:, 0], training.variables[:, link.columns[0]], training.open_ends))
        variables[:, link.columns] = links[-1].variables(coordinates)
    return replace(law, links=links)
