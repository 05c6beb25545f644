"""The time step, damping, burn-in and thinning, derived from the range of the stiffness."""

from dataclasses import dataclass

import numpy as np

from plomdist.errors import PlomError

_CORRELATION = 0.12
_TRANSIENT = 0.02
_LONGEST = 400


@dataclass(frozen=True)
class Timing:
    """The papers' Δt, f₀, ℓ₀ and M₀."""

    time_step: float
    damping: float
    burn_in: int
    thinning: int

    @property
    def gains(self) -> tuple[float, float, float]:
        """Appendix B's factors on the old velocity, on the force and on unit noise."""
        beta = self.damping * self.time_step / 4
        return (
            (1 - beta) / (1 + beta),
            self.time_step / (1 + beta),
            (self.damping * self.time_step) ** 0.5 / (1 + beta),
        )


def derive_timing(softest: float, stiffest: float, harmonic: bool, given: dict[str, float]) -> Timing:
    """The timing for springs of any stiffness in a range. What is in `given` is kept.

    On a quadratic potential the scheme samples positions exactly at any stable step, so where the
    motion is nearly `harmonic` the step is half the stability limit.
    """
    time_step = given.get("time_step", (1.0 if harmonic else 0.55) / stiffest**0.5)
    if time_step * stiffest**0.5 >= 2:
        raise PlomError(
            f"time_step={time_step} is unstable: the limit here is {2 / stiffest**0.5:.3g}. Lower it, or leave it out."
        )
    damping = given.get("damping", 2.8 * softest**0.5)  # a little under critical for the softest spring
    keep, push, _ = Timing(time_step, damping, 0, 0).gains
    stiffness = np.geomspace(min(softest, stiffest), stiffest, 24)[:, None]
    # One step of a spring is a linear map; its powers give the response to a displacement.
    kick = push * stiffness * time_step / 2
    trace = (1 + keep) - 2 * kick
    roots = (trace + np.array([1, -1]) * np.sqrt(trace**2 - 4 * keep + 1e-12j)) / 2
    share = (1 - kick - roots[:, 1:]) / (roots[:, :1] - roots[:, 1:])
    steps = np.arange(_LONGEST)
    response = abs(share * roots[:, :1] ** steps + (1 - share) * roots[:, 1:] ** steps).max(axis=0)
    envelope = np.maximum.accumulate(response[::-1])[::-1]
    burn_in, thinning = (int((envelope > level).sum()) for level in (_TRANSIENT, _CORRELATION))
    return Timing(time_step, damping, int(given.get("burn_in", burn_in)), int(given.get("thinning", thinning)))
