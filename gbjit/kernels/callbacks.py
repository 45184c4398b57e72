"""Compiling a user's function for a kernel to call, with short errors."""

import inspect
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError

_NUMBERS = types.Array(types.float64, 1, "C", readonly=True)


def compile_callback(name: str, function: Any, parameters: tuple[str, ...]) -> Callable[..., float]:
    """Compile a plain or `@njit` function of read-only float arrays, and an integer `feature`."""
    plain = getattr(function, "py_func", function)
    usage = f"{name}({', '.join(parameters)})"
    if not inspect.isfunction(plain):
        raise TypeError(f"{name} must be a function that Numba can compile: {usage}")
    if plain.__code__.co_argcount != len(parameters):
        raise TypeError(f"expected {usage}, not {plain.__name__}{inspect.signature(plain)}")
    return plain if numba.config.DISABLE_JIT else _compile(name, function, parameters)


@lru_cache(maxsize=256)
def _compile(name: str, function: Any, parameters: tuple[str, ...]) -> Any:
    # An empty side divides by zero, which must give NaN; a stray index must not read past the sums.
    fastmath = getattr(function, "targetoptions", {}).get("fastmath", False)
    compiled = numba.njit(error_model="numpy", boundscheck=True, fastmath=fastmath, _nrt=True)(
        getattr(function, "py_func", function)
    )
    try:
        compiled.compile(tuple(types.int64 if p == "feature" else _NUMBERS for p in parameters))
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(
            f"{name} does not compile: {_gist(str(error))}\n"
            "`feature` is an integer, and the other arguments are read-only 1-D float64 arrays."
        ) from None
    result = compiled.nopython_signatures[0].return_type
    if not isinstance(result, types.Float | types.Integer | types.Boolean):
        raise TypeError(f"{name} must always return one real number, not {result}")
    compiled.disable_compile()
    return compiled


def _gist(message: str) -> str:
    """The cause and the place, out of Numba's long report."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", message).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in")]
    calls = [line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")]
    cause = f"Numba has no {calls[0]}" if calls else "".join(lines[:1])
    places = [line.rstrip(":") for line in lines if line.startswith('File "')]
    return cause[:300] + "".join(f" ({place})" for place in places[:1])
