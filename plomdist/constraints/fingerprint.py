"""A digest of a user's function, so that `resume` never returns work that was made from another."""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(...))
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_LIBRARIES = [*map(Path, _INSTALLED), Path(__file__).parents[1]]
_CLASS_BOOKKEEPING = {"__module__", "__doc__", "__firstlineno__", "__dict__", "__weakref__", "__slotnames__"}


def fingerprint(function: Any) -> str:
    """Of its code, its constants, and all the values and functions that it refers to.

    It is the same in every process, wherever the file lies and whatever comments it has. Installed libraries
    count by name only. A file that the function reads does not count.
    """
    state, waiting = hashlib.sha256(), [function]
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        value = waiting.pop()
        if type(value) in _PLAIN:
            state.update(value if type(value) is bytes else repr(value).encode(errors="replace"))
            state.update(b"\0")
        elif id(value) in seen and not isinstance(value, tuple | frozenset):  # whether those are shared is chance
            state.update(b"again %d" % seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value  # kept alive, or another could get its id
            parts = _parts(value)
            waiting += [*parts, len(parts), type(value).__name__]
    return state.hexdigest()


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return [part for pair in value.items() for part in pair]
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return [str(value.dtype), str(value.shape), hashlib.sha256(value.tobytes()).digest()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, property):
        return [value.fget]
    with suppress(Exception):  # as lru_cache, staticmethod and Numba leave it
        if isinstance(value.__wrapped__, FunctionType):
            return [value.__wrapped__]
    with suppress(Exception):  # a lock or an open file has no state to compare
        state = value.__reduce_ex__(4)
        return [state] if isinstance(state, str) else [list(p) if isinstance(p, Iterator) else p for p in state]
    return []


def _function_parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    steps = list(_instructions(code))
    # What the function itself assigns, such as a count of its calls, is no part of its definition.
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    parts: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            parts += [] if name in assigned else [cell.cell_contents]
    if _is_installed(code.co_filename):
        return [function.__module__, function.__qualname__, *(parts if "<locals>" in code.co_qualname else [])]
    read = dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    parts += [function.__globals__.get(name) for name in read if name not in assigned]
    parts += [sys.modules.get(step.argval) for step in steps if step.opname == "IMPORT_NAME" and _is_own(step.argval)]
    names = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)
    for part in parts:  # which grows: of the user's own modules, the members that it names
        if isinstance(part, ModuleType) and _is_own(part.__name__):
            members = [vars(part)[name] for name in names if name in vars(part)]
            parts += [member for member in members if not any(member is known for known in parts)]
    return [code, vars(function), *parts]


def _class_parts(kind: type) -> list[Any]:
    if kind.__module__ in sys.modules and kind.__module__ != "__main__" and not _is_own(kind.__module__):
        return [kind.__module__, kind.__qualname__]
    return [kind.__bases__, {name: part for name, part in vars(kind).items() if name not in _CLASS_BOOKKEEPING}]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_own(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and not _is_installed(file)


def _is_installed(file: str) -> bool:
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, _LIBRARIES))
