"""The figures of docs/prediction.md on sensitivity, chaos, suggested runs, bands, sensors and confidence.

python benchmarks/questions.py [sensitivity] [chaos] [suggest] [bands] [sensors] [confidence] [--tuning]

Needs SALib and chaospy. With --tuning, it runs on the problems and draws that the methods were tuned on.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from question_problems import DESIGNS, FRAGILITIES, FUNCTIONS
from scipy.special import ndtr, softmax
from threadpoolctl import threadpool_limits

import plomdist

TUNING = "--tuning" in sys.argv
FIRST_SEED = 0 if TUNING else 1000
_SUGGEST_LINE = "{:14}{:9.0%}{:9.0%}{:17.3f}{:7.3f}{:18.2%}{:7.2%}"


def problems(table):
    return [problem for problem in table if problem.tuned_on == TUNING]


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + count)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def learn(inputs, outputs, count=None, suggested=0):
    table = pd.DataFrame(np.column_stack([inputs, outputs])).add_prefix("c").assign(suggested=suggested)
    return plomdist.PLoM().fit(table, engine=1).sample(count or len(table), engine=1)


def salib_totals(function, n_runs, seed):
    from SALib.analyze import sobol as analysis
    from SALib.sample import sobol as sampling

    size = len(function.laws)
    cube = {"num_vars": size, "names": [f"x{i}" for i in range(size)], "bounds": [[0, 1]] * size}
    with warnings.catch_warnings(action="ignore"):
        shares = sampling.sample(cube, n_runs // (size + 2), calc_second_order=False, seed=seed)
        values = function(function.at(shares))
        return analysis.analyze(cube, values, calc_second_order=False, num_resamples=2, seed=seed)["ST"]


def sensitivity():
    print("Total indices from 200 runs, and SALib's from 2,000: errors over 5 draws")
    print(f"{'':14}worst input   mean   SALib's worst   mean   within 2 errors   seconds")
    for function in problems(FUNCTIONS):
        truth, own, peer, scores, start = salib_totals(function, 1 << 19, 1), [], [], [], time.process_time()
        for seed in seeds(5):
            inputs = function.draw(200, np.random.default_rng(seed))
            indices = learn(inputs, function(inputs)).sensitivity(-1, engine=1)
            own.append(abs(indices.total[0] - truth))
            peer.append(abs(salib_totals(function, 2000, seed) - truth))
            scores.append(own[-1] < 2 * indices.total_error[0] + 1e-3)
        figures = [figure for errors in (own, peer) for figure in (np.max(errors, axis=1).mean(), np.mean(errors))]
        print(
            f"{function.name:14}{figures[0]:11.3f}{figures[1]:7.3f}{figures[2]:16.3f}{figures[3]:7.3f}"
            f"{np.mean(scores):18.0%}{(time.process_time() - start) / 5:10.1f}"
        )


def chaospy_error(function, inputs, points):
    """The rms error at `points` of least squares on chaospy's basis, at the degree that is best there."""
    import chaospy

    families = {
        "uniform": lambda law: chaospy.Uniform(*law.support()),
        "norm": lambda law: chaospy.Normal(law.mean(), law.std()),
        "lognorm": lambda law: chaospy.LogNormal(np.log(law.median()), law.args[0]),
    }
    joint, errors = chaospy.J(*(families[law.dist.name](law) for law in function.laws)), []
    for degree in range(1, 13):
        with warnings.catch_warnings(action="ignore"):
            basis = chaospy.generate_expansion(degree, joint, normed=True)
            coefficients = np.linalg.lstsq(basis(*inputs.T).T, function(inputs))[0]
            errors.append(rms(coefficients @ basis(*points.T) - function(points)))
        if len(basis) * (degree + 1 + len(function.laws)) / (degree + 1) > 1.5 * len(inputs):
            return min(errors)
    return min(errors)


def chaos():
    print("Chaos from 200 runs: rms errors on 1,000 new rows, in standard deviations, over 5 draws")
    print(f"{'':14}plomdist   its claim   chaospy   seconds")
    for function in problems(FUNCTIONS):
        figures = []
        for seed in seeds(5):
            rng = np.random.default_rng(seed)
            inputs, points = function.draw(200, rng), function.draw(1000, rng)
            learned, start = learn(inputs, function(inputs)), time.process_time()
            surrogate = learned.chaos(-1, engine=1)
            seconds, std = time.process_time() - start, function(points).std()
            own = rms(surrogate(points)[:, 0] - function(points)) / std
            figures.append([own, surrogate.error[0], chaospy_error(function, inputs, points) / std, seconds])
        print(f"{function.name:14}" + "{:8.4f}{:12.4f}{:10.4f}{:10.1f}".format(*np.mean(figures, axis=0)), flush=True)


