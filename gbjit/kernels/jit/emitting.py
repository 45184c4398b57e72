"""Giving a plain function LLVM code that takes its place in kernels."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, register_jitable

INT32 = ir.IntType(32)


def inline(function: Callable[..., Any], define: Any, *accepted: Any) -> None:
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


def compiled_as(plain: Callable[..., Any], *accepted: Any) -> Callable[[Any], None]:
    """Make compiled code that calls `plain` use the decorated LLVM code, unless bounds count."""
    if numba.config.BOUNDSCHECK:
        register_jitable(plain)
        return lambda define: None
    return lambda define: inline(plain, define, *accepted)


def address_of(context: Any, builder: Any, array: Any, value: Any, index: Any, to: Any) -> Any:
    """The address of an item of a contiguous array, as a pointer to the type `to`."""
    data = context.make_array(array)(context, builder, value).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    prototype = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)
