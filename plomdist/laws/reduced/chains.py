"""The chains of one sampling job, kept warm from round to round."""

from dataclasses import dataclass, field

import numpy as np

from plomdist import progress
from plomdist.arrays import Array, slices
from plomdist.engines import Engine
from plomdist.laws.reduced.chain import RUNAWAY, Leg, run_chain
from plomdist.laws.reduced.features import Features
from plomdist.laws.reduced.kde import Weigh
from plomdist.laws.reduced.law import CloudLaw
from plomdist.laws.reduced.solver.newton import curvature_range
from plomdist.laws.reduced.survey import Survey
from plomdist.laws.reduced.tiles import is_long, weigher
from plomdist.laws.reduced.timing import Timing, derive_timing
from plomdist.storage.checkpoints import Checkpoints

_TRIAL_ROWS = 4000
_TRIAL_OPERATIONS = 4e9  # a trial may always cost this much: more matrices give a better Jacobian
_ROUND_OPERATIONS = 4e11  # per chain between checkpoints: a few seconds
_ROUND_NUMBERS = 1 << 24
_SLOW_MIXING = 0.2


def default_chain_count(matrices: int) -> int:
    """A power of two that keeps burn-in a small share of the work."""
    return int(np.clip(2 ** int(np.log2(max(matrices / 24, 1))), 2, 256))


@dataclass
class Chains:
    pool: Engine
    count: int
    seed: int
    given: dict[str, float]  # the parts of the timing that the user set
    checkpoints: Checkpoints | None
    states: Array | None = None
    rounds: int = 0
    patience: float = 1.0  # how much slower than its stiffness suggests the cloud has been seen to move
    timing: Timing = field(init=False)

    def weigh(self, law: CloudLaw) -> Weigh:
        return weigher(self.pool, *law.rest.shape)

    def plan(self, law: CloudLaw, survey: Survey | None, softening: float = 1.0) -> None:
        """Set the timing for `law`, from the last survey of a law near it."""
        softest, stiffest = law.typical_stiffness, law.stiffest
        if survey:
            noise = 2 / np.sqrt(survey.matrices * law.subspace.size * law.rest.shape[1])
            if survey.correlation > _SLOW_MIXING + noise and "thinning" not in self.given:
                self.patience = min(self.patience * min(2 * survey.correlation / _SLOW_MIXING, 4), 32)
            softest = survey.softest * softening
            if law.tilt:
                stiffest += curvature_range(law.tilt, survey, np.eye(law.rest.shape[1]))[1]
        harmonic = law.rows_keep_apart or (law.balanced and law.subspace.size < len(law.rest) / 4)
        if not (law.balanced or harmonic):
            softest = min(softest, 1.0)  # points wander from kernel to kernel, or the whole cloud shrinks
        self.timing = derive_timing(max(softest, 0.05) / self.patience, stiffest, harmonic, self.given)

    def trial(self, law: CloudLaw, features: Features | None, label: str) -> Survey | None:
        """A short run. None if a chain ran away, in which case the chains keep their old states."""
        affordable = min(_TRIAL_OPERATIONS / self._operations(law), 400) if features else 0
        fewest = max(_TRIAL_ROWS / len(law.rest), 200 / law.subspace.size / law.rest.shape[1])
        each = max(2, int(np.ceil(max(affordable, fewest) / self.count)), int(np.ceil(6 / self.count)))
        sums = self._round(Leg(law, self.timing, self.timing.burn_in, each, (), features), label)
        return Survey.of(law, sums) if sums else None

    def produce(self, law: CloudLaw, features: Features | None, matrices: int) -> tuple[Array, Survey] | None:
        """At least so many matrices, (matrices, N, ν). Matrix k comes from chain k % count."""
        each = max(-(-matrices // self.count), 1 + (self.count == 1))
        rows = np.empty((each, self.count, *law.rest.shape), np.float32)
        longest = min(_ROUND_OPERATIONS / self._operations(law), max(_ROUND_NUMBERS / law.rest.size / self.count, 8))
        total: dict[str, Array] = {}
        for part in slices(each, max(2, int(longest))):
            progress.report("Sampling", part.start, each)
            burn_in = self.timing.burn_in if law.tilt and not total else 0
            sums = self._round(Leg(law, self.timing, burn_in, part.stop - part.start, (), features, True), None)
            if not sums:
                return None
            rows[part] = sums.pop("rows").swapaxes(0, 1)
            if total:
                sums |= {name: total[name] + sums[name] for name in ("moment", "cloud")}
                sums |= {name: np.concatenate([total[name], sums[name]], axis=1) for name in ("change", "averages")}
            total = sums
        progress.report("Sampling", each, each)
        return rows.reshape(-1, *law.rest.shape), Survey.of(law, total)

    def _operations(self, law: CloudLaw) -> float:
        """Per matrix, with exponentials, random numbers and Python calls counted by their rough cost."""
        n_rows, n_components = law.rest.shape
        calls = 1e7 * len(law.tilt.terms) if law.tilt else 0
        step = 4 * n_rows**2 * (n_components + 8) + 1000 * law.subspace.size * n_components + 1e5 + calls
        return step * self.timing.thinning

    def _round(self, leg: Leg, label: str | None) -> dict[str, Array] | None:
        leg.seed, self.rounds = (self.seed, self.rounds), self.rounds + 1
        law, tilt = leg.law, leg.law.tilt
        strengths = [tilt.linear, tilt.quadratic, *(multipliers for _, multipliers in tilt.terms)] if tilt else []
        signature = np.array(
            [leg.matrices, leg.burn_in, leg.keep_rows, law.tether, *vars(leg.timing).values()]
            + [np.linalg.norm(values) for values in (law.rest, *strengths)]
        )
        saved = self.checkpoints
        sums = self.pool.once(saved.load, self.rounds, signature) if saved else None
        if sums is None:
            sums = self._run(leg, label)
            if saved:
                self.pool.once(saved.save, self.rounds, signature, sums)
        if not abs(sums["state"][:, 0]).max() < RUNAWAY or not np.isfinite(sums["averages"]).all():
            return None
        self.states = sums["state"]
        return sums

    def _run(self, leg: Leg, label: str | None) -> dict[str, Array]:
        chains = [(number, None if self.states is None else self.states[number]) for number in range(self.count)]
        if not (self.pool.workers > self.count and self.pool.shares_steps and is_long(*leg.law.rest.shape)):
            return self.pool.stack(run_chain, chains, leg, label=label)
        results = [run_chain(chain, leg, self.weigh(leg.law)) for chain in chains]
        return {name: np.stack([result[name] for result in results]) for name in results[0]}
