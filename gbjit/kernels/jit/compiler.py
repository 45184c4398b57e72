"""The decorator that turns a loop into a kernel, and the annotations that it reads.

A `@kernel` is called from Python, and returns nothing: its results go to `Out` arguments.
If it has a `prange`, the body is one call to a `@serial` function that does one block of the
work and neither allocates nor raises. Anything else in a `prange` can be miscompiled silently.
"""

import inspect
from collections.abc import Callable, Hashable
from functools import update_wrapper
from typing import Annotated, Any, TypeVar, get_args

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from gbjit.kernels.jit import threads
from gbjit.kernels.jit.cache import compile_variant
from gbjit.kernels.jit.linking import Part, Whole

# Compiled as read-only, so a kernel cannot write to it, and writability costs no variant.
In = Annotated[NDArray[Any], "in"]
Out = Annotated[NDArray[Any], "out"]
# Read-only 1-D arrays of one dtype and any strides; their number is fixed at compile time.
Columns = Annotated[tuple[NDArray[Any], ...], "columns"]
# A few numbers, cheaper to pass than an array; how many is fixed at compile time.
Floats = Annotated[tuple[float, ...], "floats"]
# Fixed at compile time, so that loops over it unroll. Each value costs a compilation.
Const = Annotated[int, "const"]

# Subscripts are cast to this in hot loops: a signed one pays for negative indexing.
unsigned = np.uint64
# Arithmetic stays in this type: mixed with an unsigned number, a signed one can become a float.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime nothing can allocate, and no slice pays for an atomic reference count.
# Bounds checks need it, for the plain bodies of the intrinsics.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": bool(numba.config.BOUNDSCHECK),
}
_PART = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": Part}
_ONLY_PRANGE = dict.fromkeys(
    ["comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"], False
)


def serial(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of each of them."""
    return numba.njit(**_PART)(function)


def inlined(function: Function) -> Function:
    """As `serial`, for a short loop: a call would pass seven numbers for each array it takes."""
    return numba.njit(forceinline=True, **_PART)(function)


def allocating(function: Function) -> Function:
    """As `serial`, for a function that needs Numba's runtime to allocate."""
    return numba.njit(**_PART | {"_nrt": True})(function)


def shared(function: Function) -> Function:
    """As `serial`, for a formula that Python calls too."""
    return register_jitable(**_OPTIONS)(function)


class kernel:
    """Compile a function on demand, as a serial and a parallel twin, cached on disk.

    Calling it with `n_threads` above 1 runs the parallel twin, unless this process is a forked
    child or another Python thread is using the pool. Both twins must give the same bits.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._roles = [_role(p.annotation) for p in inspect.signature(function).parameters.values()]
        self._families: dict[Hashable, dict[Any, tuple[Any, ...]]] = {}
        self._variants: dict[tuple[Any, ...], tuple[Callable[..., None], Any]] = {}

    def __call__(self, *args: Any, n_threads: int = 1) -> None:
        _Pinned(self, {}).run(None, args, n_threads)

    def pinned(self, family: Hashable = None) -> "_Pinned":
        """For a caller that makes many small calls, and cannot afford a look at each argument.

        Callers that name the same `family` promise equal types for equal keys among themselves.
        """
        return _Pinned(self, {} if family is None else self._families.setdefault(family, {}))

    def _twin(self, kinds: tuple[Any, ...], parallel: bool) -> Callable[..., None]:
        key = (parallel, kinds)
        if key not in self._variants:
            options: dict[str, Any] = _OPTIONS | {"pipeline_class": Whole}
            if parallel:
                threads.start_pool()
                options["parallel"] = dict(_ONLY_PRANGE)
            signature = tuple(map(_numba_type, kinds, self._roles))
            dispatcher = compile_variant(self._function, signature, options)
            # `kinds` has settled the types, so calls skip Numba's dispatch.
            self._variants.setdefault(key, (dispatcher.get_overload(signature), dispatcher))
        return self._variants[key][0]


class _Pinned:
    """Calls a kernel with a key ahead of its arguments. Equal keys promise equal types."""

    __slots__ = ("_kernel", "_kinds", "_parallel", "_serial")

    def __init__(self, pinned: kernel, kinds: dict[Any, tuple[Any, ...]]) -> None:
        self._kernel, self._kinds = pinned, kinds
        self._serial: dict[Any, Callable[..., None]] = {}
        self._parallel: dict[Any, Callable[..., None]] = {}

    def run(self, key: Any, args: tuple[Any, ...], n_threads: int = 1) -> None:
        if n_threads > 1 and (most := threads.max_threads()) > 1:
            twin = self._parallel.get(key) or self._find(key, True, args)
            if threads.run_in_pool(twin, args, min(n_threads, most)):
                return
        (self._serial.get(key) or self._find(key, False, args))(*args)

    def _find(self, key: Any, parallel: bool, args: tuple[Any, ...]) -> Callable[..., None]:
        if numba.config.DISABLE_JIT:
            return np.errstate(all="ignore")(self._kernel._function)  # silent, as when compiled
        if (kinds := self._kinds.get(key)) is None:
            kinds = self._kinds[key] = tuple(map(_kind, args, self._kernel._roles))
        twins = self._parallel if parallel else self._serial
        return twins.setdefault(key, self._kernel._twin(kinds, parallel))


def _role(annotation: Any) -> str:
    options = (annotation, *get_args(annotation))  # the second part opens `In | None`
    return next((o.__metadata__[0] for o in options if hasattr(o, "__metadata__")), "in")


def _kind(value: Any, role: str) -> Any:
    """All that the compiled code depends on in one argument, cheap to make and to hash."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, "C" if flags.c_contiguous else "F" if flags.fnc else "A"
    if role == "columns":
        return value[0].dtype, len(value)
    if role == "floats":
        return len(value)
    if role == "const":
        return value
    return type(value)


def _numba_type(kind: Any, role: str) -> Any:
    if role == "const":
        return types.literal(kind)
    if role == "floats":
        return types.UniTuple(types.float64, kind)
    if role == "columns":
        return types.UniTuple(_numba_type((kind[0], 1, "A"), "in"), kind[1])
    if isinstance(kind, tuple):
        dtype, ndim, layout = kind
        return types.Array(numba.from_dtype(dtype), ndim, layout, readonly=role != "out")
    return numba.typeof(kind())
