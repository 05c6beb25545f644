"""One specimen's noisy readings, whose likelihood is a tilt with a known multiplier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plomdist import limits
from plomdist.arrays import Array
from plomdist.checks import numbers, one_each
from plomdist.constraints.constraint import FARTHEST_MEAN, Constraint, Setting
from plomdist.constraints.quantities import Quantities
from plomdist.constraints.sensors import SensorNoise
from plomdist.constraints.targets import Assessment, Targets
from plomdist.errors import PlomError
from plomdist.laws.generator import Generator
from plomdist.linalg import matrix_power

_EXACT = 1e-3  # a noise of 0 stands for this share of the column's spread
_TRIAL_ROWS, _NEAR_ROWS = 1500, 75
_HELD_ROWS, _FOLDS = 300, 5
_ROUGHNESS = (0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7)  # candidates, in a cell's standard deviations


class Measurement(Constraint):
    """One specimen's readings `values` of `columns`. The samples are then the posterior law of all its columns.

    `noise` describes the sensors' Gaussian errors: a standard deviation for each column or one for all, a share of
    the true value such as "5%", or a covariance matrix. The law's own error is added to it. NaN means no reading.
    """

    def __init__(self, columns: Any, values: Any, noise: Any, *, name: str | None = None) -> None:
        super().__init__(columns, name=name)
        self.values, self.noise = numbers(f"{self.name}'s values", values, gaps=True), noise
        self._labels = values.axes[-1] if hasattr(values, "loc") else None
        if np.isnan(self.values).all():
            raise PlomError(f"{self.name} has no reading. Give one value per column.")

    def targets(self, setting: Setting) -> Targets:
        """The readings as a likelihood, and as targets that are only watched."""
        indices = self.resolve(setting)
        limits.refuse_over(
            limits.MOST_NONLINEAR_TARGETS, len(indices), "readings", "Give fewer: neighbouring points add little."
        )
        names, readings, noise = self._readings(indices, setting)
        is_read = ~np.isnan(readings)
        for place in np.flatnonzero(is_read & setting.columns.masked(indices))[:1]:
            raise PlomError(f"{self.name}: {names[place]} is masked. Drop its reading.")
        indices, readings, noise = indices[is_read], readings[is_read], noise.take(is_read)
        labels = [f"reading of {name}" for name, read in zip(names, is_read, strict=True) if read]
        likelihood = setting.pool.once(_likelihood, setting, setting.generator(), indices, readings, noise)
        errors = likelihood.errors(np.zeros(len(indices))) * likelihood.unit
        _, std, low, high = setting.basis.summary[indices].T
        return Targets(
            setting.quantities(indices).standardised(readings, errors),
            np.asarray,
            readings,
            errors,
            labels,
            partial(_assess, readings, errors),
            np.zeros(len(indices)),
            [
                f"the {labels[i]}, {readings[i]:.4g}, is unlike anything in the data, which run from {low[i]:.4g} to "
                f"{high[i]:.4g}. Check its units, or add simulations near it."
                for i in np.flatnonzero(
                    abs(readings - np.clip(readings, low, high)) > FARTHEST_MEAN * np.hypot(std, errors)
                )[:3]
            ],
            likelihood=likelihood,
        )

    def _readings(self, indices: Array, setting: Setting) -> tuple[list[str], Array, SensorNoise]:
        """The columns' names, with the values and the noise in their order."""
        names, noise = setting.columns.labels(indices), self.noise
        values = self.values[..., self.order(self._labels, setting)] if self.values.ndim else self.values
        if values.ndim == 2 and len(values) > 1 and values.shape[1] == len(names):
            raise PlomError(f"{self.name} takes one specimen, and has {len(values)}. For several, use Realizations.")
        if hasattr(noise, "loc"):
            noise = noise.to_numpy()[np.ix_(*(np.r_[: len(noise)][self.order(own, setting)] for own in noise.axes))]
        return names, one_each(f"{self.name}'s values", values, len(names), "column"), SensorNoise.of(noise, names)


@dataclass(frozen=True)
class _Gaussian:
    """A `Likelihood`. All is in each column's `unit`, and `gaps` gives the rows' values less the readings."""

    gaps: Quantities
    unit: Array
    readings: Array
    shares: Array  # of the true value, for the noise that is relative
    variances: Array  # of all other errors
    whitening: Array | None  # of the errors' correlations
    flag: int | None  # the coordinate that marks a failed run, if such a run would have given no readings

    def errors(self, gaps: Array) -> Array:
        """The standard deviations of the readings of rows with these gaps."""
        return np.sqrt((self.shares * (self.readings + gaps)) ** 2 + self.variances)

    def __call__(self, coordinates: Array) -> tuple[Array, Array]:
        gaps = self.gaps(coordinates)
        errors = self.errors(gaps)
        scores = gaps / errors if self.whitening is None else gaps / errors @ self.whitening
        logs = -(scores**2).sum(axis=1) / 2 - np.log(errors).sum(axis=1)
        return scores, logs if self.flag is None else np.where(coordinates[:, self.flag] == 1, -np.inf, logs)


