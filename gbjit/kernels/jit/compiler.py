"""The decorator that turns a loop into a kernel, and the annotations that it reads.

A `@kernel` is called from Python. Its results go to `Out` arguments, and it may return a count.
Related arrays travel as a `Struct`, whose fields are annotated like arguments.
The body of a `prange` is one call to a `@serial` function that does one block of the work and
neither allocates nor raises. Anything else there can be miscompiled silently. For a `@parallel`
kernel only that function is written.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, update_wrapper
from typing import Annotated, Any, NamedTuple, TypeVar, get_args

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from gbjit.kernels.jit import threads
from gbjit.kernels.jit.cache import compile_variant
from gbjit.kernels.jit.linking import Part, Whole
from gbjit.kernels.jit.structs import Struct, StructType

# Compiled as read-only, so a kernel cannot write to it, and writability costs no variant.
In = Annotated[NDArray[Any], "in"]
Out = Annotated[NDArray[Any], "out"]
# Read-only 1-D arrays of one dtype and any strides; their number is fixed at compile time.
Columns = Annotated[tuple[NDArray[Any], ...], "columns"]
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


def formula(function: Function) -> Function:
    """As `inlined`, for arithmetic that Python calls too."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


class kernel:
    """Compile a function on demand, as a serial and a parallel variant, cached on disk.

    Calling it with `n_threads` above 1 runs the parallel variant, unless this process is a forked
    child or another Python thread is using the pool. Both must give the same bits.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.function = function
        self.roles = _roles(function)
        self._variants: dict[tuple[Any, ...], tuple[Callable[..., Any], Any]] = {}

    def __call__(self, *args: Any, n_threads: int = 1) -> Any:
        return self.bind(args, n_threads)(*args)

    def specialize(self, n_threads: int = 1) -> "Specialized":
        """For a caller that makes many small calls, and cannot afford a look at each argument."""
        return Specialized(self, n_threads)

    def bind(self, args: tuple[Any, ...], n_threads: int) -> Callable[..., Any]:
        """Return a function for arguments of the same types and constants as these."""
        if numba.config.DISABLE_JIT:
            return np.errstate(all="ignore")(self.function)  # silent, as when compiled
        kinds = tuple(map(_kind, args, self.roles))
        if n_threads == 1 or (n_threads := min(n_threads, threads.max_threads())) == 1:
            return self.variant(kinds, False)
        parallel = self.variant(kinds, True)

        def run(*args: Any) -> Any:
            result = threads.run_in_pool(parallel, args, n_threads)
            return self.variant(kinds, False)(*args) if result is threads.BUSY else result

        return run

    def variant(self, kinds: tuple[Any, ...], parallel: bool) -> Callable[..., Any]:
        key = (parallel, kinds)
        if (found := self._variants.get(key)) is None:
            options: dict[str, Any] = _OPTIONS | {"pipeline_class": Whole}
            if parallel:
                threads.start_pool()
                options["parallel"] = dict(_ONLY_PRANGE)
            signature = tuple(map(_numba_type, kinds, self.roles))
            dispatcher = compile_variant(self.function, signature, options)
            # `kinds` has settled the types, so calls skip Numba's dispatch.
            found = self._variants.setdefault(key, (dispatcher.get_overload(signature), dispatcher))
        return found[0]


class Thread(NamedTuple):
    number: int
    n_threads: int


_EACH_THREAD = """
def {name}(n_threads, {arguments}):
    for number in prange(n_threads):
        share({arguments}, Thread(signed(number), n_threads))
"""


class parallel(kernel):
    """A kernel that is written for one thread. Callers leave out its last argument, a `Thread`."""

    def __init__(self, share: Callable[..., None]) -> None:
        arguments = ", ".join(list(inspect.signature(share).parameters)[:-1])
        names: dict[str, Any] = {"prange": numba.prange, "Thread": Thread, "signed": signed}
        names |= {"__name__": share.__module__, "share": serial(share)}
        exec(_EACH_THREAD.format(name=share.__name__, arguments=arguments), names)
        super().__init__(names[share.__name__])
        self.roles = "in", *_roles(share)[:-1]

    def bind(self, args: tuple[Any, ...], n_threads: int) -> Callable[..., Any]:
        return partial(super().bind((n_threads, *args), n_threads), n_threads)


class Specialized:
    """`run` calls a kernel. Every call must have the types and constants of the first."""

    def __init__(self, general: kernel, n_threads: int) -> None:
        self._kernel = general
        self.n_threads = n_threads

    def run(self, *args: Any) -> Any:
        bound = vars(self)["run"] = self._kernel.bind(args, self.n_threads)  # hides this method
        return bound(*args)


def variants() -> Callable[..., Specialized]:
    """Return a cache by kernel, threads, and any further arguments that tell its types apart."""
    return cache(lambda general, n_threads, *_: Specialized(general, n_threads))


@cache
def _roles(annotated: Any) -> tuple[str, ...]:
    """Of the arguments of a function, or the fields of a Struct."""
    return tuple(_role(p.annotation) for p in inspect.signature(annotated).parameters.values())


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
    if role == "const":
        return value
    if isinstance(value, Struct):
        named: Any = type(value)
        return named, tuple(map(_kind, value, _roles(named)))
    return type(value)


def _numba_type(kind: Any, role: str) -> Any:
    if role == "const":
        return types.literal(kind)
    if role == "columns":
        return types.UniTuple(_numba_type((kind[0], 1, "A"), "in"), kind[1])
    match kind:
        case (np.dtype() as dtype, ndim, layout):
            return types.Array(numba.from_dtype(dtype), ndim, layout, readonly=role != "out")
        case (named, kinds):
            fields = map(_numba_type, kinds, _roles(named))
            return StructType(named.__name__, dict(zip(named.__annotations__, fields, strict=True)))
    return numba.typeof(kind())  # a number, or a NamedTuple of floats, which stay in registers
