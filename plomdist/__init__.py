"""Probabilistic learning on manifolds (PLoM), on a laptop, under MPI or on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plomdist.version import __version__ as __version__

if TYPE_CHECKING:
    from plomdist.constraint_files.opening import read_constraints as read_constraints
    from plomdist.constraints import Constraint as Constraint
    from plomdist.constraints import Expectation as Expectation
    from plomdist.constraints import Linear as Linear
    from plomdist.constraints import Marginal as Marginal
    from plomdist.constraints import Moments as Moments
    from plomdist.constraints import Realizations as Realizations
    from plomdist.engines import open_engine as open_engine
    from plomdist.errors import ConstraintError as ConstraintError
    from plomdist.errors import PlomError as PlomError
    from plomdist.modelling.learning_curve import Convergence as Convergence
    from plomdist.modelling.learning_curve import convergence as convergence
    from plomdist.modelling.model import PLoM as PLoM
    from plomdist.modelling.model import learn as learn
    from plomdist.modelling.model import load as load
    from plomdist.modelling.model import load_model as load_model
    from plomdist.modelling.validation import Validation as Validation
    from plomdist.modelling.validation import validate as validate
    from plomdist.prediction.conditional import Conditional as Conditional
    from plomdist.prediction.measures import Mean as Mean
    from plomdist.prediction.measures import Probability as Probability
    from plomdist.prediction.measures import Quantile as Quantile
    from plomdist.prediction.optimization import optimize as optimize
    from plomdist.prediction.optimum import Optimum as Optimum
    from plomdist.progress import listening as listening
    from plomdist.readers import read as read
    from plomdist.report import Plots as Plots
    from plomdist.report import report_html as report_html
    from plomdist.report import write_report as write_report
    from plomdist.results.diagnostics import Diagnostics as Diagnostics
    from plomdist.results.learned import Learned as Learned
    from plomdist.results.quality import Quality as Quality

# Names load on first use, so that `plomdist --help` does not wait for NumPy.
_HOMES = {
    "read_constraints": "constraint_files.opening",
    "Constraint": "constraints",
    "Expectation": "constraints",
    "Linear": "constraints",
    "Marginal": "constraints",
    "Moments": "constraints",
    "Realizations": "constraints",
    "open_engine": "engines",
    "ConstraintError": "errors",
    "PlomError": "errors",
    "Convergence": "modelling.learning_curve",
    "convergence": "modelling.learning_curve",
    "PLoM": "modelling.model",
    "learn": "modelling.model",
    "load": "modelling.model",
    "load_model": "modelling.model",
    "Validation": "modelling.validation",
    "validate": "modelling.validation",
    "Conditional": "prediction.conditional",
    "Mean": "prediction.measures",
    "Probability": "prediction.measures",
    "Quantile": "prediction.measures",
    "optimize": "prediction.optimization",
    "Optimum": "prediction.optimum",
    "listening": "progress",
    "read": "readers",
    "Plots": "report",
    "report_html": "report",
    "write_report": "report",
    "Diagnostics": "results.diagnostics",
    "Learned": "results.learned",
    "Quality": "results.quality",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plomdist' has no attribute {name!r}")
    return getattr(import_module(f"plomdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
