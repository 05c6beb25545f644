"""A short float32 vector for Numba, so that the kernels keep their sums in the processor's registers.

Numba's own loop vectoriser does not block a matrix product. LLVM splits each vector into as many
registers as the processor needs.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import models, overload, register_model

_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
# Two registers' worth: six such sums and their operands fit in the register file.
LANES = 32 if "+avx512f" in _FEATURES else 16

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_vector = _VectorType()
# Callers leave out an intrinsic's first argument, which its declared type does not say.
intrinsic: Any = extending.intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(item, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_vector(array, types.intp, types.intp), emit) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, types.intp, value), emit) if array.dtype == types.float32 else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _vector(types.float32), emit


def _instruction(arity: int, result: Any = _vector) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba function of vectors from `build(builder, *operands)`."""

    def define(build: Callable[..., Any]) -> Any:
        typed = result(*[_vector] * arity), lambda _, builder, __, operands: build(builder, *operands)
        return intrinsic([lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed][arity - 1])

    return define


@_instruction(3)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _multiply_add(builder, a, b, c)


@_instruction(2)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(2, types.boolean)
def any_greater(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, ir.IntType(LANES)(0))


@_instruction(1)
def exp2(builder: Any, x: Any) -> Any:
    """2**x for -125 < x < 127, to 3e-7: a polynomial in x's fraction, with x's whole part as the exponent."""
    rounder = _FLOATS(1.5 * 2**23)  # adding it leaves round(x) in the low bits
    shifted = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(shifted, rounder))
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5])
    *lower, power = (_FLOATS(float(c)) for c in fit.convert(kind=np.polynomial.Polynomial).coef)
    for coefficient in reversed(lower):
        power = _multiply_add(builder, power, fraction, coefficient)
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS(23))
    return builder.bitcast(builder.add(builder.bitcast(power, _INTEGERS), exponent), _FLOATS)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(fused, [a, b, c])


def _define_operator(symbol: Any, opcode: str) -> None:
    apply = _instruction(2)(lambda builder, a, b: getattr(builder, opcode)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _vector else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
