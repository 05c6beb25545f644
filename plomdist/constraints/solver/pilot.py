"""Finding the tilt on the first batches of a job. They stay on their workers, and only sums travel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from plomdist import progress
from plomdist.arrays import Array
from plomdist.constraints.solver.closed_form import ExactQuadratics, has_closed_form, product_means
from plomdist.constraints.solver.moves import ALL_AXES, FittedQuadratics, fitting_sums, influential_axes
from plomdist.constraints.solver.newton import FINE, Point, iterate
from plomdist.constraints.solver.system import MOST_FEATURES
from plomdist.constraints.solver.tilt import CANDIDATES, Batch, Sampler, Tilt, with_candidates, with_germs
from plomdist.engines import Engine
from plomdist.linalg import affine, matrix_power, mean_and_covariance, second_moment, transformed

FARTHEST_MOVE = 10.0  # of the germs' rms along any one axis, in their standard deviations
HELD_NUMBERS = 30_000_000  # beyond so many, the batches are drawn again at each step
_MOST_LOST = 0.05  # the share of the weight that the cap may cut off, if weights alone are to meet the targets
_MOST_LOST_EVER = 0.25
_FAR = 0.3  # a Kullback–Leibler divergence
_SPAN_NUMBERS = 20_000_000


@dataclass
class Solution:
    """A tilt, with the batches on which it was found."""

    sampler: Sampler
    batches: Any  # the pilot's, held
    tilt: Tilt
    points: list[Point]  # on the way to it
    correction: float = 0.0  # the rms size of the move that gave the germs the data's moments
    strayed: bool = False  # whether the targets led beyond FARTHEST_MOVE
    divergence: float = 0.0  # that the weights add, in Kullback–Leibler's sense
    lost: float = 0.0  # the share of the weight that the cap cuts off

    def is_within(self, most_lost: float) -> bool:
        """Whether it meets the targets closely, and loses no more weight than that."""
        return self.error < FINE and self.lost <= most_lost

    @property
    def error(self) -> float:
        """The norm of the weighted residual that it leaves."""
        return self.points[-1].error


class Pilot:
    """The search for the tilt. `tolerance` is the least share of variance of a combination of features that counts."""

    def __init__(self, sampler: Sampler, batches: list[Batch], pool: Engine, tolerance: float | None) -> None:
        self.sampler, self.plain, self.pool, self.tolerance = sampler, batches, pool, tolerance
        self.count, self.strayed, self.steps = sum(batch.count for batch in batches), False, 0
        law = sampler.generator.law
        self.batches: Any = sampler.with_shared_germs(batches, pool)
        self.standard = self.start = np.eye(law.germ_size + 1)  # to standard germs, and from those to untilted ones
        self.correction = 0.0
        if not law.has_normal_germs:
            if self.count * law.germ_size <= HELD_NUMBERS:
                self.batches = pool.hold(with_germs, self.batches, sampler, label="Chains")
            self.moment = pool.sum(_germ_moment, self.batches, sampler)["moment"]
            self.standard, back, correction = pool.once(_standardising, self.moment)
            self.start, self.correction = (self.start, correction) if law.keeps_moments else (back, 0.0)

    def solve(self) -> Solution:
        """The nearest law in Kullback–Leibler's sense, if bounded weights can draw it from the free or the moved law.

        If they cannot, as when no such law exists, the moved law stands, and weights take what it leaves.
        """
        system, law = self.sampler.system, self.sampler.generator.law
        free = Solution(self.sampler, self.batches, Tilt(self.standard @ self.start), [], self.correction)
        if not system.weights.any():
            return free
        if self.sampler.generator.is_linear and has_closed_form(system.targets) and not law.has_independent_rows:
            return self._by_moves(self._exact_measure())
        if len(system.weights) > MOST_FEATURES or self.tolerance:
            free.sampler = self.sampler = replace(self.sampler, system=self.pool.once(self._spanned, free.tilt))
        weighted = self._by_weights(free, _MOST_LOST_EVER) if law.has_independent_rows else None
        if weighted and weighted.is_within(_MOST_LOST):
            return weighted
        moved = self._by_moves(self._sampled_measure())
        if law.has_normal_germs:  # others' density is not known
            allowed = _MOST_LOST if moved.error < FINE else _MOST_LOST_EVER  # where moves fail, they are no better
            undoing = replace(moved, tilt=moved.tilt._replace(undoes_move=True))
            if (undone := self._by_weights(undoing, min(2 * allowed, _MOST_LOST_EVER))).is_within(allowed):
                return undone
            # A move is a blunt tool for fine features, such as bumps: it may meet them by distorting all else.
            is_far = weighted and _divergence(moved.tilt.move) > _FAR + 2 * weighted.divergence
            if weighted and is_far and weighted.is_within(_MOST_LOST_EVER):
                return weighted
        if moved.error < FINE / 2:
            return moved
        return min(moved, self._by_weights(moved, np.inf), key=lambda solution: solution.error)

    def _by_moves(self, measure: Callable[[Array], Point | None]) -> Solution:
        points = iterate(measure, self.start, self.pool.once)
        tilt = Tilt(self.standard @ points[-1].tilt)
        return Solution(self.sampler, self.batches, tilt, points, self.correction, self.strayed)

    def _by_weights(self, start: Solution, most_lost: float) -> Solution:
        """No step may lose over `most_lost` of the weight to the cap."""
        sampler, system, costs = self.sampler, self.sampler.system, {}
        size = len(system.reduce(system.weights))
        batches: Any = self.plain
        if CANDIDATES * self.count * (size + 2 * sampler.generator.law.germ_size) <= 2 * HELD_NUMBERS:
            batches = self.pool.hold(with_candidates, batches, sampler, start.tilt, label="Candidates")

        def measure(multipliers: Array) -> Point | None:
            tilt = start.tilt._replace(multipliers=multipliers)
            sums = self.pool.sum(_weighted_sums, batches, sampler, tilt, label=self._label())
            own, divergence = sums["lost"] / self.count, sums["log_weights"] / self.count
            costs[multipliers.tobytes()] = float(own), float(divergence)
            found = system.assess(sums["features"] / self.count, self.count)
            point = Point(multipliers, *found, lambda: sums["covariance"] / self.count, multipliers.__add__)
            return point if own <= most_lost or not multipliers.any() else None

        points = iterate(measure, np.zeros(size), self.pool.once)
        tilt = start.tilt._replace(multipliers=points[-1].tilt)
        lost, divergence = costs[points[-1].tilt.tobytes()]
        path = start.points[:-1] + points
        return replace(start, batches=batches, tilt=tilt, points=path, divergence=divergence, lost=lost)

    def _exact_measure(self) -> Callable[[Array], Point | None]:
        system = self.sampler.system
        quadratics, span = self.pool.once(ExactQuadratics.of, system.targets, system.weights, self.tolerance or 1e-7)
        system, moment = replace(system, span=span), self.standard.T @ self.moment @ self.standard

        def measure(move: Array) -> Point | None:
            progress.report(self._label(), 1, 1)
            found = system.assess(product_means(system.targets, move.T @ moment @ move), self.count)
            return self._moved_point(move, found, partial(quadratics.after, move))

        return measure

    def _sampled_measure(self) -> Callable[[Array], Point | None]:
        shared, axes = (self.sampler, self.standard), np.eye(len(self.standard) - 1)
        if len(axes) > ALL_AXES:
            sums = self.pool.sum(_correlations, self.batches, *shared, self.start)
            noise = float(sums["variance"]) / self.count**2
            axes = self.pool.once(influential_axes, sums["linear"] / self.count, sums["even"] / self.count, noise)

        def measure(move: Array) -> Point | None:
            sums = self.pool.sum(_moved_sums, self.batches, *shared, move, axes, label=self._label())
            found = self.sampler.system.assess(sums["features"] / self.count, self.count)
            return self._moved_point(move, found, partial(FittedQuadratics.of, axes, sums))

        return measure

    def _moved_point(self, move: Array, found: tuple[Any, float, Array], quadratics: Callable[[], Any]) -> Point | None:
        if np.linalg.norm(move[:, :-1], 2) > FARTHEST_MOVE:
            self.strayed = True
            return None
        known = cache(quadratics)
        return Point(move, *found, cache(lambda: known().jacobian()), lambda change: known().move(change) @ move)

    def _spanned(self, tilt: Tilt) -> Any:
        system = self.sampler.system
        count = int(np.clip(_SPAN_NUMBERS // len(system.weights), 50, 4000))
        return system.spanned_on(self.sampler.rows(Batch(0, count), tilt), self.tolerance or 1e-8)

    def _label(self) -> str:
        self.steps += 1
        return f"Newton iteration {self.steps}"


def _divergence(move: Any) -> float:
    """Kullback–Leibler's, of standard normal germs after an `affine` map from those before it."""
    return float(((move[:, :-1] ** 2).sum() - (len(move) - 1)) / 2 - np.linalg.slogdet(move)[1])


