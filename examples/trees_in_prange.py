"""A random forest whose trees grow side by side, inside your own parallel loop."""

import numba
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import gbjit as gb
from gbjit import kernels

N_TREES, N_FEATURES, DEPTH = 200, 6, 4


@numba.njit
def best_threshold(hist, offsets, features):
    """By squared error, from sums of labels and counts. The feature is -1 if nothing gains."""
    best, choice = 1e-9, (-1, 0)
    for j in features:
        bins = hist[offsets[j] : offsets[j + 1]]
        total, n, left, n_left = bins[:, 0].sum(), bins[:, 1].sum(), 0.0, 0.0
        for b in range(len(bins)):
            left, n_left = left + bins[b, 0], n_left + bins[b, 1]
            if 0 < n_left < n:
                gain = left**2 / n_left + (total - left) ** 2 / (n - n_left) - total**2 / n
                if gain > best:
                    best, choice = gain, (j, b)
    return choice


@numba.njit
def grow(view, offsets, labels, bootstrap, features, splits):
    """Fill `splits` with (leaf, feature, threshold), level by level, and return how many."""
    leaves = [bootstrap]
    for _ in range(DEPTH):
        for leaf in range(len(leaves)):
            hist = kernels.construct_histograms(view, labels, leaves[leaf], features, count=True)
            feature, threshold = best_threshold(hist, offsets, features)
            if feature >= 0:
                splits[len(leaves) - 1] = leaf, feature, threshold
                leaves[leaf], right = kernels.split(view, feature, threshold, leaves[leaf])
                leaves.append(right)
    return len(leaves) - 1


@numba.njit(parallel=True)
def grow_all(view, offsets, labels, bootstraps, features, splits, n_splits):
    for t in numba.prange(len(bootstraps)):
        n_splits[t] = grow(view, offsets, labels, bootstraps[t], features[t], splits[t])


def main():
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    ds, rng = gb.Dataset(X), np.random.default_rng(0)
    bootstraps = rng.integers(0, len(y), (N_TREES, len(y)), np.int32)
    features = rng.random((N_TREES, ds.n_features)).argsort()[:, :N_FEATURES].copy()
    splits, n_splits = np.zeros((N_TREES, 2**DEPTH, 3), int), np.zeros(N_TREES, int)
    grow_all(ds.view, ds.bin_offsets, y[:, None], bootstraps, features, splits, n_splits)

    forest = gb.Booster()
    for rows, found, n in zip(bootstraps, splits, n_splits, strict=True):
        tree = gb.Tree(ds)
        for leaf, feature, threshold in found[:n]:
            tree.split(leaf, gb.Split(feature, threshold))
        partition = tree.partition(ds, rows=rows)
        tree.leaf_values = partition.sums(y)[:, 0] / partition.leaf_sizes / N_TREES
        forest.append(tree)

    accuracy = np.mean((forest.predict(X_test) > 0.5) == y_test)
    print(f"{forest}: held-out accuracy {accuracy:.3f}")
    assert accuracy > 0.93


if __name__ == "__main__":
    main()
