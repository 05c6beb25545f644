"""Fitting conditional distributions to a learned set: on which rows, what columns share, and where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plomdist.analysis.conditional.admissible import Admissible
from plomdist.analysis.conditional.derived import Outputs
from plomdist.analysis.conditional.input_frames import Frame, candidate_frames
from plomdist.analysis.conditional.nadaraya_watson import KernelResponse
from plomdist.analysis.conditional.responder import Known, Responder
from plomdist.analysis.conditional.response import Response
from plomdist.analysis.conditional.runs import BlockReader, Runs
from plomdist.analysis.conditional.support import Support
from plomdist.analysis.conditional.tuning import Coordinates, Sites, Tuning
from plomdist.analysis.conditional.warping import ColumnWarps
from plomdist.arrays import Array
from plomdist.constraints.sensors import SensorNoise
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.regression.covariance import spread_rows
from plomdist.results.samples import Samples

_METHODS = ("process", "kernel")
_WIDEST_TUNED_ALONE = {"auto": 256, "each": np.inf, "shared": 0}
_FEWEST_ROWS = 5
_MOST_SAMPLES, _SAMPLES_PER_RUN = 4096, 16
_TUNING_COLUMNS = 32

Readers = dict[bool, BlockReader]  # by whether they read the training runs


class Group(NamedTuple):
    """Outputs that are answered together."""

    places: Array  # among the outputs
    fit: Callable[[Readers], Any]  # returns a Responder; a block of a field is fitted by the task that uses it
    neighbours: int


class Estimator(ABC):
    """The other columns of `runs` as functions of the columns `given`, which are read with `noise`.

    A column is fitted alone, unless its field or table is wider than `widest`: those share their tuning.
    That depends on the data, not on the question, so an answer never changes with what else is asked.
    """

    support: Support

    def __init__(self, runs: Runs, given: Array, noise: SensorNoise | None, widest: float) -> None:
        if len(runs) < _FEWEST_ROWS:
            remedy = "Learn from more rows" if runs.are_training else "Draw more samples"
            raise PlomError(f"Conditioning needs {_FEWEST_ROWS} rows, and there are {len(runs)}. {remedy}.")
        self.runs, self.given = runs, given
        self.designs, self.admissible = runs.take(given)
        self._is_wide = np.array([len(part) > widest for part in runs.columns.parts])
        self.exact = given
        if noise:
            self.designs, self.admissible = noise.added_to(self.designs), Admissible.anything(len(given))
            self.exact = given[noise.is_exact]

    @property
    def readers(self) -> Readers:
        return {self.runs.are_training: self.runs.reader}

    def groups(self, outputs: Outputs, pool: Engine, *, scatter: bool = True) -> list[Group]:
        """`outputs`, split into groups that share a fit. Without `scatter`, those may give nothing but means."""
        if outputs.derived:
            return self._derived_groups(outputs, pool)
        is_exact = np.isin(outputs.indices, self.exact)
        blocks = self._blocks(outputs.indices, np.flatnonzero(~is_exact))
        groups = self._column_groups(outputs.indices, blocks, pool, scatter)
        order = np.argsort(self.given)
        for places in self._blocks(outputs.indices, np.flatnonzero(is_exact)):
            coordinates = order[np.searchsorted(self.given[order], outputs.indices[places])]
            groups.append(Group(places, partial(_ready, Known(coordinates)), len(self.runs)))
        return groups

    def responders(self, outputs: Outputs, pool: Engine) -> list[Responder]:
        """One for each output, in this process. The estimator must tune each column alone."""
        groups = sorted(self.groups(outputs, pool), key=lambda group: group.places[0])
        return [group.fit(self.readers) for group in groups]

    def tuning_sets(self, outputs: Outputs) -> tuple[list[Array], list[int], list[Array]]:
        """Blocks of places among `outputs`; for each, the number of the set that tunes it; and those sets' values."""
        if outputs.derived:
            blocks = list(np.arange(len(outputs))[:, None])
            return blocks, list(range(len(blocks))), [outputs.values[:, block] for block in blocks]
        blocks = self._blocks(outputs.indices, np.arange(len(outputs)))
        leaders = outputs.indices[[block[0] for block in blocks]]
        parts = self.runs.columns.locate(leaders)[0]
        keys, owners = np.unique(np.where(self._is_wide[parts], -1 - parts, leaders), return_inverse=True)
        sets = [self._probes(-1 - key) if key < 0 else np.array([key]) for key in keys.tolist()]
        return blocks, owners.tolist(), [self.runs.values(indices) for indices in sets]

    def representatives(self, indices: Array) -> Array:
        """A few of `indices` from each field or table."""
        parts = self.runs.columns.locate(indices)[0]
        members = [indices[parts == part] for part in np.unique(parts)]
        return np.concatenate([own[spread_rows(len(own), _TUNING_COLUMNS)] for own in members])

    def _probes(self, part: int) -> Array:
        """A few columns that stand for a wide field or table. None is given, unless all are."""
        everything = np.arange(len(self.runs.columns))
        members = everything[self.runs.columns.locate(everything)[0] == part]
        others = np.setdiff1d(members[~self.runs.columns.masked(members)], self.given)
        return self.representatives(others if len(others) else members)

    def _blocks(self, indices: Array, places: Array) -> list[Array]:
        """`places` in `indices`, split into single columns, and blocks of one wide field or table."""
        parts = self.runs.columns.locate(indices[places])[0]
        blocks = list(places[~self._is_wide[parts], None])
        for part in np.unique(parts[self._is_wide[parts]]):
            members = places[parts == part]
            blocks += [members[block] for block in self.runs.blocks(indices[members])]
        return blocks

    @abstractmethod
    def _column_groups(self, indices: Array, blocks: list[Array], pool: Engine, scatter: bool) -> list[Group]: ...

    @abstractmethod
    def _derived_groups(self, outputs: Outputs, pool: Engine) -> list[Group]: ...


