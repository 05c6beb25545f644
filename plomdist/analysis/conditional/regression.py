"""The default estimator: a smooth mean, a smooth noise level, and the shape of held-out residuals."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.law import Atoms, Law
from plomdist.analysis.conditional.neighbourhood import centred, choose_neighbours, neighbour_weights
from plomdist.analysis.conditional.support import Places, doubt, evened
from plomdist.arrays import Array
from plomdist.laws.regression.covariance import Covariance
from plomdist.laws.regression.evidence import choose_covariance
from plomdist.laws.regression.smoother import Smoother, Surface

_SEARCH_RANK, _MEAN_RANK, _NOISE_RANK = 320, 768, 64
_HEADROOM = 100  # where tuning is shared, some columns are far less noisy than those that were tried
_TINY = 1e-300


@dataclass(frozen=True)
class Scatter:
    """How k responses scatter about their means."""

    log_level: Surface
    log_range: Array  # (2, k); the level is never extrapolated beyond what the rows show
    atoms: Atoms  # each row's residual when held out, in units of the level
    inputs: Array
    neighbours: int  # how many rows share one shape
    is_alone: bool  # one column, tuned for itself, so the weights can be too

    def level(self, inputs: Array) -> Array:
        return np.exp(np.clip(self.log_level.mean(inputs), *self.log_range))


@dataclass(frozen=True)
class Response:
    """k fitted columns. The scatter is absent until something other than a mean is asked for."""

    surface: Surface
    admissible: Admissible
    std: Array  # (k,), over all rows
    scatter: Scatter | None = None
    repeats: float = 1.0  # rows per independent one

    def mean(self, places: Places) -> Array:
        return self._admitted(self.surface.mean(places.inputs), places)

    def standard_error(self, places: Places) -> Array:
        assert self.scatter
        return self._moments(places)[2] * np.sqrt(self.weights(places) @ self.scatter.atoms.values**2)

    def law(self, places: Places) -> Law:
        assert self.scatter
        mean, level, error = self._moments(places)
        weights = self.weights(places)
        if self.scatter.is_alone and self.scatter.neighbours < len(self.scatter.inputs):
            weights = centred(weights, self.scatter.atoms.values)
        return Law(mean, np.hypot(level, error), self.scatter.atoms, weights, self.admissible)

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        assert self.scatter
        rows, neighbours = self.scatter.inputs, neighbours or self.scatter.neighbours
        weights = neighbour_weights(places.inputs, rows, neighbours)
        return weights if neighbours >= len(rows) else evened(weights, places.excess)

    def wobble(self, places: Places, count: int, seed: list[int]) -> Array:
        return self.surface.wobble(places.inputs, count, seed)

    def _moments(self, places: Places) -> tuple[Array, Array, Array]:
        assert self.scatter
        mean, variance = self.surface.mean_and_variance(places.inputs)
        level = self.scatter.level(places.inputs) * (self.std > 0)
        error = np.hypot(level * np.sqrt(variance * self.repeats), self.std * doubt(places.excess))
        return self._admitted(mean, places), level, error

    def _admitted(self, mean: Array, places: Places) -> Array:
        """A discrete column's mean fixes its spread, so beyond the support it fades to the overall mean."""
        mean, discrete = np.clip(mean, *self.admissible.bounds), list(self.admissible.few_levels)
        fading = np.minimum(doubt(places.excess), 1)
        mean[:, discrete] += fading * (self.surface.offset[discrete] - mean[:, discrete])
        return mean


@dataclass(frozen=True)
class Sites:
    """Where the rows lie. Only the independent ones tune a smoother, or relatives would vouch for a row."""

    inputs: Array
    independent: int
    one_length: bool

    @property
    def repeats(self) -> float:
        return max(len(self.inputs) / self.independent, 1)

    def covariance_for(self, values: Array, most_rank: int, *, faint: bool = False) -> Covariance:
        inputs, values = self.inputs[: self.independent], values[: self.independent]
        return choose_covariance(inputs, values, most_rank, one_length=self.one_length, faint=faint)


