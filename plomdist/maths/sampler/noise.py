"""Standard normal float32 numbers, several times faster than NumPy's own generator gives them."""

import math

import numpy as np

from plomdist.arrays import Array


def normal_noise(bits: np.random.BitGenerator, shape: tuple[int, ...]) -> Array:
    """By Box and Muller's transform, all of whose steps NumPy vectorises."""
    size = math.prod(shape)
    pairs = -(-size // 2)
    values = bits.random_raw(pairs).view(np.int32).astype(np.float32)
    radius, angle = values[:pairs], values[pairs:]
    np.abs(radius, out=radius)
    radius += 0.5
    radius *= 2.0**-31
    np.log(radius, out=radius)
    radius *= -2
    length = np.sqrt(radius)
    angle *= np.pi * 2.0**-31
    np.cos(angle, out=radius)
    np.sin(angle, out=angle)
    values.reshape(2, pairs)[:] *= length
    return values[:size].reshape(shape)
