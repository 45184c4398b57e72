"""Named groups of arrays as the arguments of kernels.

A kernel gets the address of the fields, so handing a struct on costs one register. Numba would
copy a tuple at each call, and in a `prange` would forget which of its numbers are constants.
A hot loop should take the fields that it needs into variables first, or each use is a load.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, dataclass_transform

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from gbjit.kernels.jit.emitting import call_llvm


def record(**fields: Any) -> np.dtype[np.void]:
    """The dtype of an array whose items have named fields."""
    return np.dtype(list(fields.items()), align=True)


@dataclass_transform(frozen_default=True)
class Struct:
    """A frozen dataclass. The first kernel that gets one lays out its fields for all the others."""

    _image = None  # that layout, as bytes; it holds addresses, which a copy must not inherit

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values())

    def __reduce__(self) -> Any:
        return type(self), self._values()

    def _values(self) -> tuple[Any, ...]:
        return tuple(map(vars(self).get, type(self).__annotations__))

    def _keep(self, image: bytes) -> bytes:
        return vars(self).setdefault("_image", image)  # another thread may be using its own


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.as_tuple = types.Tuple(list(fields.values()))
        listed = ", ".join(f"{field}: {kind}" for field, kind in fields.items())
        super().__init__(f"{name}({listed})")


@register_model(StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: StructType) -> None:
        address = manager.lookup(struct.as_tuple).get_value_type().as_pointer()
        super().__init__(manager, struct, address)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields.get(name)


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, struct: StructType, address: Any, name: str) -> Any:
    field = cgutils.gep_inbounds(builder, address, 0, list(struct.fields).index(name))
    return impl_ret_borrowed(context, builder, struct.fields[name], builder.load(field))


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox(struct: StructType, value: Any, c: Any) -> Any:
    builder = c.builder
    # The struct keeps its arrays alive, so the image counts no references.
    api = c.context.subtarget(enable_nrt=False).get_python_api(builder)
    # Python remembers where an attribute is only if its name is interned.
    text = c.context.insert_const_string(builder.module, "_image")
    name = call_llvm(builder, "PyUnicode_InternFromString", api.pyobj, text)
    image = cgutils.alloca_once_value(builder, api.object_getattr(value, name))
    api.decref(name)
    address = cgutils.alloca_once(builder, c.context.get_value_type(struct))
    with builder.if_then(builder.icmp_unsigned("==", builder.load(image), api.borrow_none())):
        api.decref(builder.load(image))
        builder.store(_first_image(api, struct, value), image)
    with cgutils.if_likely(builder, cgutils.is_not_null(builder, builder.load(image))):
        start = api.bytes_as_string(builder.load(image))
        builder.store(builder.bitcast(start, address.type.pointee), address)
        api.decref(builder.load(image))
    return NativeValue(builder.load(address), cgutils.is_null(builder, builder.load(image)))


def _first_image(api: Any, struct: StructType, value: Any) -> Any:
    """A new reference to the bytes, or null if Python raised, as Ctrl-C can make it."""
    builder = api.builder
    kept = cgutils.alloca_once_value(builder, api.get_null_object())
    values = api.call_method(value, "_values")
    with builder.if_then(cgutils.is_not_null(builder, values)):
        fields = api.to_native_value(struct.as_tuple, values)
        with builder.if_then(builder.not_(fields.is_error)):
            start = builder.bitcast(cgutils.alloca_once_value(builder, fields.value), api.cstring)
            size = api.py_ssize_t(api.context.get_abi_sizeof(fields.value.type))
            image = api.bytes_from_string_and_size(start, size)
            builder.store(api.call_method(value, "_keep", [image]), kept)
            api.decref(image)
        api.decref(values)
    return builder.load(kept)
