"""Drawing a batch of rows from a tilted law.

The papers' weights exp(−⟨λ, h⟩) are drawn by choosing among several times as many candidates, each at most once.
An affine *move* of the germs, which is a quadratic tilt of their normal law, brings candidates to far targets.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.solver.system import System
from plomdist.engines import Engine
from plomdist.errors import ConstraintError
from plomdist.laws.generator import Generator
from plomdist.linalg import transformed

CANDIDATES = 6  # per row, and so the most that a row's weight can exceed the mean
_UNMOVED = 2  # of those, where the move is undone
_MOST_ROUNDS = 20


class Tilt(NamedTuple):
    """What turns the free law into the constrained one."""

    move: Array | None = None  # an `affine` map of the germs
    multipliers: Array | None = None  # of the system's reduced features
    undoes_move: bool = False  # whether the multipliers tilt the free law, and not the moved one


class Candidates(NamedTuple):
    """Rows to choose from, with their reduced features and the random numbers that decide among them."""

    coordinates: Array
    features: Array
    log_ratios: Array  # of the density that is tilted over that of the candidates
    log_uniforms: Array

    def choose(self, tilt: Tilt, count: int) -> tuple[Array, Array]:
        """The rising places of the rows chosen, and their chances of being so, before those are capped at 1.

        The rows with the least uniform number over their weight are taken (sequential Poisson sampling).
        """
        assert tilt.multipliers is not None
        log_weights = self.log_ratios - self.features @ tilt.multipliers.astype(np.float32)
        keys = self.log_uniforms - log_weights
        order = np.argpartition(keys, count)
        chosen = np.sort(order[:count])
        return chosen, np.exp(np.minimum(log_weights[chosen] + keys[order[count]], 30))


@dataclass(frozen=True)
class Batch:
    """The rows of one task. While the solver iterates, a worker keeps what is costly to draw again."""

    index: int
    count: int
    germs: Array | None = None
    candidates: Candidates | None = None


@dataclass(frozen=True)
class Sampler:
    """Draws batches of rows. Each is a pure function of the seed, the batch and the tilt."""

    generator: Generator
    seed: int
    system: System

    def rows(self, batch: Batch, tilt: Tilt) -> Array:
        """The batch's (count, D) coordinates."""
        if tilt.multipliers is None:
            return self.moved_rows(batch, tilt.move, batch.count)[1]
        candidates = batch.candidates or self.candidates(batch, tilt)
        return candidates.coordinates[candidates.choose(tilt, batch.count)[0]]

    def germs(self, batch: Batch, count: int, attempt: int = 0) -> Array:
        """(count, germ_size), those that the batch holds if it can."""
        if batch.germs is not None and not attempt and count == batch.count:
            return batch.germs
        return self.generator.law.germs([self.seed, batch.index, attempt], count)

    def with_shared_germs(self, batches: list[Batch], pool: Engine) -> list[Batch]:
        """The batches as they are or, if they are too few for the workers, with germs that all drew together."""
        if not (law := self.generator.law.spread_over(pool, len(batches), sum(batch.count for batch in batches))):
            return batches
        return [with_germs(batch, replace(self, generator=replace(self.generator, law=law))) for batch in batches]

    def moved_rows(self, batch: Batch, move: Array | None, count: int, first_round: int = 0) -> tuple[Array, Array]:
        """So many germs, before the move, and the coordinates of their rows. Impossible rows are drawn again."""
        parts, found = [], 0
        for attempt in range(_MOST_ROUNDS):
            germs = self.germs(batch, max(count // 8 if 8 * found > 7 * count else count, 1), first_round + attempt)
            coordinates, possible = self.generator.rows(germs if move is None else transformed(germs, move))
            if possible is None and not attempt:
                return germs, coordinates
            parts.append((germs, coordinates) if possible is None else (germs[possible], coordinates[possible]))
            if (found := found + len(parts[-1][0])) >= count:
                return np.vstack([part[0] for part in parts])[:count], np.vstack([part[1] for part in parts])[:count]
        raise ConstraintError(
            "Nearly all rows that are drawn break a relation, an order or a bound of the data. Move the targets "
            "towards the data's values, or declare the bounds and orders that hold."
        )

    def candidates(self, batch: Batch, tilt: Tilt) -> Candidates:
        """Rows to choose from. If the move is to be undone, some are not moved, so that none needs a large weight."""
        unmoved = _UNMOVED * batch.count * tilt.undoes_move
        germs, coordinates = self.moved_rows(batch, tilt.move, CANDIDATES * batch.count - unmoved)
        log_ratios = np.zeros(len(germs), np.float32)
        if tilt.undoes_move:
            assert tilt.move is not None
            others, rows = self.moved_rows(replace(batch, germs=None), None, unmoved, _MOST_ROUNDS)
            before = np.vstack([germs, transformed(others, np.linalg.inv(tilt.move))])
            after, coordinates = np.vstack([transformed(germs, tilt.move), others]), np.vstack([coordinates, rows])
            moved = np.einsum("ij,ij->i", after - before, after + before) / 2 - np.linalg.slogdet(tilt.move)[1]
            log_ratios = -np.logaddexp(moved, np.log(unmoved / len(germs))).astype(np.float32)
        uniforms = np.random.default_rng([self.seed, batch.index]).standard_exponential(len(coordinates))
        return Candidates(coordinates, self.system.evaluate(coordinates, reduced=True)[1], log_ratios, -uniforms)


def with_germs(batch: Batch, sampler: Sampler) -> Batch:
    """The batch, holding its germs."""
    return replace(batch, germs=sampler.germs(batch, batch.count))


def with_candidates(batch: Batch, sampler: Sampler, tilt: Tilt) -> Batch:
    """The batch, holding its candidates."""
    return replace(batch, germs=None, candidates=sampler.candidates(batch, tilt))
