"""Problems with a known truth, on which generators are scored: simulators, and shapes that have no inputs.

The simulators marked `held_back` play no part in tuning; the shapes so marked are seldom looked at.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, idct


@dataclass(frozen=True)
class Simulator:
    """`simulate` maps inputs (count, len(inputs)) to noise-free outputs, which fill the other columns in order."""

    name: str
    inputs: tuple[int, ...]
    draw_inputs: Callable
    simulate: Callable
    add_noise: Callable | None = None
    smooth: bool = True
    held_back: bool = False
    training_rows: int = 200
    kind = "simulator"

    def draw(self, count, rng):
        inputs = self.draw_inputs(count, rng)
        outputs = self.simulate(inputs)
        if self.add_noise:
            outputs = self.add_noise(outputs, rng)
        rows = np.empty((count, inputs.shape[1] + outputs.shape[1]))
        rows[:, self.inputs] = inputs
        rows[:, np.delete(np.arange(rows.shape[1]), self.inputs)] = outputs
        return rows


@dataclass(frozen=True)
class Shape:
    """`curve`, where there is one, maps [0, 1] to the line around which the rows lie."""

    name: str
    draw: Callable
    curve: Callable | None = None
    held_back: bool = False
    training_rows: int = 300
    kind = "shape"
    inputs = ()


def _uniform(low, high):
    return lambda count, rng: rng.uniform(low, high, count)


def _normal(mean, std):
    return lambda count, rng: rng.normal(mean, std, count)


def _lognormal(median, log_std):
    return lambda count, rng: median * np.exp(log_std * rng.normal(size=count))


def _independent(*laws):
    return lambda count, rng: np.column_stack([law(count, rng) for law in laws])


def _leading(name, simulate, *laws, **flags):
    """A simulator whose independent inputs are the first columns."""
    return Simulator(name, tuple(range(len(laws))), _independent(*laws), simulate, **flags)


def ripple(inputs):
    x, y = inputs.T
    return np.column_stack([np.sin(2.5 * x) * np.cos(1.5 * y) + 0.3 * x, x**2 - y**2, np.exp(x * y)])


def cantilever(inputs):
    load, modulus, length, depth = inputs.T
    inertia = 0.1 * depth**3 / 12
    deflection = load * length**3 / (3 * modulus * inertia)
    frequency = 0.56 * np.sqrt(modulus * inertia / (785 * depth * length**4))
    return np.column_stack([deflection, load * length * depth / (2 * inertia), frequency])


def borehole(inputs):
    radius, reach, upper, upper_head, lower, lower_head, length = inputs.T
    logarithm = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (logarithm * radius**2 * 11000) + upper / lower
    flow = 2 * np.pi * upper * (upper_head - lower_head) / (logarithm * resistance)
    return np.column_stack([flow, flow / (np.pi * radius**2)])


def ignition(inputs):
    """Arrhenius rates, which span about six decades."""
    temperature, activation, pressure = inputs.T
    rate = 1e9 * pressure**0.8 * np.exp(-activation / temperature)
    return np.column_stack([rate, 1e-4 + 1 / rate, rate / (rate + 50)])


def piston(inputs):
    mass, area, volume, spring, pressure, ambient, gas = inputs.T
    force = pressure * area + 19.62 * mass - spring * volume / area
    work = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    period = 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))
    return np.column_stack([period, swept, work / swept])


def amplifier(inputs):
    upper, lower, feedback, collector, emitter, gain = inputs.T
    base, load = 12 * lower / (upper + lower), gain * (emitter + 9)
    voltage = ((base + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / collector) / (load + feedback)
    return np.column_stack([voltage, voltage**2 / collector])


def pipe(inputs):
    """Turbulent flow, with Haaland's friction factor."""
    flow, diameter, roughness, viscosity, length = inputs.T
    speed = 4 * flow / (np.pi * diameter**2)
    reynolds = speed * diameter / viscosity
    friction = (1.8 * np.log10((roughness / diameter / 3.7) ** 1.11 + 6.9 / reynolds)) ** -2
    drop = 500 * friction * length / diameter * speed**2
    return np.column_stack([reynolds, friction, drop, drop * flow])


