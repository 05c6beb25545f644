"""What `optimize` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from plomdist.arrays import Array


@dataclass(frozen=True)
class ConstraintState:
    name: str
    value: float
    limit: float
    standard_error: float
    satisfied: bool
    active: bool  # violated, or within one standard error of its limit


@dataclass(frozen=True, repr=False)
class Optimum:
    """If no design is `feasible`, `x` is the one that violates the constraints least."""

    design: list[str]  # the columns' names
    x: Array
    x_std: Array  # how far the optimum moves within the errors of the fitted surfaces
    objective: str
    fun: float
    fun_std: float  # the standard error of `fun`
    feasible: bool
    constraints: list[ConstraintState]
    at_bounds: list[str]  # design columns that sit on a bound
    at_edge: bool  # the search was stopped by the edge of the data, and more data may hold a better design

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
        return (
            f"No design is feasible: the nearest one still violates {violated}. Relax a limit, widen the "
            "bounds, or learn from designs that cover more ground."
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"x": self.x.tolist(), "x_std": self.x_std.tolist(), "message": self.message}

    def __repr__(self) -> str:
        lines = [self.message]
        for name, value, std in zip(self.design, self.x, self.x_std, strict=True):
            lines.append(f"  {name} = {value:.5g} ± {std:.2g}{', on a bound' * (name in self.at_bounds)}")
        lines.append(f"  {self.objective} = {self.fun:.5g} ± {self.fun_std:.2g}")
        for state in self.constraints:
            verdict = "violated" if not state.satisfied else "active" if state.active else "slack"
            lines.append(f"  {state.name}: {state.value:.4g} ± {state.standard_error:.2g}, {verdict}")
        if self.at_edge:
            lines.append("The design lies at the edge of the data. A better one may lie beyond it.")
        return "\n".join(lines)
