"""All the constraints as one system of a few independent features (the projection of Section 5.3)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.constraints.targets import DEFAULT_TOLERANCE, Assessment, Targets

MOST_FEATURES = 200  # more are replaced by their principal components
_TILE_NUMBERS = 1 << 18


@dataclass(frozen=True)
class System:
    """The features are weighted, so that the squared norm of a residual is the sum over the constraints of
    their mean square miss, each relative to its tolerance."""

    targets: list[Targets]
    weights: Array
    ends: Array  # where each constraint's features end
    span: Array | None = None  # (features, r), orthonormal: the papers' Ψ

    @classmethod
    def of(cls, targets: list[Targets]) -> "System":
        """With all the features, before any projection."""
        parts = [np.ones(len(part.wanted)) if part.weights is None else part.weights for part in targets]
        weights = [
            own * DEFAULT_TOLERANCE / part.tolerance / len(part.wanted) ** 0.5
            for part, own in zip(targets, parts, strict=True)
        ]
        return cls(targets, np.concatenate([np.zeros(0), *weights]), np.cumsum(list(map(len, parts)), dtype=int))

    def spanned_on(self, coordinates: Array, tolerance: float) -> "System":
        """With the combinations of features that vary over these rows by over `tolerance` of the largest variance."""
        values = self.reduce(self._values(coordinates))
        values -= values.mean(axis=0)
        is_wide = values.shape[1] > len(values)
        variances, axes = np.linalg.eigh(values @ values.T if is_wide else values.T @ values)
        kept = np.flatnonzero(variances > tolerance * variances[-1])[-2 * MOST_FEATURES :]
        axes = values.T @ (axes[:, kept] / np.sqrt(variances[kept])) if is_wide else axes[:, kept]
        span = np.zeros((len(self.weights), len(kept)))
        span[self.weights > 0] = axes
        return replace(self, span=span)

    def reduce(self, values: Array) -> Array:
        """(..., features) -> (..., r), in the precision of `values`."""
        weighted = values * self.weights.astype(values.dtype)
        if self.span is None:
            return weighted[..., self.weights > 0]
        return weighted @ (self._single_span if values.dtype == np.float32 else self.span)

    @cached_property
    def _single_span(self) -> Array:
        return np.asarray(self.span, np.float32)

    def evaluate(self, coordinates: Array, *, reduced: bool) -> tuple[Array, Array]:
        """The features' sums over the rows; and if asked, each row's reduced features, in float32."""
        sums, rows = np.zeros(len(self.weights)), []
        for tile in slices(len(coordinates) if self.targets else 0, max(_TILE_NUMBERS // max(len(sums), 1), 64)):
            values = self._values(coordinates[tile])
            sums += np.ones(len(values)) @ values
            rows += [self.reduce(values.astype(np.float32))] if reduced else []
        return sums, np.vstack(rows) if rows else np.zeros((len(coordinates), 0), np.float32)

    def assess(self, means: Array, count: int) -> tuple[list[Assessment], float, Array]:
        """From the features' means: each constraint's assessment, the error, and the reduced residual."""
        parts = zip(self.targets, np.split(means, self.ends[:-1]), strict=False)
        assessments = [part.assessment(own, count) for part, own in parts]
        residual = np.concatenate([np.zeros(0), *(assessment.residual for assessment in assessments)])
        return assessments, float(np.linalg.norm(self.weights * residual)), self.reduce(residual)

    def missed(self, assessments: list[Assessment]) -> list[str]:
        """A sentence on each constraint that is not met."""
        pairs = zip(self.targets, assessments, strict=True)
        return [part.describe_worst(assessment) for part, assessment in pairs if not part.is_met(assessment.miss)]

    def _values(self, coordinates: Array) -> Array:
        parts = [part.values(coordinates) for part in self.targets]
        return np.hstack(parts) if len(parts) > 1 else parts[0]
