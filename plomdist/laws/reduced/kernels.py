"""The compiled inner loops: Gaussian-weighted means, and the Störmer–Verlet step.

Clouds are float32 and transposed, one coordinate to a row, so that the lanes of a vector hold
neighbouring points. `padded` rounds their shapes up to whole tiles.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

from plomdist.arrays import Array
from plomdist.compiling import compiled
from plomdist.laws.reduced.simd import LANES, any_greater, exp2, load, maximum, multiply_add, splat, store

ROWS = 6  # sums held in registers at a time
BLOCK = 48  # centres weighed at a time; their weights stay in the first-level cache
_NEGLIGIBLE = -40.0  # log2 of a weight, relative to the largest, that no float32 sum can feel


def padded(values: Array, rows: int = ROWS, columns: int = LANES) -> Array:
    """A float32 copy that starts on a cache line, with zeros up to multiples of `rows` and `columns`."""
    height, width = values.shape
    shape = height + -height % rows, width + -width % columns
    spare = np.zeros(shape[0] * shape[1] + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    tiles = spare[start : start + shape[0] * shape[1]].reshape(shape)
    tiles[:height, :width] = values
    return tiles


@njit(inline="always")
def _tile(a: Array, row: int, first: int, depth: int, b: Array, column: int, sums: tuple) -> tuple:
    """`sums + a[row : row + ROWS, first : first + depth] @ b[:depth, column : column + LANES]`."""
    s0, s1, s2, s3, s4, s5 = sums
    top, left = np.uintp(row), np.uintp(first)  # unsigned, or Numba checks each index for a sign
    for k in range(depth):
        lanes, at = load(b, k, column), left + np.uintp(k)
        s0 = multiply_add(splat(a[top, at]), lanes, s0)
        s1 = multiply_add(splat(a[top + np.uintp(1), at]), lanes, s1)
        s2 = multiply_add(splat(a[top + np.uintp(2), at]), lanes, s2)
        s3 = multiply_add(splat(a[top + np.uintp(3), at]), lanes, s3)
        s4 = multiply_add(splat(a[top + np.uintp(4), at]), lanes, s4)
        s5 = multiply_add(splat(a[top + np.uintp(5), at]), lanes, s5)
    return s0, s1, s2, s3, s4, s5


@njit(inline="always")
def _zeros() -> tuple:
    zero = splat(0.0)
    return zero, zero, zero, zero, zero, zero


@compiled
def _add_product(out: Array, sign: float, a: Array, b: Array, depth: int) -> None:
    """`out += sign * a[:, :depth] @ b[:depth]`."""
    for column in range(0, out.shape[1], LANES):
        for row in range(0, out.shape[0], ROWS):
            sums = _tile(a, row, 0, depth, b, column, _zeros())
            for i in range(ROWS):
                store(out, row + i, column, multiply_add(splat(sign), sums[i], load(out, row + i, column)))


class Gaussians(NamedTuple):
    """Gaussian kernels, each with a value: kernel j weighs `2 ** (exponents[j] @ (point, 1))`."""

    exponents: Array
    values: Array  # transposed

    @classmethod
    def of(cls, centres: Array, variance: float, values: Array) -> "Gaussians":
        slopes = centres * (np.log2(np.e) / variance)
        exponents = padded(np.column_stack([slopes, -0.5 * (slopes * centres).sum(axis=1)]), BLOCK, 1)
        exponents[len(centres) :, -1] = -1e30
        return cls(exponents, padded(values.T, ROWS, BLOCK))


@compiled
def weighted_means(gaussians: Gaussians, points: Array, offset: int, means: Array, mass: Array) -> None:
    """At each point, the kernel-weighted mean of the values; and the total weight, `mass[0] * 2 ** mass[1]`.

    Memory is one block of weights. Point i is expected near centre `offset + i`: starting there
    finds the largest weight first, so that far blocks can be skipped once their exponents are known.
    """
    exponents, values = gaussians
    depth, blocks, height = exponents.shape[1], len(exponents) // BLOCK, len(values)
    spare = np.empty((depth + BLOCK + height + 1) * LANES, np.float32)
    start = (64 - np.intp(spare.ctypes.data) % 64) % 64 // 4
    work = spare[start : start + len(spare) - LANES].reshape(-1, LANES)
    panel, weights, totals = work[:depth], work[depth : depth + BLOCK], work[depth + BLOCK :]
    floor = splat(_NEGLIGIBLE)
    store(panel, depth - 1, 0, splat(1.0))
    for column in range(0, points.shape[1], LANES):
        for k in range(depth - 1):
            store(panel, k, 0, load(points, k, column))
        for k in range(height):
            store(totals, k, 0, splat(0.0))
        peak, total = splat(-1e29), splat(0.0)
        for turn in range(blocks):
            first = ((offset + column) // BLOCK + turn) % blocks * BLOCK
            highest = splat(-1e30)
            for row in range(0, BLOCK, ROWS):
                sums = _tile(exponents, first + row, 0, depth, panel, 0, _zeros())
                for i in range(ROWS):
                    store(weights, row + i, 0, sums[i])
                    highest = maximum(sums[i], highest)
            if not any_greater(highest - peak, floor):
                continue
            highest = maximum(highest, peak)
            fade, peak = exp2(maximum(peak - highest, floor)), highest
            total = total * fade
            for row in range(BLOCK):
                weight = exp2(maximum(load(weights, row, 0) - peak, floor))
                store(weights, row, 0, weight)
                total = total + weight
            for row in range(0, height, ROWS):
                sums = _tile(values, row, first, BLOCK, weights, 0, _zeros())
                for i in range(ROWS):
                    store(totals, row + i, 0, multiply_add(load(totals, row + i, 0), fade, sums[i]))
        share = splat(1.0) / total
        for k in range(height):
            store(means, k, column, load(totals, k, 0) * share)
        store(mass, 0, column, total)
        store(mass, 1, column, peak)


class Scheme(NamedTuple):
    """One step's constants. The force is `pull + bias - spring * u`, then projected."""

    gaussians: Gaussians  # its weighted mean is `pull`
    bias: Array
    spring: float
    basis: Array  # orthonormal columns
    basis_t: Array
    complement: bool  # whether `basis` spans what is removed rather than what is kept
    n_rows: int
    n_vectors: int
    half_step: float
    damping: float
    force_gain: float
    noise_gain: float


