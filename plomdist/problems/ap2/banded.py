"""LAPACK's banded Cholesky solve, without the GIL.

`scipy.linalg.solveh_banded` holds the GIL, so threads would take turns. A call through ctypes releases it.
"""

import ctypes

import numpy as np
from scipy.linalg import cython_lapack

from plomdist import PlomError
from plomdist.arrays import Array


def _lapack_address(routine: str) -> int:
    capsule = cython_lapack.__pyx_capi__[routine]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return get_pointer(capsule, get_name(capsule))


_INT = ctypes.POINTER(ctypes.c_int)
_DOUBLES = np.ctypeslib.ndpointer(np.float64, flags=("C_CONTIGUOUS", "WRITEABLE"))
_dpbsv = ctypes.CFUNCTYPE(None, ctypes.c_char_p, _INT, _INT, _INT, _DOUBLES, _INT, _DOUBLES, _INT, _INT)(
    _lapack_address("dpbsv")
)


def solve_banded(band: Array, forces: Array) -> Array:
    """Solve K u = forces, where `band[j, d]` is K[j + d, j]. Overwrites `band`."""
    solution = np.array(forces, dtype=float).reshape(len(band))
    size, width, info = ctypes.c_int(len(band)), band.shape[1], ctypes.c_int()
    _dpbsv(b"L", size, ctypes.c_int(width - 1), ctypes.c_int(1), band, ctypes.c_int(width), solution, size, info)
    if info.value or not np.isfinite(solution).all():
        raise PlomError(
            "The stiffness matrix is not positive definite. Check that W is finite, and that it holds the "
            "logarithms of L's diagonal."
        )
    return solution
