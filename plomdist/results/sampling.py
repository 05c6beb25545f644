"""The sampling job: find the tilt on the first batches, deliver all, and judge what was delivered."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from plomdist import limits
from plomdist.arrays import slices
from plomdist.constraints.quantities import Quantities
from plomdist.constraints.solver.closed_form import has_closed_form
from plomdist.constraints.solver.pilot import FARTHEST_MOVE, HELD_NUMBERS, Pilot, Solution
from plomdist.constraints.solver.posterior import PosteriorLaw, posterior_law
from plomdist.constraints.solver.system import System
from plomdist.constraints.solver.tilt import Batch, Sampler
from plomdist.engines import Engine
from plomdist.errors import ConstraintError, PlomError
from plomdist.laws.generator import Generator
from plomdist.laws.law import Law
from plomdist.reduction.levels import cells_with_levels, with_shared_levels
from plomdist.reduction.scalars import some_of
from plomdist.reduction.shaping import Shaping
from plomdist.results.delivery import Delivery, Sums, deliver
from plomdist.results.diagnostics import Diagnostics
from plomdist.results.fit import Fit
from plomdist.results.request import Request
from plomdist.storage.chunks import StoredArray
from plomdist.storage.workspace import Workspace

_PILOT_ROWS = 30_000
_LARGEST_CORRECTION = 0.05
_UNUSUAL, _UNLIKE = 1e-3, 1e-6  # chances of a specimen's readings: to be noted, and to be refused
_WATCHED = 100  # cells of a warped field whose delivered means and spreads are reported
_MUCH_BEYOND = 0.1  # the share of a column's samples outside the data's range


@dataclass
class Outcome:
    coordinates: Any  # an array, or a stored one
    shaping: Shaping
    diagnostics: Diagnostics


def generator_for(fit: Fit, timing: dict[str, float], pool: Engine) -> Generator:
    """A time-stepping option implies the papers' law."""
    return (
        replace(fit.recipe, law="reduced", timing=timing).fit(fit.coordinates, pool) if timing else fit.generator(pool)
    )


