"""Targets on outputs that failed runs lack. They refer to the rows that do not fail."""

from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.base import Setting
from plomdist.constraints.targets import Assessment, Products, Targets


@dataclass(kw_only=True)
class SurvivorTargets(Targets):
    """The features `lacking` are taken about their wanted means, and are 0 if a row failed. One more counts rows."""

    flag: int  # among the coordinates
    lacking: Array  # a mask of the features
    centres: Array
    share: float  # of the training rows that did not fail, which keeps the features' size

    def values(self, coordinates: Array) -> Array:
        counts = (coordinates[:, [self.flag]] == 0) / self.share
        values = super().values(coordinates)
        return np.hstack([np.where(self.lacking, (values - self.centres) * counts, values), counts])

    def assessment(self, means: Array, count: int) -> Assessment:
        own = np.where(self.lacking, means[:-1] / max(means[-1], 1e-12) + self.centres, means[:-1])
        achieved, miss, residual = super().assessment(own, count)
        return Assessment(achieved, miss + (means[-1] == 0), np.append(residual, 0))


def among_survivors(targets: Targets, setting: Setting) -> Targets:
    """`targets` itself, unless it looks at such outputs."""
    failure, columns = setting.columns.failure, targets.quantities.columns
    if failure is None or not (lost := failure.outputs[columns]).any():
        return targets
    weights = np.ones(len(targets.wanted)) if targets.weights is None else targets.weights
    lacking = np.ones(len(weights), bool)
    products = targets.features
    if isinstance(products, Products) and targets.weights is not None and len(lost) == len(targets.quantities):
        # Moments of an input refer to all rows, unless they pair it with an output.
        are_apart = (lost[products.left] == lost[products.right])[products.right >= 0].all()
        lacking = lost[products.left] | ~are_apart
    flag = int(np.searchsorted(setting.basis.scalars, failure.flag))
    labels = [f"{label}, of those that do not fail" for label in targets.labels] if lacking.all() else targets.labels
    return SurvivorTargets(
        **vars(replace(targets, weights=np.append(weights, 0), labels=labels)),
        flag=flag,
        lacking=lacking,
        centres=-targets.assessment(np.zeros(len(weights)), setting.n_samples).residual,
        share=float((setting.coordinates[:, flag] == 0).mean()),
    )
