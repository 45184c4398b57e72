"""A view of some lines of numbers, without the call into C that Numba's `reshape` makes."""

from typing import Any

from numba import types
from numpy.typing import NDArray

from gbjit.kernels.jit.emitting import compiled_as


def fixed_table(array: NDArray[Any], start: Any, size: Any, width: int) -> NDArray[Any]:
    """A slice of `size` items as lines, whose width is known when compiling."""
    return array[start : start + size].reshape(-1, width)


@compiled_as(fixed_table, types.Array, types.Integer, types.Integer, types.IntegerLiteral)
def _fixed_table(array: Any, start: Any, size: Any, width: Any) -> Any:
    def emit(
        context: Any, builder: Any, value: Any, index: Any, n_items: Any, n_columns: Any
    ) -> Any:
        whole = context.make_array(array)(context, builder, value)
        part = context.make_array(table)(context, builder)
        step = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        context.populate_array(
            part, data=builder.gep(whole.data, [index]), itemsize=step, meminfo=None,
            shape=[builder.sdiv(n_items, n_columns), n_columns],
            strides=[builder.mul(step, n_columns), step],
        )  # fmt: skip
        return part._getvalue()

    return (table := array.copy(ndim=2)), emit
