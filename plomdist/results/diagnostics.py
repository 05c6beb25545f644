"""What a run says about itself."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plomdist.arrays import Array
from plomdist.constraints.solver.pilot import Solution
from plomdist.constraints.targets import Assessment, Targets, rms
from plomdist.linalg import mean_and_covariance
from plomdist.results.fit import Fit
from plomdist.results.markup import alarms, card, paragraphs, table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Diagnostics:
    """Misses and distances are in standard deviations. docs/diagnostics.md says how to read each figure."""

    converged: bool
    complaints: list[str]  # why not
    iterations: int
    history: list[dict[str, float]]  # before each step, and after the last: rms_miss, and paper_error (Eq. 59)
    constraints: list[dict[str, Any]]  # name, size, tolerance, rms_miss, worst_miss, is_measurement
    target_labels: list[str]
    target_values: Array  # (targets, 3): target, achieved, miss
    concentration: float  # d²
    correction: float
    successive_correlation: float
    mean_shift: float
    spread_ratios: list[float]  # the narrowest and the widest, over all directions and a warped field's cells
    chains: int  # the batches, each one task
    tether: float = 0.0  # this and the next five are the papers' law's
    temperature: float = 1.0  # other than 1 only in a store of format 1
    time_step: float = 0.0
    damping: float = 0.0
    burn_in: int = 0
    thinning: int = 0
    constrained_runs: list[list[int]] = field(default_factory=list)  # of columns, as [start, stop)
    is_posterior: bool = False  # whether the samples describe one measured specimen
    notes: list[str] = field(default_factory=list)  # on guesses that yielded, and on leaving the data's range

    @classmethod
    def of(
        cls,
        solution: Solution,
        assessments: list[Assessment],
        sums: dict[str, Array],
        fit: Fit,
        batches: int,
        complaints: list[str],
        notes: list[str],
    ) -> "Diagnostics":
        """`assessments` and `sums` are of the rows delivered."""
        targets, moment = solution.sampler.system.targets, sums["moment"]
        pairs = list(zip(targets, assessments, strict=True))
        rows = [np.column_stack([part.wanted, result.achieved, result.miss]) for part, result in pairs]
        # A faint component of a curved manifold can move far while no column moves much.
        variances = fit.whitening.variances[: len(moment) - 1]
        kept = np.r_[variances > variances[0] * 1e-3 * bool(len(fit.basis.scalars)), True]
        mean, covariance = mean_and_covariance(moment[np.ix_(kept, kept)])
        shifts, squares = sums.get("cells", np.zeros((2, 0))) / moment[-1, -1]
        ratios = np.sqrt(abs(np.r_[np.linalg.eigvalsh(covariance), squares - shifts**2]))
        settings: dict[str, Any] = solution.sampler.generator.law.settings
        return cls(
            converged=not complaints,
            complaints=complaints,
            iterations=max(len(solution.points) - 1, 0),
            history=[_progress(targets, point.assessments) for point in solution.points],
            constraints=[
                {
                    "name": part.name,
                    "size": len(part.labels),
                    "tolerance": part.tolerance,
                    "rms_miss": rms(result.miss),
                    "worst_miss": float(abs(result.miss).max()),
                    "is_measurement": bool(part.likelihood),
                }
                for part, result in pairs
            ],
            target_labels=[label for part in targets for label in part.labels],
            target_values=np.vstack([np.zeros((0, 3)), *rows]),
            concentration=float(1 + (moment[:-1, :-1].trace() - 2 * sums["likeness"]) / sums["origins"]),
            correction=solution.correction,
            successive_correlation=_successive_correlation(sums),
            mean_shift=float(abs(shifts).max(initial=np.linalg.norm(mean))),
            spread_ratios=[float(ratios.min()), float(ratios.max())],
            chains=batches,
            constrained_runs=_constrained_runs(targets),
            is_posterior=any(part.likelihood for part in targets),
            notes=notes,
            **settings,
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
        """Whether the constraints were met, for a notebook."""
        if not self.converged:
            return alarms("NOT CONVERGED", *self.complaints)
        return paragraphs(f"{self.outcome[0].upper()}{self.outcome[1:]}." if self.constraints else "No constraints.")

    @property
    def outcome(self) -> str:
        """What was done about the constraints, in a few words."""
        readings = sum(part["size"] for part in self.constraints if part.get("is_measurement"))
        parts = [f"samples are the posterior given {readings:,} reading(s)"] * bool(readings)
        if len(self.target_labels) > readings:
            state = "met" if self.converged else "NOT MET"
            parts.append(f"constraints {state} after {self.iterations} Newton iteration(s)")
        return "; ".join(parts)


def _constrained_runs(targets: list[Targets]) -> list[list[int]]:
    named = [part.quantities.columns for part in targets]
    columns = np.unique(np.concatenate([np.zeros(0, np.int64), *named]))
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]


def _progress(targets: list[Targets], assessments: list[Assessment]) -> dict[str, float]:
    wanted = np.concatenate([part.wanted / part.scale for part in targets])
    misses = [assessment.miss for assessment in assessments]
    error = np.linalg.norm(np.concatenate(misses)) / (np.linalg.norm(wanted) or 1)
    return {"rms_miss": max(map(rms, misses)), "paper_error": float(error)}


def _successive_correlation(sums: dict[str, Array]) -> float:
    """From the mean square step between matrices, which is twice their variance if they are independent."""
    (steps, n_steps), (squares, count) = sums["steps"], sums["matrices"]
    if not n_steps:
        return 0.0
    variance = (squares - sums["cloud"] @ sums["cloud"] / count) / (count - 1)
    return float(1 - steps / n_steps / (2 * variance)) if variance > 0 else 0.0
