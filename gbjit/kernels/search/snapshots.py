"""A user's function with all that it reads, through its helpers too, as they are now.

Numba freezes a function's globals when it first compiles it, and never looks again. So we compile
a copy, with copies of its helpers, and know an earlier one by what it holds, not by identity.
"""

import dis
import hashlib
import sys
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

# What their functions read does not change.
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "numba", "llvmlite", "gbjit"}

Names = tuple[str, ...]


def snapshot(function: Any) -> Hashable:
    """Equal for functions that would compile to the same code."""
    return _Snapshot().of_function(function) if _python_function(function) else None


def copy_of(function: Any) -> Any:
    """A twin that is not yet compiled, and that no later change to the original reaches."""
    if not isinstance(function, FunctionType | Dispatcher):
        return function
    copier = _Copier()
    twin = copier.of_function(function)
    for dispatcher, signatures in copier.declared:
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
    return twin


def uncopied_helpers(function: Any) -> list[Any]:
    """Those that Numba compiles in other ways than by `njit`, such as `vectorize`."""
    walk = _Snapshot()
    walk.of_function(function)
    return walk.uncopied


class _Snapshot:
    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}  # of functions and modules, which can form cycles
        self.uncopied: list[Any] = []

    def of_function(self, given: Any) -> Hashable:
        if id(given) in self._numbers:
            return self._numbers[id(given)]
        self._numbers[id(given)] = len(self._numbers)
        function = _python_function(given)
        names, attributes = _names(function.__code__)
        read = map(function.__globals__.get, names)
        enclosed = map(_content, function.__closure__ or ())
        defaults = function.__defaults__, *(function.__kwdefaults__ or {}).values()
        outside = self._of((*read, *enclosed, defaults), attributes)
        options = repr(_options(given)) if isinstance(given, Dispatcher) else None
        return function.__code__, options, outside

    def _of(self, value: Any, attributes: Names) -> Hashable:
        if isinstance(value, np.ndarray | np.generic):
            return value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest()
        if isinstance(value, float | complex):
            return repr(value)  # NaN is itself, and -0.0 is not 0.0
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), *(self._of(item, attributes) for item in value)
        if not _is_users(value):
            return (type(value), value) if isinstance(value, Hashable) else id(value)
        if isinstance(value, Dispatcher):
            return self.of_function(value)
        if not isinstance(value, ModuleType):
            self.uncopied.append(value)
            return value, self.of_function(value)
        if (value, attributes) in self._numbers:
            return self._numbers[value, attributes]
        self._numbers[value, attributes] = len(self._numbers)
        members = _members(value, attributes)
        return tuple(members), self._of(tuple(members.values()), attributes)


class _Copier:
    def __init__(self) -> None:
        self._twins: dict[Hashable, Any] = {}
        self.declared: list[tuple[Any, list[Any]]] = []  # helpers with explicit signatures

    def of_function(self, given: Any) -> Any:
        if id(given) in self._twins:
            return self._twins[id(given)]
        function = _python_function(given)
        names, attributes = _names(function.__code__)
        namespace = {"__name__": function.__globals__.get("__name__", "__main__")}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        defaults = self._of(function.__defaults__, attributes)
        twin = FunctionType(function.__code__, namespace, function.__name__, defaults, cells)
        twin.__kwdefaults__ = function.__kwdefaults__
        if isinstance(given, Dispatcher):
            options, signatures = _options(given)
            twin = numba.jit(**options)(twin)
            self.declared += [(twin, signatures)] if signatures else []
        self._twins[id(given)] = twin  # before what it reads, which may be itself
        for name in function.__globals__.keys() & names:
            namespace[name] = self._of(function.__globals__[name], attributes)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet, which Numba will report
                cell.cell_contents = self._of(original.cell_contents, attributes)
        return twin

    def _of(self, value: Any, attributes: Names) -> Any:
        if isinstance(value, np.ndarray):
            return value.copy("K")  # Numba would keep only the address of a large one
        if isinstance(value, tuple):
            items = [self._of(item, attributes) for item in value]
            return getattr(value, "_make", tuple)(items)
        if not isinstance(value, Dispatcher | ModuleType) or not _is_users(value):
            return value
        if isinstance(value, Dispatcher):
            return self.of_function(value)
        if (value, attributes) not in self._twins:
            # Under its own name, a pickle would stand for the module itself.
            self._twins[value, attributes] = twin = ModuleType(f"copy of {value.__name__}")
            for name, member in _members(value, attributes).items():
                setattr(twin, name, self._of(member, attributes))
        return self._twins[value, attributes]


def _python_function(value: Any) -> Any:
    """A function, or the one that a decorator of Numba's wraps, or None."""
    if isinstance(value, FunctionType):
        return value
    inner = getattr(value, "__wrapped__", None) if callable(value) else None
    return inner if isinstance(inner, FunctionType) else None


def _is_users(value: Any) -> bool:
    """Whether it is a module or a function whose contents may change."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] not in _LIBRARIES
    function = _python_function(value)
    return bool(function) and (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def _options(helper: Any) -> tuple[dict[str, Any], list[Any]]:
    """Its options, and any explicit signatures. A stray index must not read past the sums."""
    options = helper.targetoptions | {"locals": helper.locals, "boundscheck": True}
    return options, [] if helper._can_compile else helper.nopython_signatures


def _content(cell: CellType) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _members(module: ModuleType, attributes: Names) -> dict[str, Any]:
    return {name: getattr(module, name) for name in attributes if hasattr(module, name)}


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[Names, Names]:
    """The globals and the attributes that a function names, or one defined inside it."""
    steps = list(_instructions(code))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    return tuple(sorted(names)), tuple(sorted(attributes))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
