"""A global search for a constrained minimum, and how far that minimum moves within the surfaces' errors."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import differential_evolution
from scipy.stats import qmc

from plomdist.arrays import Array

_INFEASIBLE, _UNSUPPORTED = 1e4, 1e8


def merit(terms: Array, excess: Array) -> Array:
    """One number that ranks designs: first supported, then feasible, then cheap.

    terms: (1 + constraints, ...), the objective and then the margins, each of a size near 1.
    """
    violation = np.minimum(np.maximum(terms[1:], 0).sum(axis=0), _INFEASIBLE)
    supported = np.where(violation > 0, _INFEASIBLE + violation, np.minimum(terms[0], _INFEASIBLE))
    return np.where(excess > 0, _UNSUPPORTED + excess, supported)


def scan(bounds: Array, count: int, rng: np.random.Generator) -> Array:
    """Evenly spread designs within `bounds` (d, 2)."""
    return bounds[:, 0] + qmc.LatinHypercube(len(bounds), rng=rng).random(count) * np.ptp(bounds, axis=1)


def around(design: Array, bounds: Array, count: int, rng: np.random.Generator) -> Array:
    """Designs at all distances from `design`, from a 300th of the range to a third."""
    distances = np.geomspace(0.003, 0.3, count)[:, None] * np.ptp(bounds, axis=1)
    return np.clip(design + distances * rng.standard_normal(distances.shape), *bounds.T)


def evolve(
    merit_of: Callable[[Array], Array], starts: Array, merits: Array, bounds: Array, rng: np.random.Generator
) -> Array:
    """Differential evolution, from the best of `starts` and from others spread down their ranking."""
    size = min(len(starts), 40 + 15 * len(bounds), 400)
    ranks = np.arange(size) + (np.linspace(0, 1, size) ** 4 * (len(starts) - size)).astype(int)
    chosen = np.argsort(merits, kind="stable")[ranks]
    found = differential_evolution(
        lambda designs: merit_of(designs.T),
        bounds,
        strategy="randtobest1bin",
        init=_descend_apart(merit_of, starts[chosen], merits[chosen], bounds, rng),
        recombination=0.9,
        maxiter=400,
        tol=0,
        atol=1e-6,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )
    return found.x


def _descend_apart(
    merit_of: Callable[[Array], Array], designs: Array, merits: Array, bounds: Array, rng: np.random.Generator
) -> Array:
    """Each design first sinks into its own basin, or evolution would flock to the widest, not the deepest."""
    steps = np.full((len(designs), 1), 0.1)
    for _ in range(min(20 * len(bounds), 150)):
        trials = np.clip(designs + steps * np.ptp(bounds, axis=1) * rng.standard_normal(designs.shape), *bounds.T)
        trial_merits = merit_of(trials)
        better = (trial_merits < merits)[:, None]
        designs, merits = np.where(better, trials, designs), np.minimum(trial_merits, merits)
        steps *= np.where(better, 1.4, 0.92)  # steady when one trial in five succeeds
    return designs
