"""The probability of an event, by penalised logistic regression on features that the marginal likelihood chooses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from plomdist.arrays import Array
from plomdist.laws.regression.covariance import spread_rows
from plomdist.linalg import matrix_power, squared_distances

_MOST_ROWS, _CENTRES, _MOST_CROSSED = 5000, 60, 6
_RIDGES = 10.0 ** np.arange(3, -4.1, -0.5)
_LENGTHS = (1.0, 0.4)  # times the root of the number of predictors
_CLEAR_GAIN = 2.0  # in log marginal likelihood, by which richer features must win
_MOST_STEPS = 30
_CHAINS, _WARM_UP, _KEPT, _LEAPS = 32, 20, 40, 10


@dataclass(frozen=True)
class Terms:
    """1, the predictors `used`, perhaps their squares and products, and perhaps Gaussian bumps."""

    used: Array
    is_quadratic: bool = False
    centres: Array | None = None
    length: float = 1.0

    def __call__(self, predictors: Array) -> Array:
        own = predictors[:, self.used]
        terms = [np.ones((len(own), 1)), own]
        if self.is_quadratic:
            count = own.shape[1]
            first, second = np.triu_indices(count) if count <= _MOST_CROSSED else np.diag_indices(count)
            terms.append(own[:, first] * own[:, second] / 2)
        if self.centres is not None:
            terms.append(2 * np.exp(-squared_distances(own, self.centres) / (2 * self.length**2)))
        return np.hstack(terms)


@dataclass(frozen=True)
class Logistic:
    """A fitted regression: the logit of the probability is `terms(predictors) @ coefficients`."""

    terms: Terms
    coefficients: Array
    penalty: Array  # the precisions of their Gaussian prior
    covariance: Array  # of their posterior, by Laplace's approximation
    score: float  # the log marginal likelihood, by the same
    ends: Array  # (2, p), the rows' range, beyond which the probability is held

    def __call__(self, predictors: Array) -> Array:
        """(M,) probabilities, from (M, p) predictors."""
        return expit(self.logits(predictors))

    def logits(self, predictors: Array) -> Array:
        """(M,) from (M, p)."""
        return self.design(predictors) @ self.coefficients

    def design(self, predictors: Array) -> Array:
        """(M, terms) from (M, p)."""
        return self.terms(np.clip(predictors, *self.ends))

    def posterior_draws(self, predictors: Array, events: Array, repeats: float = 1.0) -> Array:
        """(terms, draws) coefficients, by Hamiltonian Monte Carlo. So many `repeats` of the fitted rows count as one.

        Where a boundary separates the events from the other rows, the posterior is far from Laplace's Gaussian: the
        slope may be much steeper, but never reversed. That Gaussian only sets the units of the steps.
        """
        rows, rng = spread_rows(len(events), _MOST_ROWS), np.random.default_rng(0)
        design, signs, penalty = self.design(predictors[rows]), 1 - 2 * events[rows, None], self.penalty[:, None]
        design, root = signs * design, matrix_power(repeats * self.covariance, 0.5)

        def energy(at: Array, speed: Array) -> Array:
            misfit = np.logaddexp(0, design @ at).sum(axis=0) + (penalty * at**2).sum(axis=0) / 2
            return misfit / repeats + (speed**2).sum(axis=0) / 2

        current, step, draws = np.tile(self.coefficients[:, None], _CHAINS), 0.2, []
        for turn in range(_WARM_UP + _KEPT):
            at, speed = current, rng.standard_normal(current.shape)
            steps, before = step * rng.uniform(0.3, 1, _CHAINS), energy(at, speed)
            for _ in range(_LEAPS):
                at = at + steps / 2 * (root @ speed)
                speed = speed - steps * (root @ (design.T @ expit(design @ at) + penalty * at)) / repeats
                at = at + steps / 2 * (root @ speed)
            accepted = rng.exponential(size=_CHAINS) > energy(at, speed) - before
            current = np.where(accepted, at, current)
            draws.append(current)
            if turn < _WARM_UP:
                step *= np.exp(accepted.mean() - 0.85)
        return np.hstack(draws[_WARM_UP:])


def fit_logistic(predictors: Array, events: Array) -> Logistic:
    """To (N, p) predictors of a size near 1, and (N,) zeros and ones. Predictors that do not help are dropped."""
    rows = spread_rows(len(events), _MOST_ROWS)
    few, every = (predictors[rows], events[rows]), np.arange(predictors.shape[1])
    best = _best_on(every, *few)
    slopes = abs(best.coefficients[1 : 1 + len(every)])
    for place in every[np.argsort(slopes)][: 8 * (len(every) > 1)]:
        if (fewer := _best_on(np.setdiff1d(best.terms.used, place), *few)).score > best.score:
            best = fewer
    return best


def _best_on(used: Array, predictors: Array, events: Array) -> Logistic:
    """The best fit on the predictors `used`: linear, unless richer terms clearly win."""
    centres = np.unique(predictors[spread_rows(len(events), _CENTRES)][:, used], axis=0)
    richer = [Terms(used, True), *(Terms(used, False, centres, length * len(used) ** 0.5) for length in _LENGTHS)]
    best = _fit(Terms(used), predictors, events)
    for terms in richer if len(used) else ():
        best = max(best, _fit(terms, predictors, events), key=lambda fit: fit.score - _CLEAR_GAIN * (fit is not best))
    return best


def _fit(terms: Terms, predictors: Array, events: Array) -> Logistic:
    """Newton's method along ever smaller ridges."""
    design, ends = terms(predictors), np.array([predictors.min(axis=0), predictors.max(axis=0)])
    coefficients, fits = np.zeros(design.shape[1]), []
    for ridge in _RIDGES:
        penalty = np.r_[1e-9, np.full(design.shape[1] - 1, ridge)]  # a free intercept keeps the events' share
        for _ in range(_MOST_STEPS):
            chances = expit(logits := design @ coefficients)
            variances = chances * (1 - chances)
            inverse = np.linalg.inv(design.T * variances @ design + np.diag(penalty))
            gradient = design.T @ (events - chances) - penalty * coefficients
            step = inverse @ gradient
            length = np.sqrt(abs(step @ gradient))
            coefficients = coefficients + step / max(1, length / 4)
            if length < 1e-3:
                break
        misfit = np.logaddexp(0, (1 - 2 * events) * logits).sum() + penalty @ coefficients**2 / 2
        complexity = -np.linalg.slogdet(inverse)[1] - np.log(penalty[1:]).sum()
        fits.append(Logistic(terms, coefficients, penalty, inverse, -misfit - complexity / 2, ends))
        if fits[-1].score < max(fit.score for fit in fits) - 3:
            break
    return max(fits, key=lambda fit: fit.score)