def _ready(responder: Responder, readers: Readers) -> Responder:
    return responder


class KernelEstimator(Estimator):
    """Nadaraya and Watson's kernel weights on all the samples."""

    def __init__(self, runs: Runs, given: Array, noise: SensorNoise | None, widest: float) -> None:
        super().__init__(runs, given, noise, widest)
        frame = Frame(self.designs, ColumnWarps(), runs.columns.categories_among(given))
        self.support = Support([frame])
        self._weigh = partial(KernelResponse.of, frame.inputs, runs.n_training)

    def _column_groups(self, indices: Array, blocks: list[Array], pool: Engine, scatter: bool) -> list[Group]:
        fit = partial(_fit_block, self._weigh, self.runs.are_training)
        return [Group(at, partial(fit, indices[at]), len(self.runs)) for at in blocks]

    def _derived_groups(self, outputs: Outputs, pool: Engine) -> list[Group]:
        places = np.arange(len(outputs))[:, None]
        responses = [self._weigh(outputs.values[:, at], _admissible_for(outputs.values[:, at])) for at in places]
        return [Group(at, partial(_ready, own), len(self.runs)) for at, own in zip(places, responses, strict=True)]


class ProcessEstimator(Estimator):
    """Gaussian-process regressions in warped coordinates. They are kept for later questions."""

    def __init__(self, runs: Runs, given: Array, noise: SensorNoise | None, widest: float) -> None:
        super().__init__(runs, given, noise, widest)
        self.support = Support(candidate_frames(self.designs, self.admissible, runs.columns.categories_among(given)))
        self.sites = [Sites(frame.inputs, runs.n_training, one_length=frame.is_wide) for frame in self.support.frames]
        self.training = None if runs.are_training else ProcessEstimator(Runs(runs.learned), given, noise, widest)
        self._alone: dict[int | bytes, tuple[Coordinates, Response]] = {}  # by a column's index, or a function's values
        self._shared: dict[int, Tuning] = {}  # by field or table

    @property
    def readers(self) -> Readers:
        return super().readers | (self.training.readers if self.training else {})

    def _column_groups(self, indices: Array, blocks: list[Array], pool: Engine, scatter: bool) -> list[Group]:
        groups = self._fit_blocks(indices, blocks, pool, scatter)
        if self.training and scatter:
            return self._floored(groups, self.training._fit_blocks(indices, blocks, pool, scatter))
        return groups

    def _derived_groups(self, outputs: Outputs, pool: Engine) -> list[Group]:
        columns = [outputs.values[:, [place]] for place in range(len(outputs))]
        wanted: dict[int | bytes, Any] = {column.tobytes(): (column, _admissible_for(column)) for column in columns}
        self._fit_alone([*wanted], wanted.__getitem__, pool, scatter=True)
        groups = [self._group_alone(np.array([place]), column.tobytes()) for place, column in enumerate(columns)]
        if self.training:
            return self._floored(groups, self.training.groups(Outputs(outputs.derived, self.training.runs), pool))
        return groups

    def _floored(self, groups: list[Group], of_training: list[Group]) -> list[Group]:
        """Fits to samples, with at least the errors of the same fits to the training runs."""
        assert self.training
        fit = partial(_fit_both, self.training.support, self.designs)
        return [a._replace(fit=partial(fit, a.fit, b.fit)) for a, b in zip(groups, of_training, strict=True)]

    def _fit_blocks(self, indices: Array, blocks: list[Array], pool: Engine, scatter: bool) -> list[Group]:
        parts = self.runs.columns.locate(indices)[0]
        narrow = sorted({int(indices[places[0]]) for places in blocks if not self._is_wide[parts[places[0]]]})
        self._fit_alone(narrow, lambda index: self.runs.take(np.array([index])), pool, scatter)
        groups = []
        for places in blocks:
            if self._is_wide[parts[places[0]]]:
                tuning = self._tuning_of(int(parts[places[0]]), pool)
                fit = partial(_fit_block, partial(tuning.fit, scatter=scatter), self.runs.are_training, indices[places])
                groups.append(Group(places, fit, tuning.neighbours))
            else:
                groups.append(self._group_alone(places, int(indices[places[0]])))
        return groups

    def _fit_alone(self, keys: list[Any], take: Callable[[Any], tuple], pool: Engine, scatter: bool) -> None:
        items = {}
        for key in keys:
            choice, response = self._alone.get(key, (None, None))
            if not response or (scatter and not response.scatter):
                items[key] = (*take(key), choice)
        if items:
            fits = pool.map(_tune_and_fit, list(items.values()), self.sites, scatter, label="Fitting")
            self._alone.update(zip(items, fits, strict=True))

    def _group_alone(self, places: Array, key: int | bytes) -> Group:
        response = self._alone[key][1]
        neighbours = response.scatter.neighbours if response.scatter else len(self.runs)
        return Group(places, partial(_ready, response), neighbours)

    def _tuning_of(self, part: int, pool: Engine) -> Tuning:
        if part not in self._shared:
            self._shared[part] = pool.once(_tune_shared, self.sites, *self.runs.take(self._probes(part)))
        return self._shared[part]


