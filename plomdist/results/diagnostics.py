"""What a run says about itself."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.arrays import Array, slices
from plomdist.laws.reduced.solver.targets import Targets
from plomdist.linalg import mean_and_covariance
from plomdist.results.markup import alarms, card, paragraphs, table
from plomdist.results.sample import Outcome

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Diagnostics:
    """Misses and distances are in standard deviations. docs/diagnostics.md says how to read each figure."""

    converged: bool
    complaints: list[str]  # why not
    iterations: int
    history: list[dict[str, float]]  # per run of the chains: rms_miss, and paper_error (Eq. 59)
    constraints: list[dict[str, Any]]  # name, size, tolerance, rms_miss, worst_miss
    target_labels: list[str]
    target_values: Array  # (targets, 3): target, achieved, miss
    concentration: float  # d²
    correction: float
    successive_correlation: float
    mean_shift: float
    spread_ratios: list[float]  # the narrowest and the widest, over all directions
    chains: int
    tether: float
    temperature: float
    time_step: float
    damping: float
    burn_in: int
    thinning: int
    constrained_runs: list[list[int]] = field(default_factory=list)  # of columns, as [start, stop)

    @classmethod
    def of(cls, outcome: Outcome, targets: list[Targets], training: Array) -> "Diagnostics":
        pairs = list(zip(targets, outcome.assessments, strict=True))
        rows = [np.column_stack([part.wanted, result.achieved, result.miss]) for part, result in pairs]
        mean, covariance = mean_and_covariance(outcome.moment)
        law = outcome.survey.law
        return cls(
            converged=not outcome.complaints,
            complaints=outcome.complaints,
            iterations=outcome.steps,
            history=[iteration._asdict() for iteration in outcome.history],
            constraints=[
                {
                    "name": part.name,
                    "size": len(part.labels),
                    "tolerance": part.tolerance,
                    "rms_miss": part.rms(result.miss),
                    "worst_miss": float(abs(result.miss).max()),
                }
                for part, result in pairs
            ],
            target_labels=[label for part in targets for label in part.labels],
            target_values=np.vstack([np.zeros((0, 3)), *rows]),
            concentration=_concentration(outcome.latent, training),
            correction=float(outcome.correction),
            successive_correlation=outcome.survey.correlation,
            mean_shift=float(np.linalg.norm(mean)),
            spread_ratios=np.sqrt(abs(np.linalg.eigvalsh(covariance)[[0, -1]])).tolist(),
            chains=outcome.chains,
            tether=float(law.tether),
            temperature=law.temperature,
            constrained_runs=_constrained_runs(targets),
            **asdict(outcome.timing),
        )

    @cached_property
    def targets(self) -> "pd.DataFrame":
        """Every target beside what the delivered samples achieve."""
        import pandas as pd

        names = [constraint["name"] for constraint in self.constraints for _ in range(constraint["size"])]
        values = dict(zip(["target", "achieved", "miss"], self.target_values.T, strict=True))
        return pd.DataFrame({"constraint": names, "quantity": self.target_labels, **values})

    def worst_targets(self, count: int) -> "pd.DataFrame":
        """The rows of `targets` that are missed most, the worst first."""
        return self.targets.iloc[np.argsort(-abs(self.target_values[:, 2]), kind="stable")[:count]]

    @property
    def constrained_columns(self) -> Array:
        """The indices of the columns that the constraints name."""
        return np.concatenate([np.arange(*run) for run in [[0], *self.constrained_runs]])

    def to_json(self) -> dict[str, Any]:
        """All but `target_values`."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "target_values"}

    def __repr__(self) -> str:
        return (
            f"<Diagnostics converged={self.converged} iterations={self.iterations} "
            f"concentration={self.concentration:.3g} targets={len(self.target_labels)}>"
        )

    def _repr_html_(self) -> str:
        facts = [
            ("Concentration d²", f"{self.concentration:.3g}"),
            ("Last correction", f"{self.correction:.1%}"),
            ("Correlation of a chain's successive matrices", f"{self.successive_correlation:.2f}"),
            ("Chains", self.chains),
        ]
        worst = self.worst_targets(5)
        targets = paragraphs("The targets that are missed most:") + table(worst.to_numpy().tolist(), list(worst))
        return card("Diagnostics", self.state_html(), table(facts), targets if len(worst) else "")

    def state_html(self) -> str:
        if not self.converged:
            return alarms("NOT CONVERGED", *self.complaints)
        met = f"{len(self.target_labels):,} targets, met after {self.iterations} Newton iteration(s)."
        return paragraphs(met if self.constraints else "No constraints.")


def _constrained_runs(targets: list[Targets]) -> list[list[int]]:
    named = [part.moves_mean if part.columns is None else part.columns for part in targets]
    columns = np.unique(np.concatenate([np.zeros(0, np.int64), *named]))
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]


def _concentration(latent: Array, training: Array) -> float:
    """d²: a row's mean square distance from the training row that it started from, over the latter's."""
    origins, total = training.astype(np.float32), 0.0
    for matrix in slices(len(latent), len(training)):
        gap = latent[matrix] - origins[: matrix.stop - matrix.start]
        total += float(np.vdot(gap, gap))
    return total / len(latent) / float((training**2).sum(axis=1).mean())
