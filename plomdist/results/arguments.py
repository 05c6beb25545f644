"""The arguments of `sample`, checked and bound to a fitted model."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from plomdist.checks import positive_number, whole_number
from plomdist.constraints import Constraint, Setting
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.results.fitted import Fitted
from plomdist.results.sample import Request
from plomdist.storage.store import digest

_OPTIONS = {
    "damping": positive_number,
    "time_step": positive_number,
    "burn_in": lambda name, value: whole_number(name, value, 0),
    "thinning": whole_number,
    "constraint_tol": positive_number,
    "strict": lambda name, value: bool(value),
}


def make_request(
    model: Fitted, count: Any, constraints: Any, seed: Any, chains: Any, options: dict[str, Any], pool: Engine
) -> tuple[Request, dict[str, Any]]:
    """The request, and what identifies it to a resumed job."""
    fit = model.fitted
    if unknown := options.keys() - _OPTIONS.keys():
        raise PlomError(f"sample has no option {min(unknown)!r}. Its further options are {', '.join(_OPTIONS)}.")
    given = {name: _OPTIONS[name](name, value) for name, value in options.items() if value is not None}
    settings: dict[str, Any] = {
        "n_samples": whole_number("The number of samples", count),
        "seed": whole_number("seed", seed, 0),
        "chains": None if chains is None else whole_number("chains", chains),
        **dict.fromkeys(_OPTIONS),
        "strict": True,
        **given,
    }
    listed = [] if constraints is None else list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if strangers := [item for item in listed if not isinstance(item, Constraint)]:
        raise PlomError(
            f"{strangers[0]!r} is not a constraint. Give Moments, Linear, Marginal, Expectation or Realizations."
        )
    setting = Setting(fit.columns, fit.basis, fit.latent, fit.shaping, pool)
    setting.set_spreads = [constraint.spread_columns(setting) for constraint in listed]
    bound = [constraint.bind(setting) for constraint in listed]
    targets = [part for part, _ in bound]
    setting.check_count(sum(len(part.products.left) for part in targets))
    setting.check_count(sum(part.nonlinear.size for part in targets if part.nonlinear), nonlinear=True)
    names = Counter(part.name for part in targets)
    for place, part in enumerate(targets, 1):
        part.name += f" #{place}" if names[part.name] > 1 else ""
    request = Request(
        settings["n_samples"],
        targets,
        settings["seed"],
        settings["chains"],
        {name: value for name, value in given.items() if name not in ("constraint_tol", "strict")},
        settings["constraint_tol"],
        model.balance,
        plain_kde=model.n_basis == len(fit.latent),
        strict=settings["strict"],
    )
    fingerprint = digest([digest(part.tolerance, *inputs) for part, inputs in bound])
    return request, {"sampling settings": settings, "constraints": fingerprint}
