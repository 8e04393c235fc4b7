"""A SIMD vector of 16 floats for numba kernels.

LLVM does not auto-vectorize `exp`, a masked argmin or a register-blocked distance loop. Kernels
write those explicitly with this type, which LLVM maps onto the CPU's vector registers. Vectors of
the same precision support ``+ - * /``.

Each operation is an intrinsic with a NumPy equivalent, which runs under ``NUMBA_DISABLE_JIT=1``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from scipy.special import exprel

WIDTH = 16

# By bit width: mantissa bits, polynomial degree, and the exponent from which the result is zero.
# A cutoff well before underflow keeps slow subnormal numbers out of later products.
_EXP2_FORMATS = {32: (23, 5, 80.0), 64: (52, 11, 900.0)}


def pad_length(length: int) -> int:
    """Round `length` up to a multiple of `WIDTH`."""
    return -(-length // WIDTH) * WIDTH


def _define_intrinsic(numpy_equivalent: Callable) -> Callable[[Callable], Any]:
    """Return ``numba.extending.intrinsic``, or a decorator that substitutes `numpy_equivalent`."""
    return (lambda definition: numpy_equivalent) if config.DISABLE_JIT else extending.intrinsic


class _VectorType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, WIDTH))


def _define_operator(function: Callable, instruction: str) -> None:
    @type_callable(function)
    def infer_type(context: Any) -> Callable:
        return lambda a, b: a if isinstance(a, _VectorType) and a == b else None

    @lower_builtin(function, _VectorType, _VectorType)
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # "contract" allows fused multiply-adds, and no other reordering.
        return getattr(builder, instruction)(*args, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _emit_shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), WIDTH)(order))


def _emit_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    vector = context.get_value_type(_VectorType(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [args[1]]), vector.as_pointer())


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_define_intrinsic(lambda array, start: array.take(int(start) + np.arange(WIDTH)))
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Load `WIDTH` items of a C-contiguous array from flat index `start`, without bounds checks."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, args), align=4)

    return (_VectorType(array.dtype)(array, types.intp), codegen) if array.layout == "C" else None


@_define_intrinsic(lambda array, start, vector: array.put(int(start) + np.arange(WIDTH), vector))
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    """Store `vector` in a C-contiguous array from flat index `start`, without bounds checks."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _emit_pointer(context, builder, signature, args), align=4)

    signature = types.void(array, types.intp, _VectorType(array.dtype))
    return (signature, codegen) if array.layout == "C" else None


@_define_intrinsic(lambda value, like: np.full(WIDTH, value, like.dtype))
def splat(typing_context: Any, value: Any, like: Any) -> Any:
    """Broadcast `value` to all lanes, with the dtype of `like`, an array or a vector."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        undefined = context.get_value_type(signature.return_type)(ir.Undefined)
        first_lane = builder.insert_element(undefined, args[0], cgutils.int32_t(0))
        return _emit_shuffle(builder, first_lane, [0] * WIDTH)

    return _VectorType(like.dtype)(like.dtype, like), codegen


@_define_intrinsic(lambda a, b, if_true, if_false: np.where(a < b, if_true, if_false))
def select_less(typing_context: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Compute ``if_true if a < b else if_false`` in each lane."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), codegen


@_define_intrinsic(np.abs)
def fabs(typing_context: Any, vector: Any) -> Any:
    """Compute the absolute value of each lane."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), WIDTH)
        mask = integers([2 ** (vector.dtype.bitwidth - 1) - 1] * WIDTH)
        unsigned = builder.and_(builder.bitcast(args[0], integers), mask)
        return builder.bitcast(unsigned, args[0].type)

    return vector(vector), codegen


def _define_reduction(emit_operation: Callable, numpy_equivalent: Callable) -> Any:
    @_define_intrinsic(numpy_equivalent)
    def reduce(typing_context: Any, vector: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            partial, stride = args[0], WIDTH // 2
            while stride:
                swapped = _emit_shuffle(builder, partial, [lane ^ stride for lane in range(WIDTH)])
                partial, stride = emit_operation(builder, partial, swapped), stride // 2
            return builder.extract_element(partial, cgutils.int32_t(0))

        return vector.dtype(vector), codegen

    return reduce


reduce_sum = _define_reduction(ir.IRBuilder.fadd, np.sum)
reduce_min = _define_reduction(_emit_minimum, np.min)


def _fit_exp2_polynomial(degree: int) -> list[float]:
    """Approximate 2**f on [-1/2, 1/2], exactly at 0; return coefficients, highest power first."""
    slope = np.polynomial.Chebyshev.interpolate(
        lambda f: np.log(2) * exprel(f * np.log(2)), degree - 1, domain=[-0.5, 0.5]
    )
    return [*slope.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist(), 1.0]


def _exp2_negated_numpy(exponent: np.ndarray) -> np.ndarray:
    cutoff = _EXP2_FORMATS[8 * exponent.itemsize][2]
    return np.exp2(-np.fmin(exponent, cutoff)) - 2.0**-cutoff


@_define_intrinsic(_exp2_negated_numpy)
def exp2_negated(typing_context: Any, exponent: Any) -> Any:
    """Compute ``2 ** -exponent`` for exponents from 0 to infinity, to within a few ULPs."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = args[0].type
        integers = ir.VectorType(ir.IntType(exponent.dtype.bitwidth), WIDTH)
        mantissa_bits, degree, cutoff = _EXP2_FORMATS[exponent.dtype.bitwidth]

        def make_constant(value: float) -> Any:
            return floats([value] * WIDTH)

        clamped = _emit_minimum(builder, args[0], make_constant(cutoff))
        # Subtracting from this constant rounds the exponent to an integer, held in the low bits.
        rounding_constant = make_constant(1.5 * 2.0**mantissa_bits)
        rounded = builder.fsub(rounding_constant, clamped)
        fraction = builder.fsub(builder.fsub(rounding_constant, rounded), clamped)

        leading, *coefficients = _fit_exp2_polynomial(degree)
        power = make_constant(leading)
        for coefficient in coefficients:
            product = builder.fmul(power, fraction, flags=["contract"])
            power = builder.fadd(product, make_constant(coefficient), flags=["contract"])

        shift = builder.shl(builder.bitcast(rounded, integers), integers([mantissa_bits] * WIDTH))
        scaled = builder.bitcast(builder.add(builder.bitcast(power, integers), shift), floats)
        return builder.fsub(scaled, make_constant(2.0**-cutoff))

    return exponent(exponent), codegen
