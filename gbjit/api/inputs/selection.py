"""The ways to name rows and features."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import MAX_SIZE, as_index, check_shape, nearest_name
from gbjit.api.inputs.arrays import as_native_indices, as_numbers, extremes
from gbjit.api.inputs.devices import on_host

_INT32 = np.dtype(np.int32)
_FEW = 1 << 18  # indices that NumPy checks sooner than a parallel kernel can


def is_index_vector(value: Any) -> bool:
    """Say whether kernels can read these numbers as they are, whatever their range."""
    is_int32 = type(value) is np.ndarray and value.dtype == _INT32
    return is_int32 and value.ndim == 1 and value.flags.carray and 0 < len(value) <= MAX_SIZE


def as_indices(name: str, value: Any, size: int, n_threads: int = 1) -> Array:
    """Return checked int32 numbers of rows, bins or features, from numbers or a boolean mask."""
    if is_index_vector(value) and len(value) <= _FEW:
        sizes = value.view(np.uint32)  # a negative number becomes too large, so one pass will do
        if sizes.item(sizes.argmax()) < size:
            return value
    array = as_numbers(f"{name}s", value)
    if array.ndim != 1:
        raise ValueError(f"{name}s must have 1 dimension, not {array.ndim}")
    check_shape(len(array), 0)
    if isinstance(array, np.ma.MaskedArray):
        raise ValueError(f"{name}s must have no missing values")
    if array.dtype.kind == "b":
        if len(array) != size:
            raise ValueError(f"a mask of {name}s needs {size:,} entries, not {len(array):,}")
        return np.flatnonzero(array).astype(np.int32)
    if array.dtype.kind == "f" and len(array):
        raise TypeError(f"{name}s must be integers or a boolean mask, not {array.dtype}")
    indices = as_native_indices(array)
    narrow = None if indices.dtype == np.int32 else np.empty(len(indices), np.int32)
    low, high = extremes(indices, n_threads, narrow)
    if low < 0 or high >= size:
        as_index(name, array[((array < 0) | (array >= size)).argmax()], size)
    return indices if narrow is None else narrow


def feature_number(feature: Any, n_features: int, names: Sequence[str] | None) -> int:
    """Return the column that a number or a name stands for."""
    if not isinstance(feature, str):
        return as_index("feature", feature, n_features)
    if names is None:
        raise ValueError(f"no feature is named {feature!r}: the data has no feature names")
    if feature not in names:
        raise ValueError(f"no feature is named {feature!r}{nearest_name(feature, names)}")
    return names.index(feature)


def in_feature_order(name: str, values: Any, names: Sequence[str] | None) -> Any:
    """Return a value for each feature, matched by name if from a dict or a labelled series."""
    is_dict = isinstance(values, Mapping)
    if not is_dict and not (names and hasattr(values, "iloc") and values.ndim == 1):
        return values
    by_name = {str(key): value for key, value in values.items()}
    if not is_dict and by_name.keys() != set(names or ()) and values.index.dtype.kind in "iu":
        return values  # numbered, not labelled
    if names is None:
        raise ValueError(f"{name} is given by name, but the data has no feature names")
    for key in by_name.keys() - names:
        raise ValueError(f"{name} has {key!r}, which is no feature{nearest_name(key, names)}")
    if len(values) != len(names) or len(by_name) != len(names):
        raise ValueError(f"{name} needs one value for each of the {len(names):,} feature names")
    return [by_name[feature] for feature in names]


def is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def feature_mask(features: Any, n_features: int, names: Sequence[str] | None) -> Array:
    """Return a boolean mask from a mask, from numbers and names, or from one of them."""
    features = on_host("features", features)
    if hasattr(features, "iloc") and getattr(features, "dtype", None) == np.dtype(bool):
        features = in_feature_order("the mask of features", features, names)
    if isinstance(features, str) or not isinstance(features, Iterable):
        features = [features]
    if not isinstance(features, np.ndarray) or features.dtype.kind in "OUT":
        features = list(features)
        if any(isinstance(feature, str) for feature in features):
            features = [feature_number(feature, n_features, names) for feature in features]
    mask = np.zeros(n_features, bool)
    if isinstance(features, np.ndarray) or features:
        mask[as_indices("feature", features, n_features)] = True
    return mask
