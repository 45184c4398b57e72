"""LightGBM's serialized references, which only its C API offers."""

import ctypes as ct

import lightgbm as lgb
import numpy as np
from lightgbm.basic import _LIB, _safe_call

_FLOAT64 = 1


def serialize(dataset):
    buffer, size, byte = ct.c_void_p(), ct.c_int32(), ct.c_uint8()
    handle = dataset.construct()._handle
    _safe_call(
        _LIB.LGBM_DatasetSerializeReferenceToBinary(handle, ct.byref(buffer), ct.byref(size))
    )
    content = bytearray()
    for i in range(size.value):
        _safe_call(_LIB.LGBM_ByteBufferGetAt(buffer, i, ct.byref(byte)))
        content.append(byte.value)
    _safe_call(_LIB.LGBM_ByteBufferFree(buffer))
    return bytes(content)


def stream(reference, X, y, params):
    """A `lightgbm.Dataset` that was made from a serialized reference, and then given the rows."""
    X, dataset = np.ascontiguousarray(X, np.float64), lgb.Dataset(None, params=params)
    handle = ct.c_void_p()
    _safe_call(
        _LIB.LGBM_DatasetCreateFromSerializedReference(
            reference, len(reference), ct.c_int64(len(X)), 0, b"verbose=-1", ct.byref(handle)
        )
    )
    dataset._handle = handle
    rows = X.ctypes.data_as(ct.c_void_p)
    _safe_call(_LIB.LGBM_DatasetPushRows(handle, rows, _FLOAT64, *X.shape, 0))
    return dataset.set_label(y)
