"""Probabilistic learning on manifolds (PLoM), on a laptop, under MPI or on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from plomdist.version import __version__ as __version__

if TYPE_CHECKING:
    from plomdist.engines import open_engine as open_engine
    from plomdist.errors import PlomError as PlomError
    from plomdist.readers import read as read

# Names load on first use, so that `plomdist --help` does not wait for NumPy.
_HOMES = {
    "open_engine": "engines",
    "PlomError": "errors",
    "read": "readers",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plomdist' has no attribute {name!r}")
    return getattr(import_module(f"plomdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
