"""The best split in one histogram, and the gain of every other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gbjit.api.backends.nodes import ROOT
from gbjit.api.backends.search import Criterion, SplitSearch
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer, resolve_threads
from gbjit.api.dataset.dataset import Dataset, default_threads_of, outline_of, state_of
from gbjit.api.dataset.histograms import check_bins
from gbjit.api.dataset.splitting import Split
from gbjit.api.inputs.arrays import as_floats, as_numbers
from gbjit.api.inputs.selection import feature_mask
from gbjit.api.trees.options import checked_criterion
from gbjit.api.trees.split_list import grown_splits, listed


def find_best_split(
    ds: Dataset,
    hist: Array,
    *,
    n_rows: int | None = None,
    features: Any = None,
    gain: Callable[..., float] | None = None,
    gain_params: Sequence[float] | Array = (),
    category_key: Callable[..., float] | None = None,
    n_threads: int | None = None,
    **rules: Any,
) -> Split | None:
    """The split that gains most, or None if none gains more than `min_gain_to_split`.

    Parameters
    ----------
    ds : Dataset or gbjit.dask.Dataset
    hist : (total_bins, K) array
        From `ds.construct_histograms`. Each feature's own bins give the parent's sums, and a
        feature whose bins are all zero is left out. Without `gain`, columns 0 and 1 are the
        gradient and the Hessian.
    n_rows : int, optional
        The rows that `hist` sums, for LightGBM's `min_data_in_leaf`. By default all of `ds`,
        so give it for any leaf but the root.
    features : integers, names or boolean mask, optional
        The features to search.
    gain : function, optional
        `gain(left, right, parent, feature, params)` returns a split's improvement from three
        arrays of K sums, the column number and `gain_params` as a float64 array. Numba compiles
        it, with or without `@njit`. It may see an empty side. A result that is not finite, as
        from a division by zero, vetoes the split.
    category_key : function, optional
        With `gain`, categories are tried one against the rest. Given `category_key(sums, params)`,
        they are sorted by it, and moved left one by one from either end.
    **rules
        Without `gain`, any of LightGBM's `lambda_l1`, `lambda_l2`, `max_delta_step`,
        `path_smooth`, `min_gain_to_split`, `min_data_in_leaf`, `min_sum_hessian_in_leaf`,
        `max_cat_to_onehot`, `max_cat_threshold`, `min_data_per_group`, `cat_smooth`, `cat_l2` and
        `monotone_constraints`, with its defaults. With `gain`, only `min_gain_to_split`, and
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
    criterion = checked_criterion(outline_of(ds), gain, gain_params, category_key, rules)
    return _search(ds, hist, n_rows, features, criterion, n_threads)


def split_gains(
    ds: Dataset,
    hist: Array,
    *,
    n_rows: int | None = None,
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
    criterion = checked_criterion(outline_of(ds), gain, gain_params, category_key, rules)
    return _search(ds, hist, n_rows, features, criterion, n_threads, wants_all=True)


def _search(
    ds: Dataset, given: Any, n_rows: Any, features: Any, criterion: Criterion,
    n_threads: int | None, wants_all: bool = False,
) -> Any:  # fmt: skip
    """Search a user's histogram as the root of a tree."""
    outline = outline_of(ds)
    matrix = state_of(outline).table
    check_bins("hist", hist := as_floats(as_numbers("hist", given), np.float64), matrix)
    if not (n_sums := hist.shape[1]):
        raise ValueError("hist has no columns")
    for b in np.flatnonzero(~np.isfinite(hist))[:1] // n_sums:
        raise ValueError(f"hist must be finite, but line {b} is {hist[b]}")
    mask: Any = matrix.feature_totals(np.abs(hist)).any(axis=1)
    if features is not None:
        mask &= feature_mask(features, len(mask), outline.feature_names)
    n_rows = None if n_rows is None else as_integer("n_rows", n_rows, 0)
    totals = matrix.feature_totals(hist)[mask]
    if criterion.needs_counts and mask.any():
        _check_counts(hist[:, -1], totals[:, -1], n_rows)
    n_threads = resolve_threads(n_threads, default_threads_of(outline))

    nodes = criterion.new_nodes(matrix, n_sums)
    nodes.reset(ds.n_rows if n_rows is None else n_rows)
    nodes.reserve_slots(1)
    nodes.pool[1] = hist
    if mask.any() and n_sums > 1:
        nodes.records["output"][0] = criterion.root_output(totals[0].tolist())

    def seeing(n_stats: int) -> Any:
        search = SplitSearch(matrix, criterion._replace(inherits=False), nodes, n_stats, n_threads)
        search.choose(mask)
        if wants_all:
            search.add_gains(ROOT, gains := np.full((len(hist), 2), -np.inf), -np.inf)
            return gains
        search.find(ROOT)
        found = listed(grown_splits(nodes, nodes.with_splits(ROOT), n_sums))
        return found[0][1] if found else None

    # As in a grower, the count is not among the gain's sums, unless the gain fails without it.
    if criterion.needs_counts and n_sums > 1:
        with suppress(IndexError, ValueError):
            return seeing(n_sums - 1)
    return seeing(n_sums)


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
