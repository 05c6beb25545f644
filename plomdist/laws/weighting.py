"""The law of weighted rows: that of the rows as they are, times their weight as a function of the variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plomdist.arrays import Array
from plomdist.laws.chain.link import Link
from plomdist.laws.chain.link_fit import LinkPlan, fit_link
from plomdist.laws.chain.parents import Screen
from plomdist.laws.law import Law, Training
from plomdist.laws.noise import Noise
from plomdist.laws.scale import Scale
from plomdist.reduction.domains import Domain

_PARENT_COMPONENTS, _MOST_PARENTS = 12, 8
# Of the greatest weight. Importance weights are smooth however small they get; others' smallest would only mislead.
_FLOORS = (1e-300, 1e-4)
_TRIAL_ROWS = 20_000
_MOST_MISFIT = 3.0  # standard errors
_TILE_NUMBERS = 1 << 21


@dataclass(frozen=True, kw_only=True)
class WeightedLaw(Law):
    """Germs of the `plain` law are kept with a chance of their row's weight over the greatest (rejection sampling)."""

    plain: Law
    link: Link  # gives the logarithm of the weight, standardised
    scales: list[Scale]
    greatest: float  # of those logarithms
    spread: float  # by which they were divided
    kept_share: float = 1.0

    def lift(self, germs: Array) -> Array:
        return self.plain.lift(germs)

    def germs(self, seed: list[int], count: int) -> Array:
        parts: list[Array] = []
        while (lacking := count - sum(map(len, parts))) > 0:
            size = int(min(1.2 * lacking / self.kept_share + 16, _TILE_NUMBERS // (self.germ_size + 16)))
            drawn = self.plain.germs([*seed, len(parts), 1], size)
            cuts = np.random.default_rng([*seed, len(parts), 2]).standard_exponential(size)
            parts.append(drawn[-self.log_weights(self.plain.lift(drawn), [*seed, len(parts), 3]) < cuts])
        return np.vstack(parts)[:count]

    def germ_log_weights(self, germs: Array, seed: list[int]) -> Array:
        return self.log_weights(self.lift(germs), seed)

    def with_own_errors(self) -> Law:
        return replace(self, plain=self.plain.with_own_errors())

    def log_weights(self, variables: Array, seed: list[int]) -> Array:
        """(M,) logarithms of the weights of (M, D) rows, over the greatest weight."""
        predictors = np.hstack([self.scales[place].as_predictor(variables[:, place]) for place in self.link.parents])
        noise = Noise(seed).draw(len(variables), 1)[:, : len(self.link.sizes)]
        return np.minimum(self.link.coordinates(predictors, noise)[:, 0] - self.greatest, 0) * self.spread


def with_weights(law: Law, training: Training, weights: Array) -> Law:
    """The first candidate that has the rows' weighted means and spreads, or else the nearest.

    That is `law` itself if no variable tells of the weights, (N,), on held-out rows.
    """
    domains = training.domains + [Domain()] * min(len(training.variances), _PARENT_COMPONENTS)
    scales = [Scale.of(values, domain) for values, domain in zip(training.variables.T, domains, strict=False)]
    drawn = law.lift(law.germs([0], _TRIAL_ROWS))
    rows, trial = (_encoded(scales, variables) for variables in (training.variables, drawn))
    best, least = law, np.inf
    for candidate in _candidates(law, training, scales, weights) if np.ptp(weights) > 1e-9 else ():
        own = np.exp(candidate.log_weights(drawn, [0]))
        misfit = max(_misfit(rows, weights, trial, own), _MOST_MISFIT)
        # A regression that leaves much of the weights unexplained would blur them.
        if (loss := misfit * (0.1 + candidate.link.unexplained)) < 0.8 * least:
            best, least = replace(candidate, kept_share=max(float(own.mean()), 1e-6)), loss
        if least < 0.12 * _MOST_MISFIT:
            break
    return best


def _candidates(law: Law, training: Training, scales: list[Scale], weights: Array) -> Iterator[WeightedLaw]:
    """Those with the fewest parents come first: a prediction that is given all the parents needs no weights."""
    shared = {name: getattr(law, name) for name in ("name", "germ_size", "score", "inputs", "groups")}
    places, inputs = list(range(len(scales))), law.inputs.tolist()[: 2 * _MOST_PARENTS]
    for floor in _FLOORS[: 1 + (weights.min() < _FLOORS[1] * weights.max())]:
        logs = np.log(np.maximum(weights / weights.max(), floor))
        scores = (logs - logs.mean()) / logs.std()
        screen = Screen(np.column_stack([_encoded(scales, training.variables), scores]), len(scales))
        telling = set(screen.parents(np.array([len(scales)]), [], places, _MOST_PARENTS))
        extended = replace(training, variables=np.column_stack([training.variables, scores]))
        trials = (telling.intersection(inputs), inputs, telling, telling.union(inputs), places[: 2 * _MOST_PARENTS])
        for parents in dict.fromkeys(tuple(sorted(trial)) for trial in trials if trial):
            link = fit_link(LinkPlan(np.array([training.variables.shape[1]]), list(parents), []), extended, scales).link
            if link.predictor:
                yield WeightedLaw(
                    **shared,
                    has_normal_germs=False,
                    keeps_moments=False,
                    weighed_by=np.array(parents),
                    plain=law,
                    link=link,
                    scales=scales,
                    greatest=float(scores.max()),
                    spread=float(logs.std()),
                )


def _encoded(scales: list[Scale], variables: Array) -> Array:
    return np.column_stack([scale.encode(values) for scale, values in zip(scales, variables.T, strict=False)])


def _misfit(rows: Array, weights: Array, drawn: Array, drawn_weights: Array) -> float:
    """The largest gap between the weighted means, or mean distances from them, in the rows' standard errors."""
    shares = weights / weights.sum()
    mean = shares @ rows
    own, theirs = (np.hstack([values, abs(values - mean)]) for values in (rows, drawn))
    errors = np.sqrt(shares @ (own - shares @ own) ** 2 * (shares @ shares)) + 1e-9
    return float((abs(drawn_weights @ theirs / max(drawn_weights.sum(), 1e-300) - shares @ own) / errors).max())