def projectile(inputs):
    speed, angle = inputs.T
    rise = speed * np.sin(angle)
    flight = (rise + np.sqrt(rise**2 + 2 * 9.81 * 5)) / 9.81
    return np.column_stack([flight * speed * np.cos(angle), 5 + rise**2 / (2 * 9.81), flight])


def oscillator(inputs):
    """The free motion of a damped mass, at 200 times."""
    frequency, damping, position, speed = inputs.T[:, :, None]
    time, damped = np.linspace(0.04, 8, 200), frequency * np.sqrt(1 - damping**2)
    sine = (speed + damping * frequency * position) / damped
    return np.exp(-damping * frequency * time) * (position * np.cos(damped * time) + sine * np.sin(damped * time))


def _runge_kutta(slope, state, step, count):
    """The states after each of `count` steps, as (runs, variables, count). `state` is (variables, runs)."""
    states = []
    for _ in range(count):
        first = slope(state)
        second = slope(state + step / 2 * first)
        third = slope(state + step / 2 * second)
        state = state + step / 6 * (first + 2 * second + 2 * third + slope(state + step * third))
        states.append(state)
    return np.transpose(states, (2, 1, 0))


def kinetics(inputs):
    """The concentrations in A → B, 2B → C, at 100 times each."""
    first, second, initial = inputs.T

    def slope(state):
        made, used = first * state[0], second * state[1] ** 2
        return np.array([-made, made - 2 * used, used])

    return _runge_kutta(slope, np.outer([1, 0, 0], initial), 0.06, 100).reshape(len(inputs), -1)


def epidemic(inputs):
    """The infected share in the SIR model, on 120 days."""
    contact, recovery, initial = inputs.T

    def slope(state):
        infections = contact * state[0] * state[1]
        return np.array([-infections, infections - recovery * state[1]])

    return _runge_kutta(slope, np.array([1 - initial, initial]), 0.6, 120)[:, 1]


def _transport(along, across, wind, diffusivity, decay):
    """Finite volumes for wind ∂c/∂x − diffusivity Δc + decay c = along(x) across(y), on square cells of a strip of
    width 1 with closed sides and c = 0 upstream. A cosine transform across leaves tridiagonal systems along."""
    length, width = along.shape[1], across.shape[1]
    downstream = diffusivity * width**2
    upstream = downstream + wind * width
    diagonal = upstream + downstream * (3 - 2 * np.cos(np.pi * np.arange(width) / width)) + decay
    modes = along.T[:, :, None] * dct(across, norm="ortho")
    pivots = np.empty_like(modes)
    pivots[0] = diagonal
    for cell in range(1, length):
        factor = upstream / pivots[cell - 1]
        pivots[cell] = diagonal - factor * downstream
        modes[cell] += factor * modes[cell - 1]
    modes[-1] /= pivots[-1] - downstream  # nothing diffuses through the outlet
    for cell in range(length - 2, -1, -1):
        modes[cell] = (modes[cell] + downstream * modes[cell + 1]) / pivots[cell]
    return idct(modes, norm="ortho").transpose(1, 0, 2).reshape(len(along), -1)


def _bump(cells, width, centre, spread):
    return np.exp(-0.5 * (((np.arange(cells) + 0.5) / width - centre) / spread) ** 2) / spread


def plume(inputs):
    """The steady concentration around a source in a wind, on 64 × 36 cells."""
    rate, wind, diffusivity, place = inputs.T[:, :, None]
    return _transport(rate * _bump(64, 36, 0.3, 0.06), _bump(36, 36, place, 0.06), wind, diffusivity, 0.5)


def plate(inputs):
    """The rise in temperature of a cooled plate under a heater, on 48 × 44 cells."""
    power, conductivity, cooling, x, y = inputs.T[:, :, None]
    return _transport(power * _bump(48, 44, x, 0.1), _bump(44, 44, y, 0.1), 0, conductivity, cooling)


def fatigue(inputs):
    stress, strength, notch = inputs.T
    life = 1e5 * (strength / (notch * stress)) ** 3
    return np.column_stack([life, notch * stress / np.sqrt(strength)])


