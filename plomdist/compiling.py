"""Compiling with Numba, with a cache that is safe on a cluster.

Numba's own `cache=True` notices changes only to the function's own file, fails where nothing can be written, and
numbers its files in a way that lets two processes that compile at once swap their machine code.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

_IMPORT = re.compile(r"^from (plomdist\S*) import (\([^)]*|.*)", re.MULTILINE)


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`@compiled`, or `@compiled(**options)` with those of `njit`. It releases the GIL and divides as NumPy does."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    with suppress(RuntimeError, OSError):  # no folder can be written, so each process compiles
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """A pair of files for each signature, processor type and version of the sources."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _digest_of_sources(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._choose_files(signature, context.codegen())
        with suppress(Exception):  # a damaged file may raise anything as it is unpickled
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._choose_files(signature, result.codegen)
        with suppress(OSError):
            self.flush()  # in case the index is damaged
            super().save_overload(signature, result)

    def _choose_files(self, signature: Any, codegen: Any) -> None:
        key = repr((self._index_key(signature, codegen), self._sources, sys.modules["numba"].__version__))
        name = f"{self._impl.filename_base}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._sources)


@cache
def _digest_of_sources(module: str) -> str:
    """Of a module and all that it imports from plomdist: their functions and constants may be compiled in."""
    texts, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in texts and (file := getattr(sys.modules.get(name), "__file__", None)):
            texts[name] = Path(file).read_text("utf-8")
            for source, members in _IMPORT.findall(texts[name]):
                waiting += [source, *(f"{source}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()
