"""Probabilistic learning on manifolds (PLoM), on a laptop, under MPI or on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plomdist.version import __version__ as __version__

if TYPE_CHECKING:
    from plomdist.analysis.chaos.surrogate import Chaos as Chaos
    from plomdist.analysis.conditional.derived import Derived as Derived
    from plomdist.analysis.conditional.given import Conditional as Conditional
    from plomdist.analysis.optimization.measures import Mean as Mean
    from plomdist.analysis.optimization.measures import Probability as Probability
    from plomdist.analysis.optimization.measures import Quantile as Quantile
    from plomdist.analysis.optimization.optimum import Optimum as Optimum
    from plomdist.analysis.optimization.search import optimize as optimize
    from plomdist.analysis.quality.verdict import Quality as Quality
    from plomdist.analysis.sensitivity.indices import Sensitivity as Sensitivity
    from plomdist.constraints import Constraint as Constraint
    from plomdist.constraints import Expectation as Expectation
    from plomdist.constraints import Linear as Linear
    from plomdist.constraints import Marginal as Marginal
    from plomdist.constraints import Measurement as Measurement
    from plomdist.constraints import Moments as Moments
    from plomdist.constraints import Realizations as Realizations
    from plomdist.constraints import Setting as Setting
    from plomdist.constraints import Targets as Targets
    from plomdist.constraints.files.opening import read_constraints as read_constraints
    from plomdist.data.readers import Dataset as Dataset
    from plomdist.data.readers import read as read
    from plomdist.data.readers.points_table import read_points as read_points
    from plomdist.engines import open_engine as open_engine
    from plomdist.errors import ConstraintError as ConstraintError
    from plomdist.errors import PlomError as PlomError
    from plomdist.learned import Learned as Learned
    from plomdist.model import PLoM as PLoM
    from plomdist.model import learn as learn
    from plomdist.model import load as load
    from plomdist.model import load_model as load_model
    from plomdist.originals import check_apart as check_apart
    from plomdist.progress import listening as listening
    from plomdist.report import Plots as Plots
    from plomdist.report import report_html as report_html
    from plomdist.report import write_report as write_report
    from plomdist.results.diagnostics import Diagnostics as Diagnostics
    from plomdist.storage.export.table_files import write_table as write_table
    from plomdist.storage.files import Destination as Destination
    from plomdist.studies.learning_curve import Convergence as Convergence
    from plomdist.studies.learning_curve import convergence as convergence
    from plomdist.studies.validation import Validation as Validation
    from plomdist.studies.validation import validate as validate

# Names load on first use, so that `plomdist --help` does not wait for NumPy.
_HOMES = {
    "read_constraints": "constraints.files.opening",
    "Constraint": "constraints",
    "Expectation": "constraints",
    "Linear": "constraints",
    "Marginal": "constraints",
    "Measurement": "constraints",
    "Moments": "constraints",
    "Realizations": "constraints",
    "Setting": "constraints",
    "Targets": "constraints",
    "open_engine": "engines",
    "ConstraintError": "errors",
    "PlomError": "errors",
    "Convergence": "studies.learning_curve",
    "convergence": "studies.learning_curve",
    "PLoM": "model",
    "learn": "model",
    "load": "model",
    "load_model": "model",
    "Validation": "studies.validation",
    "validate": "studies.validation",
    "Conditional": "analysis.conditional.given",
    "Derived": "analysis.conditional.derived",
    "Chaos": "analysis.chaos.surrogate",
    "Sensitivity": "analysis.sensitivity.indices",
    "Mean": "analysis.optimization.measures",
    "Probability": "analysis.optimization.measures",
    "Quantile": "analysis.optimization.measures",
    "optimize": "analysis.optimization.search",
    "Optimum": "analysis.optimization.optimum",
    "listening": "progress",
    "check_apart": "originals",
    "Dataset": "data.readers",
    "read_points": "data.readers.points_table",
    "write_table": "storage.export.table_files",
    "Destination": "storage.files",
    "read": "data.readers",
    "Plots": "report",
    "report_html": "report",
    "write_report": "report",
    "Diagnostics": "results.diagnostics",
    "Learned": "learned",
    "Quality": "analysis.quality.verdict",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plomdist' has no attribute {name!r}")
    return getattr(import_module(f"plomdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
