"""The splits tried in one feature, laid out in the order in which the search meets them."""

from typing import NamedTuple

import numpy as np

from gbjit.api.backends.search import UserGain
from gbjit.api.bins.mapper import BinMapper
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.splitting import Split
from gbjit.api.integrations.plot.bin_axis import GAP, MAX_CATEGORIES, BinAxis
from gbjit.kernels.search.gain import EPSILON, SplitParams


class Curve(NamedTuple):
    label: str
    x: Array
    gains: Array  # -inf where no split is allowed


class Candidates(NamedTuple):
    axis: BinAxis
    notes: list[str]  # how the bins are ordered, and which are left out
    curves: list[Curve]
    best_x: float | None
    are_cuts: bool  # whether each lies between two bars, or else is one category


def lay_out(
    mapper: BinMapper,
    sums: Array,
    gains: Array,
    best: Split | None,
    rules: SplitParams | UserGain,
    n: int,
) -> Candidates:
    """`sums` and `gains` are the feature's lines of a histogram of n rows, and of `split_gains`."""
    if not mapper.is_categorical:
        return _thresholds(mapper, gains, best)
    order = _sorted_categories(sums, rules, n)
    if order is None:
        return _single_categories(mapper, gains, best)
    return _category_sets(mapper, order, gains, best)


def _thresholds(mapper: BinMapper, gains: Array, best: Split | None) -> Candidates:
    x = np.arange(mapper.n_bins) + 0.5
    labels = ["gain, missing right", "gain, missing left"]
    if mapper.missing_bin is None:
        labels = ["gain"]
    curves = [Curve(label, x, gains[:, side]) for side, label in enumerate(labels)]
    best_x = None if best is None else x[best.threshold]
    notes = ["bins in order of value"]
    if mapper.missing_type == "zero":
        notes.append("that of 0 is the missing one")
    return Candidates(BinAxis.in_order(mapper), notes, curves, best_x, True)


def _single_categories(mapper: BinMapper, gains: Array, best: Split | None) -> Candidates:
    order, note = 1 + np.argsort(-gains[1:, 0], kind="stable"), "categories in order of gain"
    if best is not None:  # a rounding error must not move it from the front
        order = np.append(best.threshold, order[~np.isin(order, best.threshold)])
    if len(order) > MAX_CATEGORIES:
        note = f"the {MAX_CATEGORIES} of {len(order):,} categories that gain most"
    shown = order[:MAX_CATEGORIES]
    curve = Curve("gain, alone on the left", np.arange(len(shown)), gains[shown, 0])
    best_x = None if best is None else 0
    return Candidates(BinAxis(mapper, np.append(shown, 0)), [note], [curve], best_x, False)


def _category_sets(mapper: BinMapper, order: Array, gains: Array, best: Split | None) -> Candidates:
    n_categories, notes = mapper.n_bins - 1, ["categories as the search sorts them"]
    shown = np.append(order, np.setdiff1d(np.arange(1, mapper.n_bins), order))
    if n_categories > MAX_CATEGORIES:
        shown = _both_ends(order, gains)
    if n_left_out := n_categories - np.count_nonzero(shown != GAP):
        notes.append(f"not drawn: {n_left_out:,} that always go right")
    x, of_shown = np.arange(len(shown)), np.where((shown == GAP)[:, None], -np.inf, gains[shown])
    curves = []
    for side, end in enumerate(["low", "high"]):
        tried = of_shown[:, side] > -np.inf
        curves.append(
            Curve(f"gain from the {end} end", x[tried] + 0.5 - side, of_shown[tried, side])
        )
    best_x = None
    if best is not None:
        left = np.flatnonzero(np.isin(shown, best.threshold))
        best_x = left[-1] + 0.5 if left[0] == 0 else left[0] - 0.5
    return Candidates(BinAxis(mapper, np.append(shown, 0)), notes, curves, best_x, True)


def _both_ends(order: Array, gains: Array) -> Array:
    """Without the middle that no candidate reaches."""
    tried = gains[order] > -np.inf
    n_low, n_high = (
        np.flatnonzero(reached).max(initial=MAX_CATEGORIES // 2 - 1) + 1
        for reached in (tried[:, 0], tried[::-1, 1])
    )
    if n_low + n_high >= len(order):
        return order
    return np.concatenate([order[:n_low], [GAP], order[-n_high:]])


def _sorted_categories(sums: Array, rules: SplitParams | UserGain, n_rows: int) -> Array | None:
    """The bins that the search sorts, in its order; None if it tries each alone."""
    if isinstance(rules, UserGain):
        if rules.category_key is None:
            return None
        bins = 1 + np.flatnonzero(sums[1:].any(axis=1))
        keys = np.array([rules.category_key(of_bin, rules.params) for of_bin in sums[bins]], float)
        return bins[keys.argsort(kind="stable")[: np.count_nonzero(~np.isnan(keys))]]
    if len(sums) <= rules.max_cat_to_onehot:
        return None
    grad, hess = sums.T[:2]
    with np.errstate(all="ignore"):  # as in the kernel, which estimates rows from Hessians
        rows = np.trunc(hess * (n_rows / (hess.cumsum()[-1] + 2 * EPSILON)) + 0.5)
        bins = 1 + np.flatnonzero(rows[1:] >= rules.cat_smooth)
        return bins[(grad / (hess + rules.cat_smooth))[bins].argsort(kind="stable")]
