"""Targets on outputs that failed runs lack. They refer to the rows that do not fail."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.constraint import Setting
from plomdist.constraints.targets import Assessment, Products, Targets


@dataclass(kw_only=True)
class SurvivorTargets(Targets):
    """The features `lacking` are taken about their wanted means, and are 0 if a row failed.

    One more counts the survivors. A last one keeps the targets from being met by letting other runs fail than did.
    """

    flag: int  # among the coordinates
    lacking: Array  # a mask of the features
    centres: Array
    share: float  # of the training rows that did not fail, which keeps the features' size
    chance: Callable[[Array], Array] | None  # of failing, from the coordinates; None if failures are free to change

    def values(self, coordinates: Array) -> Array:
        """(rows, features + 2)."""
        counts = (coordinates[:, [self.flag]] == 0) / self.share
        values = super().values(coordinates)
        surplus = coordinates[:, self.flag] - self.chance(coordinates) if self.chance else np.zeros(len(values))
        values = np.where(self.lacking, (values - self.centres) * counts, values)
        return np.column_stack([values, counts, surplus / (self.share * (1 - self.share) + 1e-9) ** 0.5])

    def assessment(self, means: Array, count: int) -> Assessment:
        """From the means of `values`, with the features that failed rows lack taken over the survivors."""
        own, (counts, surplus) = means[:-2], means[-2:]
        own = np.where(self.lacking, own / max(counts, 1e-12) + self.centres, own)
        achieved, miss, residual = super().assessment(own, count)
        return Assessment(achieved, miss + (counts == 0), np.r_[residual, 0, surplus])


def among_survivors(targets: Targets, setting: Setting, chance: Callable[[Array], Array] | None) -> Targets:
    """`targets` itself, unless it looks at such outputs."""
    failure, columns = setting.columns.failure, targets.quantities.columns
    if failure is None or targets.likelihood or not (lost := failure.outputs[columns]).any():
        return targets
    assert setting.flag is not None
    weights = np.ones(len(targets.wanted)) if targets.weights is None else targets.weights
    lacking = np.ones(len(weights), bool)
    products = targets.features
    if isinstance(products, Products) and targets.weights is not None and len(lost) == len(targets.quantities):
        # Moments of an input refer to all rows, unless they pair it with an output.
        are_apart = (lost[products.left] == lost[products.right])[products.right >= 0].all()
        lacking = lost[products.left] | ~are_apart
    labels = [f"{label}, of those that do not fail" for label in targets.labels] if lacking.all() else targets.labels
    return SurvivorTargets(
        **vars(replace(targets, weights=np.r_[weights, 0, bool(chance)], labels=labels)),
        flag=setting.flag,
        chance=chance,
        lacking=lacking,
        centres=-targets.assessment(np.zeros(len(weights)), setting.n_samples).residual,
        share=float((setting.coordinates[:, setting.flag] == 0).mean()),
    )
