"""Discrete columns that decide one another, as a damage state does a repair time. They keep the rows' combinations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from plomdist.arrays import Array
from plomdist.laws.chain.dependence import dependence
from plomdist.laws.chain.link import Link
from plomdist.laws.chain.link_fit import FittedLink
from plomdist.laws.quantiles import normal_scores
from plomdist.laws.regression.covariance import spread_rows

_MOST_LONE = 0.1  # the share of rows whose combination occurs once; by Good and Turing, that of those never seen
_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class CombinationLink(Link):
    """Each column in turn takes its germ's quantile among the rows that agree with the columns before it."""

    table: Array  # (N, k), sorted by the first column, then by the second, and so on

    def coordinates(self, predictors: Array, germs: Array) -> Array:
        start, stop = np.zeros(len(germs), np.int64), np.full(len(germs), len(self.table))
        for (first, last), shares in zip(_runs(self.table), ndtr(germs.T), strict=True):
            row = np.minimum(start + (shares * (stop - start)).astype(np.int64), stop - 1)
            start, stop = first[row], last[row]
        return self.table[start]


def fit_combinations(columns: Array, values: Array) -> FittedLink:
    order, germs = np.lexsort(values.T[::-1]), np.empty_like(values)
    start, stop, rng = np.zeros(len(values)), np.full(len(values), len(values)), np.random.default_rng(0)
    for place, (first, last) in enumerate(_runs(values[order])):
        germs[order, place] = ndtri((rng.uniform(first, last) - start) / (stop - start))
        start, stop = first, last
    link = CombinationLink(columns, [], None, None, None, np.ones(len(columns)), [], 1.0, table=values[order])
    return FittedLink(link, germs, np.zeros(len(values)))


def _runs(table: Array) -> list[tuple[Array, Array]]:
    """For each column of a sorted table: where the run starts and stops that agrees with each row up to there."""
    labels: list[Array] = [*np.logical_or.accumulate(np.diff(table.T, prepend=np.nan) != 0).cumsum(axis=1)]
    return [(np.searchsorted(runs, runs), np.searchsorted(runs, runs, "right")) for runs in labels]


def find_combinations(table: Array) -> Array:
    """Dependent columns of an (N, k) table, whose rows show nearly all their combinations, and far fewer than chance.

    None of them may follow from the continuous columns, since they are drawn first.
    """
    table = table[spread_rows(len(table), _ROWS)]
    most, scores = _MOST_LONE * len(table), normal_scores(table)
    is_discrete = np.array([(_counts(column[:, None]) == 1).sum() <= most for column in table.T], bool)
    strengths = dependence(scores, 0.1)
    usable = is_discrete & (strengths[:, ~is_discrete].max(axis=1, initial=0) < 2)
    joined = (strengths > 1) & usable & usable[:, None]
    if not joined.any():
        return np.zeros(0, np.int64)
    chosen = [int((strengths * joined).sum(axis=0).argmax())]
    while trials := {
        int(place): _counts(table[:, np.r_[chosen, place]])
        for place in np.flatnonzero(joined[chosen].any(axis=0))
        if place not in chosen
    }:
        place = min(trials, key=lambda place: len(trials[place]))
        if (trials[place] == 1).sum() > most:
            break
        chosen.append(place)
    by_chance = len(_counts(np.random.default_rng(0).permuted(table[:, chosen], axis=0)))
    return np.array(chosen if 1.5 * len(_counts(table[:, chosen])) < by_chance else [], np.int64)


def _counts(rows: Array) -> Array:
    return np.unique(rows + 0.0, axis=0, return_counts=True)[1]
