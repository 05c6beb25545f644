"""Choosing a regression's warps, smoothing and neighbourhoods on some columns, and fitting any columns with them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.distribution import Deviates
from plomdist.analysis.conditional.neighbourhood import choose_neighbours
from plomdist.analysis.conditional.response import NoiseSurface, Response, Scatter
from plomdist.analysis.conditional.warping import Bend, ColumnWarps, candidate_bends
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import Covariance, spread_rows
from plomdist.laws.regression.likelihood import choose_covariance
from plomdist.laws.regression.smoother import Smoother, Surface

_SEARCH_RANK, _MEAN_RANK, _NOISE_RANK = 320, 768, 64
_HEADROOM = 100  # where tuning is shared, some columns are far less noisy than those that were tried
_CLEAR_GAIN = 3.0  # in held-out log likelihood, by which a warp must beat a straight line; a frame needs half
_CLOSE = 30.0  # in the same units
_MOST_TUNED, _JUDGED_ROWS = 4, 2048
_TINY = 1e-300


@dataclass(frozen=True)
class Sites:
    """Where the rows lie, in one frame. They may be samples that outnumber the training runs."""

    inputs: Array  # (rows, d), in standard coordinates
    n_training: int
    one_length: bool

    @property
    def repeats(self) -> float:
        return max(len(self.inputs) / self.n_training, 1)

    def covariance_for(self, values: Array, most_rank: int, *, faint: bool = False) -> Covariance:
        """Tuned on as many rows as there are runs: further samples hold no further detail."""
        inputs, values = self.inputs[: self.n_training], values[: self.n_training]
        return choose_covariance(inputs, values, most_rank, one_length=self.one_length, faint=faint)

    def smoother_for(self, covariance: Covariance, n_columns: int) -> Smoother:
        return Smoother(self.inputs, covariance, _MEAN_RANK, 1 if n_columns == 1 else _HEADROOM)


class Coordinates(NamedTuple):
    """The coordinates in which some columns are regressed, and their covariance there."""

    frame: int
    bend: Bend
    covariance: Covariance


def choose_coordinates(frames: list[Sites], values: Array, admissible: Admissible) -> Coordinates:
    """The frame and warp under which held-out rows of `values` (rows, k) are likeliest, in the user's units.

    Tuning is the cost. So each tuned covariance judges every pair, and only promising pairs get their own.
    """
    warps = {bend: ColumnWarps.of(bend, values, admissible) for bend in [Bend(), *candidate_bends(values, admissible)]}
    # A value on a bound has a probability, not a density.
    scored = np.all([(values != bound) for own in warps.values() for bound in own.bounds(values.shape[1])], axis=0)
    scores = dict.fromkeys(product(range(len(frames)), warps), -np.inf)
    tuned: dict[tuple[int, Bend], Covariance] = {}
    trial, rows = (0, Bend()), spread_rows(min(frames[0].n_training, len(values)), _JUDGED_ROWS)
    while trial not in tuned:
        tuned[trial] = frames[trial[0]].covariance_for(_standardised(warps[trial[1]].forward(values)), _SEARCH_RANK)
        if len(scores) == 1:
            break
        for frame, sites in enumerate(frames):
            first = replace(sites, inputs=sites.inputs[rows])
            smoother = first.smoother_for(tuned[trial], values.shape[1])
            for bend, own in warps.items():
                score = _held_out_likelihood(smoother, values[rows], own, scored[rows])
                score -= _CLEAR_GAIN * (bend != Bend()) + _CLEAR_GAIN * (frame > 0) / 2
                scores[frame, bend] = max(scores[frame, bend], score)
        if len(tuned) == 1:  # it favours the pair that it was tuned for, so a close runner-up is tuned too
            runner_up = max(list(scores)[1:], key=scores.__getitem__)
            trial = runner_up if scores[runner_up] > scores[trial] - _CLOSE else trial
        else:
            trial = max(scores if len(tuned) < _MOST_TUNED else tuned, key=scores.__getitem__)
    return Coordinates(*trial, tuned[trial])


def _held_out_likelihood(smoother: Smoother, values: Array, warps: ColumnWarps, scored: Array) -> float:
    """The Gaussian leave-one-out log likelihood of the `scored` cells, per column and up to a constant."""
    warped = warps.forward(values)
    residuals, freedom = smoother.residuals(_fitted(smoother, warped), warped)
    variance = (residuals**2 / freedom).mean(axis=0) + 1e-20 * warped.var(axis=0) + _TINY
    densities = warps.log_slope(values) - (np.log(variance / freedom) + residuals**2 / freedom / variance) / 2
    return float((densities * scored)[:, np.ptp(values, axis=0) > 0].sum() / values.shape[1])


class Tuning:
    """Settings that are chosen on `values` (rows, k), and then serve those columns or others like them."""

    def __init__(
        self, frames: list[Sites], values: Array, admissible: Admissible, choice: Coordinates | None = None
    ) -> None:
        self.choice = choice or choose_coordinates(frames, values, admissible)
        self.sites = frames[self.choice.frame]
        warps = ColumnWarps.of(self.choice.bend, values, admissible)
        self.warped = _standardised(warps.forward(values))
        self.smoother = self.sites.smoother_for(self.choice.covariance, values.shape[1])
        self.noise_smoother: Smoother | None = None
        self.neighbours, self.is_level_flat = len(values), False
        if warps:  # a mean then depends on the scatter
            self.with_scatter()

    def with_scatter(self) -> "Tuning":
        """Tune the noise level's smoothing and the neighbourhoods too."""
        if self.noise_smoother:
            return self
        residuals = self._residuals(_fitted(self.smoother, self.warped), self.warped)
        covariance = self.sites.covariance_for(_log_sizes(residuals), _NOISE_RANK, faint=True)
        self.noise_smoother = Smoother(self.sites.inputs, covariance, _NOISE_RANK)
        self.neighbours, fit = self._try_level(residuals)
        if self.neighbours < len(residuals):
            # Branches of a many-valued response may be served better by neighbours alone.
            self.is_level_flat = True
            neighbours, flat_fit = self._try_level(residuals)
            self.is_level_flat = flat_fit > fit
            self.neighbours = neighbours if self.is_level_flat else self.neighbours
        return self

    def fit(self, values: Array, admissible: Admissible, *, scatter: bool = True) -> Response:
        """Fit `values` (rows, k). Without `scatter`, the response may give nothing but means."""
        warps = ColumnWarps.of(self.choice.bend, values, admissible)
        warped, admissible = warps.forward(values), admissible.cut_off_at(warps.bounds(values.shape[1]))
        surface = _fitted(self.smoother, warped)
        response = Response(self.choice.frame, surface, warps, admissible, _spread(warped), repeats=self.sites.repeats)
        if not (scatter or warps):
            return response
        residuals = self._residuals(surface, warped)
        level, held_out = self._fit_level(residuals)
        deviates, is_alone = Deviates(residuals / np.exp(held_out)), self.warped.shape[1] == 1
        return replace(response, scatter=Scatter(level, deviates, self.sites.inputs, self.neighbours, is_alone))

    def _try_level(self, residuals: Array) -> tuple[int, float]:
        """The best neighbourhood, and the log density of held-out residuals with it."""
        held_out = self._fit_level(residuals)[1]
        neighbours, fit = choose_neighbours(self.sites.inputs, residuals / np.exp(held_out), self.sites.repeats)
        return neighbours, fit - held_out.mean()

    def _fit_level(self, residuals: Array) -> tuple[NoiseSurface, Array]:
        """The noise level, and its logarithm at each row when that row is held out.

        A fit to the logs of the sizes starts Fisher scoring on the sizes themselves, which wastes less.
        """
        assert self.noise_smoother
        sizes, working = _sizes(residuals, 0.002), _log_sizes(residuals)
        for step in range(3):
            surface = _fitted(self.noise_smoother, working)
            misfit, freedom = self.noise_smoother.residuals(surface, working)
            fitted = working - misfit
            if step < 2:
                ratios = sizes / np.exp(fitted)
                typical = ratios.mean(axis=0)
                working = fitted + np.log(typical) + np.minimum(ratios / typical, 6) - 1
        ends = [0.5, 0.5] if self.is_level_flat else [0, 1]
        limits = fitted.min(axis=0) + np.outer(ends, np.ptp(fitted, axis=0))
        held_out = np.clip(working - misfit / freedom, *limits)
        mean_square = ((residuals / np.exp(held_out)) ** 2).mean(axis=0)
        shift = np.log(np.where(mean_square > 0, mean_square, 1)) / 2
        surface = replace(surface, offset=surface.offset + shift)
        return NoiseSurface(surface, limits + shift, (misfit**2).mean(axis=0)), held_out + shift

    def _residuals(self, surface: Surface, warped: Array) -> Array:
        """Held-out errors, less the part of their size that is due to the error of the fitted mean."""
        residuals, freedom = self.smoother.residuals(surface, warped)
        return residuals / np.sqrt(freedom)


def _fitted(smoother: Smoother, values: Array) -> Surface:
    return smoother.fit(smoother.summarise(values))


def _spread(values: Array) -> Array:
    """The standard deviation, which for a constant is exactly 0 and not its mean's rounding error."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0)


def _standardised(values: Array) -> Array:
    std = _spread(values)
    return (values - values.mean(axis=0)) / np.where(std > 0, std, np.inf)


def _sizes(residuals: Array, floor: float) -> Array:
    sizes = abs(residuals)
    return sizes + floor * sizes.mean(axis=0) + _TINY


def _log_sizes(residuals: Array) -> Array:
    """With a floor, since a residual that is nearly 0 by chance would be an outlier among the logs."""
    return np.log(_sizes(residuals, 0.05))
