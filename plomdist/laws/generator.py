"""Choosing a law on held-out rows, and joining it to the rules that every row obeys."""

from dataclasses import dataclass, field, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.choice import LEARNED_LAWS, choose_law
from plomdist.laws.failing import FailingLaw, chance_of_failing, fit_failing_law
from plomdist.laws.law import Law, Training
from plomdist.laws.reduced.diffusion import DiffusionBasis
from plomdist.laws.reduced.reduced_law import PaperSettings, fit_reduced_law
from plomdist.laws.weighting import with_weights
from plomdist.reduction.domains import dithered, without_repeats
from plomdist.reduction.scalars import Declared, Scalars, find_scalars

LAWS = ("auto", "reduced", *LEARNED_LAWS)


def check_law(law: str, *, has_weights: bool, has_failures: bool, has_suggested: bool) -> None:
    if has_suggested and law not in ("auto", "regression"):
        raise PlomError(
            f'law="{law}" cannot keep suggested runs out of the inputs\' law. Leave law, and the options of the '
            "papers' law, at their defaults; or drop the column `suggested`, to learn from all runs alike."
        )
    if (has_weights and law == "reduced") or (has_failures and law not in ("auto", "regression")):
        raise PlomError(
            f'law="{law}" takes no {"failed runs" if has_failures else "weights"}. Leave law, and the options of the '
            "papers' law, at their defaults."
        )


@dataclass(frozen=True)
class Generator:
    law: Law
    scalars: Scalars
    reason: str = ""  # why this law, if several were compared
    failing: FailingLaw | None = None  # the law itself, before any weights, if runs may fail

    @property
    def is_linear(self) -> bool:
        """Whether a row's coordinates are its germ."""
        return self.law.is_linear and not self.scalars.domains

    def chance_of_failing(self, coordinates: Array) -> Array:
        """(M,) for rows with these inputs."""
        assert self.failing
        return chance_of_failing(self.failing, self.scalars.variables(coordinates[:, : len(self.scalars.domains)]))

    def rows(self, germs: Array) -> tuple[Array, Array | None]:
        """The (M, D) coordinates of these germs and, if any break a rule, a mask of those that do not."""
        variables, free = self.law.lift(germs), len(self.scalars.free)
        if not self.scalars.domains:
            return variables.astype(np.float32, copy=False), None
        table, possible = self.scalars.table(variables[:, :free])
        coordinates = np.empty((len(germs), table.shape[1] + variables.shape[1] - free))
        coordinates[:, : table.shape[1]], coordinates[:, table.shape[1] :] = table, variables[:, free:]
        return coordinates, None if possible.all() else possible


@dataclass(frozen=True)
class Recipe:
    """All that decides a generator but its training rows."""

    law: str  # one of LAWS
    declared: Declared
    variances: Array  # of the components
    paper: PaperSettings
    diffusion: DiffusionBasis | None = None  # of all the training rows, if it is known
    timing: dict[str, float] = field(default_factory=dict)
    reshaped: Array | None = None  # scalars that constraints lead beyond the rows; then all tails are longer
    weights: Array | None = None  # (N,), of the training rows
    failure: tuple[int, Array] | None = None  # among the scalars: the flag, and those that failed runs have too
    suggested: Array | None = None  # (N,), as in `Training`

    def fit(self, coordinates: Array, pool: Engine) -> Generator:
        """To (N, D) coordinates: the scalars' values, and then the components."""
        has_weights, has_suggested = self.weights is not None, self.suggested is not None
        check_law(self.law, has_weights=has_weights, has_failures=bool(self.failure), has_suggested=has_suggested)
        if self.law == "reduced" and not len(self.declared.low):
            scalars, training = Scalars([], np.zeros(0, np.int64)), Training(coordinates, [], self.variances)
        else:
            scalars, training = pool.once(self._training, coordinates)
        generator = self._unweighted(scalars, training, len(coordinates), pool)
        if self.weights is None:
            return generator
        drawn = training.drawn_rows
        return replace(generator, law=pool.once(with_weights, generator.law, training.take(drawn), self.weights[drawn]))

    def _unweighted(self, scalars: Scalars, training: Training, n_rows: int, pool: Engine) -> Generator:
        if self.failure and self.failure[0] in scalars.free:
            flag, known = (np.flatnonzero(np.isin(scalars.free, places)) for places in self.failure)
            failing = fit_failing_law(training, int(flag[0]), known, pool)
            return Generator(failing, scalars, failing=failing)
        if self.law == "reduced":
            is_known = self.diffusion and not scalars.domains and len(self.diffusion.vectors) == n_rows
            diffusion = self.diffusion if is_known else None
            return Generator(fit_reduced_law(training, self.paper, diffusion, self.timing, pool), scalars)
        if self.law in LEARNED_LAWS:
            return Generator(LEARNED_LAWS[self.law](training, pool), scalars)
        law, reason = choose_law(training, pool)
        return Generator(law, scalars, reason)

    def loosened(self, reshaped: Array, freed: Array) -> "Recipe":
        """With longer tails, a normal law for the scalars at the places `reshaped`, and no guess about the `freed`."""
        return replace(self, declared=self.declared.without_guesses(freed), reshaped=reshaped)

    def _training(self, coordinates: Array) -> tuple[Scalars, Training]:
        table, components = np.split(coordinates, [len(self.declared.low)], axis=1)
        rows = without_repeats(table if table.size else components[:, :8].round(6))
        rows = rows if self.weights is None else np.arange(len(table))
        scalars = find_scalars(table[rows], self.declared)
        variables = scalars.variables(table[rows])
        inputs = self.declared.inputs
        inputs = None if inputs is None else np.flatnonzero(np.isin(scalars.free, inputs))
        domains = scalars.variable_domains(variables)
        for place in np.flatnonzero(self.declared.continuous[scalars.free]):
            variables[:, place] = dithered(variables[:, place], domains[place])
        for place in np.flatnonzero(np.isin(scalars.free, () if self.reshaped is None else self.reshaped)):
            domains[place] = replace(domains[place], normal=domains[place].is_continuous)
        variables = np.hstack([variables, components[rows]])
        suggested = None if self.suggested is None else self.suggested[rows]
        return scalars, Training(variables, domains, self.variances, inputs, self.reshaped is not None, suggested)