def harvest(inputs):
    water, feed, warmth, density = inputs.T
    crop = 10 * water / (water + 0.5) * feed / (feed + 1) * np.exp(-(((warmth - 20) / 8) ** 2))
    return np.column_stack([2 + crop * density, crop - 1.5 * feed - water])


def yielding(inputs):
    """A bar that hardens past its yield stress. Its plastic strain is exactly zero in about half the runs."""
    stress, strength, hardening = inputs.T
    plastic = np.maximum(stress - strength, 0) / hardening
    return np.column_stack([plastic, stress / 2e5 + plastic, strength - stress])


def materials(inputs):
    """A strut of one of three materials."""
    material, length, radius = inputs.T
    choice = np.clip(np.rint(material), 0, 2).astype(int)
    modulus, density = np.array([70e9, 210e9, 110e9])[choice], np.array([2700, 7850, 4500])[choice]
    return np.column_stack([np.pi**3 * modulus * radius**4 / (4 * length**2), density * np.pi * radius**2 * length])


def _sea_states(count, rng):
    wind = 10 * rng.weibull(2.2, count) + 1
    height = (0.5 + 0.06 * wind**1.5) * np.exp(0.2 * rng.normal(size=count))
    return np.column_stack([wind, height, (4 + 2.2 * np.sqrt(height)) * np.exp(0.1 * rng.normal(size=count))])


def mooring(inputs):
    wind, height, period = inputs.T
    heave = height / np.hypot(1 - (6 / period) ** 2, 0.7 * 6 / period)
    return np.column_stack([heave, 0.4 * wind**2 + 300 * height**2 / period])


SIMULATORS = [
    _leading("ripple", ripple, _uniform(-1, 1), _uniform(-1, 1)),
    _leading("cantilever", cantilever, _lognormal(5e3, 0.4), _lognormal(2e11, 0.1), _uniform(2, 3), _normal(0.2, 0.02)),
    _leading(
        "borehole",
        borehole,
        *(_normal(0.1, 0.016), _lognormal(2200, 0.8), _uniform(63e3, 116e3), _uniform(990, 1110)),
        *(_uniform(63, 116), _uniform(700, 820), _uniform(1120, 1680)),
    ),
    _leading("ignition", ignition, _uniform(800, 1600), _normal(2e4, 1e3), _lognormal(5, 0.7)),
    Simulator(
        "piston",
        (1, 2, 4, 5, 6, 8, 9),
        _independent(
            *(_uniform(30, 60), _uniform(0.01, 0.02), _uniform(0.004, 0.01), _uniform(1000, 5000)),
            *(_uniform(9e4, 11e4), _uniform(290, 296), _uniform(340, 360)),
        ),
        piston,
    ),
    _leading("oscillator", oscillator, _lognormal(2, 0.1), _uniform(0.05, 0.25), _uniform(-0.3, 1.5), _normal(0, 0.6)),
    _leading("kinetics", kinetics, _lognormal(1, 0.4), _lognormal(0.6, 0.4), _uniform(0.5, 2)),
    _leading(
        "plume",
        plume,
        *(_lognormal(1, 0.4), _uniform(0.5, 1.5), _lognormal(0.05, 0.3), _uniform(0.35, 0.65)),
        training_rows=150,
    ),
    _leading(
        "fatigue",
        fatigue,
        *(_lognormal(200, 0.25), _normal(400, 30), _uniform(1, 2)),
        add_noise=lambda outputs, rng: outputs * np.exp([0.3, 0.03] * rng.normal(size=outputs.shape)),
        smooth=False,
    ),
    _leading("yielding", yielding, _lognormal(350, 0.2), _normal(350, 25), _uniform(5e3, 2e4), smooth=False),
    _leading(
        "materials",
        materials,
        *(lambda count, rng: rng.choice(3, count, p=[0.5, 0.3, 0.2]), _uniform(1, 2), _lognormal(0.02, 0.15)),
        smooth=False,
    ),
    Simulator("mooring", (0, 1, 2), _sea_states, mooring),
    _leading("projectile", projectile, _lognormal(30, 0.25), _uniform(0.1, 1.4), held_back=True),
    _leading(
        "amplifier",
        amplifier,
        *(_uniform(50, 150), _uniform(25, 70), _uniform(0.5, 3), _uniform(1.2, 2.5), _uniform(0.25, 1.2)),
        _lognormal(130, 0.4),
        held_back=True,
    ),
    Simulator(
        "pipe",
        (4, 5, 6, 7, 8),
        _independent(
            _lognormal(0.05, 0.6), _uniform(0.1, 0.3), _lognormal(1e-4, 1), _lognormal(1e-6, 0.2), _uniform(50, 500)
        ),
        pipe,
        held_back=True,
    ),
    _leading("epidemic", epidemic, _uniform(0.3, 0.5), _lognormal(0.12, 0.2), _lognormal(2e-3, 0.5), held_back=True),
    _leading(
        "plate",
        plate,
        *(_lognormal(10, 0.3), _lognormal(1, 0.25), _uniform(5, 20), _uniform(0.45, 0.7), _normal(0.5, 0.06)),
        training_rows=150,
        held_back=True,
    ),
    _leading(
        "harvest",
        harvest,
        *(_uniform(0.2, 2), _lognormal(1, 0.5), _normal(19, 3), _uniform(0.5, 1.5)),
        add_noise=lambda outputs, rng: outputs + 0.2 * rng.normal(size=outputs.shape),
        smooth=False,
        held_back=True,
    ),
]


