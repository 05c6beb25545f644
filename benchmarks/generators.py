"""The generators that quality.py scores.

Each takes the training rows, the problem and a seed, and fits. It returns a function from a count to that many rows.
"""

import numpy as np
import scores

import plomdist


def _plomdist(rows, seed, **settings):
    model = plomdist.PLoM(**settings).fit(rows, engine=1)
    return lambda count: model.sample(count, seed=seed, engine=1).to_numpy()


def default(rows, problem, seed):
    return _plomdist(rows, seed)


def declared(rows, problem, seed):
    return _plomdist(rows, seed, inputs=list(problem.inputs) or None)


def reduced(rows, problem, seed):
    return _plomdist(rows, seed, law="reduced")


def bootstrap(rows, problem, seed):
    return lambda count: np.random.default_rng(seed).choice(rows, count)


def jitter(rows, problem, seed):
    return lambda count: scores.jitter(rows, count, np.random.default_rng(seed))


def truth(rows, problem, seed):
    """Fresh true rows: the best that any generator can score."""
    return lambda count: problem.draw(count, np.random.default_rng([seed, 1]))


GENERATORS = {
    "plomdist": default,
    "declared": declared,
    "reduced": reduced,
    "bootstrap": bootstrap,
    "jitter": jitter,
    "truth": truth,
}
