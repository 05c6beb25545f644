"""The default estimator: a smooth mean, a smooth noise level, and the shape of held-out residuals."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.maths.admissible import Admissible
from plomdist.maths.covariance import Covariance, spread_rows
from plomdist.maths.evidence import choose_covariance
from plomdist.maths.law import Atoms, Law
from plomdist.maths.smoother import Smoother, Surface
from plomdist.maths.support import Places, doubt, neighbour_weights

_SEARCH_RANK, _MEAN_RANK, _NOISE_RANK = 320, 768, 64
_FEWEST_NEIGHBOURS = 12
_PROBES = 500
_TINY = 1e-300


@dataclass(frozen=True)
class Scatter:
    """How k responses scatter about their means."""

    log_level: Surface
    log_range: Array  # (2, k); the level is never extrapolated beyond what the rows show
    atoms: Atoms  # each row's residual when held out, in units of the level
    inputs: Array
    neighbours: int  # how many rows share one shape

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
        return np.clip(self.surface.mean(places.inputs), *self.admissible.bounds)

    def standard_error(self, places: Places) -> Array:
        return self._moments(places)[2]

    def law(self, places: Places) -> Law:
        assert self.scatter
        mean, level, error = self._moments(places)
        return Law(mean, np.hypot(level, error), self.scatter.atoms, self.weights(places), self.admissible)

    def weights(self, places: Places, neighbours: int | None = None) -> Array:
        assert self.scatter
        return neighbour_weights(places.inputs, self.scatter.inputs, neighbours or self.scatter.neighbours)

    def wobble(self, places: Places, count: int, seed: list[int]) -> Array:
        return self.surface.wobble(places.inputs, count, seed)

    def _moments(self, places: Places) -> tuple[Array, Array, Array]:
        assert self.scatter
        mean, variance = self.surface.mean_and_variance(places.inputs)
        level = self.scatter.level(places.inputs) * (self.std > 0)
        error = np.hypot(level * np.sqrt(variance * self.repeats), self.std * doubt(places.excess))
        return np.clip(mean, *self.admissible.bounds), level, error


class Regression:
    """Smoothing that is tuned on some columns, and can then be applied to those or to others like them.

    Only the rows `independent` take part in the tuning, so that near copies of a row cannot vouch for it.
    """

    def __init__(
        self, inputs: Array, values: Array, independent: slice, covariance: Covariance | None = None
    ):
        self.inputs, self.independent = inputs, independent
        std = values.std(axis=0)
        self.values = (values - values.mean(axis=0)) / np.where(std > 0, std, 1)
        covariance = covariance or choose_covariance(
            inputs[independent], self.values[independent], _SEARCH_RANK
        )
        self.smoother = Smoother(inputs, covariance, _MEAN_RANK)
        self.noise_smoother: Smoother | None = None
        self.neighbours = len(inputs)

    def with_scatter(self) -> "Regression":
        """Tune the noise level's smoothing and the neighbourhoods too."""
        residuals = self._residuals(self.smoother.fit(self.smoother.summarise(self.values)), self.values)
        logs = np.log(_sizes(residuals, 0.05))
        covariance = choose_covariance(
            self.inputs[self.independent], logs[self.independent], _NOISE_RANK, faint=True
        )
        self.noise_smoother = Smoother(self.inputs, covariance, _NOISE_RANK)
        atoms = _fit_level(self.noise_smoother, residuals)[2]
        self.neighbours = _choose_neighbours(self.inputs, atoms, self.repeats)
        return self

    @property
    def repeats(self) -> float:
        return len(self.inputs) / len(self.inputs[self.independent])

    def respond(self, values: Array, admissible: Admissible) -> Response:
        surface, scatter = self.smoother.fit(self.smoother.summarise(values)), None
        if self.noise_smoother:
            log_level, log_range, atoms = _fit_level(self.noise_smoother, self._residuals(surface, values))
            scatter = Scatter(log_level, log_range, Atoms(atoms), self.inputs, self.neighbours)
        std = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 0)
        return Response(surface, admissible, std, scatter, self.repeats)

    def _residuals(self, surface: Surface, values: Array) -> Array:
        """Held-out errors, less the part of their size that is due to the error of the fitted mean."""
        residuals, freedom = self.smoother.residuals(surface, values)
        return residuals / np.sqrt(freedom)


def _sizes(residuals: Array, floor: float) -> Array:
    sizes = abs(residuals)
    return sizes + floor * sizes.mean(axis=0) + _TINY


def _fit_level(smoother: Smoother, residuals: Array) -> tuple[Surface, Array, Array]:
    """The log noise level, its range, and the residuals in units of the level fitted without their row.

    A fit to the logs of the sizes starts Fisher scoring on the sizes themselves, which wastes less of them.
    """
    sizes, working = _sizes(residuals, 0.002), np.log(_sizes(residuals, 0.05))
    for step in range(3):
        surface = smoother.fit(smoother.summarise(working))
        misfit, freedom = smoother.residuals(surface, working)
        fitted = working - misfit
        if step < 2:
            ratios = sizes / np.exp(fitted)
            typical = ratios.mean(axis=0)
            working = fitted + np.log(typical) + np.minimum(ratios / typical, 6) - 1
    log_range = np.stack([fitted.min(axis=0), fitted.max(axis=0)])
    atoms = residuals / np.exp(np.clip(working - misfit / freedom, *log_range))
    unit = np.sqrt((atoms**2).mean(axis=0)) + _TINY
    rescaled = replace(surface, offset=surface.offset + np.log(unit))
    return rescaled, log_range + np.log(unit), atoms / unit


def _choose_neighbours(inputs: Array, values: Array, repeats: float) -> int:
    """All rows share one shape, unless held-out rows clearly fit better into the shape of their neighbours."""
    from plomdist.maths.weighted import interpolate

    probes = spread_rows(len(inputs), min(_PROBES, 2_000_000 // len(inputs) + 100))
    levels = np.tile((np.arange(20)[:, None] + 0.5) / 20, (len(probes), 1, values.shape[1]))
    ranked = Atoms(values).ranked

    def pinball_losses(neighbours: int) -> Array:
        weights = neighbour_weights(inputs[probes], inputs, neighbours, own=probes)
        quantiles = interpolate(*ranked, weights, levels, False) - (weights @ values)[:, None]
        errors = values[probes, None] - quantiles
        return (errors * (levels - (errors < 0))).mean(axis=(1, 2))

    best, best_gain, shared = len(inputs), 0.0, pinball_losses(len(inputs))
    neighbours = len(inputs) // 3
    while neighbours >= _FEWEST_NEIGHBOURS * repeats:
        gains = shared - pinball_losses(neighbours)
        if gains.mean() > max(best_gain, 2.5 * gains.std() / np.sqrt(len(gains))):
            best, best_gain = neighbours, gains.mean()
        neighbours //= 2
    return best
