"""Prefetching, whole words and calls by address, which Numba's Python cannot express.

Each function's plain body says what it does, and is what runs with the JIT off or with bounds
checks on. Otherwise the LLVM code below it takes its place. Positions are 64-bit integers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gbjit.kernels.jit.emitting import INT32, address_of, call_llvm, compiled_as, inline

_MAX_COPIED = 8


def load_word(array: NDArray[Any], start: Any) -> Any:
    """The eight bytes from array[start] on, with the first of them in the lowest bits."""
    word = np.int64(0)
    for byte in range(8):
        word |= np.int64(array[start + byte]) << 8 * byte
    return word


def fixed_slice(array: NDArray[Any], start: Any, length: int) -> NDArray[Any]:
    """A slice to read, whose length is known when compiling, so that checks of subscripts vanish.

    A short one is a copy in registers. Nothing else can then change it, and a loop can vectorise.
    """
    return array[start : start + length]


def prefetch(array: NDArray[Any], index: Any) -> None:
    """Start loading the cache line of array[index]. Any index is harmless, and any stride."""


def keep_apart() -> None:
    """Keep the calling function out of its callers, so that its loop has all the registers."""


def call(address: Any, args: tuple[Any, ...]) -> bool:
    """Call a compiled function of exactly these types, which returns None. False if it raised.

    With the JIT off, `address` is the function itself.
    """
    address(*args)
    return True


@compiled_as(load_word, types.Array, types.Integer)
def _load_word(array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, index: Any) -> Any:
        address = address_of(context, builder, array, value, index, ir.IntType(64))
        return builder.load(address, align=1)

    return types.int64, emit


@compiled_as(fixed_slice, types.Array, types.Integer, types.IntegerLiteral)
def _fixed_slice(array: Any, start: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, index: Any, size: Any) -> Any:
        whole = context.make_array(array)(context, builder, value)
        part = context.make_array(array)(context, builder)
        step = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        data = builder.gep(whole.data, [index])
        if length.literal_value <= _MAX_COPIED:
            source, data = data, cgutils.alloca_once(builder, data.type.pointee, _MAX_COPIED)
            for k in range(length.literal_value):
                item = builder.load(builder.gep(source, [INT32(k)]))
                builder.store(item, builder.gep(data, [INT32(k)]))
        context.populate_array(
            part, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None
        )
        return part._getvalue()

    return array, emit


@compiled_as(prefetch, types.Array, types.Integer)
def _prefetch(array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, at: Any) -> Any:
        item = context.make_array(array)(context, builder, value)
        address = cgutils.get_item_pointer(context, builder, array, item, [at])
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        read, keep_in_all_levels, data_cache = INT32(0), INT32(3), INT32(1)
        hints = read, keep_in_all_levels, data_cache
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)
        return context.get_dummy_value()

    return types.none, emit


@compiled_as(keep_apart)
def _keep_apart() -> Any:
    def emit(context: Any, builder: Any) -> Any:
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none, emit


def _call_by_address(address: Any, args: Any) -> Any:
    def emit(context: Any, builder: Any, at: Any, values: Any) -> Any:
        prototype = context.call_conv.get_function_type(types.none, args.types)
        status, _ = context.call_conv.call_function(
            builder, builder.inttoptr(at, prototype.as_pointer()), types.none, args.types,
            cgutils.unpack_tuple(builder, values),
        )  # fmt: skip
        return builder.not_(status.is_error)

    return types.boolean, emit


inline(call, _call_by_address, types.Integer, types.BaseTuple)