def suggest():
    print("20 runs added to 60, over 8 draws: the share of the held-out error that they remove; then, in the samples,")
    print("the inputs' spreads over the truth and the chance of a true 1% event, before and after the suggested runs")
    print(f"{'':14}suggested   random   spreads before, after   1% event before, after")
    table = []
    for function in problems(FUNCTIONS):
        figures, columns, many = [], range(len(function.laws)), function.draw(200_000, np.random.default_rng(0))
        for seed in seeds(8):
            rng = np.random.default_rng(seed)
            inputs, extra, points = (function.draw(count, rng) for count in (60, 20, 2000))
            before = learn(inputs, function(inputs), 20_000)
            chosen = np.vstack([inputs, before.suggest(20, -1, columns, engine=1).to_numpy()[:, :-1]])
            after, extra = learn(chosen, function(chosen), 20_000, np.arange(80) >= 60), np.vstack([inputs, extra])
            results = before, after, learn(extra, function(extra))
            errors = [rms(own.given(columns, points, engine=1).mean(-1)[:, 0] - function(points)) for own in results]
            spreads = [np.mean(own.std(columns) / many.std(axis=0)) for own in results[:2]]
            chances = [np.mean(own.to_numpy(-1) > np.quantile(function(many), 0.99)) for own in results[:2]]
            figures.append([*errors, *spreads, *chances])
        first, *others = np.mean(figures, axis=0)
        table.append([1 - others[0] / first, 1 - others[1] / first, *others[2:]])
        print(_SUGGEST_LINE.format(function.name, *table[-1]), flush=True)
    means = np.mean(table, axis=0)
    print(_SUGGEST_LINE.format("mean", *means), f"\nThe ratio is {means[0] / means[1]:.2f}.")


def bootstrap_band(fragility, intensity, demand, points, rng):
    """The 90% band of a lognormal regression that knows the true form of the median."""
    curves = []
    for rows in rng.integers(len(intensity), size=(200, len(intensity))):
        terms, logarithms = fragility.terms(intensity[rows]), np.log(demand[rows])
        coefficients = np.linalg.lstsq(terms, logarithms)[0]
        std = (logarithms - terms @ coefficients).std(ddof=terms.shape[1])
        curves.append(ndtr((fragility.terms(points) @ coefficients - np.log(fragility.capacity)) / std))
    return np.quantile(curves, [0.05, 0.95], axis=0)


def bands():
    print("90% bands on fragility curves, where the truth is between 5% and 95%, over 100 draws")
    print(f"{'':28}coverage   width over the bootstrap's")
    for fragility in problems(FRAGILITIES):
        points, figures = fragility.points(), []
        for seed in seeds(100):
            rng = np.random.default_rng(seed)
            intensity, demand = fragility.draw(rng)
            given = learn(intensity, demand).given(0, points, engine=1)
            low, high = np.array(given.exceedance_band(1, fragility.capacity))[..., 0]
            truth, peer = fragility.truth(points), bootstrap_band(fragility, intensity, demand, points, rng)
            figures.append(np.mean([(low <= truth) & (truth <= high), high - low, peer[1] - peer[0]], axis=1))
        coverage, width, peer_width = np.mean(figures, axis=0)
        print(f"{fragility.name:28}{coverage:8.1%}{width / peer_width:10.2f}", flush=True)


def sensors():
    print("Three inputs from five readings with 15% of noise, after 150 runs: 500 specimens in each of 5 draws")
    depth, figures = np.linspace(0.2, 1, 5), []
    for seed in seeds(5):
        rng = np.random.default_rng(seed)
        inputs = rng.lognormal(0, 0.3, (10_650, 3))
        values = inputs[:, :1] * np.exp(-depth * inputs[:, 1:2]) + 0.3 * inputs[:, 2:] * depth**2
        truth, readings = inputs[150:650], values[150:650] * rng.normal(1, 0.15, (500, 5))
        likelihoods = -(((readings[:, None] / values[650:] - 1) / 0.15) ** 2 / 2 + np.log(values[650:])).sum(axis=2)
        exact = softmax(likelihoods, axis=1) @ inputs[650:]
        given = learn(inputs[:150], values[:150]).given(range(3, 8), readings, noise="15%", engine=1)
        low, high = given.quantile(range(3), [0.05, 0.95])
        figures.append(
            [np.mean((low < truth) & (truth < high)), rms(given.mean(range(3)) - truth) / rms(exact - truth)]
        )
    print("90% intervals cover {:.1%}; the error is {:.2f} times that of exact Bayes".format(*np.mean(figures, axis=0)))


def confidence():
    print("optimize(confidence=0.9) from 300 runs, over 40 draws")
    print(f"{'':28}returned   truly feasible   cost over the optimum's   within 10%")
    for design in problems(DESIGNS):
        figures, least = [], design.least_cost()
        for seed in seeds(40):
            table = design.draw(300, np.random.default_rng(seed))
            learned = learn(table[:, :2], table[:, 2:])
            best = plomdist.optimize(learned, [0, 1], 2, design.limits(), confidence=0.9, engine=1)
            cost = design.cost(best.x) / least
            figures.append([best.feasible, design.is_feasible(best.x), cost, cost < 1.1])
        returned, (_, share, cost, near) = np.mean(figures, axis=0)[0], np.mean([f for f in figures if f[0]], axis=0)
        print(f"{design.name:28}{returned:8.0%}{share:17.0%}{cost:26.3f}{near:13.0%}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sensitivity, chaos, suggest, bands, sensors, confidence)}
    with threadpool_limits(1):
        for name in [name for name in sys.argv[1:] if name != "--tuning"] or parts:
            parts[name]()
