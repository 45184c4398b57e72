"""Compiler pipelines under which LLVM optimises a kernel, and makes its machine code, only once.

Numba does both for every function that a kernel calls, and again for each caller and each wrapper
of a `prange`. Those parts never run by themselves, so here they stay as they are until linked.
"""

import copy
from functools import cache
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_subroutines: dict[Any, Any] = {}  # Numba's own helpers, kept apart from those of other code


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _unfinishing(codegen: Any) -> Any:
    other = copy.copy(codegen)
    other._library_class, other.set_env = _Unfinished, lambda name, environment: None
    return other


class Part(Compiler):  # type: ignore[misc]
    """For a function that only compiled code calls."""

    def __init__(self, typing_context: Any, target: Any, *rest: Any) -> None:
        target = target.subtarget(_internal_codegen=_unfinishing(target.codegen()))
        target.cached_internal_func = _subroutines
        super().__init__(typing_context, target, *rest)


class Whole(Part):
    """For a kernel."""

    def __init__(self, typing_context: Any, target: Any, _: None, *rest: Any) -> None:
        library = target.codegen().create_library("kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target, library, *rest)
