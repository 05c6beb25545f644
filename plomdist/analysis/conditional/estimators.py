"""Fitting conditional laws to the columns of a learned set: which columns share what, and where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.law import Atoms
from plomdist.analysis.conditional.nadaraya_watson import KernelResponse
from plomdist.analysis.conditional.regression import Regression, Response, Sites
from plomdist.analysis.conditional.responder import Known, Responder
from plomdist.analysis.conditional.support import Support
from plomdist.arrays import Array, slices
from plomdist.data.columns import Columns
from plomdist.engines import Engine
from plomdist.laws.regression.covariance import Covariance, spread_rows
from plomdist.laws.regression.smoother import Summary
from plomdist.reduction.basis import Basis
from plomdist.reduction.shaping import Shaping

TILE_CELLS = 1 << 20
_TUNING_COLUMNS = 32


@dataclass(frozen=True)
class Rows:
    """Latent rows, and the way from them to delivered values."""

    latent: Array
    basis: Basis
    shaping: Shaping
    are_data: bool  # the training rows are admissible as they are; learned rows need the shaping

    def take(self, indices: Array) -> tuple[Array, Admissible]:
        values = self.basis.take(indices).expand(self.latent)
        if not self.are_data:
            values = self.shaping.apply(values, indices)
        admissible = Admissible.of(self.shaping, indices, values.min(axis=0), values.max(axis=0))
        return admissible(values), admissible

    def values(self, indices: Array) -> Array:
        values = np.empty((len(self.latent), len(indices)))
        for places in self.blocks(indices):
            values[:, places] = self.take(indices[places])[0]
        return values

    def blocks(self, indices: Array) -> list[Array]:
        """Places in `indices`, in groups that are stored together and are small enough to expand."""
        width = TILE_CELLS // len(self.latent)
        return [group[span] for group in self.basis.groups(indices) for span in slices(len(group), width)]


class Group(NamedTuple):
    """Asked columns that are answered together."""

    places: Array  # among the asked columns
    responder: Responder | Callable[[Rows], Responder]  # the latter is fitted by the task that uses it
    neighbours: int


class Estimator(ABC):
    def __init__(self, rows: Rows, given: Array, n_training: int) -> None:
        self.rows, self.given, self.n_training = rows, given, n_training
        self.designs = rows.values(given)
        self.support = Support(self.designs)

    def groups(self, indices: Array, pool: Engine, *, scatter: bool) -> list[Group]:
        """Without `scatter`, they can only give means."""
        is_given = np.isin(indices, self.given)
        others, groups = np.flatnonzero(~is_given), []
        if len(others):
            fitted = self._groups(indices[others], pool, scatter)
            groups = [group._replace(places=others[group.places]) for group in fitted]
        if is_given.any():
            order = np.argsort(self.given)
            known = Known(order[np.searchsorted(self.given[order], indices[is_given])])
            groups.append(Group(np.flatnonzero(is_given), known, len(self.designs)))
        return groups

    @abstractmethod
    def fit(self, responses: list[tuple[Array, Admissible]], pool: Engine) -> list[Responder]:
        """Fit each of several (rows, 1) responses, which need not be columns."""

    @abstractmethod
    def _groups(self, indices: Array, pool: Engine, scatter: bool) -> list[Group]: ...


class KernelEstimator(Estimator):
    def fit(self, responses: list[tuple[Array, Admissible]], pool: Engine) -> list[Responder]:
        return [_weigh(self.support.inputs, self.n_training, *response) for response in responses]

    def _groups(self, indices: Array, pool: Engine, scatter: bool) -> list[Group]:
        weigh = partial(_weigh_columns, self.support.inputs, self.n_training)
        return [Group(at, partial(weigh, indices[at]), len(self.designs)) for at in self.rows.blocks(indices)]


def _weigh(inputs: Array, families: int, values: Array, admissible: Admissible) -> Responder:
    return KernelResponse(inputs, values[0], Atoms(values - values[0]), admissible, families)


def _weigh_columns(inputs: Array, families: int, indices: Array, rows: Rows) -> Responder:
    return _weigh(inputs, families, *rows.take(indices))


class ProcessEstimator(Estimator):
    """A column is tuned alone, unless its field or table is wider than `widest`: those share their tuning.

    That depends on the data, not on the question, so an answer never changes with what else is asked.
    """

    def __init__(self, rows: Rows, given: Array, n_training: int, columns: Columns, widest: float) -> None:
        super().__init__(rows, given, n_training)
        self.columns = columns
        self.is_wide = np.array([len(part) > widest for part in columns.parts])
        self.sites = Sites(self.support.inputs, n_training, one_length=self.support.axes is not None)
        self.alone: dict[int, Response] = {}
        self.shared: dict[int, tuple[Regression, Summary]] = {}

    def fit(self, responses: list[tuple[Array, Admissible]], pool: Engine) -> list[Responder]:
        return [*self._fit([(*response, None) for response in responses], pool, scatter=True)]

    def _fit(self, items: list[tuple], pool: Engine, scatter: bool) -> list[Response]:
        return pool.map(_fit_alone, items, self.sites, scatter, label="Fitting")

    def _groups(self, indices: Array, pool: Engine, scatter: bool) -> list[Group]:
        parts = self.columns.locate(indices)[0]
        narrow = np.flatnonzero(~self.is_wide[parts])
        self._fit_missing(np.unique(indices[narrow]).tolist(), pool, scatter)
        groups = []
        for place in narrow:
            response = self.alone[indices[place]]
            neighbours = response.scatter.neighbours if response.scatter else len(self.designs)
            groups.append(Group(np.array([place]), response, neighbours))
        for part in np.unique(parts[self.is_wide[parts]]).tolist():
            regression, summary = self._tuned_for(part, pool, scatter)
            members = np.flatnonzero(parts == part)
            for places in (members[block] for block in self.rows.blocks(indices[members])):
                fit = partial(_fit_block, regression, None if scatter else summary, indices[places])
                groups.append(Group(places, fit, regression.neighbours))
        return groups

    def _fit_missing(self, indices: list[int], pool: Engine, scatter: bool) -> None:
        items = {}
        for index in indices:
            known = self.alone.get(index)
            if not known or (scatter and not known.scatter):
                items[index] = (*self.rows.take(np.array([index])), known and known.surface.features.covariance)
        if items:
            self.alone.update(zip(items, self._fit(list(items.values()), pool, scatter), strict=True))

    def _tuned_for(self, part: int, pool: Engine, scatter: bool) -> tuple[Regression, Summary]:
        if part not in self.shared:
            everything = np.arange(len(self.columns))
            members = np.setdiff1d(everything[self.columns.locate(everything)[0] == part], self.given)
            values = self.rows.take(members[spread_rows(len(members), _TUNING_COLUMNS)])[0]
            regression = pool.once(Regression, self.sites, values)
            self.shared[part] = regression, regression.smoother.summarise(self.rows.latent, expandable=True)
        regression, summary = self.shared[part]
        if scatter and not regression.noise_smoother:
            self.shared[part] = pool.once(regression.with_scatter), summary
        return self.shared[part]


def _fit_alone(item: tuple[Array, Admissible, Covariance | None], sites: Sites, scatter: bool) -> Response:
    values, admissible, covariance = item
    regression = Regression(sites, values, covariance)
    return (regression.with_scatter() if scatter else regression).respond(values, admissible)


def _fit_block(regression: Regression, summary: Summary | None, indices: Array, rows: Rows) -> Responder:
    """With the latent rows' `summary`, the means are fitted without expanding a single row."""
    if summary is None or (not rows.are_data and rows.shaping.covers(indices).any()):
        return regression.respond(*rows.take(indices))
    modes = rows.basis.take(indices)
    surface = regression.smoother.fit(summary.expand(modes.mean, modes.vectors))
    return Response(surface, Admissible.of(rows.shaping, indices, modes.low, modes.high), modes.std)