def _knot(position):
    angle = 2 * np.pi * position
    return np.column_stack(
        [np.sin(angle) + 2 * np.sin(2 * angle), np.cos(angle) - 2 * np.cos(2 * angle), -np.sin(3 * angle)]
    )


def _helix(position):
    return np.column_stack([np.cos(6 * np.pi * position), np.sin(6 * np.pi * position), 3 * position])


def _rings(position):
    radius = np.where(position < 0.5, 1, 2)
    return np.column_stack([radius * np.cos(4 * np.pi * position), radius * np.sin(4 * np.pi * position)])


def _around(name, curve, noise, **flags):
    def draw(count, rng):
        centres = curve(rng.uniform(size=count))
        return centres + noise * rng.normal(size=centres.shape)

    return Shape(name, draw, curve, **flags)


def _roll(count, rng):
    angle = rng.uniform(1.5 * np.pi, 4.5 * np.pi, count)
    sheet = np.column_stack([angle * np.cos(angle), rng.uniform(-10, 10, count), angle * np.sin(angle)])
    return sheet + 0.2 * rng.normal(size=sheet.shape)


def _sphere(count, rng):
    directions = rng.normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * rng.normal(1, 0.03, (count, 1))


def _clusters(count, rng):
    fixed = np.random.default_rng(1)
    centres, factors = 4 * fixed.normal(size=(4, 4)), 0.4 * fixed.normal(size=(4, 4, 4))
    member = rng.choice(4, count, p=[0.4, 0.3, 0.2, 0.1])
    return centres[member] + np.einsum("rij,rj->ri", factors[member], rng.normal(size=(count, 4)))


def _gaussian(count, rng, columns=6):
    mixing = np.eye(columns) + 0.4 * np.random.default_rng(2).normal(size=(columns, columns))
    return rng.normal(size=(count, columns)) @ mixing


def _student(count, rng):
    return _gaussian(count, rng, 4) / np.sqrt(rng.chisquare(4, (count, 1)) / 4)


def _banana(count, rng):
    x, y, z = rng.normal(size=(3, count))
    return np.column_stack([x, x**2 + 0.4 * y, z * np.exp(0.4 * x)])


SHAPES = [
    _around("knot", _knot, 0.05),
    _around("rings", _rings, 0.04),
    Shape("roll", _roll),
    Shape("clusters", _clusters),
    Shape("gaussian", _gaussian),
    Shape("banana", _banana),
    _around("helix", _helix, 0.01, held_back=True),
    Shape("sphere", _sphere, held_back=True),
    Shape("student", _student, held_back=True),
]

PROBLEMS = {problem.name: problem for problem in [*SIMULATORS, *SHAPES]}
