"""Mutable state and function pointers that Python passes to kernels as one raw address.

Numba's `structref` updates an atomic reference count on every call and every access to an array
field, which costs as much as one step of a small swarm. Here Python owns the memory.
"""

from typing import Any

import numpy as np
from numba import config, typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.experimental.function_type import FunctionModel
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from thesis_ml._core.jit import cached_njit

# An upper bound on a field's size: an array of five dimensions takes 15 words.
_WORDS_PER_FIELD = 16


class _StructType(types.Type):
    def __init__(self, layout: types.NamedTuple) -> None:
        self.layout = layout
        super().__init__(name=f"Struct({layout}, {layout.fields})")


register_model(_StructType)(models.OpaqueModel)


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:  # type: ignore[override]
        return dict(zip(struct.layout.fields, struct.layout.types, strict=True)).get(name)


def _locate_field(context: Any, builder: Any, struct: Any, address: Any, name: str) -> tuple:
    """Return the numba type of the field `name`, and a pointer to it."""
    index = struct.layout.fields.index(name)
    base = builder.bitcast(address, context.get_value_type(struct.layout).as_pointer())
    return struct.layout.types[index], cgutils.gep_inbounds(builder, base, 0, index)


@lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, struct: _StructType, address: Any, name: str) -> Any:
    field_type, pointer = _locate_field(context, builder, struct, address, name)
    if not isinstance(field_type, types.Array):
        return builder.load(pointer)
    # With a constant null `meminfo`, LLVM removes the reference counting.
    view = context.make_array(field_type)(context, builder, builder.load(pointer))
    view.meminfo, view.parent = view.meminfo.type(None), view.parent.type(None)
    return view._getvalue()


@lower_setattr_generic(_StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    field_type, pointer = _locate_field(context, builder, signature.args[0], args[0], name)
    builder.store(context.cast(builder, args[1], signature.args[1], field_type), pointer)


@unbox(_StructType)
def _unbox_address(numba_type: types.Type, handle: Any, boxer: Any) -> NativeValue:
    address = boxer.pyapi.object_getattr_string(handle, "address")
    pointer = boxer.pyapi.long_as_voidptr(address)
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


class _FunctionPointerType(types.FunctionType):
    pass


register_model(_FunctionPointerType)(FunctionModel)


@unbox(_FunctionPointerType)
def _unbox_function_pointer(numba_type: types.Type, handle: Any, boxer: Any) -> NativeValue:
    pointer_type = boxer.context.get_value_type(numba_type).as_pointer()
    pointer = boxer.builder.bitcast(_unbox_address(numba_type, handle, boxer).value, pointer_type)
    return NativeValue(boxer.builder.load(pointer))


@intrinsic
def _store_value(typing_context: Any, buffer: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(buffer)(context, builder, args[0]).data
        builder.store(args[1], builder.bitcast(data, args[1].type.as_pointer()))

    return types.void(buffer, value), codegen


@cached_njit
def _write_native_value(buffer: np.ndarray, value: Any) -> None:
    _store_value(buffer, value)  # type: ignore[call-arg]


class Struct:
    """The fields of a named tuple, as attributes that kernels read and assign.

    Arrays are shared with the tuple, `fields`; scalars are copies that only kernels may access.
    A kernel must neither rebind an array field nor return one to Python.
    """

    def __init__(self, fields: Any) -> None:
        self.fields = fields
        if config.DISABLE_JIT:
            vars(self).update(fields._asdict())
            return
        self._buffer = np.zeros(_WORDS_PER_FIELD * len(fields), np.int64)
        _write_native_value(self._buffer, fields)
        self.address = self._buffer.ctypes.data
        self._numba_type_ = _StructType(typeof(fields))


class FunctionPointer:
    """A jitted `function` of type `function_type`, whose address is resolved once.

    Given the dispatcher itself, numba resolves the address on every call from Python, in 50 µs.
    """

    def __init__(self, function: Any, function_type: types.FunctionType) -> None:
        self.function = function
        self._buffer = np.zeros(_WORDS_PER_FIELD, np.int64)
        _write_native_value.compile((typeof(self._buffer), function_type))(self._buffer, function)
        self.address = self._buffer.ctypes.data
        self._numba_type_ = _FunctionPointerType(function_type.signature)


@cached_njit(forceinline=True)
def view_as_matrix(flat: np.ndarray, n_rows: int, n_columns: int) -> np.ndarray:
    """View the start of `flat`, of 8-byte items, as a matrix, without the overhead of `reshape`."""
    return np.lib.stride_tricks.as_strided(flat, (n_rows, n_columns), (8 * n_columns, 8))
