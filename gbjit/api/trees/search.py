"""The best split in one histogram, and the gain of every other."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag, as_integer, resolve_threads
from gbjit.api.dataset.dataset import (
    Dataset,
    default_threads_of,
    idle_searches_of,
    outline_of,
    state_of,
)
from gbjit.api.dataset.histograms import check_bins
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.lone_search import LoneSearch, purpose_of
from gbjit.api.trees.node import Node
from gbjit.api.trees.options import checked_criterion

MAX_IDLE = 4  # searches that a dataset keeps, each with room for three histograms


def find_best_split(
    ds: Dataset,
    hist: Array,
    *,
    n_rows: int | None = None,
    node: Node | None = None,
    features: Any = None,
    gain: Callable[..., float] | None = None,
    gain_params: Sequence[float] | Array = (),
    category_key: Callable[..., float] | None = None,
    by_feature: bool = False,
    n_threads: int | None = None,
    **rules: Any,
) -> Any:
    """The split that gains most, or None if none gains more than `min_gain_to_split`.

    Parameters
    ----------
    ds : Dataset or gbjit.dask.Dataset
    hist : (total_bins, K) or (total_bins, n_groups, K) array
        From `ds.construct_histograms`. Each feature's own bins give the parent's sums, and a
        feature whose bins are all zero is left out. Without `gain`, columns 0 and 1 are the
        gradient and the Hessian.
    n_rows : int, optional
        The rows that `hist` sums, for LightGBM's `min_data_in_leaf`. By default all of `ds`,
        so give it for any leaf but the root.
    node : Node, optional
        Gives `n_rows`, the bounds of `monotone_constraints`, and what a gain sees of its node.
        Monotone constraints need it for any leaf but the root.
    features : integers, names or boolean mask, optional
        The features to search.
    gain : function, optional
        `gain(left, right, parent, feature, params)` returns a split's improvement from three
        arrays of K sums, the column number and `gain_params` as a float64 array. Numba compiles
        it, with or without `@njit`. It may see an empty side. A result that is not finite, as
        from a division by zero, vetoes the split. A sixth argument gets the node's `depth`,
        `n_rows`, `path`, `lower` and `upper`; the candidate's bin as `threshold`, among `n_bins`;
        and uniform numbers: `random` for this candidate, `feature_random` for all of its
        feature's in the node, and `shared_random` for all of the node's.
    category_key : function, optional
        With `gain`, categories are tried one against the rest. Given `category_key(sums, params)`,
        they are sorted by it, and moved left one by one from either end.
    by_feature : bool
        Return instead a list of each feature's best split, or None.
    **rules
        Without `gain`, any of LightGBM's `lambda_l1`, `lambda_l2`, `max_delta_step`,
        `path_smooth`, `min_gain_to_split`, `min_data_in_leaf`, `min_sum_hessian_in_leaf`,
        `max_cat_to_onehot`, `max_cat_threshold`, `min_data_per_group`, `cat_smooth`, `cat_l2` and
        `monotone_constraints`, with its defaults. With `gain`, only `min_gain_to_split`;
        `monotone_constraints`, which take the first two sums for a gradient and a Hessian; and
        `min_data_in_leaf`, which needs a histogram built with `count=True`. That last column is
        then left out of the gain's sums, as in a `TreeGrower`, unless the gain indexes it.

    Examples
    --------
    >>> ds = Dataset([[1.0], [2.0], [3.0], [4.0]], min_data_in_bin=1)
    >>> hist = ds.construct_histograms(np.array([-1.0, -1.0, 3.0, 3.0]), count=True)
    >>> split = find_best_split(ds, hist, n_rows=4, min_data_in_leaf=1)
    >>> ds.real_threshold(split.feature, split.threshold), split.left, round(split.gain)
    (2.5000000000000004, array([-2.,  2.]), 16)
    """
    goal = LoneSearch.best_of_each if as_flag("by_feature", by_feature) else LoneSearch.best
    own = gain, gain_params, category_key
    return _search(goal, ds, hist, n_rows, node, features, own, rules, n_threads)


def split_gains(
    ds: Dataset,
    hist: Array,
    *,
    n_rows: int | None = None,
    node: Node | None = None,
    features: Any = None,
    gain: Callable[..., float] | None = None,
    gain_params: Sequence[float] | Array = (),
    category_key: Callable[..., float] | None = None,
    n_threads: int | None = None,
    **rules: Any,
) -> Array:
    """The gain of every candidate that `find_best_split` considers, given the same arguments.

    Returns
    -------
    (total_bins, 2) array
        Line `ds.bin_offsets[j] + b` is the split of feature j after bin b, with missing values
        going right in column 0 and left in column 1. For a categorical feature, it is category b
        alone in column 0; or if categories are sorted, all those up to b, from the low end in
        column 0 and from the high end in column 1. What is not allowed gets -inf. Gains that
        only fall short of `min_gain_to_split` are reported as they are.
    """
    own = gain, gain_params, category_key
    return _search(LoneSearch.gains, ds, hist, n_rows, node, features, own, rules, n_threads)


def _search(
    goal: Any, ds: Dataset, hist: Any, n_rows: Any, node: Any, features: Any,
    own: tuple[Any, Any, Any], rules: dict[str, Any], n_threads: int | None,
) -> Any:  # fmt: skip
    outline = outline_of(ds)
    matrix = state_of(outline).table
    if type(hist) is not np.ndarray or hist.dtype != np.float64 or not hist.flags.aligned:
        hist = as_floats(as_numbers("hist", hist), np.float64)
    criterion = checked_criterion(outline, *own, rules, is_grouped=hist.ndim == 3)
    check_bins("hist", hist[:, 0] if hist.ndim == 3 and hist.shape[1] else hist, matrix)
    if not hist.shape[-1]:
        raise ValueError("hist has no columns")
    given_rows = None if n_rows is None else as_integer("n_rows", n_rows, 0)
    if node is not None:
        given_rows = _rows_of(node, given_rows, outline)
    elif criterion.monotone is not None and given_rows not in (None, ds.n_rows):
        raise ValueError(
            "monotone_constraints need the bounds of the node; in place of n_rows pass node=, "
            "from gbjit.Node(ds) and its children"
        )
    n_features = len(matrix.features)
    wanted = None if features is None else feature_mask(features, n_features, outline.feature_names)
    n_threads = resolve_threads(n_threads, default_threads_of(outline))

    # It is taken out, so that another Python thread makes its own.
    idle, purpose = idle_searches_of(outline), purpose_of(criterion, hist.shape[1:], n_threads)
    search = idle.pop(purpose, None) or LoneSearch(matrix, criterion, hist.shape[1:], n_threads)
    mask = search.load(hist, wanted, ds.n_rows if given_rows is None else given_rows, node)
    if criterion.needs_counts and mask.any():
        counts = hist[..., -1].reshape(len(hist), -1).sum(axis=1, keepdims=True)
        _check_counts(counts, matrix.feature_totals(counts)[mask, 0], given_rows)
    found = search.run(goal)
    if len(idle) >= MAX_IDLE:
        idle.clear()
    idle[purpose] = search
    return found


def _rows_of(node: Any, n_rows: int | None, ds: Dataset) -> Any:
    if not isinstance(node, Node):
        raise TypeError(f"node must be a gbjit Node, not {type(node).__name__}")
    if len(node.path) != ds.n_features:
        raise ValueError(f"node has {len(node.path):,} features, and the dataset {ds.n_features:,}")
    return node.n_rows if n_rows is None else n_rows


def _check_counts(of_bins: Array, of_features: Array, n_rows: int | None) -> None:
    """Catch a forgotten `count=True`. Given `n_rows`, the counts may have noise in them."""
    if n_rows is None:
        if (of_bins == np.abs(np.round(of_bins))).all():
            return
        problem = "has fractions or negative numbers (for noisy counts, give n_rows)"
    elif np.isclose(of_features, n_rows, rtol=0.5).any():
        return
    else:
        problem = f"adds up to {of_features[0]:g}, not {n_rows}"
    raise ValueError(
        f"min_data_in_leaf needs row counts in the last column of hist, but that {problem}; "
        "build it with count=True"
    )
