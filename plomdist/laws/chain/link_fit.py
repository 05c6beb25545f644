"""Fitting one link: its parents, its warp and its regression are all chosen on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from plomdist.arrays import Array
from plomdist.laws.chain.inputs import held_out_errors
from plomdist.laws.chain.link import Link, bulk_share, with_residuals
from plomdist.laws.law import Training
from plomdist.laws.regression.covariance import Covariance, spread_rows
from plomdist.laws.regression.likelihood import choose_covariance
from plomdist.laws.regression.smoother import Smoother, Surface
from plomdist.laws.scale import Scale

_TUNING_ROWS = 400
QUICK_ROWS = 160
_MOST_PIVOTS = 320
_MOST_TUNED_COLUMNS = 8
_DECIDED = 0.03  # an rms error, in spreads, that further parents are not worth trying to lower
_IMPUTATIONS = 12
_FEWEST_SEEN = 15
_FEW_HIDDEN = 0.04  # a share of rows on a pile that hardly sways a regression


class LinkPlan(NamedTuple):
    """The columns of a link, the inputs that are its parents, and earlier variables that might help."""

    columns: Array
    inputs: list[int]
    others: list[int]


class FittedLink(NamedTuple):
    link: Link
    germs: Array  # (N, len(link.sizes)), of the rows
    log_densities: Array  # (N,) of held-out rows, but for their germs' joint density


@dataclass(frozen=True)
class _Regression:
    """Of (n, k) distinct rows' coordinates."""

    parents: list[int]
    scale: Scale | None
    coordinates: Array
    smoother: Smoother
    surface: Surface
    held_out: Array
    freedom: Array
    loss: float  # minus the mean log density of held-out rows, up to a constant

    @property
    def is_decided(self) -> bool:
        """Whether the errors of most rows are small, and are the regression's own rather than noise."""
        error, noise = (
            _error(errors, self.coordinates) * bulk_share(errors)
            for errors in (self.held_out, self.held_out * np.sqrt(self.freedom))
        )
        return error < 1.5 * _DECIDED and noise < _DECIDED * (1.05 - self.freedom.mean())

    @property
    def explains(self) -> bool:
        """Whether it beats the mean on held-out rows: on all, or by far on all but a few at the edges."""
        error, departures = _error(self.held_out, self.coordinates), self.coordinates - np.median(self.coordinates, 0)
        return error < 1 - 2 / len(departures) or error * bulk_share(self.held_out) < bulk_share(departures) / 2


def fit_link(plan: LinkPlan, training: Training, scales: list[Scale]) -> FittedLink:
    values, first = training.variables[:, plan.columns], plan.columns[0]
    scale = scales[first] if len(plan.columns) == 1 and first < len(scales) else None
    best = None
    for parents in [plan.inputs] * bool(plan.inputs) + [plan.inputs + plan.others] * bool(plan.others):
        predictors = np.hstack([scales[place].as_predictor(training.variables[:, place]) for place in parents])
        # A repeated row would vouch for itself.
        _, rows, copies = np.unique(training.variables + 0.0, return_index=True, return_inverse=True, axis=0)
        rows, copies = (rows, copies.ravel()) if 2 * len(rows) > len(values) else (np.arange(len(values)),) * 2
        is_first_of_two = plan.others and parents == plan.inputs
        if is_first_of_two and _quick_error(predictors[rows], _encode(scale, values[rows])) > 0.6:
            continue
        found = _regress(parents, predictors[rows], values[rows], scale)
        best = found if best is None or found.loss < best.loss - 2 / len(rows) ** 0.5 else best
        if best.is_decided:
            break
    if best is None or not best.explains:
        return _fit_root(plan.columns, values, scale, training.open_ends)
    predictor = best.surface.predictor()
    unexplained = _error(best.held_out, best.coordinates)
    link = Link(plan.columns, best.parents, best.scale, predictor, None, np.zeros(0), [], unexplained)
    parts = best.coordinates - best.held_out, best.held_out, best.freedom
    link, germs, log_densities = with_residuals(link, *parts)
    return FittedLink(link, germs[copies], log_densities[copies] + _log_slopes(best.scale, values))


def _fit_root(columns: Array, values: Array, scale: Scale | None, open_ends: bool) -> FittedLink:
    link = Link(columns, [], scale, None, None, np.zeros(0), [], 1.0)
    if scale is None:
        return FittedLink(*with_residuals(link, 0 * values, values, np.ones_like(values)))
    coordinates = scale.encode(values[:, 0])
    shape = scale.quantiles(values[:, 0], open_ends=open_ends)
    germs = shape.scores_of(coordinates, np.random.default_rng(columns.tolist()))
    log_densities = _log_slopes(scale, values) - shape.log_slopes(germs)
    return FittedLink(replace(link, sizes=np.ones(1), shapes=[shape]), germs[:, None], log_densities)


