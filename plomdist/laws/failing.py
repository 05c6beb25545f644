"""The law of runs that may fail: the inputs, then whether the run fails, then the outputs of one that does not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from plomdist.arrays import Array
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.laws.chain.chain_fit import fit_chain_law
from plomdist.laws.chain.chain_law import ChainLaw
from plomdist.laws.law import Law, Training
from plomdist.laws.regression.logistic import Logistic, fit_logistic


@dataclass(frozen=True, kw_only=True)
class FailingLaw(Law):
    """A failed row takes the outputs of an unrelated run, which are never delivered."""

    inputs_law: ChainLaw  # of the variables `known` in every run, fitted to all runs
    chance: Logistic  # of failing, given those
    response: ChainLaw  # of all variables but the flag, fitted to the runs that did not fail
    known: Array
    flag: int

    def lift(self, germs: Array) -> Array:
        """A germ's first number decides failure, the next ones give the inputs, and the rest the outputs."""
        deciding, own, others = np.split(germs, [1, 1 + self.inputs_law.germ_size], axis=1)
        inputs, known = self.inputs_law.lift(own), (self.known - (self.known > self.flag)).tolist()
        failed = ndtr(-deciding[:, 0]) < self.chance(_predictors(self.inputs_law, inputs))
        variables = np.empty((len(germs), sum(len(link.columns) for link in self.response.links)), order="F")
        for link, coordinates in self.response.walk(others, variables):
            variables[:, link.columns] = link.variables(coordinates)
            if (place := int(link.columns[0])) in known:
                np.copyto(variables[:, place], inputs[:, known.index(place)], where=~failed)
        variables[:, known] = inputs
        return np.insert(variables, self.flag, failed, axis=1)

    def with_own_errors(self) -> Law:
        return replace(self, response=self.response.with_own_errors())


def chance_of_failing(law: FailingLaw, variables: Array) -> Array:
    """(M,) probabilities, for (M, k) rows of the scalars' variables."""
    return law.chance(_predictors(law.inputs_law, variables[:, law.known]))


def fit_failing_law(training: Training, flag: int, known: Array, pool: Engine) -> FailingLaw:
    """`flag` is the place, among the scalars, of a failed run's mark; `known` those of the inputs that all have."""
    if not len(known):
        raise PlomError(
            "The failed runs have no input of their own on which failing could depend: none that varies, and is not "
            "part of a field. Join a table of inputs, or leave those runs out with --missing drop-rows."
        )
    inputs, failed = training.variables[:, known], training.variables[:, flag]
    domains = [training.domains[place] for place in known]
    drawn = Training(inputs[training.drawn_rows], domains, np.zeros(0), np.arange(len(known)), training.open_ends)
    inputs_law = fit_chain_law(drawn, pool)
    rest = np.delete(np.arange(training.variables.shape[1]), flag)
    survivors = replace(
        training.take(failed == 0),
        variables=training.variables[failed == 0][:, rest],
        domains=[domain for place, domain in enumerate(training.domains) if place != flag],
        inputs=np.flatnonzero(np.isin(rest, known)),
    )
    response = fit_chain_law(survivors, pool)
    outputs = [np.setdiff1d(rest[group], known) for group in response.groups]
    return FailingLaw(
        name="regression",
        germ_size=1 + inputs_law.germ_size + response.germ_size,
        score=response.score,
        inputs=known,
        groups=[*(known[group] for group in inputs_law.groups), np.array([flag]), *filter(len, outputs)],
        inputs_law=inputs_law,
        chance=pool.once(fit_logistic, _predictors(inputs_law, inputs), failed),
        response=response,
        known=known,
        flag=flag,
    )


def _predictors(law: ChainLaw, inputs: Array) -> Array:
    return np.hstack([scale.as_predictor(values) for scale, values in zip(law.scales, inputs.T, strict=True)])
