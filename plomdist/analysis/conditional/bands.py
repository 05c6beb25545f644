"""Confidence bounds on conditional quantiles and probabilities, for the finite number of training runs.

Three errors count: of the centre, of the noise level, and of the residuals' shape. Each is applied alone, and
their effects add in quadrature (Zou and Donner's recovery of variance estimates). `score` is a bound's distance
from the estimate in standard errors: positive for an upper bound, negative for a lower one.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from plomdist.analysis.conditional.distribution import Distribution
from plomdist.arrays import Array

_LEAST_CHANCE = 1e-15
_TAIL_SHARE = 1 / 20  # of the residuals, which set the slope of the tails beyond them
_TAIL_MISFIT = 0.2  # the relative error of that slope that no number of runs removes


def quantile_bound(distribution: Distribution, levels: Array, score: float) -> Array:
    """(P, L, k) bounds on the quantiles at `levels`, which broadcast to that."""
    best, *others = _variants(distribution, score)
    odds = log_odds(levels)
    moved = expit(odds + _shape_shift(odds, best.effective_rows[..., None], score))
    ends = [best.warped_quantile(moved), *(other.warped_quantile(levels) for other in others)]
    return best.delivered(_combined(best.warped_quantile(levels), ends, score))


def exceedance_bound(distribution: Distribution, thresholds: Array, score: float) -> Array:
    """(P, L, k) bounds on the probabilities of a value above `thresholds`, which broadcast to that."""
    best, *others = _variants(distribution, score)
    odds = log_odds(best.exceedance(thresholds))
    moved = odds + _shape_shift(odds, best.effective_rows[..., None], score)
    bound = expit(_combined(odds, [moved, *(log_odds(other.exceedance(thresholds)) for other in others)], score))
    is_certain = (distribution.scale[:, None] == 0) | np.isinf(best.admissible.preimage(thresholds))
    return np.where(is_certain, best.exceedance(thresholds), bound)


def log_odds(chances: Array) -> Array:
    return logit(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def _variants(distribution: Distribution, score: float) -> list[Distribution]:
    """The best estimate of the true distribution; that with its centre moved; and with more and less noise."""
    best = distribution.with_unlimited_runs()
    # The error of the residuals' own mean is counted with their shape.
    error = np.sqrt(np.maximum(best.error**2 - best.noise**2 / best.effective_rows, 0)) * best.deviate_std
    factor = np.exp(np.minimum(abs(score) * best.noise_error, 5))
    rescaled = [replace(best, scale=best.noise * factor**sign) for sign in (-1, 1)]
    return [best, best.shifted(score * error), *rescaled]


def _shape_shift(odds: Array, rows: Array, score: float) -> Array:
    """The error in the log odds of a share of `rows` residuals: binomial, and beyond them that of the tail's slope."""
    count = rows * expit(odds) * expit(-odds)
    beyond = np.maximum(-np.log(count), 0)
    slope_error = np.hypot((_TAIL_SHARE * rows + 1) ** -0.5, _TAIL_MISFIT)
    extrapolated = beyond * np.expm1(np.sign(odds) * score * slope_error)
    return np.sign(score) * np.hypot(score / np.sqrt(count + 0.6), extrapolated)


def _combined(estimate: Array, ends: list[Array], score: float) -> Array:
    gaps = [np.maximum(np.sign(score) * (end - estimate), 0) for end in ends]
    return estimate + np.sign(score) * np.sqrt(sum(gap**2 for gap in gaps))
