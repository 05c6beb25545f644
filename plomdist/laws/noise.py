"""Standard normal float32 numbers, several times faster than NumPy's own generator gives them."""

import math

import numpy as np

from plomdist.arrays import Array


class Noise:
    """Box and Muller's transform, all of whose steps NumPy vectorises.

    The buffers are reused: Dask's workers hand freed memory back to the system, and fresh pages are slow.
    """

    def __init__(self, seed: list[int]) -> None:
        self._random = np.random.Generator(np.random.SFC64(seed))
        self._buffer = np.empty(0, np.float32)

    def draw(self, *shape: int) -> Array:
        """Numbers that last until the next draw."""
        size = math.prod(shape)
        pairs = -(-size // 2)
        if len(self._buffer) < 3 * pairs:
            self._buffer = np.empty(3 * pairs, np.float32)
        first, second, radius = thirds = self._buffer[: 3 * pairs].reshape(3, pairs)
        self._random.random(dtype=np.float32, out=thirds[1:])
        np.log(np.subtract(1, radius, out=radius), out=radius)
        np.sqrt(np.multiply(radius, -2, out=radius), out=radius)
        second *= 2 * np.pi
        np.cos(second, out=first)
        np.sin(second, out=second)
        thirds[:2] *= radius
        return self._buffer[:size].reshape(shape)
