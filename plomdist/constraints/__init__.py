"""What users know about the law, stated in their own units."""

from plomdist.constraints.constraint import Constraint, Setting
from plomdist.constraints.expectation import Expectation
from plomdist.constraints.linear import Linear
from plomdist.constraints.marginal import Marginal
from plomdist.constraints.measurement import Measurement
from plomdist.constraints.moments import Moments
from plomdist.constraints.realizations import Realizations
from plomdist.constraints.targets import Targets

__all__ = [
    "Constraint",
    "Expectation",
    "Linear",
    "Marginal",
    "Measurement",
    "Moments",
    "Realizations",
    "Setting",
    "Targets",
]
