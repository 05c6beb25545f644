"""Optional dependencies."""

from importlib import import_module
from typing import Any

from plomdist.errors import PlomError


def need(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or name the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PlomError(
            f"{purpose} needs the package {module}, from plomdist's extra {extra!r}. "
            f'In plomdist\'s folder, run: pip install ".[{extra}]"'
        ) from error