def _admissible_for(values: Array) -> Admissible:
    """A function whose values (rows, 1) are all 0 or 1 is an indicator. Of any other, nothing is known."""
    if not np.isin(values, (0, 1)).all():
        return Admissible.anything(1)
    return Admissible(np.array([[0.0], [1.0]]), np.array([[0.0], [1.0]]), {0: np.array([0.0, 1.0])})


def _tune_shared(sites: list[Sites], values: Array, admissible: Admissible) -> Tuning:
    return Tuning(sites, values, admissible).with_scatter()


def _tune_and_fit(
    item: tuple[Array, Admissible, Coordinates | None], sites: list[Sites], scatter: bool
) -> tuple[Coordinates, Response]:
    values, admissible, choice = item
    tuning = Tuning(sites, values, admissible, choice)
    response = (tuning.with_scatter() if scatter else tuning).fit(values, admissible, scatter=scatter)
    return tuning.choice, response


def _fit_block(fit: Callable[..., Responder], are_training: bool, indices: Array, readers: Readers) -> Responder:
    return fit(*readers[are_training](indices))


def _fit_both(support: Support, points: Array, fit: Callable, fit_training: Callable, readers: Readers) -> Response:
    return fit(readers).no_surer_than(support, fit_training(readers), points)


def training_estimator(learned: Samples, inputs: Array, tuning: str = "auto") -> ProcessEstimator:
    """The simulator's own response to its `inputs` where it does not fail, which no constraint changes."""
    return ProcessEstimator(Runs(learned.survivors), inputs, None, _widest_tuned_alone(tuning))


def build_estimator(
    learned: Samples, given: Array, method: str = "process", tuning: str = "auto", noise: SensorNoise | None = None
) -> Estimator:
    """A regression of the training runs where those follow the samples' conditional law, and else of the samples.

    Constraints and weights reweigh the law by some columns, which changes nothing where those are all given.
    Likewise, suggested runs count only where all the inputs are given.
    """
    _check_choice("method", method, _METHODS)
    widest, exact = _widest_tuned_alone(tuning), given[noise.is_exact] if noise else given
    if method == "kernel":
        return KernelEstimator(Runs(learned, len(learned)), given, noise, widest)
    if not np.isin(learned.model.inputs_, exact).all():
        learned = learned.without_suggested
    runs, named = Runs(learned), learned.diagnostics.constrained_columns
    is_unknown = bool(learned.diagnostics.constraints) and not len(named)  # as in a store of format 1
    if is_unknown or not np.isin([*named, *learned.model.fitted.choice.weighed_by], exact).all():
        runs = Runs(learned, max(len(runs), min(_SAMPLES_PER_RUN * len(runs), _MOST_SAMPLES)))
    return ProcessEstimator(runs, given, noise, widest)


def _widest_tuned_alone(tuning: str) -> float:
    _check_choice("tuning", tuning, _WIDEST_TUNED_ALONE)
    return _WIDEST_TUNED_ALONE[tuning]


def _check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in tuple(choices):
        raise PlomError(f"There is no {name} {value!r}. Choose from {', '.join(map(repr, choices))}.")
