"""The law of rows that no regression follows: each moves a little way towards its neighbours, in normal scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from plomdist.arrays import Array, slices
from plomdist.laws.law import Law, Training
from plomdist.laws.mixture import Mixture, selection_order
from plomdist.laws.quantiles import Quantiles, normal_scores
from plomdist.laws.regression.covariance import spread_rows
from plomdist.laws.scale import Scale
from plomdist.linalg import squared_distances
from plomdist.reduction.domains import Domain

_NEIGHBOURS = 8
_SHARE = 0.3  # of its neighbourhood's variance that a kernel takes
_MOST_CENTRES = 4000
_JUDGED_ROWS = 400
_TRIALS = 8
_WIDE_GAP = 1.08
_TRIAL_ROWS = 8000


@dataclass(frozen=True, kw_only=True)
class NeighbourLaw(Law):
    mixture: Mixture  # of normal scores
    shapes: list[Quantiles]
    scales: list[Scale]

    def lift(self, germs: Array) -> Array:
        scores = self.mixture.rows(*np.split(germs, [self.mixture.roots.shape[1]], axis=1))
        columns = zip(self.scales, self.shapes, np.ascontiguousarray(scores.T), strict=True)
        return np.array([scale.decode(shape(column)) for scale, shape, column in columns]).T


def fit_neighbour_law(training: Training) -> NeighbourLaw:
    domains, rng = training.domains + [Domain()] * len(training.variances), np.random.default_rng(0)
    scales = [Scale.of(values, domain) for values, domain in zip(training.variables.T, domains, strict=True)]
    rows = training.variables[spread_rows(len(training.variables), _MOST_CENTRES)]
    places, count = normal_scores(rows) * _importances(training), min(_NEIGHBOURS, len(rows))
    nearest = [np.argsort(squared_distances(places[tile], places), kind="stable") for tile in slices(len(rows), 256)]
    # Equal values are put in a random order, so that each column's scores are normal.
    ranks = np.lexsort([rng.random(rows.shape), np.column_stack(list(map(Scale.encode, scales, rows.T)))], axis=0)
    scores = ndtri((ranks.argsort(axis=0) + 0.5) / len(rows))
    patches = scores[np.vstack([order[:, :count] for order in nearest])]
    means, order = patches.mean(axis=1), selection_order(places)
    roots = np.sqrt(_SHARE / (count - 1)) * (patches - means[:, None])
    mixture = Mixture((means + np.sqrt(1 - _SHARE) * (scores - means))[order], roots[order])
    trial = mixture.rows(*np.split(rng.standard_normal((_TRIAL_ROWS, count + mixture.selectors)), [count], axis=1))
    shapes = [
        scale.quantiles(values, open_ends=training.open_ends).from_draws(np.sort(drawn))
        for scale, values, drawn in zip(scales, training.variables.T, trial.T, strict=True)
    ]
    size, groups = count + mixture.selectors, [np.arange(len(scales))]
    return NeighbourLaw(name="kernels", germ_size=size, groups=groups, mixture=mixture, shapes=shapes, scales=scales)


def gap_beyond_chance(law: Law, training: Training) -> float | None:
    """A row's distance to the nearest of as many samples, over that to the nearest other row: the median.

    It is 1 under the rows' own law, and more under one that puts samples where the rows never go. None if it is
    near 1, or if chance explains it.
    """
    rows, sizes = training.variables[spread_rows(len(training.variables), _JUDGED_ROWS)], _importances(training)
    scores, samples = normal_scores(rows), law.lift(law.germs([0], _TRIALS * len(rows)))
    knots = zip(samples.T, np.sort(rows, axis=0).T, np.sort(scores, axis=0).T, strict=True)
    drawn = np.column_stack([np.interp(*column) for column in knots])
    to_row = np.partition(squared_distances(sizes * scores, sizes * scores), 1, axis=1)[:, 1:2]
    to_sample = squared_distances(sizes * scores, sizes * drawn).reshape(len(rows), _TRIALS, -1).min(axis=2)
    gaps = np.sqrt((to_sample + 1e-9) / (to_row + 1e-9))
    is_clear = np.mean(gaps > 1 + 1e-4) > 0.5 + 1.15 / np.sqrt(len(rows)) and np.median(gaps) > _WIDE_GAP
    return float(np.median(gaps)) if is_clear else None


def _importances(training: Training) -> Array:
    """Of each variable, in a distance. A field's small components count for little."""
    return np.r_[np.ones(len(training.domains)), (training.variances / training.variances[:1]) ** 0.25]
