"""The ISDE's step in a few lines, on any arrays that follow the array API standard.

This is the definition against which the vector code of `kernels.py` is tested. A back end for another device
replaces a whole step, and starts from here.
"""

from typing import Any

from plomdist.laws.reduced.cloud import Cloud
from plomdist.laws.reduced.timing import Timing


def force(cloud: Cloud, position: Any) -> Any:
    """On each point of an (N, ν) cloud, before projection: Eq. 97, with the tether and the bias of `Cloud`."""
    xp = position.__array_namespace__()
    centres, bias = (xp.asarray(part, device=position.device) for part in (cloud.centres, cloud.bias))
    exponents = (position @ centres.T - xp.sum(centres**2, axis=1) / 2) * cloud.stiffest
    weights = xp.exp(exponents - xp.max(exponents, axis=1, keepdims=True))
    means = weights @ centres / xp.sum(weights, axis=1, keepdims=True)
    return ((1 - cloud.tether) * means - position) * cloud.stiffest + bias


def step(cloud: Cloud, timing: Timing, position: Any, velocity: Any, noise: Any) -> tuple[Any, Any]:
    """The position and velocity after one Störmer–Verlet step (Appendix B) under unit noise. All are (N, ν)."""
    vectors = position.__array_namespace__().asarray(cloud.subspace.vectors, device=position.device)
    velocity_gain, force_gain, noise_gain = map(float, timing.gains)
    halfway = position + timing.time_step / 2 * velocity
    kick = force_gain * force(cloud, halfway) + noise_gain * noise
    along = vectors @ (vectors.T @ kick)
    velocity = velocity_gain * velocity + (kick - along if cloud.subspace.complement else along)
    return halfway + timing.time_step / 2 * velocity, velocity
