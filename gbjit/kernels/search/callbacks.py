"""Compiling a user's gain and category key into loops, with short errors."""

import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from gbjit.kernels.jit.compiler import In, Out
from gbjit.kernels.jit.intrinsics import fixed_slice
from gbjit.kernels.jit.tables import fixed_table
from gbjit.kernels.search.context import Candidate, candidate
from gbjit.kernels.search.snapshots import copy_of, snapshot, uncopied_helpers

_NUMBERS = types.Array(types.float64, 1, "C", readonly=True)
_RESULTS = types.float64[::1]
_PATH = types.Array(types.boolean, 1, "C", readonly=True)
_CANDIDATE = types.NamedTuple(
    [types.int64, types.float64, types.int64, types.int64, _PATH, *[types.float64] * 5], Candidate
)

_pasted: Any = numba.njit(inline="always")  # without Numba's runtime, no call can return a view

# Helpers that cannot be compiled again, and what each read when it was.
_compiled_once: dict[Any, Hashable] = {}


class Loop(NamedTuple):
    function: Callable[..., None]  # also keeps the compiled code alive
    address: Any  # for `intrinsics.call`


@dataclass(frozen=True)
class _Source:
    """A function, equal to any other with the same code and constants."""

    snapshot: Hashable
    function: Any = field(compare=False)


def compile_gain(function: Any, is_grouped: bool = False) -> Callable[..., float]:
    names = "left", "right", "parent", "feature", "params", "node"
    return _checked("gain", function, names[: 5 + sees_node(function)], is_grouped)


def compile_key(function: Any, is_grouped: bool = False) -> Callable[..., float]:
    return _checked("category_key", function, ("sums", "params"), is_grouped)


def sees_node(gain: Any) -> bool:
    plain = getattr(gain, "py_func", gain)
    return inspect.isfunction(plain) and plain.__code__.co_argcount == 6


@lru_cache(maxsize=256)
def gain_loop(gain: Callable[..., float], n_stats: int, n_params: int, is_grouped: bool) -> Loop:
    """With the lengths compiled in, the gain's bounds checks vanish, and the loop can vectorise."""
    sums_at, rated = _sums_reader(n_stats, is_grouped), _with_node(gain)

    def rate(
        lefts: In, rights: In, parent: In, feature: int, params: In, shared: Candidate, key: int,
        moved: In, gains: Out,
    ) -> None:  # fmt: skip
        """Only the candidates whose gain comes as 0 are rated."""
        size, numbers = len(parent), fixed_slice(params, 0, n_params)
        whole = sums_at(parent, 0, size)
        for i in range(len(gains)):
            left, right = sums_at(lefts, i, size), sums_at(rights, i, size)
            node = candidate(shared, key, moved, i)
            gain = rated(left, right, whole, feature, numbers, node) if gains[i] == 0 else -np.inf
            gains[i] = gain

    sums, moved = [_NUMBERS] * 3, types.int64[::1]
    return _loop(rate, *sums, types.int64, _NUMBERS, _CANDIDATE, types.int64, moved, _RESULTS)


@lru_cache(maxsize=256)
def key_loop(key: Callable[..., float], n_stats: int, is_grouped: bool) -> Loop:
    sums_at = _sums_reader(n_stats, is_grouped)

    def rate(bins: In, size: int, params: In, keys: Out) -> None:
        for b in range(len(keys)):
            keys[b] = key(sums_at(bins, b, size), params)

    return _loop(rate, _NUMBERS, types.int64, _NUMBERS, _RESULTS)


def _sums_reader(n_stats: int, is_grouped: bool) -> Callable[[In, int, int], In]:
    """Of item i, in an array where each has `size` sums."""
    if is_grouped:
        return _pasted(lambda all_sums, i, size: fixed_table(all_sums, i * size, size, n_stats))
    return _pasted(lambda all_sums, i, _: fixed_slice(all_sums, i * n_stats, n_stats))


def _with_node(gain: Callable[..., float]) -> Callable[..., float]:
    if sees_node(gain):
        return gain
    return _pasted(lambda left, right, whole, j, params, _: gain(left, right, whole, j, params))


def _loop(function: Callable[..., None], *arguments: Any) -> Loop:
    if numba.config.DISABLE_JIT:
        return Loop(function, function)
    has_runtime = bool(numba.config.BOUNDSCHECK)
    compiled = numba.njit(arguments, _nrt=has_runtime, no_cfunc_wrapper=True)(function)
    code = compiled.overloads[arguments]
    return Loop(compiled, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))


def _checked(name: str, function: Any, parameters: tuple[str, ...], is_grouped: bool) -> Any:
    """Compile a plain or `@njit` function of read-only float arrays, and an integer `feature`."""
    plain = getattr(function, "py_func", function)
    usage = f"{name}({', '.join(parameters)})"
    if not inspect.isfunction(plain):
        raise TypeError(f"{name} must be a function that Numba can compile: {usage}")
    if plain.__code__.co_argcount != len(parameters) or plain.__code__.co_kwonlyargcount:
        also = "; a sixth argument may be the node" * (name == "gain")
        raise TypeError(f"expected {usage}, not {plain.__name__}{inspect.signature(plain)}{also}")
    if numba.config.DISABLE_JIT:
        return plain
    return _compile(name, _Source(snapshot(function), function), parameters, is_grouped)


@lru_cache(maxsize=256)
def _compile(name: str, source: _Source, parameters: tuple[str, ...], is_grouped: bool) -> Any:
    helpers = {helper: snapshot(helper) for helper in uncopied_helpers(source.function)}
    for helper, reads in helpers.items():
        if _compiled_once.get(helper, reads) != reads:
            raise TypeError(
                f"{name} calls {helper.__name__}, which Numba compiled with values that have "
                "changed since; make it an @njit function, or pass them in gain_params"
            )
    function = copy_of(source.function)
    # An empty side divides by zero, which must give NaN; a stray index must not read past the sums.
    fastmath = getattr(function, "targetoptions", {}).get("fastmath", False)
    compiled = numba.njit(
        error_model="numpy", boundscheck=True, fastmath=fastmath, forceinline=True, _nrt=True
    )(getattr(function, "py_func", function))
    kinds = {"feature": types.int64, "params": _NUMBERS, "node": _CANDIDATE}
    try:
        compiled.compile(
            tuple(kinds.get(p, _NUMBERS.copy(ndim=1 + is_grouped)) for p in parameters)
        )
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise TypeError(
            f"{name} does not compile: {_gist(str(error))}\n"
            "`feature` is an integer, and the sums and `params` are read-only 1-D float64 arrays; "
            "with by=, the sums are (n_groups, K)."
            + f" `node` has {', '.join(Candidate._fields)}."
            * ("node" in parameters)
        ) from None
    result = compiled.nopython_signatures[0].return_type
    if not isinstance(result, types.Float | types.Integer | types.Boolean):
        raise TypeError(f"{name} must always return one real number, not {result}")
    compiled.disable_compile()
    _compiled_once.update(helpers)
    return compiled


def _gist(message: str) -> str:
    """The cause and the place, out of Numba's long report."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", message).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in")]
    calls = [line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")]
    cause = f"Numba has no {calls[0]}" if calls else "".join(lines[:1])
    places = [line.rstrip(":") for line in lines if line.startswith('File "')]
    return cause[:300] + "".join(f" ({place})" for place in places[:1])
