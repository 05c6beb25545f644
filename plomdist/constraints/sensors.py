"""The noise on the readings of some columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plomdist.arrays import Array
from plomdist.checks import numbers, one_each
from plomdist.errors import PlomError
from plomdist.linalg import matrix_power


@dataclass(frozen=True)
class SensorNoise:
    """Gaussian errors on d readings. A regression on rows that carry the same errors allows for them."""

    std: Array  # (d,), in the user's units, or as shares of the values where `is_relative`
    is_relative: Array  # (d,)
    mixing: Array | None = None  # (d, d) root of the errors' correlations

    @classmethod
    def of(cls, noise: Any, names: list[str]) -> "SensorNoise":
        """From the argument `noise` of `given` or of `Measurement`, for the columns `names`."""
        if hasattr(noise, "keys") and np.ndim(noise) < 2:
            by_name = {str(name): value for name, value in noise.items()}
            for name in sorted(by_name.keys() - set(names)):
                raise PlomError(f"{name!r} has noise, but is not a given column. Those are {names[:12]}.")
            noise = [by_name.get(name, 0) for name in names]
        entries = np.array(noise, object)
        is_relative = np.array([isinstance(entry, str) and entry.strip().endswith("%") for entry in entries.flat], bool)
        entries.flat[is_relative] = [entry.strip()[:-1] for entry in entries.flat[is_relative]]
        sizes = numbers("noise", entries.tolist())
        if sizes.shape == (len(names),) * 2 and not is_relative.any():
            return cls._of_covariance(sizes)
        is_relative = one_each("noise", is_relative.reshape(sizes.shape), len(names), "given column")
        std = one_each("noise", sizes, len(names), "given column") / np.where(is_relative, 100, 1)
        if (std < 0).any():
            raise PlomError(f"The noise holds {sizes.min():g}. Give standard deviations, which are 0 or more.")
        return cls(std, is_relative)

    @classmethod
    def _of_covariance(cls, covariance: Array) -> "SensorNoise":
        std = np.sqrt(abs(covariance.diagonal()))
        correlation = covariance / np.outer(*[np.where(std > 0, std, 1)] * 2)
        if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < -1e-8:
            raise PlomError("The noise is a matrix, but no covariance. Make it symmetric and positive semidefinite.")
        return cls(std, np.zeros(len(std), bool), matrix_power(correlation, 0.5))

    @property
    def is_exact(self) -> Array:
        """(d,), whether each reading has no noise."""
        return self.std == 0

    @property
    def correlation(self) -> Array:
        """(d, d), of the errors."""
        return np.eye(len(self.std)) if self.mixing is None else self.mixing @ self.mixing

    def take(self, kept: Array) -> "SensorNoise":
        """That of the readings in a (d,) mask."""
        mixing = None if self.mixing is None else matrix_power(self.correlation[np.ix_(kept, kept)], 0.5)
        return SensorNoise(self.std[kept], self.is_relative[kept], mixing)

    def added_to(self, values: Array) -> Array:
        """Readings of `values` (rows, d). The errors have exactly the stated size, and are the same every time."""
        errors = np.random.default_rng([len(values), 0x5E75]).standard_normal(values.shape)  # no seed of a user's
        errors = (errors - errors.mean(axis=0)) / errors.std(axis=0)
        if self.mixing is not None:
            errors = errors @ self.mixing
        return values + errors * self.std * np.where(self.is_relative, values, 1)
