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
    """The best design, as `optimize` returns it. If none is `feasible`, `x` is the one that comes nearest.

    design, x: the design columns' names, and their values, (d,).
    x_std: (d,) how far the optimum moves within the errors of the fitted surfaces.
    objective, fun, fun_std: the objective's name, its value there, and the standard error of that.
    probability: that all the constraints truly hold. `confidence` is the least that was asked for.
    constraints: for each, its `value`, `standard_error` and `probability`, and whether the runs `resolved` it.
    at_bounds: the design columns that sit on a bound.
    at_edge: whether the edge of the data stopped the search, so that more data may hold a better design.
    categories: the texts of those design columns whose `x` is a code.
    """

    design: list[str]
    x: Array
    x_std: Array
    objective: str
    fun: float
    fun_std: float
    feasible: bool
    probability: float
    confidence: float | None
    constraints: list[ConstraintState]
    at_bounds: list[str]
    at_edge: bool
    categories: dict[str, str] = field(default_factory=dict)

    @property
    def success(self) -> bool:
        """`feasible`, under SciPy's name."""
        return self.feasible

    @property
    def active(self) -> list[str]:
        """The names of the constraints that decide the design."""
        return [state.name for state in self.constraints if state.active]

    @property
    def message(self) -> str:
        """The outcome as a sentence, with a remedy if no design is feasible."""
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
        """The fields and `message`, as plain lists and numbers."""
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
