"""The generators that quality.py scores.

Each takes the training rows, the problem and a seed, and fits. It returns a function from a count to that many rows.
A library is imported on first use, so that only those asked for need be installed.
"""

import numpy as np
import scores


def _plomdist(rows, seed, **settings):
    import plomdist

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


def pyplom(rows, problem, seed):
    import plom

    model = plom.PLoM(verbose=0, random_state=seed).fit(rows[:, varying := np.ptp(rows, axis=0) > 0])

    def sample(count):
        samples = np.tile(rows[0], (count, 1))
        samples[:, varying] = model.sample(-(-count // len(rows)))[:count]
        return samples

    return sample


def _has_levels(column):
    return len(np.unique(column)) <= len(column) / 4


def vine(rows, problem, seed):
    """A vine of parametric and kernel pair copulas, truncated by its own criterion, on the empirical marginals."""
    import pyvinecopulib as pv

    controls = pv.FitControlsVinecop(
        family_set=[*pv.itau, pv.tll], parametric_method="itau", select_trunc_lvl=rows.shape[1] > scores.WIDE
    )
    copula = pv.Vinecop.from_data(pv.to_pseudo_obs(rows, ties_method="random", seeds=[seed]), controls)

    def quantiles(column, levels):
        return np.quantile(column, levels, method="inverted_cdf" if _has_levels(column) else "linear")

    return lambda count: np.column_stack(list(map(quantiles, rows.T, copula.sample(count, seeds=[seed]).T)))


def trees(rows, problem, seed):
    """Sequential trees: each column is drawn from the training rows in its leaf of a tree on the columns before."""
    from scipy.stats import rankdata
    from sklearn.tree import DecisionTreeRegressor

    ranks = rankdata(rows, axis=0).astype(np.float32)  # in their own units, columns could overflow float32
    grown = [
        DecisionTreeRegressor(min_samples_leaf=5, random_state=seed).fit(ranks[:, :column], ranks[:, column])
        for column in range(1, rows.shape[1])
    ]

    def sample(count):
        rng = np.random.default_rng(seed)
        donors, drawn = np.empty((count, rows.shape[1]), int), np.empty((count, rows.shape[1]), np.float32)
        donors[:, 0] = rng.integers(len(rows), size=count)
        for column, tree in enumerate(grown, 1):
            drawn[:, column - 1] = ranks[donors[:, column - 1], column - 1]
            leaves, reached = tree.apply(ranks[:, :column]), tree.apply(drawn[:, :column])
            order = np.argsort(leaves)
            first, last = (np.searchsorted(leaves[order], reached, side) for side in ("left", "right"))
            donors[:, column] = order[rng.integers(first, last)]
        return np.take_along_axis(rows, donors, axis=0)

    return sample


def forest_flow(rows, problem, seed):
    """Cut to 30 steps and 50 copies of the data, from 50 and 100."""
    from ForestDiffusion import ForestDiffusionModel

    whole = np.flatnonzero((rows == np.rint(rows)).all(axis=0)).tolist()
    return ForestDiffusionModel(
        rows, n_t=30, duplicate_K=50, int_indexes=whole, n_jobs=1, n_batch=0, seed=seed
    ).generate


GENERATORS = {
    "plomdist": default,
    "declared": declared,
    "reduced": reduced,
    "bootstrap": bootstrap,
    "jitter": jitter,
    "truth": truth,
    "pyplom": pyplom,
    "vine": vine,
    "trees": trees,
    "forest-flow": forest_flow,
    "checkout": default,  # quality.py runs it in a process that imports plomdist from --checkout
}
