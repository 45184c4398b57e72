"""Explainable boosting: a curve for each feature, and a surface for the best pairs.

Lou et al., "Accurate Intelligible Models with Pairwise Interactions", KDD 2013. Trees take the
terms in turn. There is no bagging, and a pair's tree is grown best-first.
"""

from itertools import combinations

import numpy as np

import gbjit as gb
from examples.recipes.data import air_times


def boost(ds, valid, terms, num_leaves):
    """Each tree sees one term's features."""
    params = {"num_leaves": num_leaves, "learning_rate": 0.3, "min_data_in_leaf": 4}
    params["early_stopping_round"] = 20 * len(terms)
    return gb.train(
        params, ds, 300 * len(terms), valid_sets=valid,
        sample=lambda iteration, _: (None, terms[iteration % len(terms)]),
    )  # fmt: skip


def best_pairs(X, residuals, n_pairs):
    """FAST: how much a pair's best cut into four quadrants explains."""
    ds, gains = gb.Dataset(X, max_bin=32), {}
    for i, j in combinations(np.flatnonzero(np.diff(ds.bin_offsets)).tolist(), 2):
        hist = ds.construct_histograms(residuals, count=True, features=[i], by=ds.feature_bins(j))
        low = hist[ds.bin_offsets[i] : ds.bin_offsets[i + 1]].cumsum(axis=0).cumsum(axis=1)
        low_i, low_j, whole = low[:, -1:], low[-1:], low[-1, -1]
        quadrants = low, low_i - low, low_j - low, whole - low_i - low_j + low
        gains[i, j] = sum(q[..., 0] ** 2 / q[..., 1].clip(1) for q in quadrants).max()
    return [list(pair) for pair in sorted(gains, key=gains.get, reverse=True)[:n_pairs]]


def fit(X, y, valid, n_pairs=5):
    """Returns a booster of the curves and one of the surfaces. Their predictions add up."""
    ds = gb.Dataset(X, y)
    held_out = gb.Dataset(*valid, reference=ds)
    curves = boost(ds, held_out, [[j] for j in range(ds.n_features)], num_leaves=4)
    pairs = best_pairs(X, y - curves.predict(ds), n_pairs)
    for each in ds, held_out:
        each.info.base_margin = curves.predict(each)
    return curves, boost(ds, held_out, pairs, num_leaves=4)


def main():
    train, valid, (X, y) = air_times(4000)
    curves, surfaces = fit(*train, valid)
    errors = y - curves.predict(X), y - curves.predict(X) - surfaces.predict(X)
    alone, with_pairs = (np.sqrt(np.mean(error**2)) for error in errors)
    print(f"held-out RMSE {alone:.2f} minutes, and {with_pairs:.2f} with pairs")
    assert with_pairs < 0.97 * alone
    assert all(len({split.feature for _, split in tree.splits}) <= 1 for tree in curves.trees)


if __name__ == "__main__":
    main()