def _standardising(moment: Array) -> tuple[Array, Array, float]:
    """The least move to mean 0 and covariance I, its inverse, and its rms size per coordinate."""
    mean, covariance = mean_and_covariance(moment)
    root, inverse = matrix_power(covariance, 0.5), matrix_power(covariance, -0.5)
    size = np.sqrt((mean @ mean + ((root - np.eye(len(mean))) ** 2).sum()) / len(mean))
    return affine(inverse, -mean @ inverse), affine(root, mean), float(size)


def _germ_moment(batch: Batch, sampler: Sampler) -> dict[str, Array]:
    return {"moment": second_moment(sampler.germs(batch, batch.count))}


def _germs_and_features(batch: Batch, sampler: Sampler, standard: Array, move: Array) -> tuple[Array, Array, Array]:
    germs, coordinates = sampler.moved_rows(batch, standard @ move, batch.count)
    return transformed(germs, standard), *sampler.system.evaluate(coordinates, reduced=True)


def _correlations(batch: Batch, sampler: Sampler, standard: Array, move: Array) -> dict[str, Array]:
    germs, _, features = _germs_and_features(batch, sampler, standard, move)
    features = features - features.mean(axis=0, dtype=np.float64)
    return {"linear": germs.T @ features, "even": abs(germs).T @ features, "variance": (features**2).sum()}


def _moved_sums(batch: Batch, sampler: Sampler, standard: Array, move: Array, axes: Array) -> dict[str, Array]:
    germs, sums, features = _germs_and_features(batch, sampler, standard, move)
    return {"features": sums, **fitting_sums(germs, features, axes)}


def _weighted_sums(batch: Batch, sampler: Sampler, tilt: Tilt) -> dict[str, Array]:
    """Rows whose chance is capped cannot answer a change of the multipliers, so Eq. 52 is taken over the others."""
    candidates = batch.candidates or sampler.candidates(batch, tilt)
    chosen, chances = candidates.choose(tilt, batch.count)
    free = candidates.features[chosen[chances < 1]]
    free = free - free.sum(axis=0) / max(len(free), 1)
    return {
        "features": sampler.system.evaluate(candidates.coordinates[chosen], reduced=False)[0],
        "covariance": (free.T @ free).astype(np.float64),
        "lost": np.maximum(chances - 1, 0).sum(dtype=np.float64),
        "log_weights": np.log(CANDIDATES * np.minimum(chances, 1)).sum(dtype=np.float64),
    }
