"""Problems with known answers, for benchmarks/questions.py. Only those marked `tuned_on` played a part in tuning."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from plomdist import Mean, Probability, Quantile


@dataclass(frozen=True)
class Function:
    name: str
    formula: Callable
    laws: list
    tuned_on: bool = False

    def __call__(self, inputs):
        return self.formula(*inputs.T)

    def at(self, shares):
        return np.column_stack([law.ppf(own) for law, own in zip(self.laws, shares.T, strict=True)])

    def draw(self, count, rng):
        return self.at(rng.random((count, len(self.laws))))


def uniforms(*ranges):
    return [stats.uniform(low, high - low) for low, high in ranges]


def ishigami(x, y, z):
    return np.sin(x) * (1 + 0.1 * z**4) + 7 * np.sin(y) ** 2


def borehole(radius, reach, upper, upper_head, lower, lower_head, length, conductivity):
    logarithm = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (logarithm * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (upper_head - lower_head) / (logarithm * resistance)


def sobol_g(*inputs):
    return np.prod([(abs(4 * x - 2) + a) / (1 + a) for x, a in zip(inputs, (0, 1, 4.5, 9, 99, 99), strict=True)], 0)


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint


def oscillator(mass, first, second, force, duration):
    frequency = np.sqrt((first + second) / mass)
    return 2 * force / (mass * frequency**2) * np.sin(frequency * duration / 2)


def friedman(a, b, c, d, e):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def beam(load, modulus, length, depth):
    return load * length**3 / (modulus * depth**3)


def arm(first, second, third, bend, twist):
    x = first + second * np.cos(bend) + third * np.cos(bend + twist)
    return np.hypot(x, second * np.sin(bend) + third * np.sin(bend + twist))


BOREHOLE = [
    stats.norm(0.1, 0.0161812),
    stats.lognorm(1.0056, scale=np.exp(7.71)),
    *uniforms((63070, 115600), (990, 1110), (63.1, 116), (700, 820), (1120, 1680), (9855, 12045)),
]
WING = uniforms(
    *[(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45)],
    *[(0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)],
)
OSCILLATOR = [stats.norm(mean, std) for mean, std in [(1, 0.05), (1, 0.1), (0.1, 0.01), (1, 0.2), (1, 0.2)]]
BEAM = [stats.lognorm(0.4), stats.lognorm(0.1), stats.uniform(2, 1), stats.norm(1, 0.1)]
FUNCTIONS = [
    Function("Friedman", friedman, uniforms(*[(0, 1)] * 5), tuned_on=True),
    Function("beam", beam, BEAM, tuned_on=True),
    Function("arm", arm, uniforms(*[(0, 1)] * 3, *[(0, np.pi)] * 2), tuned_on=True),
    Function("ridge", lambda x, y, z: abs(x - y) + np.sin(6 * z) * x, uniforms(*[(0, 1)] * 3), tuned_on=True),
    Function("Ishigami", ishigami, uniforms(*[(-np.pi, np.pi)] * 3)),
    Function("borehole", borehole, BOREHOLE),
    Function("Sobol's g", sobol_g, uniforms(*[(0, 1)] * 6)),
    Function("wing weight", wing_weight, WING),
    Function("oscillator", oscillator, OSCILLATOR),
]


@dataclass(frozen=True)
class Fragility:
    """The logarithm of the demand is a polynomial in that of the intensity, plus Gaussian noise."""

    name: str
    intensities: Callable
    coefficients: tuple
    dispersion: float
    capacity: float
    tuned_on: bool = False

    def terms(self, intensity):
        return np.log(intensity)[:, None] ** np.arange(len(self.coefficients))

    def draw(self, rng):
        intensity = self.intensities(rng)
        noise = self.dispersion * rng.standard_normal(len(intensity))
        return intensity, np.exp(self.terms(intensity) @ self.coefficients + noise)

    def truth(self, intensity):
        return ndtr((self.terms(intensity) @ self.coefficients - np.log(self.capacity)) / self.dispersion)

    def points(self):
        grid = np.geomspace(0.1, 3, 1000)
        return np.interp(np.linspace(0.05, 0.95, 10), self.truth(grid), grid)


STRIPES = np.repeat([0.15, 0.3, 0.5, 0.8, 1.2, 1.8], 40)
FRAGILITIES = [
    Fragility("cloud, 200 runs", lambda rng: rng.lognormal(-0.9, 0.7, 200), (-3.5, 1), 0.4, 0.02, tuned_on=True),
    Fragility("cloud, 100 runs", lambda rng: rng.lognormal(-0.6, 0.9, 100), (-4, 1.3), 0.55, 0.01),
    Fragility("six stripes, 240 runs", lambda rng: STRIPES, (-3.6, 1.1, 0.12), 0.35, 0.015),
    Fragility("uniform, 300 runs", lambda rng: rng.uniform(0.05, 2, 300), (-3.9, 0.8), 0.3, 0.016),
]


@dataclass(frozen=True)
class Design:
    """Two variables between 1 and 3, a cost, and responses with lognormal scatter that must stay below 1."""

    name: str
    cost: Callable
    medians: Callable
    dispersion: float
    statistic: str
    risk: float = 0.5
    tuned_on: bool = False

    def draw(self, count, rng):
        designs = rng.uniform(1, 3, (2, count))
        medians = np.array(self.medians(designs))
        return np.vstack([designs, self.cost(designs), medians * rng.lognormal(0, self.dispersion, medians.shape)]).T

    def limits(self):
        columns = range(3, 3 + len(self.medians(np.ones(2))))
        if self.statistic == "probability":
            return [Probability(columns, above=1) < self.risk]
        return [(Mean(columns) if self.statistic == "mean" else Quantile(columns, 1 - self.risk)) < 1]

    def is_feasible(self, designs):
        margin = self.dispersion / 2 if self.statistic == "mean" else -ndtri(self.risk)
        return np.max(self.medians(designs), axis=0) * np.exp(self.dispersion * margin) <= 1

    def least_cost(self):
        grid = np.array(np.meshgrid(*[np.linspace(1, 3, 801)] * 2))
        return self.cost(grid)[self.is_feasible(grid)].min()


DESIGNS = [
    Design("plate", lambda x: x[0] + x[1], lambda x: [3 / (x[0] * x[1])], 0.2, "probability", 0.05, tuned_on=True),
    Design("beam, 1% failures", lambda x: x[0] * x[1], lambda x: [6 / (x[0] * x[1] ** 2)], 0.15, "probability", 0.01),
    Design(
        "truss, two quantiles",
        lambda x: 2 * x[0] + x[1],
        lambda x: [1 / x[0] + 0.4 / x[1], 1.4 / x[1] + 0.1 / x[0]],
        0.12,
        "quantile",
        0.05,
    ),
    Design("cooler", lambda x: x[0] ** 2 + x[1], lambda x: [2.2 / (x[0] + np.log(x[1]))], 0.25, "mean", tuned_on=True),
    Design("damper, a mean", lambda x: x[0] + 1.5 * x[1], lambda x: [0.4 + 2 / (x[0] * x[1] + x[1])], 0.2, "mean"),
    Design(
        "shaft, 5% failures",
        lambda x: x[0] ** 2 + x[1] ** 2,
        lambda x: [1.1 / np.sqrt(x[0] + x[1] - 1.5)],
        0.1,
        "probability",
        0.05,
    ),
]
