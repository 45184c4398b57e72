"""Options with a value for each feature, matched by name if they have names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import in_feature_order

_NO_PARAMS = read_only(np.empty(0))


def checked_monotone(given: Any, ds: Dataset) -> Array | None:
    if type(given) is tuple and not given:  # the default, without NumPy's calls
        return None
    if (labels := _labels(given)) is not None:
        are_names = set(map(str, labels)) <= set(ds.feature_names or ())
        given = _listed(zip(map(str, labels) if are_names else labels, given, strict=True), ds)
    elif isinstance(given, Mapping):
        given = _listed(given.items(), ds)
    directions = as_numbers("monotone_constraints", given)
    if not directions.size:
        return None
    is_valid = np.isin(as_floats(directions, np.float64), (-1, 0, 1)).all()
    if directions.shape != (ds.n_features,) or not is_valid:
        raise ValueError(
            f"monotone_constraints must be -1, 0 or 1 for each of the {ds.n_features:,} features, "
            "or a dict from features to those"
        )
    for j in np.flatnonzero(directions).tolist():
        if ds.bin_mappers[j].is_categorical:
            raise ValueError(f"{ds._binning.describe(j)} is categorical, so cannot be monotone")
    return directions.astype(np.int8)


def checked_amounts(name: str, given: Any, ds: Dataset) -> Array | None:
    """A number from 0 for each feature, or None for an empty list."""
    amounts = as_floats(as_numbers(name, in_feature_order(name, given, ds.feature_names)), float)
    if not amounts.size:
        return None
    if amounts.shape != (ds.n_features,) or not ((amounts >= 0) & (amounts < np.inf)).all():
        raise ValueError(
            f"{name} must be a finite number from 0 for each of the {ds.n_features:,} features"
        )
    return amounts


def checked_gain_params(given: Any, ds: Dataset) -> Array:
    """A read-only copy. A series that the features label is for `params[feature]`."""
    if type(given) is tuple and not given:
        return _NO_PARAMS
    if any(str(label) in (ds.feature_names or ()) for label in _labels(given) or ()):
        given = in_feature_order("gain_params", given, ds.feature_names)
    return read_only(as_floats(as_numbers("gain_params", given), np.float64).ravel())


def _labels(given: Any) -> list[Any] | None:
    """The index of a pandas series, unless that only counts from 0."""
    if not hasattr(given, "iloc") or given.ndim != 1:
        return None
    labels = given.index.tolist()
    return None if labels == list(range(len(labels))) else labels


def _listed(pairs: Any, ds: Dataset) -> list[Any]:
    places = {name: j for j, name in enumerate(ds.feature_names or ())}
    by_number: dict[int, Any] = {}
    for feature, direction in pairs:
        j = ds._number(feature)
        if places.get(str(feature), j) != j:
            raise ValueError(
                f"in monotone_constraints, {feature} could be a position or the name of column "
                f"{places[str(feature)]}; give names as text, or a list in the columns' order"
            )
        if by_number.setdefault(j, direction) != direction:
            raise ValueError(f"monotone_constraints has two values for {ds._binning.describe(j)}")
    return [by_number.get(j, 0) for j in range(ds.n_features)]
