"""Vector instructions, prefetching and calls by address, which Numba's Python cannot express.

Each function's plain body says what it does, and is what runs with the JIT off or with bounds
checks on. Otherwise the LLVM code below it takes its place. Arrays here are contiguous and 1-D,
and positions are 64-bit integers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_jitable, register_model
from numpy.typing import NDArray

Vector = NDArray[Any]  # in compiled code, a vector register; + and - work lane by lane

_INT32 = ir.IntType(32)


def load_vector(array: NDArray[Any], start: Any, width: int) -> Vector:
    """array[start : start + width]; `width` must be known at compile time."""
    vector = np.empty(width, array.dtype)
    for lane in range(width):
        vector[lane] = array[start + lane]
    return vector


def store_vector(array: NDArray[Any], start: Any, vector: Vector) -> None:
    """array[start : start + len(vector)] = vector."""
    for lane in range(len(vector)):
        array[start + lane] = vector[lane]


def load_word(array: NDArray[Any], start: Any) -> Any:
    """The eight bytes from array[start] on, with the first of them in the lowest bits."""
    word = np.int64(0)
    for byte in range(8):
        word |= np.int64(array[start + byte]) << 8 * byte
    return word


def permute(vector: Vector, order: Vector) -> Vector:
    """The lanes of `vector` in the given order."""
    return vector[order]


def marks_other_than(vector: Vector, value: Any) -> int:
    """A bit for each lane, set if its float is neither NaN nor `value`."""
    marks = 0
    for lane in range(len(vector)):
        marks |= int(vector[lane] == vector[lane] and vector[lane] != value) << lane
    return marks


def widen(vector: Vector, like: NDArray[Any]) -> Vector:
    """The lanes in the dtype of `like`, which is as wide or wider, and float if they are."""
    return vector.astype(like.dtype)


def prefetch(array: NDArray[Any], index: Any) -> None:
    """Start loading the cache line of array[index]. Any index is harmless, and any stride."""


def keep_apart() -> None:
    """Keep the calling function out of its callers, so that its loop has all the registers."""


def if_int8(array: NDArray[Any]) -> bool | None:
    """True, or None: a function that is handed None is compiled without the code that needs it."""
    return array.dtype == np.int8 or None


def call(address: Any, args: tuple[Any, ...]) -> bool:
    """Call a compiled function of exactly these types, which returns None. False if it raised.

    With the JIT off, `address` is the function itself.
    """
    address(*args)
    return True


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _inline(function: Callable[..., Any], define: Any, *accepted: Any) -> None:
    """Emit code in place of each call. `define` maps argument types to (result type, emitter)."""

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        prefer_literal = True

        def generic(self, args: Any, kws: Any) -> Any:
            if len(args) == len(accepted) and all(map(isinstance, args, accepted)):
                return define(*args)[0](*args)
            return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return define(*signature.args)[1](context, builder, *values)

    lower_builtin(function, *accepted)(emit)


def _compiled_as(plain: Callable[..., Any], *accepted: Any) -> Callable[[Any], None]:
    """Make compiled code that calls `plain` use the decorated LLVM code instead."""
    if numba.config.BOUNDSCHECK:
        register_jitable(plain)
        return lambda define: None
    return lambda define: _inline(plain, define, *accepted)


def _address(context: Any, builder: Any, array: Any, value: Any, index: Any, to: Any) -> Any:
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _repeated(builder: Any, like: Any, value: Any) -> Any:
    for lane in range(like.type.count):
        like = builder.insert_element(like, value, _INT32(lane))
    return like


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    prototype = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)


@_compiled_as(load_vector, types.Array, types.Integer, types.IntegerLiteral)
def _load_vector(array: Any, start: Any, width: Any) -> Any:
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, value: Any, index: Any, _: Any) -> Any:
        address = _address(context, builder, array, value, index, context.get_value_type(vector))
        return builder.load(address, align=1)

    return vector, emit


@_compiled_as(store_vector, types.Array, types.Integer, _VectorType)
def _store_vector(array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, index: Any, lanes: Any) -> Any:
        builder.store(lanes, _address(context, builder, array, value, index, lanes.type), align=1)
        return context.get_dummy_value()

    return types.none, emit


@_compiled_as(load_word, types.Array, types.Integer)
def _load_word(array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, index: Any) -> Any:
        address = _address(context, builder, array, value, index, ir.IntType(64))
        return builder.load(address, align=1)

    return types.int64, emit


@_compiled_as(permute, _VectorType, _VectorType)
def _permute(vector: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, lanes: Any, sources: Any) -> Any:
        # LLVM has no portable shuffle by a variable, and does not find this one by itself.
        has_avx2 = "+avx2" in context.codegen().magic_tuple()[2].split(",")
        if has_avx2 and vector.dtype.bitwidth == 32 and sources.type == ir.VectorType(_INT32, 8):
            bits = builder.bitcast(lanes, sources.type)
            moved = _call(builder, "llvm.x86.avx2.permd", bits.type, bits, sources)
            return builder.bitcast(moved, lanes.type)
        result = lanes
        for lane in map(_INT32, range(vector.width)):
            picked = builder.extract_element(lanes, builder.extract_element(sources, lane))
            result = builder.insert_element(result, picked, lane)
        return result

    return vector, emit


@_compiled_as(marks_other_than, _VectorType, types.Float)
def _marks_other_than(vector: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, lanes: Any, value: Any) -> Any:
        repeated = _repeated(builder, lanes, context.cast(builder, value, number, vector.dtype))
        is_number = builder.fcmp_ordered("ord", lanes, lanes)
        flags = builder.and_(is_number, builder.fcmp_unordered("!=", lanes, repeated))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.width)), ir.IntType(64))

    return types.int64, emit


@_compiled_as(widen, _VectorType, types.Array)
def _widen(vector: Any, like: Any) -> Any:
    wide = _VectorType(like.dtype, vector.width)

    def emit(context: Any, builder: Any, lanes: Any, _: Any) -> Any:
        if vector.dtype.bitwidth == wide.dtype.bitwidth:
            return lanes
        if isinstance(vector.dtype, types.Float):
            return builder.fpext(lanes, context.get_value_type(wide))
        extend = builder.sext if vector.dtype.signed else builder.zext
        return extend(lanes, context.get_value_type(wide))

    return wide, emit


@_compiled_as(prefetch, types.Array, types.Integer)
def _prefetch(array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, at: Any) -> Any:
        item = context.make_array(array)(context, builder, value)
        address = cgutils.get_item_pointer(context, builder, array, item, [at])
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        read, keep_in_all_levels, data_cache = _INT32(0), _INT32(3), _INT32(1)
        hints = read, keep_in_all_levels, data_cache
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)
        return context.get_dummy_value()

    return types.none, emit


@_compiled_as(keep_apart)
def _keep_apart() -> Any:
    def emit(context: Any, builder: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none, emit


def _lane_by_lane(instruction: str) -> Any:
    def define(left: Any, right: Any) -> Any:
        name = f"f{instruction}" if isinstance(left.dtype, types.Float) else instruction
        return left, lambda context, builder, a, b: getattr(builder, name)(a, b)

    return define


def _add_to_each_lane(vector: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, lanes: Any, value: Any) -> Any:
        repeated = _repeated(builder, lanes, context.cast(builder, value, number, vector.dtype))
        return _lane_by_lane("add")(vector, vector)[1](context, builder, lanes, repeated)

    return vector, emit


def _call_by_address(address: Any, args: Any) -> Any:
    def emit(context: Any, builder: Any, at: Any, values: Any) -> Any:
        prototype = context.call_conv.get_function_type(types.none, args.types)
        status, _ = context.call_conv.call_function(
            builder, builder.inttoptr(at, prototype.as_pointer()), types.none, args.types,
            cgutils.unpack_tuple(builder, values),
        )  # fmt: skip
        return builder.not_(status.is_error)

    return types.boolean, emit


def _if_int8(array: Any) -> Any:
    if array.dtype == types.int8:
        return types.boolean, lambda *_: cgutils.true_bit
    return types.none, lambda context, *_: context.get_dummy_value()


_inline(if_int8, _if_int8, types.Array)
_inline(call, _call_by_address, types.Integer, types.BaseTuple)
_inline(operator.add, _add_to_each_lane, _VectorType, types.Integer)
_inline(operator.add, _lane_by_lane("add"), _VectorType, _VectorType)
_inline(operator.sub, _lane_by_lane("sub"), _VectorType, _VectorType)
