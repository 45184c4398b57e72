"""Making an error inside a user's `prange` loop reach the Python call that ran the loop.

Numba turns such an error into a Python exception on the pool's thread, and there drops it. Ours
note that they were made on such a thread. Each view has a `Watch`, and a compiled function that
takes one from Python raises, as it returns, what was noted while it ran.
"""

import inspect
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.typeof import Purpose
from numba.extending import NativeValue, box, models, register_model, typeof_impl, unbox


class _Noted(Exception):
    """An error that compiled code catches is never made, so is not noted either."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        frame = inspect.currentframe()
        if frame is not None and frame.f_back is None:  # no Python code is there to get it
            _Lost.count += 1
            _Lost.latest = type(self), message


class BadIndex(_Noted, IndexError):
    pass


class BadValue(_Noted, ValueError):
    pass


class BadType(_Noted, TypeError):
    pass


class _Lost:
    """The pool's threads do not know whom they work for, so all the running calls raise."""

    count = 0
    n_raised = 0
    latest: tuple[type[_Noted], str]


class Watch(NamedTuple):
    """A tuple, because Numba then looks up a view's type without running Python code."""

    def begin(self) -> int:
        return _Lost.n_raised

    def end(self, n_before: int) -> None:
        if _Lost.count > n_before:
            _Lost.n_raised = _Lost.count
            kind, message = _Lost.latest
            raise kind(message)


class _WatchType(types.Opaque):  # type: ignore[misc]
    pass


_WATCH = _WatchType("Watch")
register_model(_WatchType)(models.OpaqueModel)


@typeof_impl.register(Watch)  # type: ignore[untyped-decorator]
def _type_of(watch: Watch, context: Any) -> Any:
    if context.purpose == Purpose.constant:
        raise TypingError(
            "pass ds.view or a packed booster as an argument: as a global or an enclosed "
            "variable, it would lose errors in a prange loop"
        )
    return _WATCH


@unbox(_WatchType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, watch: Any, c: Any) -> Any:
    api, builder = c.pyapi, c.builder
    held = cgutils.alloca_once_value(builder, watch)
    begun = cgutils.alloca_once_value(builder, api.call_method(watch, "begin"))

    def on_return() -> None:
        n_before = builder.load(begun)
        # The calling thread works in the loop too, and its own error is pending here.
        with api.err_push(keep_new=True):
            api.decref(api.call_method(builder.load(held), "end", [n_before]))
        api.decref(n_before)
        with builder.if_then(api.c_api_error(), likely=False):
            builder.ret(api.get_null_object())

    failed = cgutils.is_null(builder, builder.load(begun))
    return NativeValue(c.context.get_dummy_value(), is_error=failed, cleanup=on_return)


@box(_WatchType)  # type: ignore[untyped-decorator]
def _box(kind: Any, value: Any, c: Any) -> Any:
    return c.pyapi.unserialize(c.pyapi.serialize_object(Watch()))
