"""Probabilistic learning on manifolds (PLoM), on a laptop, under MPI or on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plomdist.version import __version__ as __version__

if TYPE_CHECKING:
    from plomdist.conditional import Conditional as Conditional
    from plomdist.constraints import Constraint as Constraint
    from plomdist.constraints import Expectation as Expectation
    from plomdist.constraints import Linear as Linear
    from plomdist.constraints import Marginal as Marginal
    from plomdist.constraints import Moments as Moments
    from plomdist.constraints import Realizations as Realizations
    from plomdist.diagnostics import Diagnostics as Diagnostics
    from plomdist.engines import open_engine as open_engine
    from plomdist.errors import ConstraintError as ConstraintError
    from plomdist.errors import PlomError as PlomError
    from plomdist.learned import Learned as Learned
    from plomdist.learning_curve import Convergence as Convergence
    from plomdist.learning_curve import convergence as convergence
    from plomdist.measures import Mean as Mean
    from plomdist.measures import Probability as Probability
    from plomdist.measures import Quantile as Quantile
    from plomdist.model import PLoM as PLoM
    from plomdist.model import learn as learn
    from plomdist.model import load as load
    from plomdist.model import load_model as load_model
    from plomdist.optimization import optimize as optimize
    from plomdist.optimum import Optimum as Optimum
    from plomdist.progress import listening as listening
    from plomdist.quality import Quality as Quality
    from plomdist.readers import read as read
    from plomdist.report import Plots as Plots
    from plomdist.report import report_html as report_html
    from plomdist.report import write_report as write_report
    from plomdist.validation import Validation as Validation
    from plomdist.validation import validate as validate

# Names load on first use, so that `plomdist --help` does not wait for NumPy.
_HOMES = {
    "Constraint": "constraints",
    "Expectation": "constraints",
    "Linear": "constraints",
    "Marginal": "constraints",
    "Moments": "constraints",
    "Realizations": "constraints",
    "ConstraintError": "errors",
    "Diagnostics": "diagnostics",
    "Learned": "learned",
    "Convergence": "learning_curve",
    "convergence": "learning_curve",
    "PLoM": "model",
    "learn": "model",
    "load": "model",
    "load_model": "model",
    "listening": "progress",
    "open_engine": "engines",
    "PlomError": "errors",
    "read": "readers",
    "Quality": "quality",
    "Plots": "report",
    "report_html": "report",
    "write_report": "report",
    "Conditional": "conditional",
    "Mean": "measures",
    "Probability": "measures",
    "Quantile": "measures",
    "optimize": "optimization",
    "Optimum": "optimum",
    "validate": "validation",
    "Validation": "validation",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plomdist' has no attribute {name!r}")
    return getattr(import_module(f"plomdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
