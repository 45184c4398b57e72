"""Vector registers, which kernels use like small NumPy arrays.

Arithmetic, comparisons, `abs`, `&`, `|` and `~` work lane by lane, and a number beside a vector
stands for itself in every lane. `where` takes the place of `if`, `min` and `max`.

Each function's plain body says what it does, and is what runs with the JIT off or with bounds
checks on. Otherwise the LLVM code below takes its place. Arrays here are contiguous.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

from gbjit.kernels.jit.emitting import INT32, address_of, call_llvm, compiled_as, inline

Vector = NDArray[Any]
Lanes = Any  # a number, or a Vector of them: a formula is written once for both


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


def as_lanes(array: NDArray[Any], width: int) -> Vector:
    """The first items of a 1-D array with any stride. Lanes past its end repeat the last."""
    vector = np.empty(width, array.dtype)
    for lane in range(width):
        vector[lane] = array[min(lane, len(array) - 1)]
    return vector


def load_pairs(table: NDArray[Any], rows: Vector, shift: int) -> tuple[Vector, Vector]:
    """Columns 0 and 1 of a table, each lane from its own row plus `shift`."""
    firsts, seconds = np.empty(len(rows)), np.empty(len(rows))
    for lane in range(len(rows)):
        firsts[lane], seconds[lane] = table[rows[lane] + shift, 0], table[rows[lane] + shift, 1]
    return firsts, seconds


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def any_lane(flags: Vector) -> bool:
    return bool(flags.any())


def trunc(value: Lanes) -> Lanes:
    return np.trunc(value)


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


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: _VectorType) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, _VectorType):
        return value
    lanes = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(
        lanes, context.cast(builder, value, kind, vector.dtype), INT32(0)
    )
    return builder.shuffle_vector(first, lanes, ir.VectorType(INT32, vector.width)(None))


@compiled_as(load_vector, types.Array, types.Integer, types.IntegerLiteral)
def _load_vector(array: Any, start: Any, width: Any) -> Any:
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, value: Any, index: Any, _: Any) -> Any:
        address = address_of(context, builder, array, value, index, context.get_value_type(vector))
        return builder.load(address, align=1)

    return vector, emit


@compiled_as(store_vector, types.Array, types.Integer, _VectorType)
def _store_vector(array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, value: Any, index: Any, lanes: Any) -> Any:
        builder.store(lanes, address_of(context, builder, array, value, index, lanes.type), align=1)
        return context.get_dummy_value()

    return types.none, emit


@compiled_as(as_lanes, types.Array, types.IntegerLiteral)
def _as_lanes(array: Any, width: Any) -> Any:
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        items = context.make_array(array)(context, builder, value)
        size, lanes = items.nitems, context.get_value_type(vector)(ir.Undefined)
        last = builder.sub(size, size.type(1))
        for lane in map(size.type, range(vector.width)):
            at = builder.select(builder.icmp_signed("<", lane, size), lane, last)
            item = builder.load(cgutils.get_item_pointer(context, builder, array, items, [at]))
            lanes = builder.insert_element(lanes, item, lane)
        return lanes

    return vector, emit


@compiled_as(load_pairs, types.Array, _VectorType, types.Integer)
def _load_pairs(table: Any, rows: Any, shift: Any) -> Any:
    assert rows.width == 4
    result = types.UniTuple(_VectorType(table.dtype, 4), 2)

    def emit(context: Any, builder: Any, value: Any, numbers: Any, moved: Any) -> Any:
        def shuffled(a: Any, b: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(INT32, 4)(order))

        def pair(lane: int) -> Any:
            # Two products, so that a loop over `shift` can keep the first in a register.
            first = builder.mul(builder.extract_element(numbers, INT32(lane)), n_columns)
            index = builder.add(first, builder.mul(moved, n_columns))
            kind = ir.VectorType(context.get_value_type(table.dtype), 2)
            return builder.load(address_of(context, builder, table, value, index, kind), align=1)

        shape = context.make_array(table)(context, builder, value).shape
        n_columns = builder.extract_value(shape, 1)
        even = shuffled(pair(0), pair(2), [0, 1, 2, 3])
        odd = shuffled(pair(1), pair(3), [0, 1, 2, 3])
        columns = [shuffled(even, odd, [0, 4, 2, 6]), shuffled(even, odd, [1, 5, 3, 7])]
        return context.make_tuple(builder, result, columns)

    return result, emit


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Of floats, unless the last is a vector of integers."""
    if isinstance(condition, _VectorType):
        dtype = if_false.dtype if isinstance(if_false, _VectorType) else types.float64
        result, convert = _VectorType(dtype, condition.width), _as_vector
    else:
        result, convert = types.float64, lambda context, *cast: context.cast(*cast)

    def emit(context: Any, builder: Any, flags: Any, a: Any, b: Any) -> Any:
        a = convert(context, builder, a, if_true, result)
        return builder.select(flags, a, convert(context, builder, b, if_false, result))

    return result, emit


def _where_in_arrays(condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, types.Array):
        return lambda condition, if_true, if_false: np.where(condition, if_true, if_false)
    return lambda condition, if_true, if_false: if_true if condition else if_false


if numba.config.BOUNDSCHECK:
    overload(where, strict=False)(_where_in_arrays)
