"""Named tuples of arrays as the arguments of kernels.

A kernel gets the address of the fields, so handing a struct on costs one register. Numba would
copy a tuple at each call, and in a `prange` would forget which of its numbers are constants.
A hot loop should take the fields that it needs into variables first, or each use is a load.
"""

from typing import Any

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
    fields = c.unbox(struct.as_tuple, value)
    address = cgutils.alloca_once_value(c.builder, fields.value)  # it lasts as long as the call

    def on_return() -> None:
        if fields.cleanup is not None:
            fields.cleanup()
        if c.context.enable_nrt:
            c.context.nrt.decref(c.builder, struct.as_tuple, c.builder.load(address))

    return NativeValue(address, is_error=fields.is_error, cleanup=on_return)