def shaping_for(fit: Fit, generator: Generator, pool: Engine) -> Shaping:
    """With the thresholds under which free samples take the cells' levels as often as the data do."""
    if not len(cells := cells_with_levels(fit.shaping)):
        return fit.shaping
    count = -(-int(np.clip(4e7 / len(cells), 1000, 20_000)) // len(fit.coordinates)) * len(fit.coordinates)
    rows = pool.once(lambda: generator.rows(generator.law.germs([0], count))[0])
    return with_shared_levels(fit.shaping, fit.basis, rows, pool)


class SamplingJob:
    def __init__(self, fit: Fit, generator: Generator, shaping: Shaping, request: Request, pool: Engine) -> None:
        self.fit, self.generator, self.shaping, self.request, self.pool = fit, generator, shaping, request, pool
        self.system, self.complaints, self.notes = System.of(request.targets), list[str](), list[str]()
        law = generator.law
        is_fitted = bool(self.system.weights.any()) or not law.has_normal_germs  # anything, to the rows that are drawn
        self.drawn = max(request.count, law.fewest_rows() * is_fitted)
        self.batch_rows = law.batch_rows(self.drawn, request.chains)

    @cached_property
    def batches(self) -> list[Batch]:
        return [Batch(index, rows.stop - rows.start) for index, rows in enumerate(slices(self.drawn, self.batch_rows))]

    def run(self, work: Workspace | None) -> Outcome:
        """With `work`, the samples go straight to its store."""
        request, law = self.request, self.generator.law
        size = (8 if len(self.fit.basis.scalars) else 4) * request.count * self.fit.coordinates.shape[1]
        if work:
            folder = work.result / "coordinates"
            self.pool.once(limits.require_disk, size, folder, "These samples", "Ask for fewer, or free some disk.")
        else:
            limits.require_memory(3 * size, "These samples", "Write them to a store (store=), or ask for fewer.")
        self._complain([f"{part.name}: {objection}" for part in request.targets for objection in part.objections])
        is_cheap = self.generator.is_linear and has_closed_form(request.targets)
        piloted = max(-(-(HELD_NUMBERS // 2 // law.germ_size if is_cheap else _PILOT_ROWS) // self.batch_rows), 4)
        while True:
            solution = self._solve(self.batches[:piloted])
            coordinates, sums = deliver(self._delivery(solution, work), solution, self.batches[piloted:], self.pool)
            assessments = self.system.assess(sums["features"], request.count)[0]
            # Where few rows decide a feature's mean, the pilot was too short to stand for the rest.
            missed = self.system.missed(assessments) if piloted < len(self.batches) and not self.complaints else []
            if not missed:
                break
            piloted *= 8
        self._note_departure(sums)
        diagnostics = Diagnostics.of(
            solution, assessments, sums, self.fit, len(self.batches), self.complaints, self.notes
        )
        return Outcome(coordinates, self.shaping, diagnostics)

    def _solve(self, batches: list[Batch]) -> Solution:
        solution = self._solution(self.generator, batches)
        self._judge_readings(solution.sampler.generator.law)
        if self._missed(solution) and len(self.fit.basis.scalars) and self.system.weights.any():
            solution = self._beyond_the_data(batches) or solution
        if missed := self._missed(solution):
            self._complain([*missed, _advice(solution)])
        if self.request.timing and solution.correction > _LARGEST_CORRECTION + self._noise(batches):
            self._complain(
                [
                    f"The chains did not settle: their covariance is {solution.correction:.0%} off the data's. Leave "
                    "the time-stepping options at their defaults, or raise burn_in."
                ]
            )
        return solution

    def _beyond_the_data(self, batches: list[Batch]) -> Solution | None:
        """Under a law that reaches further or, if that is not enough, with no guess about the constrained columns."""
        named = np.concatenate([part.quantities.columns for part in self.request.targets])
        guessed = [*self.generator.scalars.guessed, *np.ravel(self.generator.scalars.pairs)]
        places = np.flatnonzero(np.isin(self.fit.basis.scalars, named))
        doubtful = places[np.isin(places, guessed)]
        recipe = replace(self.fit.recipe, law=self.generator.law.name, timing=self.request.timing)
        for freed in [places[:0], doubtful][: 1 + bool(len(doubtful))]:
            generator = recipe.loosened(places, freed).fit(self.fit.coordinates, self.pool)
            if not self._missed(solution := self._solution(generator, batches)):
                self._give_up_guesses(generator, freed)
                return solution
        return None

    def _solution(self, generator: Generator, batches: list[Batch]) -> Solution:
        if likelihoods := [part.likelihood for part in self.request.targets if part.likelihood]:
            generator = replace(generator, law=posterior_law(generator, likelihoods, self.request.seed, self.pool))
        sampler = Sampler(generator, self.request.seed, self.system)
        return Pilot(sampler, batches, self.pool, self.request.rank_tolerance).solve()

    def _judge_readings(self, law: Law) -> None:
        if not isinstance(law, PosteriorLaw) or law.plausibility > _UNUSUAL:
            return
        advice = "Check their units, their order and their noise, or add simulations like this specimen."
        if law.plausibility < _UNLIKE:
            self._complain([f"Taken together, the readings are unlike anything in the data. {advice}"])
        else:
            rarity = f"{float(f'{1 / law.plausibility:.1g}'):,.0f}"
            self.notes.append(f"The readings are unlike the data: 1 specimen in {rarity} is as unusual. {advice}")

    def _missed(self, solution: Solution) -> list[str]:
        return self.system.missed(solution.points[-1].assessments) if solution.points else []

    def _noise(self, batches: list[Batch]) -> float:
        return float(np.sqrt((self.generator.law.germ_size + 3) / sum(batch.count for batch in batches)))

    def _give_up_guesses(self, generator: Generator, places: Any) -> None:
        names, before = self.fit.columns.labels(self.fit.basis.scalars), self.generator.scalars
        signs = np.intersect1d(before.guessed, places)
        guesses = [f"the sign of {names[place]}" for place in signs]
        guesses += [f"{names[i]} <= {names[j]}" for i, j in before.pairs if (i, j) not in generator.scalars.pairs]
        self.notes.append("The targets cannot be met within the data's range, so the law was extended beyond it.")
        self.notes += [f"These guesses yielded to the targets: {some_of(guesses)}."] * bool(guesses)
        self.generator, self.shaping = generator, self.shaping.without_bounds(self.fit.basis.scalars[signs])

    def _note_departure(self, sums: Sums) -> None:
        counts, distances = sums["beyond"]
        shares, names = counts / self.request.count, self.fit.columns.labels(self.fit.basis.scalars)
        much = _MUCH_BEYOND + 4 / len(self.fit.coordinates) + 3 / self.request.count
        far = [
            f"{names[place]} ({shares[place]:.0%}, by {distances[place] / counts[place]:.2g} std on average)"
            for place in np.argsort(-shares, kind="stable")
            if shares[place] > much / (1 + 4 * bool(self.notes)) and self.request.targets
        ]
        self.notes += [f"Samples had to leave the data's range, where the law is extrapolated: {some_of(far)}."] * bool(
            far
        )

    def _delivery(self, solution: Solution, work: Workspace | None) -> Delivery:
        fit, count = self.fit, self.request.count
        _, std, low, high = fit.basis.summary[fit.basis.scalars].T
        whitening, stored = self.pool.once(lambda: fit.whitening), None
        if work:
            shape, dtype = (count, fit.coordinates.shape[1]), "float64" if len(low) else "float32"
            chunk_rows = min(self.batch_rows, count)
            stored = StoredArray(work.result / "coordinates", shape, dtype, chunk_rows, ("sample", "coordinate"))
        return Delivery(
            solution.sampler,
            solution.tilt,
            count,
            self.batch_rows,
            whitening,
            whitening.apply(fit.coordinates),
            np.stack([low, high, np.where(std > 0, std, np.inf)]),
            self._bent_cells(),
            stored,
            work.scratch / "batch" if work else None,
        )

    def _bent_cells(self) -> Quantities | None:
        """The standard scores of some cells that are not linear in the coordinates, if there are constraints."""
        basis, named = self.fit.basis, [part.quantities.columns[:_WATCHED] for part in self.request.targets]
        if not named:
            return None
        spaced = np.linspace(0, len(self.fit.columns) - 1, _WATCHED).astype(np.int64)
        indices = np.setdiff1d(np.concatenate([spaced, *named]), basis.scalars)
        if not len(indices) or self.fit.columns.failure:
            return None
        modes = basis.take(indices)
        # Where one row makes the data's spread, a ratio to it means nothing.
        is_resolved = modes.high - modes.low < 0.8 * modes.std * len(self.fit.coordinates) ** 0.5
        kept = (modes.is_warped | self.shaping.covers(indices)) & is_resolved
        if not kept.any():
            return None
        return Quantities.picked(basis, self.shaping, indices[kept]).standardised(modes.mean[kept], modes.std[kept])

    def _complain(self, complaints: list[str]) -> None:
        self.complaints += complaints
        if complaints and self.request.strict:
            kind = ConstraintError if self.request.targets else PlomError
            raise kind("\n".join([*complaints[:6], "For the best attempt, pass --allow-unconverged (strict=False)."]))


def _advice(solution: Solution) -> str:
    if solution.strayed:
        return (
            f"Together the targets pull the law over {FARTHEST_MOVE:g} standard deviations from the data. Check them "
            "against the data's correlations, or add simulations nearer to them."
        )
    has_bent_cells = any(part.quantities.terms for part in solution.sampler.system.targets)
    return (
        "These targets cannot be met together: they contradict one another, or a relation or a bound that all the "
        "data obey. Correct or drop some, raise their tolerance, or add simulations near them."
    ) + " If a field may change its sign, say so with bounds={field: (None, None)}." * has_bent_cells
