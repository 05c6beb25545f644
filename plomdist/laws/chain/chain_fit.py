"""Fitting the chain. Its regressions and its groups' kernel densities are tasks for the workers."""

from dataclasses import replace

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.laws.chain.chain_law import ChainLaw
from plomdist.laws.chain.combinations import fit_combinations
from plomdist.laws.chain.dependence import independent_groups
from plomdist.laws.chain.link_fit import FittedLink, LinkPlan, fit_link
from plomdist.laws.chain.planning import ChainPlan, plan_chain
from plomdist.laws.law import Training
from plomdist.laws.mixture import fit_mixture, tuning_rows

_SMALL_ERROR = 0.1
_TRIAL_ROWS = 8000
_MOST_JOINED = 64  # residuals of later components are drawn apart


def fit_chain_law(training: Training, pool: Engine) -> ChainLaw:
    plan, drawn = pool.once(plan_chain, training), training.take(training.drawn_rows)
    fitted = pool.map(_fit_link, plan.links, training, plan, label="Regressions")
    if len(plan.combined):
        fitted.insert(0, fit_combinations(plan.combined, drawn.variables[:, plan.combined]))
    links, germs = [part.link for part in fitted], np.hstack([part.germs for part in fitted])
    owners = np.concatenate([link.columns[: len(link.sizes)] for link in links])
    errors = np.concatenate([np.full(len(link.sizes), link.unexplained) for link in links])
    groups = pool.once(_partition, germs, errors, owners < len(training.domains) + _MOST_JOINED)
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
        inputs=np.array([place for place in plan.inputs if place not in decided], np.int64),
        groups=_joined([owners[group] for group in groups], plan.combined),
        links=links,
        scales=plan.scales,
        mixtures=[(group, mixture) for group, (mixture, _) in zip(several, mixtures, strict=True)],
    )
    return pool.once(_with_matched_links, law, drawn)


def _fit_link(own: LinkPlan, training: Training, plan: ChainPlan) -> FittedLink:
    """Suggested runs teach only the outputs' links. The germs and densities are those of the other rows."""
    if own.columns[0] in plan.inputs or not plan.inputs:
        return fit_link(own, training.take(training.drawn_rows), plan.scales)
    link, germs, log_densities = fit_link(own, training, plan.scales)
    return FittedLink(link, germs[training.drawn_rows], log_densities[training.drawn_rows])


def _partition(germs: Array, errors: Array, may_join: Array) -> list[Array]:
    """A kernel density would blur an input for the sake of a tiny residual, so those never share a group."""
    groups = list(np.flatnonzero(~may_join)[:, None])
    for members in (np.flatnonzero(may_join & kind) for kind in (errors > _SMALL_ERROR, errors <= _SMALL_ERROR)):
        groups += [members[group] for group in independent_groups(germs[:, members])]
    return groups


def _joined(groups: list[Array], members: Array) -> list[Array]:
    """With all the groups that hold some of `members` made one."""
    touched = [group for group in groups if np.isin(group, members).any()]
    apart = [group for group in groups if not np.isin(group, members).any()]
    return [np.sort(group) for group in ([np.concatenate(touched)] if touched else []) + apart]


def _with_matched_links(law: ChainLaw, training: Training) -> ChainLaw:
    """With each noisy variable mapped onto the rows' own law, as a trial draw shows it."""
    if not any(link.scale and link.predictor and len(link.sizes) for link in law.links):
        return law
    variables: Array = np.empty((_TRIAL_ROWS, training.variables.shape[1]), order="F")
    germs, links = law.germs([0], _TRIAL_ROWS // 2), []
    for link, coordinates in law.walk(np.vstack([germs, -germs]), variables):
        links.append(link.matched(coordinates[:, 0], training.variables[:, link.columns[0]], training.open_ends))
        variables[:, link.columns] = links[-1].variables(coordinates)
    return replace(law, links=links)