class Regression:
    """Smoothing that is tuned on some columns, and can then be applied to those or to others like them."""

    def __init__(self, sites: Sites, values: Array, covariance: Covariance | None = None) -> None:
        std = _spread(values)
        self.sites, self.values = sites, (values - values.mean(axis=0)) / np.where(std > 0, std, np.inf)
        covariance = covariance or sites.covariance_for(self.values, _SEARCH_RANK)
        self.smoother = Smoother(sites.inputs, covariance, _MEAN_RANK, 1 if values.shape[1] == 1 else _HEADROOM)
        self.noise_smoother: Smoother | None = None
        self.neighbours, self.is_level_flat = len(values), False

    def with_scatter(self) -> "Regression":
        """Tune the noise level's smoothing and the neighbourhoods too."""
        residuals = self._residuals(self.smoother.fit(self.smoother.summarise(self.values)), self.values)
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

    def respond(self, values: Array, admissible: Admissible) -> Response:
        surface, scatter = self.smoother.fit(self.smoother.summarise(values)), None
        if self.noise_smoother:
            residuals = self._residuals(surface, values)
            log_level, log_range, held_out = self._fit_level(residuals)
            atoms, is_alone = Atoms(residuals / np.exp(held_out)), self.values.shape[1] == 1
            scatter = Scatter(log_level, log_range, atoms, self.sites.inputs, self.neighbours, is_alone)
        return Response(surface, admissible, _spread(values), scatter, self.sites.repeats)

    def _try_level(self, residuals: Array) -> tuple[int, float]:
        """The best neighbourhood, and the log density of held-out residuals with it."""
        _, _, held_out = self._fit_level(residuals)
        neighbours, fit = choose_neighbours(self.sites.inputs, residuals / np.exp(held_out), self.sites.repeats)
        return neighbours, fit - held_out.mean()

    def _fit_level(self, residuals: Array) -> tuple[Surface, Array, Array]:
        """The log noise level, its range, and its value at each row when that row is held out.

        A fit to the logs of the sizes starts Fisher scoring on the sizes themselves, which wastes less.
        """
        assert self.noise_smoother
        sizes, working = _sizes(residuals, 0.002), _log_sizes(residuals)
        for step in range(3):
            surface = self.noise_smoother.fit(self.noise_smoother.summarise(working))
            misfit, freedom = self.noise_smoother.residuals(surface, working)
            fitted = working - misfit
            if step < 2:
                ratios = sizes / np.exp(fitted)
                typical = ratios.mean(axis=0)
                working = fitted + np.log(typical) + np.minimum(ratios / typical, 6) - 1
        ends = [0.5, 0.5] if self.is_level_flat else [0, 1]
        log_range = fitted.min(axis=0) + np.outer(ends, np.ptp(fitted, axis=0))
        held_out = np.clip(working - misfit / freedom, *log_range)
        mean_square = ((residuals / np.exp(held_out)) ** 2).mean(axis=0)
        shift = np.log(np.where(mean_square > 0, mean_square, 1)) / 2
        return replace(surface, offset=surface.offset + shift), log_range + shift, held_out + shift

    def _residuals(self, surface: Surface, values: Array) -> Array:
        """Held-out errors, less the part of their size that is due to the error of the fitted mean."""
        residuals, freedom = self.smoother.residuals(surface, values)
        return residuals / np.sqrt(freedom)


def _spread(values: Array) -> Array:
    """The standard deviation, which for a constant is exactly 0 and not its mean's rounding error."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0)


def _sizes(residuals: Array, floor: float) -> Array:
    sizes = abs(residuals)
    return sizes + floor * sizes.mean(axis=0) + _TINY


def _log_sizes(residuals: Array) -> Array:
    """With a floor, since a residual that is nearly 0 by chance would be an outlier among the logs."""
    return np.log(_sizes(residuals, 0.05))
