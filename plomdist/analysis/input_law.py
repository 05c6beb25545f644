"""Which columns are a simulator's inputs, and their law as marginals joined by a Gaussian copula."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr, ndtri
from scipy.stats import qmc, rankdata

from plomdist.analysis.conditional.derived import Derived, Outputs
from plomdist.analysis.conditional.points import given_columns
from plomdist.analysis.conditional.runs import Runs
from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.linalg import matrix_power
from plomdist.results.samples import Samples

MOST_INPUTS = 100
_MOST_SAMPLES = 4096
_LARGEST_GAPS = {"uniform": 1.8, "normal": 1.15}  # Kolmogorov's √N D that true rows pass 997 times in 1,000
_QUADRATURE_NODES = 24


def model_inputs(learned: Samples, outputs: Any) -> Array:
    """The inputs that the model found or was told, less the columns that `outputs` names: the user knows better."""
    inputs, columns = learned.model.inputs_, learned.model.columns
    if outputs is None or isinstance(outputs, Derived) or callable(outputs) or columns.level(outputs):
        return inputs
    return inputs[~np.isin(inputs, columns.resolve(outputs))]


def chosen_inputs(learned: Samples, inputs: Any, outputs: Any) -> Array:
    """The indices of `inputs`, or for None the model's."""
    indices = model_inputs(learned, outputs) if inputs is None else given_columns(learned.model.columns, inputs)
    if not len(indices):
        raise PlomError(
            "No inputs were found in the data. Name the columns that are set before each run, with inputs= (--inputs)."
        )
    if len(indices) > MOST_INPUTS:
        raise PlomError(
            f"There are {len(indices):,} inputs, and the limit is {MOST_INPUTS}. Name fewer with inputs= (--inputs)."
        )
    return indices


def chosen_outputs(runs: Runs, outputs: Any, inputs: Array) -> Outputs:
    """`outputs`, or for None every column of numbers that is not among `inputs`."""
    flag = (runs.columns.failure or ())[:1]
    others = np.setdiff1d(np.arange(len(runs.columns)), [*inputs, *runs.columns.categories, *flag])
    chosen = Outputs(others if outputs is None else outputs, runs)
    if not len(chosen):
        raise PlomError("No column is left as an output. Name one with outputs= (--outputs), or name fewer inputs.")
    runs.columns.refuse_masked(chosen.indices)
    if np.isin(flag, chosen.indices).any():
        raise PlomError(
            f"This analysis is of the runs that do not fail, so {runs.columns.label(*flag)!r} is no output of it. "
            "For the probability of failure, take that column's conditional mean, with given or `plomdist predict`."
        )
    return chosen


@dataclass(frozen=True)
class InputMarginal:
    """One input's law: a family on the input or its logarithm, or else the rows' own quantiles."""

    family: str  # "uniform", "normal", "rows" or "levels"
    parameters: Array  # the two ends; the mean and standard deviation; or the sorted rows
    is_logarithmic: bool = False

    @classmethod
    def of(cls, values: Array) -> "InputMarginal":
        """The likeliest family that the rows do not refute. Designs are mostly drawn from these."""
        ordered, count = np.sort(values), len(values)
        if 2 * len(np.unique(ordered)) <= count:
            return cls("levels", ordered)
        best, most = cls("rows", ordered), -np.inf
        for is_logarithmic in (False, True)[: 1 + (ordered[0] > 0)]:
            own = np.log(ordered) if is_logarithmic else ordered
            room, mean, std = np.ptp(own) / (count - 1), own.mean(), own.std(ddof=1)
            low, high = own[0] - room, own[-1] + room
            low = max(low, 0) if own[0] >= 0 and not is_logarithmic else low
            for family, parameters, shares, entropy in (
                ("uniform", (low, high), (own - low) / (high - low), np.log(high - low)),
                ("normal", (mean, std), ndtr((own - mean) / std), np.log(std * np.sqrt(2 * np.pi)) + 0.5),
            ):
                gap = abs(shares - (np.arange(count) + 0.5) / count).max() + 0.5 / count
                likelihood = -count * entropy - (own.sum() + 1 if is_logarithmic else 0)
                if gap * np.sqrt(count) < _LARGEST_GAPS[family] and likelihood > most:
                    best, most = cls(family, np.array(parameters), is_logarithmic), likelihood
        return best

    def at(self, scores: Array) -> Array:
        """The quantiles at standard normal `scores`."""
        if self.family in ("rows", "levels"):
            return np.quantile(
                self.parameters, ndtr(scores), method="hazen" if self.family == "rows" else "inverted_cdf"
            )
        first, second = self.parameters
        values = first + (second * scores if self.family == "normal" else (second - first) * ndtr(scores))
        return np.exp(values) if self.is_logarithmic else values

    def quadrature(self) -> tuple[Array, Array]:
        """Values, and weights that sum to 1, for means under this law."""
        if self.family in ("rows", "levels"):
            values, counts = np.unique(self.parameters, return_counts=True)
            return values, counts / counts.sum()
        nodes, weights = (hermite_e.hermegauss if self.family == "normal" else legendre.leggauss)(_QUADRATURE_NODES)
        return self.at(nodes if self.family == "normal" else ndtri((nodes + 1) / 2)), weights / weights.sum()


@dataclass(frozen=True)
class InputLaw:
    marginals: list[InputMarginal]
    correlation: Array  # (d, d) of the normal scores; 0 between groups that the rows show no link between

    @classmethod
    def of(cls, learned: Samples, inputs: Array) -> "InputLaw":
        """That of the samples under constraints or weights, and else of the runs. Failed and suggested ones aside."""
        rows = Runs(learned.without_suggested.survivors, _MOST_SAMPLES if learned.is_reweighed else None)
        return cls.of_rows(rows.values(inputs))

    @classmethod
    def of_rows(cls, rows: Array) -> "InputLaw":
        scores = ndtri((rankdata(rows, axis=0) - 0.5) / len(rows))
        scores -= scores.mean(axis=0)
        scores /= np.where(np.ptp(rows, axis=0) > 0, np.linalg.norm(scores, axis=0), np.inf)
        correlation = scores.T @ scores
        chance = -ndtri(0.002 / rows.shape[1] ** 2) / np.sqrt(len(rows))
        groups = connected_components(abs(correlation) > np.tanh(chance))[1]
        correlation *= 0.9999 * (groups[:, None] == groups)
        np.fill_diagonal(correlation, 1)
        return cls([InputMarginal.of(column) for column in rows.T], correlation)

    @property
    def is_dependent(self) -> Array:
        """(d,) whether each input depends on another."""
        return np.count_nonzero(self.correlation, axis=0) > 1

    def scores(self, count: int, copies: int, seed: int) -> Array:
        """(copies, count, d) independent sets of evenly spread normal scores. `count` is a power of 2."""
        shares = qmc.Sobol(copies * len(self.marginals), rng=seed).random(count)
        normal = ndtri(np.clip(shares, 1e-9, 1 - 1e-9)).reshape(count, copies, -1).transpose(1, 0, 2)
        return normal @ matrix_power(self.correlation, 0.5)

    def at(self, scores: Array) -> Array:
        """(P, d) inputs in the user's units, from normal `scores` (P, d)."""
        return np.column_stack([marginal.at(own) for marginal, own in zip(self.marginals, scores.T, strict=True)])