def _regress(parents: list[int], predictors: Array, values: Array, scale: Scale | None) -> _Regression:
    def fitted(scale: Scale | None, smoother: Smoother, coordinates: Array | None = None) -> _Regression:
        coordinates = _encode(scale, values) if coordinates is None else coordinates
        surface = smoother.fit(smoother.summarise(coordinates))
        residuals, freedom = smoother.residuals(surface, coordinates)
        loss = _loss(residuals / freedom, scale, values)
        return _Regression(parents, scale, coordinates, smoother, surface, residuals / freedom, freedom, loss)

    if scale and scale.domain.unordered:
        scale = _in_predictable_order(scale, predictors, values[:, 0])
    scales: list[Scale | None] = [scale]
    if scale and not len(scale.levels):
        scales = [*Scale.candidates(values[:, 0], scale.domain)]
        few = spread_rows(len(values), QUICK_ROWS)
        errors = held_out_errors(predictors[few], np.hstack([_encode(each, values[few]) for each in scales]))
        scale = min(scales, key=lambda each: _loss(errors[:, [scales.index(each)]], each, values[few]))
    best = fitted(scale, _smoother(predictors, _encode(scale, values)))
    if (rival := min((fitted(each, best.smoother) for each in scales), key=lambda fit: fit.loss)).loss < best.loss:
        best = fitted(rival.scale, _smoother(predictors, rival.coordinates))
    if best.scale and np.isin(best.coordinates, best.scale.atoms).mean() > _FEW_HIDDEN:
        rng, (low, high) = np.random.default_rng(0), _hidden_ranges(best.scale, best.coordinates)
        seen = (low == high)[:, 0]
        if _FEWEST_SEEN <= seen.sum() < len(seen):  # the rows beside a pile show best how the response runs into it
            smoother = _smoother(predictors[seen], best.coordinates[seen])
            guesses = np.clip(smoother.fit(smoother.summarise(best.coordinates[seen])).mean(predictors), low, high)
            best = fitted(best.scale, _smoother(predictors, guesses), guesses)
        for step in range(3 * _IMPUTATIONS if (low < high).any() else 0):
            coordinates = _imputed(best, low, high, rng)
            is_due = step % _IMPUTATIONS == _IMPUTATIONS // 2
            best = fitted(best.scale, _smoother(predictors, coordinates) if is_due else best.smoother, coordinates)
    return best


def _smoother(predictors: Array, coordinates: Array) -> Smoother:
    """A straight line if that is exact, or if bends predict held-out rows no better."""
    line = Smoother(predictors, Covariance(np.ones(1), 0.0, 1e3, 0.0), 1)
    line_errors = _held_out(line, coordinates)
    if _error(line_errors, coordinates) < 1e-3:
        return Smoother(predictors, Covariance(np.ones(1), 0.0, 1e8, 0.0), 1)
    rows, tuned = spread_rows(len(predictors), _TUNING_ROWS), coordinates[:, :_MOST_TUNED_COLUMNS]
    covariance = choose_covariance(predictors[rows], tuned[rows], _MOST_PIVOTS)
    curved = Smoother(predictors, covariance, _MOST_PIVOTS)
    gains = ((line_errors**2 - _held_out(curved, coordinates) ** 2) / (line_errors**2).mean(axis=0)).mean(axis=1)
    return curved if gains.mean() > min(gains.std() / len(gains) ** 0.5, 0.1) else line


def _held_out(smoother: Smoother, coordinates: Array) -> Array:
    return np.divide(*smoother.residuals(smoother.fit(smoother.summarise(coordinates)), coordinates))


def _encode(scale: Scale | None, values: Array) -> Array:
    return scale.encode(values[:, 0])[:, None] if scale else values


def _log_slopes(scale: Scale | None, values: Array) -> Array:
    if scale is None or len(scale.levels):
        return np.zeros(len(values))
    return np.where(np.isin(values[:, 0], scale.domain.atoms), 0, scale.log_slopes(values[:, 0]))


def _loss(errors: Array, scale: Scale | None, values: Array) -> float:
    """With Laplace's law for the errors, which a few far rows sway less than they would Gauss's."""
    counted = ~np.isin(values[:, 0], scale.domain.atoms if scale else [])
    if not counted.any():
        return 0.0
    return float(np.log(abs(errors[counted]).mean(axis=0) + 1e-9).mean() - _log_slopes(scale, values)[counted].mean())


def _error(errors: Array, coordinates: Array) -> float:
    return float(np.sqrt((errors**2).sum() / max(len(errors) * coordinates.var(axis=0).sum(), 1e-300)))


def _quick_error(predictors: Array, coordinates: Array) -> float:
    few = spread_rows(len(predictors), QUICK_ROWS)
    return _error(held_out_errors(predictors[few], coordinates[few, :_MOST_TUNED_COLUMNS]), coordinates[few, :8])


def _in_predictable_order(scale: Scale, predictors: Array, values: Array) -> Scale:
    """Categories are drawn as the steps of one hidden quantity, so they are sorted as their parents tell them apart."""
    members = values[:, None] == scale.levels
    means = members.T @ (predictors - predictors.mean(axis=0)) / np.maximum(members.sum(axis=0), 1)[:, None]
    axis = np.linalg.svd(means * np.sqrt(members.sum(axis=0))[:, None], full_matrices=False)[2][0]
    return replace(scale, levels=scale.levels[np.argsort(means @ axis, kind="stable")])


def _hidden_ranges(scale: Scale, coordinates: Array) -> tuple[Array, Array]:
    """A level, or a pile at a bound, shows only that a hidden coordinate lies in some range."""
    half = 0.5 * bool(len(scale.levels))
    low = np.where(coordinates <= scale.ends[0], -np.inf, coordinates - half)
    return low, np.where(coordinates >= scale.ends[1], np.inf, coordinates + half)


def _imputed(regression: _Regression, low: Array, high: Array, rng: np.random.Generator) -> Array:
    """Hidden coordinates drawn within their ranges, about the predictions from the other rows (stochastic EM)."""
    mean = regression.coordinates - regression.held_out
    spread = np.sqrt((regression.held_out**2 * regression.freedom).mean() / regression.freedom) + 1e-9
    start, stop = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
    shares = np.clip(start + (stop - start) * rng.random(mean.shape), 1e-9, 1 - 1e-9)
    return np.clip(mean + spread * ndtri(shares), low, high)
