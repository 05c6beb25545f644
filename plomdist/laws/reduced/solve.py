"""The loops that settle the law: balancing it, then Newton's iteration on the multipliers."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from plomdist.arrays import Array
from plomdist.errors import PlomError
from plomdist.laws.reduced.chains import Chains
from plomdist.laws.reduced.features import Features
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.law import CloudLaw
from plomdist.laws.reduced.solver.correction import Rows
from plomdist.laws.reduced.solver.newton import Step, newton_step
from plomdist.laws.reduced.solver.system import Residual, System
from plomdist.laws.reduced.solver.targets import Assessment
from plomdist.laws.reduced.solver.transport import transport
from plomdist.laws.reduced.survey import Survey
from plomdist.linalg import second_moment

FARTHEST_PULL = 10.0  # the rows' rms distance from the data's mean along any one axis, in standard deviations
_TETHERS = {0.7: 0.1, 0.93: 0.45}  # each with the data's own rms miss that calls for it
_NARROW = 1 / 8  # m / N
_CORRECTABLE = 0.03
_BALANCED = 0.01
_MOST_ITERATIONS = 30
_STALL = 4  # iterations without a gain of 15%


def balance(chains: Chains, law: CloudLaw, features: Features | None) -> Survey:
    """Burn the chains in, and move the resting cloud until the rows have mean 0 and covariance I."""
    survey = None
    for attempt in range(6):
        chains.plan(law, survey)
        survey = chains.trial(law, features, "Balancing")
        if survey is None:
            raise PlomError("The chains ran away with no constraint acting. Lower time_step, or leave it out.")
        if not law.balanced or survey.imbalance[1] < _BALANCED:
            break
        law = survey.rebalanced(law.tether if attempt < 2 else _tighter(law.tether), chains.weigh(law))
    assert survey
    return survey


def tethered_for(system: System, law: CloudLaw, training: Array, weigh: Weigh) -> CloudLaw:
    """Far targets move rows past their neighbours' kernels, whose pull is then only bumps in the way."""
    misses = [result.miss for result in Rows(training, second_moment(training)).assess(system)]
    worst = max(part.rms(miss) for part, miss in zip(system.targets, misses, strict=True))
    tether = max([law.tether, *(tether for tether, miss in _TETHERS.items() if worst > miss)])
    return law.resting_at(law.rest, tether, weigh) if law.balanced and tether > law.tether else law


def _tighter(tether: float) -> float:
    return next((tighter for tighter in _TETHERS if tighter > tether + 0.1), tether)


class Iteration(NamedTuple):
    """The state of one run of the chains."""

    rms_miss: float  # the worst constraint's
    paper_error: float  # Eq. 59


@dataclass
class _Point:
    multipliers: Array
    survey: Survey
    assessments: list[Assessment]
    residual: Residual
    states: Array | None

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.residual.reduced))


