"""The sampling job: balance, solve for the multipliers, produce, correct, and judge."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plomdist import limits, progress
from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.errors import ConstraintError, PlomError
from plomdist.laws.reduced.chains import Chains, default_chain_count
from plomdist.laws.reduced.law import CloudLaw, untilted_law
from plomdist.laws.reduced.shape import fit_shaping, hold_uneven_levels
from plomdist.laws.reduced.solve import FARTHEST_PULL, Iteration, Solver, balance, tethered_for
from plomdist.laws.reduced.solver.correction import Rows, meet_targets
from plomdist.laws.reduced.solver.system import System
from plomdist.laws.reduced.solver.targets import Assessment, Targets
from plomdist.laws.reduced.subspace import Subspace
from plomdist.laws.reduced.survey import Survey
from plomdist.laws.reduced.tiles import is_long, weigher
from plomdist.laws.reduced.timing import Timing
from plomdist.linalg import second_moment
from plomdist.reduction.shaping import Shaping
from plomdist.results.fit import Fit
from plomdist.storage.checkpoints import Checkpoints

# Corrections are fitted on at least this many rows and matrices, however few were asked for.
_FEWEST_ROWS = 10_000
_FEWEST_MATRICES = 5
_LARGEST_CORRECTION = 0.05


@dataclass
class Request:
    count: int
    targets: list[Targets]
    seed: int
    chains: int | None
    timing: dict[str, float]
    rank_tolerance: float | None
    balance: bool
    plain_kde: bool  # whether the user asked for a basis of all N vectors
    strict: bool


@dataclass
class Outcome:
    latent: Array
    moment: Array  # the `second_moment` of the rows that the corrections were fitted on
    shaping: Shaping
    survey: Survey
    timing: Timing
    chains: int
    correction: float
    assessments: list[Assessment]
    steps: int
    history: list[Iteration]
    complaints: list[str]  # why the samples are no success


def sample(fit: Fit, request: Request, pool: Engine, checkpoints: Path | None) -> Outcome:
    return _Job(fit, request, pool, checkpoints).run()


class _Job:
    def __init__(self, fit: Fit, request: Request, pool: Engine, checkpoints: Path | None) -> None:
        self.fit, self.request, self.pool = fit, request, pool
        self.n_rows, n_components = fit.latent.shape
        self.matrices = max(-(-max(request.count, _FEWEST_ROWS) // self.n_rows), _FEWEST_MATRICES)
        enough = request.count >= max(_FEWEST_ROWS, _FEWEST_MATRICES * self.n_rows)
        self.fitted_rows = request.count if enough else self.matrices * self.n_rows
        limits.require_memory(5 * self.fitted_rows * n_components, "These samples", "Ask for fewer, in several runs.")
        count = min(request.chains or default_chain_count(self.matrices), self.matrices)
        saved = Checkpoints(checkpoints) if checkpoints else None
        self.chains = Chains(pool, count, request.seed, request.timing, saved)
        self.complaints: list[str] = []
        if pool.workers > count and not (pool.shares_steps and is_long(*fit.latent.shape)):
            progress.report(
                f"{count} chains leave {pool.workers - count} of {pool.workers} workers idle. "
                f"--chains (chains=) can be up to {self.matrices}, at the price of more burn-in."
            )

    def run(self) -> Outcome:
        targets = self.request.targets
        self._complain([f"{part.name}: {objection}" for part in targets for objection in part.objections])
        subspace = Subspace.spanned_by(self.fit.diffusion.vectors)
        law = untilted_law(
            self.fit.latent,
            subspace,
            self.request.balance,
            self.request.plain_kde,
            weigher(self.pool, *self.fit.latent.shape),
        )
        return self._constrained(law) if targets else self._free(law)

    def _free(self, law: CloudLaw) -> Outcome:
        survey = balance(self.chains, law, None)
        self.chains.plan(survey.law, survey)
        rows, survey = self._produce(survey.law, None)
        correction, beyond_noise = survey.imbalance if self.request.balance else (0.0, 0.0)
        if beyond_noise > _LARGEST_CORRECTION:
            self._complain(
                [
                    f"The chains did not settle: their covariance is {beyond_noise:.0%} off the data's. Leave n_basis "
                    "and the time-stepping options at their defaults, or raise burn_in."
                ]
            )
        if self.request.balance:
            rows.whiten()
        if law.balanced:
            hold_uneven_levels(rows.values, self.fit.latent, self.fit.shaping, self.fit.basis)
        return self._outcome(rows, self._shape(rows), survey, correction, [], None)

    def _constrained(self, law: CloudLaw) -> Outcome:
        system = System(self.request.targets, self.request.rank_tolerance)
        law = tethered_for(system, law, self.fit.latent, self.chains.weigh(law))
        survey = balance(self.chains, law, system.features)
        solver = Solver(self.chains, system, survey.law)
        point = solver.observe(survey)
        self._complain(_contradictions(system, point.assessments, point.residual.beyond))
        for _ in range(3):
            solver.solve(point)
            rows, survey = self._produce(solver.law, system)
            point = solver.observe(survey)
            shaping, assessments = self._correct(rows, solver, survey)
            states = list(zip(system.targets, point.assessments, assessments, strict=True))
            changes = [part.rms(before.miss - after.miss) for part, before, after in states]
            noise = np.sqrt(system.split_averages(survey.averages)[0].var(axis=0).sum() / survey.matrices)
            unsettled = [
                f"Newton's iteration did not settle: {part.describe_worst(before)}"
                for (part, before, _), change in zip(states, changes, strict=True)
                if change > max(_LARGEST_CORRECTION, part.tolerance) + 2 * noise
            ]
            if not (unsettled and solver.settled):
                break
        missed = [part.describe_worst(after) for part, _, after in states if not part.is_met(after.miss)] or unsettled
        self._complain([*missed, _advice(solver)] if missed else [])
        return self._outcome(rows, shaping, survey, max(changes), assessments, solver)

    def _produce(self, law: CloudLaw, system: System | None) -> tuple[Rows, Survey]:
        produced = self.chains.produce(law, system.features if system else None, self.matrices)
        if produced is None:
            raise ConstraintError(
                "The chains ran away: no law near the data has these means. Move the targets towards the data's "
                "values, and bound any function that grows faster than a square."
            )
        matrices, survey = produced
        kept, spare = np.split(matrices.reshape(-1, matrices.shape[-1]), [self.fitted_rows])
        return Rows(kept, survey.moment - second_moment(spare)), survey

    def _correct(self, rows: Rows, solver: Solver, survey: Survey) -> tuple[Shaping, list[Assessment]]:
        """Correct the rows so that the values delivered, bounded and discrete ones too, meet the targets."""
        system, multipliers, offset = solver.system, solver.multipliers, np.zeros(solver.system.size)
        for _ in range(4):
            if self.request.balance and system.size:
                multipliers = meet_targets(
                    rows, system, self.n_rows, survey.compliance, solver.ridge, multipliers, offset
                )
            shaping, linear = self._shape(rows), rows.assess(system)
            delivered = [self._assess_shaped(*pair, rows, shaping) for pair in zip(system.targets, linear, strict=True)]
            before, offset = offset, system.residual(delivered).reduced - system.residual(linear).reduced
            if np.linalg.norm(offset - before) < 0.003:
                break
        return shaping, delivered

    def _shape(self, rows: Rows) -> Shaping:
        shaping, targets = self.fit.shaping, self.request.targets
        if not len(shaping.bounded) + len(shaping.discrete):
            return shaping
        return fit_shaping(shaping, self.fit.basis, rows.values, self.n_rows, targets, self.pool)

    def _assess_shaped(self, part: Targets, linear: Assessment, rows: Rows, shaping: Shaping) -> Assessment:
        if part.columns is None or not shaping.covers(part.columns).any():
            return linear
        modes, columns = self.fit.basis.take(part.columns), part.columns
        batches = slices(len(rows.values), max(1, (1 << 21) // len(columns)))
        return part.assess_values(shaping.apply(modes.expand(rows.values[batch]), columns) for batch in batches)

    def _complain(self, complaints: list[str]) -> None:
        self.complaints += complaints
        if complaints and self.request.strict:
            kind = ConstraintError if self.request.targets else PlomError
            raise kind("\n".join([*complaints[:6], "For the best attempt, pass --allow-unconverged (strict=False)."]))

    def _outcome(
        self,
        rows: Rows,
        shaping: Shaping,
        survey: Survey,
        correction: float,
        assessments: list[Assessment],
        solver: Solver | None,
    ) -> Outcome:
        latent = rows.values[: self.request.count]
        if solver and len(latent) < self.fitted_rows:  # the table is of the rows delivered
            few = Rows(latent, second_moment(latent))
            pairs = zip(solver.system.targets, few.assess(solver.system), strict=True)
            assessments = [self._assess_shaped(*pair, few, shaping) for pair in pairs]
        steps, history = (solver.steps, solver.history) if solver else (0, [])
        chains = self.chains
        return Outcome(
            latent, rows.moment, shaping, survey, chains.timing, chains.count, correction, assessments, steps, history,
            self.complaints,
        )  # fmt: skip


def _contradictions(system: System, assessments: list[Assessment], unreachable: list[Array]) -> list[str]:
    """Misses that no tilt can remove: the targets ask dependent quantities for independent values."""
    complaints = []
    for part, weight, assessment, beyond in zip(system.targets, system.weights, assessments, unreachable, strict=True):
        # Twice the limit, and beyond what the curvature of a far target's miss explains.
        allowance = 2 + abs(assessment.residual).max(initial=0)
        if not part.nonlinear and not part.is_met(beyond / weight / allowance):
            worst = ", ".join(part.labels[i] for i in np.argsort(-abs(beyond), kind="stable")[:3] if beyond[i])
            complaints.append(
                f"{part.name} cannot be met (worst: {worst}): its targets contradict one another or another "
                "constraint's, or lie outside the subspace that the data span. Drop or correct those targets, or "
                "lower pca_tol."
            )
    return complaints


def _advice(solver: Solver) -> str:
    if solver.strayed:
        return (
            f"Together the targets pull the law over {FARTHEST_PULL:g} standard deviations from the data. Check them "
            "against the data's correlations, or add simulations nearer to them."
        )
    return "Check these targets against each other and the data, raise their tolerance, or add simulations near them."