def _likelihood(setting: Setting, generator: Generator, indices: Array, readings: Array, noise: SensorNoise) -> Any:
    """With errors from the sensors, from the law's regressions, and from what a field's components leave out."""
    modes = setting.basis.take(indices)
    unit = np.where(modes.std > 0, modes.std, np.maximum(abs(modes.mean), 1e-150))
    gaps = setting.quantities(indices).standardised(readings, unit)
    scaled, shares = readings / unit, noise.std * noise.is_relative
    fixed = np.where(noise.is_relative, 0, noise.std / unit)
    is_exact = (fixed == 0) & (shares * scaled == 0)
    fixed[is_exact] = _EXACT * np.where(scaled != 0, np.minimum(abs(scaled), 1), 1)[is_exact]
    sensors = np.hypot(fixed, shares * scaled)

    own = _regression_errors(generator, gaps, sensors)
    is_cell = ~np.isin(indices, setting.basis.scalars) & (modes.std > 0)
    dropped = np.maximum(1 - ((modes.vectors / unit[:, None]) ** 2).sum(axis=1), 0) * ~modes.is_warped
    known = sensors**2 + own.diagonal() + dropped * is_cell + 1e-18
    rough = _roughness(gaps(setting.coordinates[:_HELD_ROWS])[:, is_cell], known[is_cell])
    own[np.diag_indices(len(own))] += (dropped + rough**2) * is_cell + 1e-18

    total = own + np.outer(sensors, sensors) * noise.correlation
    correlation = total / np.sqrt(np.outer(total.diagonal(), total.diagonal()))
    whitening = (
        None if np.allclose(correlation, np.eye(len(total)), atol=1e-3) else matrix_power(correlation, -0.5, 1e-6)
    )
    flag = setting.flag if setting.columns.lost(indices).any() else None
    return _Gaussian(gaps, unit, scaled, shares, fixed**2 + own.diagonal(), whitening, flag)


def _regression_errors(generator: Generator, gaps: Quantities, sensors: Array) -> Array:
    """The (k, k) covariance of the law's error at the sensors, on the rows that come nearest to the readings."""
    germs = np.random.default_rng(0).standard_normal((_TRIAL_ROWS, generator.law.germ_size))
    drawn = gaps(generator.rows(germs)[0])
    near = np.argsort((drawn**2 / (sensors**2 + 0.01)).sum(axis=1), kind="stable")[:_NEAR_ROWS]
    near = np.repeat(near, _TRIAL_ROWS // _NEAR_ROWS)
    errors = gaps(replace(generator, law=generator.law.with_own_errors()).rows(germs[near])[0]) - drawn[near]
    return errors.T @ errors / len(errors)


def _roughness(rows: Array, variances: Array) -> float:
    """The further white noise under which held-out rows' readings are likeliest.

    With many sensors on a rough field, a new specimen lies well outside the span of the (N, k) training rows.
    """
    if rows.shape[1] < 2:
        return 0.0
    losses, folds = np.zeros(len(_ROUGHNESS)), np.arange(len(rows)) % min(_FOLDS, len(rows))
    for place, rough in enumerate(_ROUGHNESS):
        total = variances + rough**2
        for fold in np.unique(folds):
            centred = (rows - rows[folds != fold].mean(axis=0)) / np.sqrt(total)
            kept, held = centred[folds != fold] / np.sqrt((folds != fold).sum()), centred[folds == fold]
            inner = np.eye(len(kept)) + kept @ kept.T
            # A reading's mean square is that of the row and of the sensors' noise.
            seen = np.hstack([kept @ held.T / np.sqrt(len(held)), kept * np.sqrt(variances / total)])
            square = (
                (held**2).sum() / len(held) + (variances / total).sum() - (seen * np.linalg.solve(inner, seen)).sum()
            )
            losses[place] += square + np.linalg.slogdet(inner)[1] + np.log(total).sum()
    return _ROUGHNESS[int(np.argmax(losses < losses.min() + 1))]


def _assess(readings: Array, errors: Array, means: Array, count: int) -> Assessment:
    """Only a gap that noise cannot explain is a miss."""
    return Assessment(readings + errors * means, means - np.clip(means, -FARTHEST_MEAN, FARTHEST_MEAN), 0 * means)
