"""Tables, targets and weights, checked as scikit-learn expects."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.devices import on_host
from gbjit.api.inputs.series import DataFrame, Series, as_frame


class Rows(NamedTuple):
    """A set to train or to validate on, as the user gave it."""

    X: Any
    y: Any
    sample_weight: Any
    class_weight: Any
    init_score: Any
    group: Any


def checked_table(estimator: Any, X: Any, reset: bool, has_levels: bool) -> Any:
    """With `reset`, note the columns on the estimator; otherwise compare them with those."""
    X = on_host("X", X)
    if isinstance(frame := as_frame("X", X), DataFrame):
        # Only its columns are checked: as an array, it would lose its categories.
        validate_data(estimator, _with_uniform_names(frame, X), reset=reset, skip_check_array=True)
        return X
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype.kind in "OSUT"):
        if has_levels:  # scikit-learn would turn the category "7" into the code 7
            X = as_numbers("X", X)
        with suppress(TypeError, ValueError):  # scikit-learn has its own words for those
            X = as_numbers("X", X, reads_text=True)
    if np.ma.is_masked(X):  # scikit-learn would drop the mask
        X = X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan)
    return validate_data(estimator, X, reset=reset, accept_sparse=True, ensure_all_finite=False)


def _with_uniform_names(frame: Any, X: Any) -> Any:
    """scikit-learn refuses names of which only some are text, so those are all made text."""
    if {type(name) is str for name in frame.columns} != {True, False}:
        return X
    return X.iloc[:0].set_axis([str(name) for name in frame.columns], axis="columns")


def checked_target(y: Any) -> Array:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = on_host("y", y)
    series = as_frame("y", y)
    if series.null_count() if isinstance(series, Series) else np.ma.is_masked(y):
        raise ValueError("y has NaN, null or masked entries; drop those rows")
    if isinstance(series, Series) and (series.dtype.is_integer() or series.dtype.is_boolean()):
        y = series.to_numpy()  # scikit-learn would turn pandas' nullable types into floats
    target = column_or_1d(y, warn=True)
    if target.dtype == object and all(isinstance(label, Real | np.bool_) for label in target):
        target = np.array(target.tolist())
    elif target.dtype == object and any(label is None for label in target):
        raise ValueError("y has NaN, null or masked entries; drop those rows")
    assert_all_finite(target, input_name="y")
    return target


def checked_weights(given: Any, n_rows: int) -> Array:
    given = on_host("sample_weight", given)
    if isinstance(given, Real):
        given = np.full(n_rows, given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has {n_rows:,} rows")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights


def validation_pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[Any]:
    """Each set's (X, y), from either way of giving them."""
    if eval_X is None and eval_y is None:
        pairs = [] if eval_set is None else eval_set
        if not isinstance(pairs, list | tuple) or (pairs and not _is_pair(pairs[0])):
            pairs = [pairs]
        if not all(map(_is_pair, pairs)):
            raise TypeError("eval_set must be a pair (X, y), or a list of pairs")
        return list(pairs)
    if eval_set is not None:
        raise ValueError("give eval_set, or eval_X and eval_y, not both")
    if eval_X is None or eval_y is None:
        raise ValueError("eval_X and eval_y must be given together")
    if not isinstance(eval_X, tuple):
        return [(eval_X, eval_y)]
    if not isinstance(eval_y, tuple) or len(eval_X) != len(eval_y):
        raise ValueError(f"eval_X is a tuple of {len(eval_X)} tables, so eval_y must be one too")
    return list(zip(eval_X, eval_y, strict=True))


def for_each_set(name: str, given: Any, n_sets: int) -> list[Any]:
    """From a list with an entry for each validation set, or a dict from some of their numbers."""
    if given is None:
        return [None] * n_sets
    if isinstance(given, list | tuple) and len(given) <= n_sets:
        given = dict(enumerate(given))
    if not isinstance(given, Mapping) or given.keys() - range(n_sets):
        raise ValueError(
            f"{name} must be a list with an entry for each validation set, and there are {n_sets}"
        )
    return [given.get(i) for i in range(n_sets)]


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2
