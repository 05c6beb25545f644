"""The arguments of `sample`, checked and bound to a fitted model."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from plomdist.checks import positive_number, whole_number
from plomdist.constraints import Constraint, Setting, Targets
from plomdist.constraints.fingerprint import fingerprint
from plomdist.constraints.survival import among_survivors
from plomdist.constraints.targets import Products
from plomdist.engines import Engine
from plomdist.errors import PlomError
from plomdist.reduction.shaping import Shaping
from plomdist.results.fit import Fit
from plomdist.storage.store import digest

_TIMING = ("damping", "time_step", "burn_in", "thinning")
_OPTIONS = {
    "damping": positive_number,
    "time_step": positive_number,
    "burn_in": lambda name, value: whole_number(name, value, 0),
    "thinning": whole_number,
    "constraint_tol": positive_number,
    "strict": lambda name, value: bool(value),
}


@dataclass(frozen=True)
class Request:
    count: int
    targets: list[Targets]
    seed: int
    chains: int | None
    timing: dict[str, float]
    rank_tolerance: float | None
    strict: bool


def timing_of(options: dict[str, Any]) -> dict[str, float]:
    """The options given that only the papers' law has."""
    return {name: _OPTIONS[name](name, options[name]) for name in _TIMING if options.get(name) is not None}


def make_request(
    fit: Fit,
    shaping: Shaping,
    count: Any,
    constraints: Any,
    seed: Any,
    chains: Any,
    options: dict[str, Any],
    pool: Engine,
) -> tuple[Request, dict[str, Any]]:
    """The request, and what identifies it to a resumed job."""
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
            f"{strangers[0]!r} is not a constraint. Give Moments, Measurement, Marginal, Linear, Expectation or "
            "Realizations."
        )
    judged, fitted = max(settings["n_samples"], 10_000), partial(fit.generator, pool)
    setting = Setting(fit.columns, fit.basis, shaping, fit.coordinates, pool, judged, fitted, fit.flag)
    for constraint in listed:
        setting.stated_spreads |= constraint.stated_spreads(setting)
    targets, names = (
        [item.targets(setting) for item in listed],
        Counter(item.name for item in listed),
    )
    setting.check_count(sum(len(part.wanted) for part in targets))
    setting.check_count(sum(len(part.wanted) for part in targets if not isinstance(part.features, Products)), True)
    for place, (part, constraint) in enumerate(zip(targets, listed, strict=True), 1):
        part.name = constraint.name + (f" #{place}" if names[constraint.name] > 1 else "")
        part.tolerance = constraint.tolerance
    if failure := fit.columns.failure:
        named = [*fit.choice.weighed_by, *(index for part in targets for index in part.quantities.columns)]
        generator = fit.generator(pool)
        is_free = failure.flag in named or any(part.likelihood for part in targets)
        chance = generator.chance_of_failing if generator.failing and not is_free else None
        targets = [among_survivors(part, setting, chance) for part in targets]
    timing = timing_of(given)
    request = Request(
        settings["n_samples"], targets, settings["seed"], settings["chains"], timing, settings["constraint_tol"],
        settings["strict"],
    )  # fmt: skip
    probes = [part.probe for part in targets if part.probe is not None]
    stated = pool.once(lambda: digest([fingerprint(item) for item in listed], *probes))  # ranks may round differently
    return request, {"sampling settings": settings, "constraints": stated}