else:
    inline(where, _where, types.Type, types.Type, types.Type)


@compiled_as(any_lane, _VectorType)
def _any_lane(vector: Any) -> Any:
    def emit(context: Any, builder: Any, flags: Any) -> Any:
        bits = builder.bitcast(flags, ir.IntType(vector.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean, emit


def _float_function(name: str) -> Any:
    def define(kind: Any) -> Any:
        lanes = f"v{kind.width}" if isinstance(kind, _VectorType) else ""
        symbol = f"llvm.{name}.{lanes}f{getattr(kind, 'dtype', kind).bitwidth}"
        return kind, lambda context, builder, value: call_llvm(builder, symbol, value.type, value)

    return define


@compiled_as(permute, _VectorType, _VectorType)
def _permute(vector: Any, order: Any) -> Any:
    def emit(context: Any, builder: Any, lanes: Any, sources: Any) -> Any:
        # LLVM has no portable shuffle by a variable, and does not find this one by itself.
        has_avx2 = "+avx2" in context.codegen().magic_tuple()[2].split(",")
        if has_avx2 and vector.dtype.bitwidth == 32 and sources.type == ir.VectorType(INT32, 8):
            bits = builder.bitcast(lanes, sources.type)
            moved = call_llvm(builder, "llvm.x86.avx2.permd", bits.type, bits, sources)
            return builder.bitcast(moved, lanes.type)
        result = lanes
        for lane in map(INT32, range(vector.width)):
            picked = builder.extract_element(lanes, builder.extract_element(sources, lane))
            result = builder.insert_element(result, picked, lane)
        return result

    return vector, emit


@compiled_as(marks_other_than, _VectorType, types.Float)
def _marks_other_than(vector: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, lanes: Any, value: Any) -> Any:
        repeated = _as_vector(context, builder, value, number, vector)
        is_number = builder.fcmp_ordered("ord", lanes, lanes)
        flags = builder.and_(is_number, builder.fcmp_unordered("!=", lanes, repeated))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.width)), ir.IntType(64))

    return types.int64, emit


@compiled_as(widen, _VectorType, types.Array)
def _widen(vector: Any, like: Any) -> Any:
    wide = _VectorType(like.dtype, vector.width)

    def emit(context: Any, builder: Any, lanes: Any, _: Any) -> Any:
        if isinstance(vector.dtype, types.Float):
            convert = builder.fpext
        elif isinstance(wide.dtype, types.Float):
            convert = builder.sitofp
        else:
            convert = builder.sext if vector.dtype.signed else builder.zext
        return convert(lanes, context.get_value_type(wide))

    return wide, emit


def _define_operator(function: Any, of_floats: str, of_others: str | None = None) -> None:
    """Each is the name of an instruction, or for a comparison, its sign."""

    def define(left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _VectorType) else right
        name = of_floats if isinstance(vector.dtype, types.Float) else of_others
        if name is None:
            raise numba.TypingError(f"{function.__name__} is not defined for {vector}")
        is_comparison = not name.isidentifier()

        def emit(context: Any, builder: Any, a: Any, b: Any) -> Any:
            a = _as_vector(context, builder, a, left, vector)
            b = _as_vector(context, builder, b, right, vector)
            if not is_comparison:
                return getattr(builder, name)(a, b)
            if isinstance(vector.dtype, types.Integer):
                compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
                return compare(name, a, b)
            return (builder.fcmp_unordered if name == "!=" else builder.fcmp_ordered)(name, a, b)

        return _VectorType(types.boolean, vector.width) if is_comparison else vector, emit

    inline(function, define, _VectorType, _VectorType)
    for number in types.Number, types.Boolean:
        inline(function, define, _VectorType, number)
        inline(function, define, number, _VectorType)


def _unary(instruction: str) -> Any:
    return lambda vector: (vector, lambda _, builder, lanes: getattr(builder, instruction)(lanes))


def _get_lane(vector: Any, lane: Any) -> Any:
    return vector.dtype, lambda context, builder, lanes, at: builder.extract_element(lanes, at)


def _n_lanes(vector: Any) -> Any:
    width = types.literal(vector.width)
    return width, lambda context, *_: context.get_constant(types.intp, vector.width)


for _name, _of_floats, _of_others in [
    ("add", "fadd", "add"), ("sub", "fsub", "sub"), ("mul", "fmul", "mul"),
    ("truediv", "fdiv", None), ("and", "and_", "and_"), ("or", "or_", "or_"),
]:  # fmt: skip
    _define_operator(getattr(operator, f"__{_name}__"), _of_floats, _of_others)
    _define_operator(getattr(operator, f"__i{_name}__"), _of_floats, _of_others)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _sign, _sign)
compiled_as(trunc, types.Type)(_float_function("trunc"))
inline(len, _n_lanes, _VectorType)
inline(abs, _float_function("fabs"), _VectorType)
inline(operator.neg, _unary("fneg"), _VectorType)
inline(operator.invert, _unary("not_"), _VectorType)
inline(operator.getitem, _get_lane, _VectorType, types.Integer)

if numba.config.BOUNDSCHECK:  # vectors are arrays then, for which Numba has no `abs`
    overload(abs)(lambda x: (lambda x: np.abs(x)) if isinstance(x, types.Array) else None)