@compiled
def drift(position: Array, velocity: Array, time: float) -> None:
    for k in range(position.shape[0]):
        for j in range(0, position.shape[1], LANES):
            store(position, k, j, multiply_add(splat(time), load(velocity, k, j), load(position, k, j)))


@compiled
def kick(scheme: Scheme, position: Array, velocity: Array, pull: Array, noise: Array, modal: Array) -> None:
    """Update the velocity. `pull` and `modal` are overwritten.

    `noise` has one column per basis vector, or one per point where the basis is a complement.
    """
    bias, spring, gain = scheme.bias, splat(scheme.spring), splat(scheme.force_gain)
    for k in range(pull.shape[0]):
        for j in range(0, pull.shape[1], LANES):
            store(pull, k, j, gain * (load(pull, k, j) + load(bias, k, j) - spring * load(position, k, j)))
            store(velocity, k, j, splat(scheme.damping) * load(velocity, k, j))
        for j in range(0, modal.shape[1], LANES):
            store(modal, k, j, splat(0.0))
    forced, noise_gain = pull if scheme.complement else modal, np.float32(scheme.noise_gain)
    for k in range(noise.shape[0]):
        for j in range(noise.shape[1]):
            forced[k, j] += noise_gain * noise[k, j]
    if scheme.n_vectors:
        _add_product(modal, 1.0, pull, scheme.basis, scheme.n_rows)
        _add_product(velocity, -1.0 if scheme.complement else 1.0, modal, scheme.basis_t, scheme.n_vectors)
    if scheme.complement:
        drift(velocity, pull, 1.0)


@njit(inline="always")
def verlet_steps(
    weigh: Callable[..., None], scheme: Scheme, state: tuple, work: tuple, noise: Array, clouds: Array
) -> None:
    """Störmer–Verlet steps (Appendix B): `noise[i]` drives the steps that lead to `clouds[i]`."""
    (position, velocity), (pull, mass, modal) = state, work
    for index in range(len(noise)):
        for step in range(noise.shape[1]):
            drift(position, velocity, scheme.half_step)
            weigh(scheme.gaussians, position, 0, pull, mass)
            kick(scheme, position, velocity, pull, noise[index, step], modal)
            drift(position, velocity, scheme.half_step)
        for row in range(clouds.shape[1]):
            for k in range(clouds.shape[2]):
                clouds[index, row, k] = position[k, row]


@compiled
def advance(scheme: Scheme, state: tuple, work: tuple, noise: Array, clouds: Array) -> None:
    """`verlet_steps` in one thread."""
    verlet_steps(weighted_means, scheme, state, work, noise, clouds)