@dataclass
class Solver:
    """Newton's iteration. After `solve`, `law` is the one to deliver."""

    chains: Chains
    system: System
    law: CloudLaw
    multipliers: Array = field(init=False)
    ridge: float = field(init=False)
    steps: int = 0
    history: list[Iteration] = field(default_factory=list)
    settled: bool = False
    strayed: bool = False  # whether the targets led beyond FARTHEST_PULL

    def __post_init__(self) -> None:
        self.multipliers, self.ridge = np.zeros(self.system.size), 1e-7

    def observe(self, survey: Survey) -> _Point:
        assessments = self.system.assess(survey.moment, self.system.split_averages(survey.averages)[1])
        wanted, achieved = np.hstack([assessment.raw for assessment in assessments])
        miss = max(part.rms(a.miss) for part, a in zip(self.system.targets, assessments, strict=True))
        error = np.linalg.norm(wanted - achieved) / (np.linalg.norm(wanted) or 1)
        self.history.append(Iteration(miss, float(error)))
        return _Point(self.multipliers, survey, assessments, self.system.residual(assessments), self.chains.states)

    def solve(self, point: _Point) -> None:
        """Go on from `point`. Nonlinear targets first move the resting cloud; on a narrow basis, that is all."""
        narrow = self.law.subspace.size < _NARROW * len(self.law.rest)
        self.settled = False
        if self.system.features.nonlinear and self.law.balanced and (narrow or not self.steps):
            for _ in range(3 if narrow else 1):
                rest = transport(self.system, point.survey, point.residual.reduced if self.steps else None)
                self.law = self.law.resting_at(rest, self.law.tether, self.chains.weigh(self.law))
                self.steps += 1
                point = self._try() or point
                if point.error < _CORRECTABLE:
                    break
            self.settled = narrow or point.error < _CORRECTABLE
        if not self.settled:
            self.converge(point)

    def converge(self, point: _Point) -> None:
        """Iterate from `point` until the miss that is left is sampling noise, or nothing more is gained."""
        overall, best, idle, setbacks, secant = point, point, 0, 0, None
        while self.system.size and self.steps < _MOST_ITERATIONS:
            step = newton_step(self.system, point.survey, point.multipliers, point.residual, secant)
            self.ridge = step.ridge
            self._move(point, step.change, step.softening)
            self.settled = step.is_last(point.survey) and point.error < 2 * overall.error + _CORRECTABLE
            if self.settled:
                return
            start, (point, retreats) = point, self._search_line(point, step)
            fall = start.residual.reduced - point.residual.reduced
            secant = (step.change, fall) if step.is_linear and not retreats else None
            if _pull(point.survey) > FARTHEST_PULL:
                self.strayed = True
                break
            idle, setbacks = 0 if point.error < 0.85 * best.error else idle + 1, setbacks + retreats
            best = point if point.error < best.error else best
            overall = best if best.error < overall.error else overall
            if idle >= _STALL or setbacks >= 2:
                tether = _tighter(self.law.tether)
                if self.law.balanced and tether > self.law.tether:
                    point = best = self._tighten(best, tether)
                    idle, setbacks, secant = 0, 0, None
                elif idle >= _STALL:
                    break
        self.law, self.steps = overall.survey.law, self.steps - 1
        self._move(overall, 0 * overall.multipliers, 1.0)

    def _move(self, point: _Point, change: Array, softening: float) -> None:
        self.steps += 1
        self.multipliers, self.chains.states = point.multipliers + change, point.states
        self.law = replace(self.law, tilt=self.system.tilt(self.multipliers))
        self.chains.plan(self.law, point.survey, softening)

    def _try(self) -> _Point | None:
        survey = self.chains.trial(self.law, self.system.features, f"Newton iteration {self.steps}")
        return self.observe(survey) if survey else None

    def _search_line(self, start: _Point, step: Step) -> tuple[_Point, int]:
        """The first point along the step where Γ (Eq. 50) has not risen, and how many came before it."""

        def descent(point: _Point) -> float:
            return float((point.residual.reduced - step.ridge * point.multipliers) @ step.change)

        for retreats in range(3):
            if retreats:
                self._move(start, step.change * 0.4**retreats, step.softening)
            point = self._try()
            # Γ is convex, so the mean of its slopes at the two ends estimates its change.
            if point and (descent(start) + descent(point) > 0 or point.error < start.error):
                return point, retreats
        return start, 3

    def _tighten(self, point: _Point, tether: float) -> _Point:
        """Far from its rest the cloud can sit on a ridge of the KDE. A stronger tether holds it there."""
        self.law = self.law.resting_at(self.law.rest, tether, self.chains.weigh(self.law))
        self.chains.patience = 1.0
        self._move(point, 0 * point.multipliers, 1.0)
        return self._try() or point


def _pull(survey: Survey) -> float:
    return float(np.linalg.eigvalsh(survey.moment[:-1, :-1])[-1] / survey.moment[-1, -1]) ** 0.5
