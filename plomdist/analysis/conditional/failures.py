"""Predictions for runs that may fail: the chance of that, and the outputs of a run that does not."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from plomdist.analysis.conditional import questions
from plomdist.analysis.conditional.derived import Outputs
from plomdist.analysis.conditional.estimators import Estimator
from plomdist.analysis.conditional.given import NO_ARGUMENT, Conditional, band_score
from plomdist.analysis.conditional.runs import TILE_CELLS
from plomdist.arrays import Array, slices
from plomdist.engines import open_engine
from plomdist.laws.regression.logistic import fit_logistic
from plomdist.results.samples import Samples

_FARTHEST_SCORE = 2.5  # that the posterior's draws resolve
FEWEST_FAILURES = 0.1  # expected among the training runs; no rarer event can be told from them


def may_fail(learned: Samples, given: Array) -> bool:
    """Whether a run may fail, with the columns `given` known. It may not if those include an output."""
    failure = learned.model.columns.failure
    return failure is not None and failure.flag not in given and not failure.outputs[given].any()


class FailureChance:
    """The probability that a run fails, as a function of the columns that `estimator`, of all runs, is given."""

    def __init__(self, estimator: Estimator) -> None:
        runs, self._support = estimator.runs, estimator.support
        assert runs.columns.failure
        self.flag = runs.columns.failure.flag
        self._rows = self._support.frames[0].inputs, runs.values(np.array([self.flag]))[:, 0]
        self._fit = fit_logistic(*self._rows)
        self._repeats = max(len(runs) / runs.n_training, 1)
        self._least = FEWEST_FAILURES / runs.n_training

    def __call__(self, points: Array, score: float | None = None) -> Array:
        """(P,) at `points`, (P, d). With a normal `score`, a bound: that quantile of the posterior."""
        inputs = self._support.locate(points).inputs[0]
        logits = self._fit.logits(inputs)
        if score:
            stretch = max(abs(score) / _FARTHEST_SCORE, 1)
            for tile in slices(len(inputs), TILE_CELLS // self._draws.shape[1]):
                bound = np.quantile(self._fit.design(inputs[tile]) @ self._draws, ndtr(score / stretch), axis=1)
                logits[tile] += np.sign(score) * stretch * np.maximum(np.sign(score) * (bound - logits[tile]), 0)
        if score is None:
            return expit(logits)
        return np.clip(expit(logits), self._least * (score >= 0), 1 - self._least * (score <= 0))

    @cached_property
    def _draws(self) -> Array:
        return self._fit.posterior_draws(*self._rows, self._repeats)


class FailingConditional(Conditional):
    """Outputs are those of a run that does not fail, but a failure counts as exceeding any threshold.

    The mean of the column `failed` is the probability of failing.
    """

    counts_failures = True

    def __init__(self, learned: Samples, columns: Any, points: Any, **options: Any) -> None:
        super().__init__(learned.survivors, columns, points, **options)
        self._all_runs = Conditional(learned, columns, points, **options)
        with open_engine(self._engine):
            self._chance = FailureChance(self._all_runs._estimator)

    def at(self, points: Any) -> "FailingConditional":
        moved: Any = super().at(points)
        moved._all_runs = self._all_runs.at(points)
        return moved

    def mean(self, columns: Any = None) -> Array:
        return np.where(self._is_flag(columns), self._failing(), super().mean(columns))

    def std(self, columns: Any = None) -> Array:
        failing = self._failing()
        return np.where(self._is_flag(columns), np.sqrt(failing * (1 - failing)), super().std(columns))

    def standard_error(self, columns: Any = None) -> Array:
        error = (self._failing(1) - self._failing(-1)) / 2
        return np.where(self._is_flag(columns), error, super().standard_error(columns))

    def quantile(self, columns: Any, levels: Any) -> Array:
        quantiles = super().quantile(columns, levels)
        return np.where(self._is_flag(columns), np.add.outer(levels, self._failing()) > 1, quantiles)

    def exceedance(self, columns: Any, threshold: Any) -> Array:
        return self._or_failing(super().exceedance(columns, threshold), columns, threshold, None)

    def exceedance_band(self, columns: Any, threshold: Any, level: float = 0.9) -> tuple[Array, Array]:
        (low, high), score = super().exceedance_band(columns, threshold, level), band_score(level)
        return self._or_failing(low, columns, threshold, -score), self._or_failing(high, columns, threshold, score)

    def sample(self, columns: Any, count: int, seed: int = 0) -> Array:
        draws = super().sample(columns, count, seed)
        failed = np.random.default_rng([seed, 1]).random((*draws.shape[:2], 1)) < self._failing()[:, None]
        draws = np.where(failed & self._outputs(columns).are_lost, np.nan, draws)
        return np.where(self._is_flag(columns), failed, draws)

    def _failing(self, score: float | None = None) -> Array:
        """(P, 1) probabilities of failing, or a bound `score` standard errors above them."""
        return self._chance(self.points, score)[:, None]

    def _or_failing(self, chances: Array, columns: Any, threshold: Any, score: float | None) -> Array:
        failing, outputs = self._failing(score), self._outputs(columns)
        thresholds = self._thresholds(threshold, len(outputs), 1)[:, 0]
        chances = np.where(outputs.are_lost, failing + (1 - failing) * chances, chances)
        return np.where(self._is_flag(columns) & (thresholds >= 0) & (thresholds < 1), failing, chances)

    def _is_flag(self, columns: Any) -> Array:
        outputs = self._outputs(columns)
        return np.zeros(len(outputs), bool) if outputs.derived else outputs.indices == self._chance.flag

    def _ask(
        self, statistic: questions.Statistic, outputs: Outputs, argument: Array = NO_ARGUMENT, *, each: bool = False
    ) -> Array:
        """What failed runs have too is regressed on all runs."""
        lost = outputs.are_lost
        if not lost.any():
            outputs = self._all_runs._outputs(outputs.derived or outputs.indices)
            return self._all_runs._ask(statistic, outputs, argument)
        answers = super()._ask(statistic, outputs, argument)
        if not lost.all():
            others = self._all_runs._outputs(outputs.indices[~lost])
            answers[..., ~lost] = self._all_runs._ask(statistic, others, argument[..., ~lost] if each else argument)
        return answers
