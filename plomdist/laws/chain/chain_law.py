"""The law of a simulator's runs: each variable in turn, from those before it and its part of the germ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.chain.link import Link
from plomdist.laws.law import Law
from plomdist.laws.mixture import Mixture
from plomdist.laws.scale import Scale

_LEADING = 5
_SMALL_ERROR = 0.02


@dataclass(frozen=True, kw_only=True)
class ChainLaw(Law):
    """The germ holds the links' residuals, in the order of the links, and then the mixtures' selectors."""

    links: list[Link]
    scales: list[Scale]  # in which each variable serves as a parent
    mixtures: list[tuple[Array, Mixture]]  # residuals that depend on one another, with their joint law

    @property
    def is_nearly_exact(self) -> bool:
        """Whether most of the leading outputs follow from the inputs alone, as a simulator's do."""
        outputs = [link for link in self.links if link.columns[0] not in self.inputs][:_LEADING]
        errors = [link.unexplained if np.isin(link.parents, self.inputs).all() else 1 for link in outputs]
        return bool(errors and np.median(errors) < _SMALL_ERROR)

    @property
    def is_curve(self) -> bool:
        """Whether one input largely decides two or more outputs."""
        return len(self.inputs) == 1 and len(self.links) > 2 and all(link.unexplained < 0.7 for link in self.links[1:])

    def lift(self, germs: Array) -> Array:
        variables = np.empty((len(germs), sum(len(link.columns) for link in self.links)), order="F")
        for link, coordinates in self.walk(germs, variables):
            variables[:, link.columns] = link.variables(coordinates)
        return variables

    def with_own_errors(self) -> "ChainLaw":
        return replace(self, links=[replace(link, errs=True) for link in self.links])

    def walk(self, germs: Array, variables: Array) -> Iterator[tuple[Link, Array]]:
        """Each link with its coordinates. The caller fills its columns of `variables` before asking for the next."""
        ends = np.cumsum([len(link.sizes) for link in self.links])
        residuals, used = np.array(germs[:, : ends[-1]], np.float64, order="F"), ends[-1]
        for members, mixture in self.mixtures:
            residuals[:, members] = mixture.rows(residuals[:, members], germs[:, used : used + mixture.selectors])
            used += mixture.selectors
        predictors: dict[int, Array] = {}
        for link, own in zip(self.links, np.split(residuals, ends[:-1], axis=1), strict=True):
            for parent in set(link.parents) - predictors.keys():
                predictors[parent] = self.scales[parent].as_predictor(variables[:, parent])
            known = np.vstack([own.T[:0], *(predictors[parent].T for parent in link.parents)]).T
            yield link, link.coordinates(known, own)
