"""What `optimize` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from plomdist.arrays import Array


@dataclass(frozen=True)
class ConstraintState:
    """One constraint, at the returned design."""

    name: str
    value: float
    limit: float
    standard_error: float
    satisfied: bool  # by its estimate
    active: bool  # violated, or within one standard error of its limit
    probability: float  # that it truly holds, given the errors of the fit
    resolved: bool  # False if it limits a failure so rare that the training runs cannot tell


@dataclass(frozen=True, repr=False)
class Optimum:
    """The best design. If none is `feasible`, `x` is the one that comes nearest."""

    design: list[str]  # the columns' names
    x: Array
    x_std: Array  # how far the optimum moves within the errors of the fitted surfaces
    objective: str
    fun: float
    fun_std: float  # the standard error of `fun`
    feasible: bool
    probability: float  # that all the constraints truly hold
    confidence: float | None  # the least `probability` that was asked for
    constraints: list[ConstraintState]
    at_bounds: list[str]  # design columns that sit on a bound
    at_edge: bool  # the search was stopped by the edge of the data, and more data may hold a better design
    categories: dict[str, str] = field(default_factory=dict)  # the texts of those design columns whose `x` is a code

    @property
    def success(self) -> bool:
        return self.feasible

    @property
    def active(self) -> list[str]:
        return [state.name for state in self.constraints if state.active]

    @property
    def message(self) -> str:
        if self.feasible:
            return "Found the best feasible design."
        violated = ", ".join(state.name for state in self.constraints if not state.satisfied)
        if unresolved := ", ".join(state.name for state in self.constraints if not state.resolved):
            return (
                f"No design can be called feasible: the runs are too few to resolve {unresolved}. "
                "Limit a more frequent failure, or learn from more runs."
            )
        if not violated:
            return (
                f"No design is feasible with a confidence of {self.confidence:g}: the safest reaches "
                f"{self.probability:.2g}. Relax a limit, or learn from more runs near it."
            )
        return (
            f"No design is feasible: the nearest one still violates {violated}. Relax a limit, widen the "
            "bounds, or learn from designs that cover more ground."
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"x": self.x.tolist(), "x_std": self.x_std.tolist(), "message": self.message}

    def __repr__(self) -> str:
        lines = [self.message]
        for name, value, std in zip(self.design, self.x, self.x_std, strict=True):
            setting = self.categories.get(name, f"{value:.5g} ± {std:.2g}")
            lines.append(f"  {name} = {setting}{', on a bound' * (name in self.at_bounds)}")
        lines.append(f"  {self.objective} = {self.fun:.5g} ± {self.fun_std:.2g}")
        for state in self.constraints:
            verdict = "violated" if not state.satisfied else "active" if state.active else "slack"
            trust = f"holds with probability {state.probability:.2f}" if state.resolved else "the data cannot tell"
            lines.append(f"  {state.name}: {state.value:.4g} ± {state.standard_error:.2g}, {verdict}; {trust}")
        if self.at_edge:
            lines.append("The design lies at the edge of the data. A better one may lie beyond it.")
        return "\n".join(lines)
